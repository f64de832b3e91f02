"""Choosing a result's rows, by position or by label."""

import numbers
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from gpattr._support.errors import import_extra
from gpattr._support.types import Indices


class _HasRows(Protocol):
    @property
    def index(self) -> Any: ...
    def __getitem__(self, rows: Any) -> Any: ...


_Result = TypeVar("_Result", bound=_HasRows)


class ByLabel(Generic[_Result]):
    """`result.loc`, which takes what pandas's own does."""

    def __init__(self, result: _Result) -> None:
        self._result = result

    def __getitem__(self, labels: Any) -> _Result:
        return self._result[positions_of(labels, self._result.index)]


def positions_of(labels: Any, index: Any) -> Indices:
    if index is None:
        raise KeyError("The rows have no labels, since X had no pandas index. Use positions.")
    positions = import_extra("pandas", "pandas").Series(np.arange(len(index)), index=index)
    try:
        return np.atleast_1d(np.asarray(positions.loc[labels]))
    except KeyError as error:
        raise KeyError(
            f"No row has the label {labels!r}. The first are {list(index[:3])}."
        ) from error


def selection(rows: Any, length: int, index: Any) -> slice | Indices:
    """A slice or positions, either of which keeps the first axis. Text is a label."""
    if isinstance(rows, slice):
        return rows
    if isinstance(rows, numbers.Integral) and not isinstance(rows, bool):
        if not -length <= int(rows) < length:
            raise IndexError(f"There is no row {rows} in a result of {length} rows.")
        return slice(int(rows) % length, int(rows) % length + 1)
    texts = rows if isinstance(rows, list) else [rows]
    if index is not None and texts and all(isinstance(t, str) and t in index for t in texts):
        return positions_of(rows, index)
    chosen = np.asarray(None if isinstance(rows, tuple) else rows)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise IndexError(
            "A result is indexed by rows alone: a position, a slice, positions, a mask, or the "
            "text labels of its rows. Use result.loc for other labels, and result.mean for columns."
        )
    return np.arange(length)[chosen if chosen.size else []]
