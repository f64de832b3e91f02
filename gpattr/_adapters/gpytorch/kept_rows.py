"""The raw training rows of BoTorch's variational GP, which keeps them as first transformed."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch

from gpattr._adapters.gpytorch.reading import kind, to_array
from gpattr._adapters.gpytorch.transforms import ColumnMap, column_map
from gpattr._support.types import Array

_ROWS_COMPARED = 1024


def rows_when_built(gp: Any, steps: list[Any], to_inputs: ColumnMap, kept: Array) -> Array:
    """A Warp was then new, with concentrations of 1, or else already as it is now.

    The model does not record which, so take the rows at which it follows its targets better.
    """
    unchanged = to_inputs.inverse(kept)
    if not any(kind(step) == "botorch.Warp" for step in steps):
        return unchanged
    trained_since = column_map([_as_new(step) for step in steps], kept.shape[-1]).inverse(kept)
    return max((trained_since, unchanged), key=lambda rows: _agreement(gp, to_inputs(rows)[0]))


def _as_new(step: Any) -> Any:
    if kind(step) == "botorch.Warp":
        step = deepcopy(step)
        step.concentration0.data.fill_(1)
        step.concentration1.data.fill_(1)
    return step


def _agreement(gp: Any, inputs: Array) -> float:
    """A correlation, because the targets of a classifier are not in the latent function's units."""
    targets = getattr(gp, "train_targets", None)
    if targets is None:
        return 0
    some = slice(None, None, 1 + len(inputs) // _ROWS_COMPARED)
    means, targets = to_array(gp(torch.from_numpy(inputs[some])).mean), to_array(targets[some])
    if means.shape != targets.shape or not np.ptp(means) or not np.ptp(targets):
        return 0
    return float(np.corrcoef(means.ravel(), targets.ravel())[0, 1])
