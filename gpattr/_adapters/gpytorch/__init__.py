"""GPyTorch and BoTorch models.

BoTorch is never imported here, because importing it changes GPyTorch's global settings.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpattr._adapters.gpytorch.copying import exact_settings
from gpattr._adapters.gpytorch.parts import ModelParts
from gpattr._adapters.gpytorch.reading import kind
from gpattr._adapters.gpytorch.rebuilding import encode, rebuild
from gpattr._background import for_rows
from gpattr._posterior import Encoding, Feature, Posterior, Warp
from gpattr._posterior.background import TRAINING_TABLE
from gpattr._support.errors import UnsupportedModelError, warn
from gpattr._support.types import Array

_LISTS = ("gpytorch.IndependentModelList", "botorch.ModelList", "botorch.ModelListGP")


def convert(model: Any) -> Posterior:
    """Rebuild `model`, check the result against its own posterior, and leave it as it was."""
    with exact_settings(), _naming(model):
        models = [ModelParts(member) for member in members_of(model)]
        encoding = _encoding(models)
        outputs = [output for parts in models for output in rebuild(parts, encoding)]
    for parts in models:
        if parts.cache_warning:
            warn(parts.cache_warning, UserWarning)
    # Inducing points stand in for training rows that were not kept.
    keeping = [parts for parts in models if parts.keeps_training_rows]
    rows = np.vstack([parts.rows.reshape(-1, parts.rows.shape[-1]) for parts in keeping or models])
    posterior = Posterior(
        outputs=tuple(outputs),
        encoding=encoding,
        training_mean=_training_mean(rows, encoding),
        multi_output=len(outputs) > 1,
        output_names=_task_names(models),
    )
    stands_for = TRAINING_TABLE if keeping else "inducing points"
    # A sparse model's file holds its inducing points alone.
    is_private = any((parts.strategy or parts.prior.inducing) is not None for parts in keeping)
    return for_rows(posterior, encode(rows, encoding), stands_for, is_private=is_private)


@contextmanager
def _naming(model: Any) -> Iterator[None]:
    """A refusal of an inner part says whose part it is."""
    try:
        yield
    except UnsupportedModelError as error:
        if (name := type(model).__name__) not in re.findall(r"\w+", str(error)):
            error.args = (f"Cannot explain this {name}. {error}",)
        raise


def _task_names(models: list[ModelParts]) -> tuple[str, ...] | None:
    """In a list, two models' tasks of one name are different outputs."""
    tasks = models[0].tasks if len(models) == 1 else None
    if tasks is None or len(set(tasks.labels)) < len(tasks.labels):
        return None
    return tuple(f"task {label}" for label in tasks.labels)


def members_of(model: Any) -> list[Any]:
    if kind(model) not in _LISTS:
        return [model]
    if not len(model.models):
        raise UnsupportedModelError(f"The {type(model).__name__} holds no models.")
    return [part for member in model.models for part in members_of(member)]


def _encoding(models: list[ModelParts]) -> Encoding:
    widths = sorted({parts.rows.shape[-1] for parts in models})
    if len(widths) > 1:
        raise UnsupportedModelError(
            f"The models in the list take different numbers of columns: {widths}. "
            "Explain them one at a time."
        )
    features = []
    for column in range(widths[0]):
        if any(column in parts.category_columns for parts in models):
            seen = np.unique(np.concatenate([s.rows[..., column].ravel() for s in models]))
            levels = tuple(int(level) if level.is_integer() else level for level in seen.tolist())
            features.append(Feature(f"x{column}", levels))
        else:
            warps = dict.fromkeys(w for parts in models for w in parts.inputs.warps_of(column))
            features.append(Feature.number(f"x{column}", tuple(warps) or (Warp(),)))
    return Encoding(tuple(features))


def _training_mean(rows: Array, encoding: Encoding) -> Array:
    """A category takes its commonest level, because between levels the model predicts nothing."""
    means = []
    for feature, values in zip(encoding.features, rows.T, strict=True):
        if feature.levels is None:
            # Measured from one of its values, a constant column's mean is exact.
            means.append(feature.blend(values[0] + np.mean(values - values[0])))
        else:
            counts = (values[:, None] == feature.levels).sum(axis=0)
            means.append(np.arange(len(counts)) == counts.argmax())
    return np.concatenate(means, dtype=np.float64)
