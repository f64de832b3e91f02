"""BoTorch's input and outcome transforms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._adapters.gpytorch.reading import kind, of_member, to_array
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array, Indices

_AFFINE = ("botorch.Normalize", "botorch.InputStandardize", "botorch.AffineInputTransform")


@dataclass(frozen=True)
class ColumnMap:
    """inputs = (x[columns] - origin) · slope, with one row of each for every batch member."""

    columns: Indices  # (K,)
    origin: Array  # (M or 1, 1, K)
    slope: Array  # (M or 1, 1, K)

    def __call__(self, rows: Array) -> Array:
        return (rows[..., self.columns] - self.origin) * self.slope

    def inverse(self, inputs: Array) -> Array:
        """For a map that keeps every column in its place."""
        return inputs / self.slope + self.origin

    def member(self, index: int) -> tuple[Array, Array]:
        return of_member(self.origin, index, 1), of_member(self.slope, index, 1)


def input_steps(transform: Any) -> list[Any]:
    """The transforms that act on a test point, in order. Refuses any that is not affine."""
    if transform is None:
        return []
    if kind(transform) == "botorch.ChainedInputTransform":
        return [step for part in transform.values() for step in input_steps(part)]
    if kind(transform) not in (*_AFFINE, "botorch.FilterFeatures"):
        raise UnsupportedModelError(
            f"The input transform {type(transform).__name__} is not supported: only Normalize, "
            "InputStandardize, AffineInputTransform and FilterFeatures keep a straight path "
            "straight. Apply it to the data before fitting, and explain the transformed columns."
        )
    return [transform] if transform.transform_on_eval else []


def column_map(steps: list[Any], n_features: int) -> ColumnMap:
    columns = np.arange(n_features)
    origin, slope = np.zeros((1, 1, n_features)), np.ones((1, 1, n_features))
    for step in steps:
        if kind(step) in _AFFINE:
            offset, coefficient = _affine(step, len(columns))
            origin, slope = origin + offset / slope, slope / coefficient
        else:
            kept = step.feature_indices.numpy()
            columns, origin, slope = columns[kept], origin[..., kept], slope[..., kept]
    return ColumnMap(columns, origin, slope)


def _affine(step: Any, width: int) -> tuple[Array, Array]:
    """The step as (x - offset)/coefficient, over all `width` columns."""
    offset, coefficient = np.broadcast_arrays(to_array(step.offset), to_array(step.coefficient))
    if step.reverse:
        offset, coefficient = -offset / coefficient, 1 / coefficient
    indices = getattr(step, "indices", None)
    chosen = slice(None) if indices is None else indices.numpy()
    shape = (offset.size // offset.shape[-1], 1, width)
    full_offset, full_coefficient = np.zeros(shape), np.ones(shape)
    full_offset[:, 0, chosen] = offset.reshape(shape[0], -1)
    full_coefficient[:, 0, chosen] = coefficient.reshape(shape[0], -1)
    return full_offset, full_coefficient


@dataclass(frozen=True)
class Outcome:
    """y, or log(y) if `is_log`, is shift + scale · f, with values for each batch member."""

    shift: Array
    scale: Array
    is_log: bool


def take_outcome(model: Any) -> Outcome:
    """Read the copy's outcome transform, and remove a Log so that it predicts in log units."""
    steps = _outcome_steps(getattr(model, "outcome_transform", None))
    is_log = bool(steps) and kind(steps[0]) == "botorch.Log" and steps[0]._outputs is None
    shift, scale = np.zeros(1), np.ones(1)
    for step in steps[is_log:]:
        if kind(step) != "botorch.Standardize" or step._outputs is not None:
            raise UnsupportedModelError(
                f"The outcome transform {type(step).__name__} is not supported as it is used "
                "here. Use Standardize, Log, or Log then Standardize, on all outputs; or "
                "transform y before fitting."
            )
        shift = shift + scale * to_array(step.means).ravel()
        scale = scale * to_array(step.stdvs).ravel()
    if is_log:
        steps[0].untransform_posterior = lambda posterior, X=None: posterior
    return Outcome(shift, scale, is_log)


def _outcome_steps(transform: Any) -> list[Any]:
    if kind(transform) == "botorch.ChainedOutcomeTransform":
        return [step for part in transform.values() for step in _outcome_steps(part)]
    return [] if transform is None else [transform]
