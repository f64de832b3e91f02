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
from gpattr._adapters.gpytorch.rebuilding import encode, rebuild
from gpattr._adapters.libraries import class_name
from gpattr._background import for_rows
from gpattr._posterior import Encoding, Feature, Posterior, Warp
from gpattr._posterior.background import TRAINING_TABLE
from gpattr._support.errors import UnsupportedModelError, warn
from gpattr._support.types import Array

_LISTS = ("gpytorch.IndependentModelList", "botorch.ModelList", "botorch.ModelListGP")


def convert(model: Any, more_rows: Array | None = None) -> Posterior:
    """Rebuild `model`, check the result against its own posterior, and leave it as it was.

    A category's levels are those of the training rows, and of any `more_rows`.
    """
    with exact_settings(), _naming(model):
        models = [ModelParts(member) for member in members_of(model)]
        encoding = _encoding(models, more_rows)
        rebuilt = [rebuild(parts, encoding) for parts in models]
    outputs = [output for own, _ in rebuilt for output in own]
    for _, cache_warning in rebuilt:
        if cache_warning:
            warn(cache_warning, UserWarning)
    # Inducing points stand in for the training rows, if no model kept those.
    with_rows = [parts for parts in models if parts.keeps_training_rows]
    tables = [batch for parts in with_rows or models for batch in parts.rows]
    posterior = Posterior(
        outputs=tuple(outputs),
        encoding=encoding,
        training_mean=_training_mean(np.vstack(tables), encoding),
        multi_output=len(outputs) > 1,
        output_names=_task_names(models),
    )
    stands_for = TRAINING_TABLE if with_rows else "inducing points"
    # A sparse model's file holds no training rows, so its background must not reveal any.
    is_private = any(parts.is_sparse for parts in with_rows)
    encoded = (encode(rows, encoding) for rows in tables)
    return for_rows(posterior, *encoded, stands_for=stands_for, is_private=is_private)


@contextmanager
def _naming(model: Any) -> Iterator[None]:
    """Add the model's class to any refusal that names only a part of it."""
    try:
        yield
    except UnsupportedModelError as error:
        if (name := type(model).__name__) not in re.findall(r"\w+", str(error)):
            error.args = (f"Cannot explain this {name}. {error}",)
        raise


def _task_names(models: list[ModelParts]) -> tuple[str, ...] | None:
    """None for a list, since two of its models may use one label for different tasks."""
    tasks = models[0].tasks if len(models) == 1 else None
    if tasks is None or len(set(tasks.labels)) < len(tasks.labels):
        return None
    return tuple(f"task {label}" for label in tasks.labels)


def members_of(model: Any) -> list[Any]:
    if class_name(model) not in _LISTS:
        return [model]
    if not len(model.models):
        raise UnsupportedModelError(f"The {type(model).__name__} holds no models.")
    return [part for member in model.models for part in members_of(member)]


def _encoding(models: list[ModelParts], more_rows: Array | None) -> Encoding:
    widths = sorted({parts.rows.shape[-1] for parts in models})
    if len(widths) > 1:
        raise UnsupportedModelError(
            f"The models in the list take different numbers of columns: {widths}. "
            "Explain them one at a time."
        )
    features, tables = [], [parts.rows for parts in models]
    tables += [] if more_rows is None else [more_rows]
    n_levels = {column: n for parts in models for column, n in parts.inputs.n_levels.items()}
    for column in range(widths[0]):
        if column in n_levels:
            features.append(Feature(f"x{column}", tuple(range(n_levels[column]))))
        elif any(column in parts.category_columns for parts in models):
            seen = np.unique(np.concatenate([rows[..., column].ravel() for rows in tables]))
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
