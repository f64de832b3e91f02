"""BoTorch's input and outcome transforms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._adapters.gpytorch.reading import kind, of_member, to_array
from gpattr._posterior import Warp
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array, Indices

AFFINE = ("botorch.Normalize", "botorch.InputStandardize", "botorch.AffineInputTransform")


@dataclass(frozen=True)
class ColumnMap:
    """inputs = (warps(x[columns]) - origin) · slope, with a row of each for every batch member."""

    columns: Indices  # (K,)
    origin: Array  # (M or 1, 1, K)
    slope: Array  # (M or 1, 1, K)
    warps: np.ndarray  # (M or 1, 1, K), each a Warp

    def __call__(self, rows: Array) -> Array:
        return (self._through(Warp.__call__, rows[..., self.columns]) - self.origin) * self.slope

    def inverse(self, inputs: Array) -> Array:
        """For a map that keeps every column in its place."""
        return self._through(Warp.inverse, inputs / self.slope + self.origin)

    def member(self, index: int) -> tuple[Array, Array, np.ndarray]:
        origin, slope, warps = (of_member(part, index, 1) for part in self.parts)
        return origin, slope, warps

    def warps_of(self, column: int) -> list[Warp]:
        return self.warps[..., self.columns == column].ravel().tolist()

    def keeping(self, positions: Indices) -> "ColumnMap":
        return ColumnMap(self.columns[positions], *(part[..., positions] for part in self.parts))

    def without(self, positions: list[int]) -> "ColumnMap":
        """The map for rows that lack the columns of these inputs."""
        kept = self.keeping(np.delete(np.arange(len(self.columns)), positions))
        earlier = (kept.columns[:, None] > self.columns[positions]).sum(axis=1)
        return ColumnMap(kept.columns - earlier, *kept.parts)

    def scaled(self, offset: Array, coefficient: Array) -> "ColumnMap":
        """This map, then (x - offset)/coefficient."""
        origin = self.origin + offset / self.slope
        return ColumnMap(self.columns, origin, self.slope / coefficient, self.warps)

    def warped(self, indices: Any, then: Callable[..., Warp], *parameters: Any) -> "ColumnMap":
        """This map, then a warp of some inputs. A parameter has a value for each of those."""
        indices = indices.tolist()
        values = [to_array(tensor).reshape(-1, len(indices)) for tensor in parameters]
        shape = (max(map(len, (*self.parts, *values))), 1, len(self.columns))
        origin, slope, warps = (np.broadcast_to(part, shape).copy() for part in self.parts)
        for member in range(shape[0]):
            before = self.member(member)
            for i, position in enumerate(indices):
                centre, factor, warp = (part[position] for part in before)
                own = (of_member(value, member, 1)[i] for value in values)
                warps[member, 0, position] = then(warp.then("affine", centre, factor, 0), *own)
        origin[..., indices], slope[..., indices] = 0, 1
        return ColumnMap(self.columns, origin, slope, warps)

    @property
    def parts(self) -> tuple[Array, Array, np.ndarray]:
        return self.origin, self.slope, self.warps

    def _through(self, apply: Callable[[Warp, Array], Array], values: Array) -> Array:
        result = values + np.zeros(self.warps.shape)
        for member, rows in enumerate(result):
            for warp, column in zip(of_member(self.warps, member, 1), rows.T, strict=True):
                column[:] = apply(warp, column)
        return result


def _scale(before: ColumnMap, step: Any, is_undone: bool = False) -> ColumnMap:
    return before.scaled(*_affine(step, len(before.columns), step.reverse != is_undone))


def _log10(before: ColumnMap, step: Any) -> ColumnMap:
    if step.reverse:
        return before.warped(step.indices, lambda w: w.then("affine", 0, np.log(10), 0).then("exp"))
    return before.warped(step.indices, lambda w: w.then("log").then("affine", 0, 1 / np.log(10), 0))


def _round(before: ColumnMap, step: Any) -> ColumnMap:
    if step.categorical_features:
        raise UnsupportedModelError(
            "Round with categorical_features is not supported, because it compares columns. Leave "
            "that argument out, and pass rows that are already one-hot, with groups= to join them."
        )
    rounding = ("soft_round", step.tau) if step.approximate else ("round",)
    return before.warped(step.integer_indices, lambda warp: warp.then(*rounding))


def _kumaraswamy(before: ColumnMap, step: Any) -> ColumnMap:
    """1 - (1 - xᵃ)ᵇ on [eps, 1 - eps], to which the unit interval is shrunk."""
    eps, parameters = step._eps, (step.concentration1, step.concentration0)

    def forward(warp: Warp, a: float, b: float) -> Warp:
        inside = warp.then("affine", 0, 1 - 2 * eps, eps).then("clip", eps, 1 - eps)
        return inside.then("kumaraswamy", a, b)

    def backward(warp: Warp, a: float, b: float) -> Warp:
        undone = warp.then("kumaraswamy", 1, 1 / b).then("kumaraswamy", 1 / a, 1)
        return undone.then("affine", eps, 1 / (1 - 2 * eps), 0).then("clip", 0, 1)

    # Older versions of BoTorch do not normalise first.
    if not hasattr(step, "_normalize"):
        return before.warped(step.indices, backward if step.reverse else forward, *parameters)
    if step.reverse:
        return _scale(before.warped(step.indices, backward, *parameters), step._normalize, True)
    return _scale(before, step._normalize).warped(step.indices, forward, *parameters)


#: Each gives the map so far, followed by the transform.
INPUT_STEPS: dict[str, Callable[[ColumnMap, Any], ColumnMap]] = {
    **dict.fromkeys(AFFINE, _scale),
    "botorch.FilterFeatures": lambda before, step: before.keeping(step.feature_indices.numpy()),
    "botorch.Log10": _log10,
    "botorch.Round": _round,
    "botorch.Warp": _kumaraswamy,
}


def input_steps(transform: Any) -> list[Any]:
    """The transforms that act on a test point, in order. Refuses unknown ones."""
    if transform is None:
        return []
    if kind(transform) == "botorch.ChainedInputTransform":
        # A member acts only if the chain does, whatever its own setting.
        members = transform.values() if transform.transform_on_eval else ()
        return [step for part in members for step in input_steps(part)]
    if kind(transform) not in INPUT_STEPS:
        names = ", ".join(name.partition(".")[2] for name in INPUT_STEPS)
        advice = "apply it to the data, fit a model without it, and explain the transformed columns"
        if transform.is_one_to_many:
            advice = "build the model without it, and explain the rows that it would have made"
        elif list(transform.parameters()):
            advice = (
                "fit a second model, without it, to model.transform_inputs(train_X), and explain "
                "the transformed columns"
            )
        raise UnsupportedModelError(
            f"The input transform {type(transform).__name__} is not supported. Use BoTorch's own "
            f"{names}; or {advice}."
        )
    return [transform] if transform.transform_on_eval else []


def column_map(steps: list[Any], n_features: int) -> ColumnMap:
    shape = (1, 1, n_features)
    found = ColumnMap(
        np.arange(n_features), np.zeros(shape), np.ones(shape), np.full(shape, Warp())
    )
    for step in steps:
        found = INPUT_STEPS[kind(step)](found, step)
    return found


def _affine(step: Any, width: int, reverse: bool) -> tuple[Array, Array]:
    """The step as (x - offset)/coefficient, over all `width` columns."""
    offset, coefficient = np.broadcast_arrays(to_array(step.offset), to_array(step.coefficient))
    if reverse:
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


def remove_log(model: Any) -> bool:
    """Make a copy with a Log outcome transform predict in log units. Says whether it has one."""
    steps = _outcome_steps(getattr(model, "outcome_transform", None))
    is_log = bool(steps) and kind(steps[0]) == "botorch.Log" and steps[0]._outputs is None
    if is_log:
        steps[0].untransform_posterior = lambda posterior, X=None: posterior
    return is_log


def take_outcome(model: Any, task_rows: Any = None) -> Outcome:
    """Read the copy's outcome transform, and remove a Log.

    A model with a column for the task gives `task_rows`: one for each output, NaN in other columns.
    """
    is_log, shift, scale = remove_log(model), np.zeros(1), np.ones(1)
    for step in _outcome_steps(getattr(model, "outcome_transform", None))[is_log:]:
        if kind(step) == "botorch.Standardize" and step._outputs is None:
            means, stds = step.means, step.stdvs
        elif (
            kind(step) == "botorch.StratifiedStandardize"
            and task_rows is not None
            and task_rows[:, step._stratification_idx].isfinite().all()
        ):
            means, stds, _ = step._get_per_input_means_stdvs(task_rows, include_stdvs_sq=False)
        else:
            raise UnsupportedModelError(
                f"The outcome transform {type(step).__name__} is not supported as it is used "
                "here. Use Standardize, Log, or Log then Standardize, on all outputs; "
                "StratifiedStandardize on a task's column; or transform y before fitting."
            )
        shift, scale = shift + scale * to_array(means).ravel(), scale * to_array(stds).ravel()
    return Outcome(shift, scale, is_log)


def _outcome_steps(transform: Any) -> list[Any]:
    if kind(transform) == "botorch.ChainedOutcomeTransform":
        return [step for part in transform.values() for step in _outcome_steps(part)]
    return [] if transform is None else [transform]
