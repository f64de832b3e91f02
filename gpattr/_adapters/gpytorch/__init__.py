"""GPyTorch and BoTorch models.

BoTorch is never imported here, because importing it changes GPyTorch's global settings.
"""

from typing import Any

import numpy as np

from gpattr._adapters.gpytorch.reading import kind
from gpattr._adapters.gpytorch.rebuilding import rebuild
from gpattr._adapters.gpytorch.source import Source
from gpattr._adapters.gpytorch.twin import exact_settings, twin_of
from gpattr._errors import UnsupportedModelError
from gpattr._posterior import Encoding, Feature, Posterior
from gpattr._types import Array

_LISTS = ("gpytorch.IndependentModelList", "botorch.ModelList", "botorch.ModelListGP")


def convert(model: Any) -> Posterior:
    """Rebuild `model`, check the result against its own posterior, and leave it as it was."""
    with exact_settings():
        sources = [Source(twin_of(part)) for part in _parts(model)]
        encoding = _encoding(sources)
        outputs = [output for source in sources for output in rebuild(source, encoding)]
    return Posterior(
        outputs=tuple(outputs),
        encoding=encoding,
        training_mean=_training_mean(sources, encoding),
        multi_output=len(outputs) > 1,
        units=" or ".join(dict.fromkeys(source.units for source in sources)),
    )


def _parts(model: Any) -> list[Any]:
    if kind(model) not in _LISTS:
        return [model]
    if not len(model.models):
        raise UnsupportedModelError(f"The {type(model).__name__} holds no models.")
    return [part for member in model.models for part in _parts(member)]


def _encoding(sources: list[Source]) -> Encoding:
    widths = sorted({source.rows.shape[-1] for source in sources})
    if len(widths) > 1:
        raise UnsupportedModelError(
            f"The models in the list take different numbers of columns: {widths}. "
            "Explain them one at a time."
        )
    features = []
    for column in range(widths[0]):
        levels = None
        if any(column in source.category_columns for source in sources):
            seen = np.unique(np.concatenate([s.rows[..., column].ravel() for s in sources]))
            levels = tuple(int(level) if level.is_integer() else level for level in seen.tolist())
        features.append(Feature(f"x{column}", levels))
    return Encoding(tuple(features))


def _training_mean(sources: list[Source], encoding: Encoding) -> Array:
    """The default baseline. Inducing points stand in for training rows that were not kept.

    A category takes its commonest level, because between levels the model predicts nothing.
    """
    sources = [source for source in sources if source.keeps_training_rows] or sources
    rows = np.concatenate([source.rows.reshape(-1, source.rows.shape[-1]) for source in sources])
    parts = []
    for feature, values in zip(encoding.features, rows.T, strict=True):
        if feature.levels is None:
            # Measured from one of its values, a constant column's mean is exact.
            parts.append([values[0] + np.mean(values - values[0])])
        else:
            counts = (values[:, None] == feature.levels).sum(axis=0)
            parts.append(np.arange(len(counts)) == counts.argmax())
    return np.concatenate(parts, dtype=np.float64)
