"""BoTorch's input and outcome transforms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, starmap
from typing import Any, NamedTuple

import numpy as np
import torch

from gpattr._adapters.gpytorch.tensors import of_member, to_array
from gpattr._adapters.libraries import class_name, without_libraries
from gpattr._posterior import Warp
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array, Indices

AFFINE = ("botorch.Normalize", "botorch.InputStandardize", "botorch.AffineInputTransform")


class Input(NamedTuple):
    """One of the GP's inputs, as (warp(x) - origin) · slope for the user's column x."""

    column: int
    warp: Warp = Warp()
    origin: float = 0.0
    slope: float = 1.0
    #: For a column of levels that are numbered from 0: what each stands for, in place of x.
    codes: tuple[float, ...] = ()

    def forward(self, x: Array) -> Array:
        if self.codes:
            x = np.take(self.codes, x.astype(int), mode="clip")
        return (self.warp(x) - self.origin) * self.slope

    def inverse(self, z: Array) -> Array:
        return self.warp.inverse(z / self.slope + self.origin)

    def scaled(self, offset: float, coefficient: float) -> "Input":
        """(this - offset)/coefficient."""
        origin = self.origin + offset / self.slope
        return self._replace(origin=origin, slope=self.slope / coefficient)

    def unscaled(self, offset: float, coefficient: float) -> "Input":
        """this · coefficient + offset."""
        return self.scaled(-offset / coefficient, 1 / coefficient)

    def then(self, kind: str, *parameters: float) -> "Input":
        """This, followed by one step of a `Warp`."""
        so_far = self.warp.then("affine", self.origin, self.slope, 0)
        return Input(self.column, so_far.then(kind, *parameters), codes=self.codes)


@dataclass(frozen=True)
class ColumnMap:
    """The K inputs that transforms make of the user's columns."""

    #: Those of each batch member, or one list that all the members share.
    members: list[list[Input]]

    @cached_property
    def columns(self) -> Indices:
        return np.array([own.column for own in self.members[0]], dtype=np.intp)

    def member(self, index: int) -> list[Input]:
        return self.members[index if len(self.members) > 1 else 0]

    @property
    def n_levels(self) -> dict[int, int]:
        """For each column that a transform encodes as a category."""
        return {own.column: len(own.codes) for own in self.members[0] if own.codes}

    def warps_of(self, column: int) -> list[Warp]:
        positions = np.flatnonzero(self.columns == column)
        return [inputs[position].warp for inputs in self.members for position in positions]

    def __call__(self, rows: Array) -> Array:
        """(N, D) or (M, N, D) -> (M or 1, N, K)."""
        return self._apply(Input.forward, rows[..., self.columns])

    def inverse(self, inputs: Array) -> Array:
        """For a map that keeps every column in its place."""
        return self._apply(Input.inverse, inputs)

    def _apply(self, function: Callable[[Input, Array], Array], values: Array) -> Array:
        result = values + np.zeros((len(self.members), 1, 1))
        for member, rows in enumerate(result):
            for own, column in zip(self.member(member), rows.T, strict=True):
                column[:] = function(own, column)
        return result

    def keeping(self, positions: Any) -> "ColumnMap":
        return ColumnMap([[inputs[position] for position in positions] for inputs in self.members])

    def without(self, positions: list[int]) -> "ColumnMap":
        """The map for rows that lack the columns of these inputs."""
        removed = self.columns[positions]
        kept = self.keeping(np.delete(np.arange(len(self.columns)), positions))
        return kept.changed(lambda own: own._replace(column=own.column - sum(removed < own.column)))

    def changed(
        self, change: Callable[..., Input], indices: Any = None, *tensors: Any
    ) -> "ColumnMap":
        """Change the inputs at `indices`, or all. `change` also gets each tensor's value for it."""
        positions = range(len(self.columns)) if indices is None else indices.tolist()
        tables = [to_array(tensor).reshape(-1, tensor.shape[-1]) for tensor in tensors]
        members = []
        for member in range(max([len(self.members), *map(len, tables)])):
            inputs, rows = list(self.member(member)), (of_member(t, member, 1) for t in tables)
            for position, *values in np.broadcast(positions, *rows):
                inputs[position] = change(self.member(member)[position], *values)
            members.append(inputs)
        return ColumnMap(members)

    def scaled_by(self, step: Any, change: Callable[[Input, float, float], Input]) -> "ColumnMap":
        """As `changed`, with the columns, offsets and coefficients of an affine transform."""
        return self.changed(change, getattr(step, "indices", None), step.offset, step.coefficient)


def _affine(before: ColumnMap, step: Any) -> ColumnMap:
    return before.scaled_by(step, Input.unscaled if step.reverse else Input.scaled)


def _log10(before: ColumnMap, step: Any) -> ColumnMap:
    if step.reverse:
        return before.changed(
            lambda x: x.then("affine", 0, np.log(10), 0).then("exp"), step.indices
        )
    return before.changed(
        lambda x: x.then("log").then("affine", 0, 1 / np.log(10), 0), step.indices
    )


def _round(before: ColumnMap, step: Any) -> ColumnMap:
    if step.categorical_features:
        raise UnsupportedModelError(
            "Round with categorical_features is not supported, because it compares columns. Leave "
            "that argument out, and pass rows that are already one-hot, with groups= to join them."
        )
    rounding = ("soft_round", step.tau) if step.approximate else ("round",)
    return before.changed(lambda x: x.then(*rounding), step.integer_indices)


def _kumaraswamy(before: ColumnMap, step: Any) -> ColumnMap:
    """BoTorch's Warp: 1 - (1 - xᵃ)ᵇ on [eps, 1 - eps], to which it shrinks the unit interval."""
    eps, parameters = step._eps, (step.concentration1, step.concentration0)

    def forward(x: Input, a: float, b: float) -> Input:
        inside = x.then("affine", 0, 1 - 2 * eps, eps).then("clip", eps, 1 - eps)
        return inside.then("kumaraswamy", a, b)

    def backward(x: Input, a: float, b: float) -> Input:
        undone = x.then("kumaraswamy", 1, 1 / b).then("kumaraswamy", 1 / a, 1)
        return undone.then("affine", eps, 1 / (1 - 2 * eps), 0).then("clip", 0, 1)

    if step.reverse:
        undone = before.changed(backward, step.indices, *parameters)
        return undone.scaled_by(step._normalize, Input.unscaled)
    return _affine(before, step._normalize).changed(forward, step.indices, *parameters)


def _encode_categories(before: ColumnMap, step: Any) -> ColumnMap:
    """Each level's number becomes several inputs, such as indicators or descriptors."""

    def inputs_for(position: int, own: Input) -> list[Input]:
        if position not in step.encoders:
            return [own]
        if own != Input(own.column):
            raise UnsupportedModelError("NumericToCategoricalEncoding must come first in a chain.")
        # BoFire's encoders hold a table, whose length need not be its width.
        encoder = step.encoders[position]
        count = len(encoder.encoding) if hasattr(encoder, "encoding") else None
        table = to_array(encoder(torch.arange(count or step.categorical_features[position])))
        return [Input(own.column, codes=tuple(codes)) for codes in table.T.tolist()]

    expanded = (starmap(inputs_for, enumerate(inputs)) for inputs in before.members)
    return ColumnMap([list(chain.from_iterable(own)) for own in expanded])


#: Each gives the map so far, followed by the transform.
_INPUT_STEPS: dict[str, Callable[[ColumnMap, Any], ColumnMap]] = {
    **dict.fromkeys(AFFINE, _affine),
    "botorch.FilterFeatures": lambda before, step: before.keeping(step.feature_indices.tolist()),
    "botorch.Log10": _log10,
    "botorch.NumericToCategoricalEncoding": _encode_categories,
    "botorch.Round": _round,
    "botorch.Warp": _kumaraswamy,
}


def followed_by(before: ColumnMap, step: Any) -> ColumnMap:
    return _INPUT_STEPS[class_name(step)](before, step)


def column_map(steps: list[Any], n_features: int) -> ColumnMap:
    return reduce(followed_by, steps, ColumnMap([list(map(Input, range(n_features)))]))


def input_steps(transform: Any) -> list[Any]:
    """The transforms that act on a test point, in order. Refuses unknown ones."""
    if transform is None:
        return []
    if class_name(transform) == "botorch.ChainedInputTransform":
        # A member acts only if the chain does, whatever its own setting.
        members = transform.values() if transform.transform_on_eval else ()
        return [step for part in members for step in input_steps(part)]
    if class_name(transform) not in _INPUT_STEPS:
        advice = "fit a second model, without it, to model.transform_inputs(train_X)"
        if transform.is_one_to_many:
            advice = "build the model without it"
        raise UnsupportedModelError(
            f"The input transform {type(transform).__name__} is not supported. Use BoTorch's own "
            f"{without_libraries(_INPUT_STEPS)}; or {advice}, and explain the transformed rows."
        )
    return [transform] if transform.transform_on_eval else []


@dataclass(frozen=True)
class Outcome:
    """y, or log(y) if `is_log`, is shift + scale · f, with values for each batch member."""

    shift: Array
    scale: Array
    is_log: bool


def remove_log(model: Any) -> bool:
    """Make a copy with a Log outcome transform predict in log units. Says whether it has one."""
    steps = _outcome_steps(getattr(model, "outcome_transform", None))
    is_log = bool(steps) and class_name(steps[0]) == "botorch.Log" and steps[0]._outputs is None
    if is_log:
        steps[0].untransform_posterior = lambda posterior, X=None: posterior
    return is_log


def take_outcome(model: Any, task_rows: Any = None) -> Outcome:
    """Read the copy's outcome transform, and remove a Log.

    A model with a column for the task gives `task_rows`: one for each output, NaN in other columns.
    """
    is_log, shift, scale = remove_log(model), np.zeros(1), np.ones(1)
    steps = _outcome_steps(getattr(model, "outcome_transform", None))
    for step in steps[1:] if is_log else steps:
        if class_name(step) == "botorch.Standardize" and step._outputs is None:
            means, stds = step.means, step.stdvs
        elif (
            class_name(step) == "botorch.StratifiedStandardize"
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
    if class_name(transform) == "botorch.ChainedOutcomeTransform":
        return [step for part in transform.values() for step in _outcome_steps(part)]
    return [] if transform is None else [transform]
