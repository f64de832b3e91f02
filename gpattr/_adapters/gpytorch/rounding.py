"""BoTorch's Round after other transforms, where their last bit decides which way a half goes.

In float32, 0.1 · 5 is a half and rounds to 0. The same two numbers give more in float64.
"""

from functools import reduce
from typing import Any

import numpy as np
import torch

from gpattr._adapters.gpytorch.copying import copy_model
from gpattr._adapters.gpytorch.tensors import to_array
from gpattr._adapters.gpytorch.transforms import AFFINE, ColumnMap, Input, column_map, followed_by
from gpattr._adapters.libraries import class_name
from gpattr._adapters.probing import running
from gpattr._posterior import Warp
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

#: How many of the values half way between two whole numbers are checked in each column.
_MOST_HALVES = 200


def _rounded_inputs(inputs: ColumnMap) -> list[int]:
    """The positions of those that are rounded after some arithmetic."""
    return [place for place, x in enumerate(inputs.member(0)) if _before_rounding(x.warp).steps]


def _before_rounding(warp: Warp) -> Warp:
    places = [i for i, (name, _) in enumerate(warp.steps) if name in ("round", "soft_round")]
    return Warp(warp.steps[: max(places, default=0)])


def map_in_dtype(steps: list[Any], n_features: int, dtype: Any) -> ColumnMap:
    """As `column_map`, but a rounded input takes the model's own operations in its own dtype."""
    plain = column_map(steps, n_features)
    if not (rounded := _rounded_inputs(plain)):
        return plain

    def cast(x: Input) -> Input:
        return x.then("float32") if dtype == torch.float32 else x

    def divided(x: Input, offset: float, coefficient: float) -> Input:
        return cast(x.then("affine", offset, 1, 0)).then("affine", 0, 1 / coefficient, 0)

    def multiplied(x: Input, offset: float, coefficient: float) -> Input:
        return cast(x.then("affine", 0, coefficient, 0)).then("affine", 0, 1, offset)

    last = max(place for place, step in enumerate(steps) if class_name(step) == "botorch.Round")
    stepwise = column_map([], n_features).changed(cast)
    for step in steps[:last]:
        if class_name(step) in AFFINE:
            stepwise = stepwise.scaled_by(step, multiplied if step.reverse else divided)
        else:
            stepwise = followed_by(stepwise, step)
        stepwise = stepwise.changed(cast)
    stepwise = reduce(followed_by, steps[last:], stepwise)
    for plain_inputs, stepwise_inputs in zip(plain.members, stepwise.members, strict=True):
        for place in rounded:
            plain_inputs[place] = stepwise_inputs[place]
    return plain


def keep_rounding(copy: Any, inputs: ColumnMap) -> None:
    """Make a float64 copy round as the original does, by taking those inputs from `inputs`."""
    transform, rounded = copy.input_transform, _rounded_inputs(inputs)

    def transform_inputs(X: Any) -> Any:
        result = transform(X).clone()
        result[..., rounded] = torch.from_numpy(inputs(to_array(X))[..., rounded]).squeeze(0)
        return result

    if rounded:
        copy.transform_inputs = transform_inputs


def require_same_rounding(model: Any, rows: Array, inputs: ColumnMap, dtype: Any) -> None:
    """Compare with the model in its own dtype, on the (N, D) `rows` and around the halves."""
    if not (rounded := _rounded_inputs(inputs)):
        return
    what = f"The {type(model).__name__}'s input transform"
    with running(what):
        copy = copy_model(model).eval()
    for place in rounded:
        column, before = inputs.columns[place], _before_rounding(inputs.member(0)[place].warp)
        whole = np.unique(np.floor(before(rows[:, column])))
        halves = before.inverse(whole[:: len(whole) // _MOST_HALVES + 1] + 0.5)
        # Twelve digits give a short decimal, such as a grid holds, and not its neighbour.
        halves = np.array([float(f"{value:.12g}") for value in halves])
        if dtype == torch.float32:
            halves = np.ravel(halves + np.spacing(np.float32(halves)) * np.arange(-2, 3)[:, None])
        varied = np.repeat(rows[:1], len(halves), axis=0)
        varied[:, column] = halves
        x = torch.from_numpy(np.vstack([rows, varied])).to(dtype)
        with running(what):
            own = to_array(copy.transform_inputs(x))[..., place]
        gap = np.abs(inputs(to_array(x))[..., place] - own)
        if np.any(gap > 1e-4 * np.ptp(own) + 1e-6 * np.abs(own)):
            raise UnsupportedModelError(
                f"The {type(model).__name__} rounds column {column} after other transforms, whose "
                "last bit decides which way some of its values go. Put Round first, or build the "
                "model in float64 on values that are already rounded."
            )
