"""Reading numbers from tensors, for a whole batch of models or for one member of it."""

from typing import Any

import numpy as np

from gpattr._support.types import Array


def to_array(tensor: Any) -> Array:
    return np.array(tensor.detach().numpy(), dtype=np.float64, order="C")


def of_member(values: Any, member: int, n_axes: int = 0) -> Any:
    """One batch member's part of an array or tensor, whose last `n_axes` are not the batch.

    Batches here have at most one axis longer than 1, so values are either shared or in order.
    """
    stack = values.reshape(-1, *values.shape[values.ndim - n_axes :])
    return stack[member if len(stack) > 1 else 0]


def member_array(tensor: Any, member: int, n_axes: int = 0) -> Array:
    return to_array(of_member(tensor, member, n_axes))
