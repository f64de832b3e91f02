"""BoTorch's Round after other transforms, where their last bit decides which way a half goes.

In float32, 0.1 · 5 is a half and rounds to 0. The same two numbers give more in float64.
"""

from typing import Any

import numpy as np
import torch

from gpattr._adapters.gpytorch.copying import copy_model
from gpattr._adapters.gpytorch.reading import kind, running, to_array
from gpattr._adapters.gpytorch.transforms import AFFINE, INPUT_STEPS, ColumnMap, column_map
from gpattr._posterior import Warp
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

_MOST_HALVES = 200


def rounded_inputs(inputs: ColumnMap) -> list[int]:
    """The positions of those that are rounded after some arithmetic."""
    return [place for place, warp in enumerate(inputs.warps[0, 0]) if _before_rounding(warp).steps]


def _before_rounding(warp: Warp) -> Warp:
    places = [i for i, (name, _) in enumerate(warp.steps) if name in ("round", "soft_round")]
    return Warp(warp.steps[: max(places, default=0)])


def map_as_held(steps: list[Any], n_features: int, dtype: Any) -> ColumnMap:
    """As `column_map`, but a rounded input takes the model's own operations in its own dtype."""
    plain = column_map(steps, n_features)
    if not (rounded := rounded_inputs(plain)):
        return plain

    def cast(warp: Warp) -> Warp:
        return warp.then("float32") if dtype == torch.float32 else warp

    def divided(warp: Warp, offset: float, coefficient: float) -> Warp:
        return cast(warp.then("affine", offset, 1, 0)).then("affine", 0, 1 / coefficient, 0)

    def multiplied(warp: Warp, offset: float, coefficient: float) -> Warp:
        return cast(warp.then("affine", 0, coefficient, 0)).then("affine", 0, 1, offset)

    last = max(place for place, step in enumerate(steps) if kind(step) == "botorch.Round")
    held = column_map([], n_features)
    for step in steps[:last]:
        everything = np.arange(len(held.columns))
        held = held.warped(everything, cast)
        if kind(step) in AFFINE:
            indices = getattr(step, "indices", None)
            then = multiplied if step.reverse else divided
            settings = torch.broadcast_tensors(step.offset, step.coefficient)
            held = held.warped(everything if indices is None else indices, then, *settings)
        else:
            held = INPUT_STEPS[kind(step)](held, step)
    held = held.warped(np.arange(len(held.columns)), cast)
    for step in steps[last:]:
        held = INPUT_STEPS[kind(step)](held, step)
    is_rounded = np.isin(np.arange(len(plain.columns)), rounded)
    pairs = zip(held.parts, plain.parts, strict=True)
    return ColumnMap(plain.columns, *(np.where(is_rounded, *pair) for pair in pairs))


def round_as_held(copy: Any, inputs: ColumnMap) -> None:
    """Make a float64 copy of a model take its rounded inputs from `inputs`."""
    transform, rounded = copy.input_transform, rounded_inputs(inputs)

    def transform_inputs(X: Any) -> Any:
        result = transform(X).clone()
        result[..., rounded] = torch.from_numpy(inputs(to_array(X))[..., rounded]).squeeze(0)
        return result

    if rounded:
        copy.transform_inputs = transform_inputs


def require_same_rounding(model: Any, rows: Array, inputs: ColumnMap, dtype: Any) -> None:
    """Compare with the model in its own dtype, on the (N, D) `rows` and around the halves."""
    if not (rounded := rounded_inputs(inputs)):
        return
    what = f"The {type(model).__name__}'s input transform"
    with running(what):
        copy = copy_model(model).eval()
    for place in rounded:
        column, before = inputs.columns[place], _before_rounding(inputs.warps[0, 0, place])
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
