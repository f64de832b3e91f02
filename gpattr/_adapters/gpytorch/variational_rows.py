"""The raw training rows of BoTorch's variational GP, which keeps only the transformed ones."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch

from gpattr._adapters.gpytorch.tensors import to_array
from gpattr._adapters.gpytorch.transforms import ColumnMap, column_map
from gpattr._adapters.libraries import class_name
from gpattr._support.types import Array

_ROWS_COMPARED = 1024


def raw_rows(gp: Any, steps: list[Any], to_inputs: ColumnMap, kept: Array) -> Array:
    """Undo the transforms as they were when the model was built, and made `kept`.

    A Warp was then either untrained, with concentrations of 1, or already as it is now. The model
    does not record which, so take the rows at which it follows its targets better.
    """
    unchanged = to_inputs.inverse(kept)
    if not any(class_name(step) == "botorch.Warp" for step in steps):
        return unchanged
    trained_since = column_map([_untrained(step) for step in steps], kept.shape[-1]).inverse(kept)
    return max((trained_since, unchanged), key=lambda rows: _agreement(gp, to_inputs(rows)[0]))


def _untrained(step: Any) -> Any:
    if class_name(step) == "botorch.Warp":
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
