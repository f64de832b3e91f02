"""Matching values to a category's levels, whichever library or file they come from."""

import datetime
import itertools
import numbers
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpattr._support.checks import is_missing, is_number
from gpattr._support.errors import UnknownLevelWarning, warn
from gpattr._support.types import Indices

UNKNOWN = -1

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
#: On the way to NumPy a date becomes its midnight, and a zoned time becomes UTC without a zone.
_CONVERTED = {"date": "time stamp", "time stamp": "date", "zoned": "time stamp"}


class Levels:
    """Finds the level of the same type and value as a cell.

    Failing that, it finds the level that the cell becomes when its table is converted to NumPy,
    which is how scikit-learn's encoders see it.
    """

    def __init__(self, levels: Sequence[Any]) -> None:
        self._codes = {_typed(level): code for code, level in enumerate(levels)}
        #: Numeric levels by (is a float, value as a float). Two that share a key match nothing.
        self._rounded: dict[tuple[bool, float], int] = {}
        for code, level in enumerate(levels):
            if is_number(level):
                key = _is_float(level), float(level)
                self._rounded[key] = UNKNOWN if key in self._rounded else code

    def code(self, cell: Any) -> int:
        """The position of the cell's level, or UNKNOWN."""
        kind, value = _typed(cell)
        if (code := self._codes.get((kind, value))) is not None:
            return code
        if kind == "number":
            return self._rounded.get((not _is_float(cell), float(cell)), UNKNOWN)
        return self._codes.get((_CONVERTED.get(kind, kind), value), UNKNOWN)

    def codes(self, cells: np.ndarray) -> Indices:
        firsts, which = distinct_cells(cells)
        return np.array([self.code(cell) for cell in cells[firsts]], dtype=np.intp)[which]


def distinct_cells(cells: np.ndarray) -> tuple[Indices, Indices]:
    """Where each distinct cell first is, in the order of the rows, and which of those each is."""
    each = np.arange(len(cells))
    if cells.dtype != object:
        _, firsts, which = np.unique(cells, return_index=True, return_inverse=True)
        first_of = firsts[which]
    else:
        listed = cells.tolist()
        kinds = set(map(type, listed)) - {str, Counted, type(None)}
        # Equal values of two types, such as 1 and 1.0, may match different levels.
        keys = listed if len(kinds) < 2 else zip(map(type, listed), listed, strict=True)
        seen: Any = {}
        try:
            first_of = np.fromiter(
                map(seen.setdefault, keys, itertools.count()), np.intp, len(listed)
            )
        except TypeError:  # A blend is a mapping, which has no hash.
            first_of = each
    is_first = first_of == each
    return each[is_first], (is_first.cumsum() - 1)[first_of]


def is_time(cell: Any) -> bool:
    return isinstance(cell, (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64))


def _is_float(number: Any) -> bool:
    return isinstance(number, numbers.Real) and not isinstance(number, numbers.Rational)


def _typed(cell: Any) -> tuple[str, Hashable]:
    """A kind, and a plain value within it. Times are whole nanoseconds."""
    if is_missing(cell):
        return "missing", None
    if is_number(cell):
        return "number", cell.item() if isinstance(cell, np.generic) else cell
    if not is_time(cell):
        return ("other", cell) if cell.__hash__ else ("unhashable", None)
    if isinstance(cell, (np.datetime64, np.timedelta64)):
        # In two steps, since nanoseconds alone overflow beyond 292 years.
        coarse = cell.astype(f"{cell.dtype.kind}8[us]")
        is_finer = np.datetime_data(cell.dtype)[0] == "ns"
        rest = int(cell.astype(np.int64)) % 1000 if is_finer else 0
        kind = "duration" if cell.dtype.kind == "m" else "time stamp"
        return kind, 1000 * int(coarse.astype(np.int64)) + rest
    if hasattr(cell, "to_numpy"):  # pandas keeps nanoseconds, and gives a zoned time in UTC.
        kind, value = _typed(cell.to_numpy())
        return "zoned" if getattr(cell, "tzinfo", None) else kind, value
    if isinstance(cell, datetime.timedelta):
        return "duration", 1000 * (cell // _MICROSECOND)
    if not isinstance(cell, datetime.datetime):
        return "date", 1000 * ((cell - _EPOCH.date()) // _MICROSECOND)
    offset = cell.utcoffset()
    since = cell.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta())
    return "time stamp" if offset is None else "zoned", 1000 * (since // _MICROSECOND)


class Counted(str):
    """An unknown level that a file's reader has counted, so that no batch reports it again."""


@dataclass
class UnknownLevels:
    """For each column, how many cells the model took for an unknown level, and the first."""

    found: dict[str, tuple[int, str]] = field(default_factory=dict)

    def add(self, column: str, count: int, example: str) -> None:
        earlier, first = self.found.get(column, (0, example))
        self.found[column] = earlier + count, first

    def merge(self, others: Iterable["UnknownLevels"]) -> None:
        for other in others:
            for column, (count, example) in other.found.items():
                self.add(column, count, example)

    def text(self, owner: object) -> str:
        columns = "; ".join(
            f"{count:,} in column {column!r}, such as {example}"
            for column, (count, example) in self.found.items()
        )
        return (
            f"{owner} has levels that the model never saw, and takes for unknown ones: {columns}. "
            "If it should know them, check their spelling and their type."
        )

    def report(self, owner: object) -> None:
        if self.found:
            warn(self.text(owner), UnknownLevelWarning)
