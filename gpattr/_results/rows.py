"""Results with a row for each point, and choosing those rows by position or by label."""

import numbers
from abc import abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from gpattr._results.gaussians import GaussianResult
from gpattr._results.text import count
from gpattr._support.errors import import_extra
from gpattr._support.types import Array, Indices

_Result = TypeVar("_Result", bound="RowResult")
PRINTED_ROWS = 3


class RowResult(GaussianResult):
    @property
    @abstractmethod
    def index(self) -> Any: ...

    @property
    @abstractmethod
    def is_outside(self) -> np.ndarray: ...

    @property
    def n_outside(self) -> int:
        """How many of the rows are marked in `is_outside`."""
        return int(self.is_outside.sum())

    def _marks(self) -> dict[str, Any]:
        return {"is_outside": self.is_outside} if self.n_outside else {}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self: _Result, rows: Any) -> _Result: ...

    @property
    def loc(self: _Result) -> "ByLabel[_Result]":
        """Selects points by their labels in `index`, as in ``result.loc[262]``."""
        return ByLabel(self)

    def __array__(self, *_: Any, **__: Any) -> Array:
        # NumPy would otherwise descend for ever into result[0][0]...
        raise TypeError("A result is not an array. Use result.mean or result.std.")

    def _size(self) -> int:
        return self.mean.size

    def _row_labels(self, pandas: Any) -> Any:
        return pandas.RangeIndex(len(self), name="row") if self.index is None else self.index

    def _rows_shown(self) -> tuple[str, list[str]]:
        """Words for a caption, and the headings of the rows that are printed."""
        labels = range(len(self)) if self.index is None else self.index
        first = f" (first {PRINTED_ROWS} shown)" if len(self) > PRINTED_ROWS else ""
        return count(len(self), "row") + first, [
            f"row {label}{' (outside)' * bool(is_outside)}"
            for label, is_outside in zip(labels[:PRINTED_ROWS], self.is_outside, strict=False)
        ]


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
