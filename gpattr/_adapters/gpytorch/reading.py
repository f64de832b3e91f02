"""Reading types and numbers from torch objects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array


def kind(part: Any) -> str:
    """The exact type, as "library.Class". A subclass may compute something else entirely."""
    return _name(type(part))


def inherits(part: Any, name: str) -> bool:
    """`isinstance` for a "library.Class" whose library must not be imported."""
    return name in map(_name, type(part).__mro__)


def _name(cls: type) -> str:
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def to_array(tensor: Any) -> Array:
    return np.array(tensor.detach().numpy(), dtype=np.float64, order="C")


def of_member(values: Any, member: int, n_axes: int = 0) -> Any:
    """One batch member's part of an array or tensor, whose last `n_axes` are not the batch.

    Batches here have at most one axis longer than 1, so values are either shared or in order.
    """
    stack = values.reshape(-1, *values.shape[values.ndim - n_axes :])
    return stack[member if len(stack) > 1 else 0]


def parameter(tensor: Any, member: int, n_axes: int = 0) -> Array:
    return to_array(of_member(tensor, member, n_axes))


@contextmanager
def running(what: str) -> Iterator[None]:
    """Run the model's own code, which may raise anything."""
    try:
        yield
    except (UnsupportedModelError, MemoryError):
        raise
    except Exception as error:
        raise UnsupportedModelError(
            f"{what} failed on a float64 copy of the model ({type(error).__name__}: {error}). "
            "Check that the model can predict from one (rows, columns) tensor."
        ) from error
