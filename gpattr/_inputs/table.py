"""Rows of features, matched to a model's encoding."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._inputs.cells import (
    BadCell,
    cell_text,
    fill_levels,
    level_codes,
    missing_in,
    numbers_of,
    objects_of,
)
from gpattr._inputs.checksums import Checksums
from gpattr._inputs.levels import UNKNOWN, Counted, Levels, UnknownLevels
from gpattr._inputs.reading import Column, cells_of, holds_numbers, open_table, require_matrix
from gpattr._inputs.remote import RemoteMatrix
from gpattr._posterior import Encoding, Feature
from gpattr._support.errors import ExtrapolationWarning, warn
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array
from gpattr._support.workers import ALONE, Workers

#: A table of up to this many numbers (32 MB) is copied. More would break the bound on memory.
MOST_COPIED = 2**22
#: A cell of text takes about the room of this many numbers.
_OBJECT_SIZE = 8
#: Values in one block of a pass over the whole table (2 MB).
_VALUES_AT_ONCE = 2**18


class WidthError(ValueError):
    def __init__(self, message: str, found: int = 0) -> None:
        super().__init__(message)
        self.found = found


class Table:
    """A view of the user's rows, encoded a batch at a time. `keep` makes it safe to hold."""

    _checksums: Checksums | None = None
    #: Whether `keep` has copied or checksummed the rows, and whether an edit has been found.
    _kept = _edited = False
    #: Whether `encode` has met such a value.
    has_gaps = _may_be_outside = False
    _is_outside: np.ndarray | None = None

    def __init__(
        self,
        X: Any,
        encoding: Encoding,
        name: str = "X",
        takes_gaps: bool = False,
        reach: Array | None = None,
    ) -> None:
        """With `takes_gaps`, a missing value that has no encoded column becomes NaN.

        A row with an encoded value beyond `reach` (2, E) lies far outside the model's data.
        """
        self.encoding, self.name, self.takes_gaps, self._reach = encoding, name, takes_gaps, reach
        self._matrix, columns, self.index = open_table(X, name)
        #: The features' names: the model's or, where it has none, the table's.
        self.names = encoding.names
        #: The table's names, if the model has none and so matches columns by position.
        self.own_names: list[str] | None = None
        #: By the position of their feature. An ignored feature may have none.
        self._columns: dict[int, Column] = {}
        if self._matrix is None:
            self._length = len(next(iter(columns.values()), ()))
            self._match(columns)
            return
        width = len(encoding.features)
        if self._matrix.ndim == 1:
            if width > 1 and len(self._matrix):
                self._require_width(len(self._matrix), "values in its one row")
                self.index = None
            self._matrix = self._matrix.reshape(-1, width)
        require_matrix(self._matrix, name)
        self._length = len(self._matrix)
        self._require_width(self._matrix.shape[1])

    def __len__(self) -> int:
        return self._length

    @property
    def remote(self) -> RemoteMatrix | None:
        """The rows, if they are on a GPU."""
        return self._matrix if isinstance(self._matrix, RemoteMatrix) else None

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds its own copy of the rows, so what is known of them now stays true.
        return vars(self) | {"_checksums": None, "_edited": self.is_edited()}

    def without_model(self) -> "Table":
        """The values and their labels alone. It can no longer be encoded."""
        unread = Encoding(tuple(Feature(name, ignored=True) for name in self.names))
        is_edited = self.is_edited()
        values = np.zeros((len(self), len(self.names))) if is_edited else self.values()
        table = Table(values, unread, self.name)
        # A part of a MultiIndex still lists the labels of the whole.
        table.index = getattr(self.index, "remove_unused_levels", lambda: self.index)()
        table._kept, table._edited, table._is_outside = True, is_edited, self._is_outside
        return table

    def _match(self, columns: dict[Any, Column]) -> None:
        has_name = [isinstance(column, str) for column in columns]
        if not (self.encoding.named and any(has_name)):
            self._require_width(len(columns))
            self._columns = dict(enumerate(columns.values()))
            if all(has_name):
                self.names = self.own_names = list(columns)
            return
        absent = [f.name for f in self.encoding.features if not (f.ignored or f.name in columns)]
        if absent:
            raise ValueError(
                f"{self.name} lacks the column {', '.join(map(repr, absent))}, which the model "
                f"was fitted with. Its columns are {list(columns)}."
            )
        self._columns = {i: columns[name] for i, name in enumerate(self.names) if name in columns}

    def _require_width(self, found: int, what: str = "columns") -> None:
        if found != len(self.names):
            raise WidthError(
                f"{self.name} has {found} {what}, but the model has {len(self.names)} features.",
                found,
            )

    def keep(self, workers: Workers = ALONE) -> None:
        """Guard against later edits by the user: copy a small table, checksum a large one."""
        if self._kept:
            self.require_unedited()
            return
        self.copy_if_small(workers)
        if not self._kept:
            self._checksums = Checksums(self._scan, self._blocks(), workers)
            self._kept = True

    def copy_if_small(self, workers: Workers = ALONE) -> None:
        if self._size() <= MOST_COPIED:
            self._copy(workers)
            # One point is checked as it is encoded, which is still before any work.
            if len(self) > 1:
                self.check(workers)
            self._kept = True

    def _size(self) -> int:
        if self._matrix is not None:
            return self._matrix.size
        sizes = (1 if holds_numbers(column) else _OBJECT_SIZE for column in self._columns.values())
        return len(self) * sum(sizes)

    def _blocks(self) -> list[slice]:
        width = self.encoding.width
        # Larger blocks cost less, and a table this large still has enough for many threads.
        is_large = len(self) * width > 64 * _VALUES_AT_ONCE
        return list(blocks(len(self), width, 2 * _VALUES_AT_ONCE if is_large else _VALUES_AT_ONCE))

    def _copy(self, workers: Workers) -> None:
        if self._matrix is not None and (workers.n_threads == 1 or self.remote):
            self._matrix = self._matrix.copy()
            return
        columns = {position: cells_of(column) for position, column in self._columns.items()}
        matrix = self._matrix
        is_numeric = all(map(holds_numbers, columns.values()))
        if matrix is None and not (self.encoding.is_plain and is_numeric):
            self._columns = {position: cells.copy() for position, cells in columns.items()}
            return
        copy = np.empty((len(self), len(self.names)), float if matrix is None else matrix.dtype)

        def fill(rows: slice) -> None:
            if matrix is None:
                np.stack([cells[rows] for cells in columns.values()], 1, out=copy[rows])
            else:
                copy[rows] = matrix[rows]

        workers.run(fill, self._blocks())
        self._matrix, self._columns = copy, {}

    def require_unedited(self) -> None:
        if self.is_edited():
            raise ValueError(
                f"{self.name} has changed since it was given to gpattr, and was too large to "
                f"copy. Explain it again, or pass a copy of {self.name} that you leave as it is."
            )

    def is_edited(self, rows: Any = slice(None)) -> bool:
        if self._edited or self._checksums is None:
            return self._edited
        return not self._checksums.match(self._scan, rows)

    def take(self, rows: Any) -> "Table":
        """The table of these rows: a slice, or an array of positions."""
        if isinstance(rows, slice) and rows.step not in (None, 1):
            rows = np.arange(*rows.indices(len(self)))
        elif isinstance(rows, slice):
            # Data frame libraries differ on negative and crossed ends.
            start, stop, _ = rows.indices(len(self))
            rows = slice(start, max(start, stop))
        # `copy.copy` would call `__getstate__`, which checks every row of a large table.
        part = object.__new__(Table)
        vars(part).update(vars(self), _checksums=None, _edited=self.is_edited(rows))
        part._length = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        part._matrix = None if self._matrix is None else self._matrix[rows]
        part._columns = {position: column[rows] for position, column in self._columns.items()}
        part.index = None if self.index is None else self.index[rows]
        part._is_outside = None if self._is_outside is None else self._is_outside[rows]
        if self._checksums is not None and not part._edited:
            part._kept = False
            part.keep()
        return part

    def arrays(self) -> Iterator[np.ndarray]:
        """The user's floating-point memory, which an output must not overlap."""
        if isinstance(self._matrix, np.ndarray):
            yield self._matrix
        for column in self._columns.values():
            if isinstance(column, np.ndarray):
                yield column
            elif column.dtype.is_float():
                # In pieces, since a column with chunks or nulls is copied to make an array.
                yield from (cells_of(column[rows]) for rows in blocks(len(self), 1))

    def check(self, workers: Workers = ALONE) -> None:
        """Raise for the first bad value, so that no work starts on a table that would fail."""
        # Only the length is returned, so that a block's rows are freed at once.
        workers.run(lambda rows: len(self._scan(rows)), self._blocks())

    def _scan(self, rows: slice) -> np.ndarray:
        """The bytes to checksum for these rows. A bad value among them raises its error."""
        remote = self.remote if self.encoding.is_plain else None
        digest = remote.digest(rows, self._reach) if remote else None
        return self.encode(rows) if digest is None else digest

    def encode(self, rows: slice = slice(None)) -> Array:
        """(p, E) C-ordered float64. It may be a view of the user's array."""
        matrix = self._matrix
        if self.encoding.is_plain and matrix is not None and matrix.dtype.kind in "biuf":
            encoded = np.require(matrix[rows], np.float64, ["C", "A"])
            reach = self._reach
            if reach is not None and ((reach[0] <= encoded) & (encoded <= reach[1])).all():
                return encoded
            if np.isfinite(encoded).all():
                self._may_be_outside = reach is not None
                return encoded
        row_numbers = range(self._length)[rows]
        encoded = np.zeros((len(row_numbers), self.encoding.width))
        for position, feature in enumerate(self.encoding.features):
            if feature.ignored:
                continue
            own = encoded[:, self.encoding.spans[position]]
            try:
                if feature.levels is None:
                    self._fill_numbers(position, rows, own)
                else:
                    cells, levels = self._cells(position, rows), self._levels[position]
                    fill_levels(feature, levels, cells, own, self.takes_gaps)
            except BadCell as bad:
                row = row_numbers[bad.position]
                raise self._error(bad.found, position, row, bad.remedy, bad.kind) from None
        self.has_gaps |= self.takes_gaps and bool(np.isnan(encoded).any())
        if self._beyond_reach(encoded).any():
            self._may_be_outside = True
        return encoded

    def _beyond_reach(self, encoded: Array) -> np.ndarray:
        if self._reach is None:
            return np.zeros(encoded.shape, bool)
        beyond = (encoded < self._reach[0]) | (encoded > self._reach[1])
        for feature, span in zip(self.encoding.features, self.encoding.spans, strict=True):
            if feature.accepts_gaps and feature.width:  # The 0 in a gap is no value.
                beyond[:, span] &= encoded[:, [span.stop - 1]] == 0
        return beyond

    @property
    def is_outside(self) -> np.ndarray:
        """For each row, whether it lies beyond the reach. Every row must have been encoded."""
        if self._is_outside is None and self._may_be_outside:
            each = (self._beyond_reach(self.encode(rows)).any(axis=1) for rows in self._blocks())
            self._is_outside = np.concatenate([np.zeros(0, bool), *each])
        return np.zeros(len(self), bool) if self._is_outside is None else self._is_outside

    def first_outside(self) -> tuple[int, str] | None:
        """A row, and the name of a feature that puts it there."""
        if not (self._may_be_outside and self.is_outside.any()):
            return None
        row = int(self.is_outside.argmax())
        column = self._beyond_reach(self.encode(slice(row, row + 1))).argmax()
        return row, self.names[self.encoding.owners[column]]

    def report_outside(self) -> None:
        if first := self.first_outside():
            warn_of_outside(int(self.is_outside.sum()), f"row {first[0]} of {self.name}", first[1])

    @cached_property
    def _levels(self) -> dict[int, Levels]:
        features = enumerate(self.encoding.features)
        return {position: Levels(f.levels) for position, f in features if f.levels is not None}

    def unknown_levels(self) -> UnknownLevels:
        """The cells that the model accepts without knowing their level."""
        unknown = UnknownLevels()
        for position, levels in ({} if self.encoding.is_plain else self._levels).items():
            feature = self.encoding.features[position]
            if not feature.accepts_gaps:
                continue  # Encoding refuses its unknown levels.
            for rows in blocks(len(self), _OBJECT_SIZE):
                cells = self._cells(position, rows)
                unmatched = np.flatnonzero(level_codes(feature, levels, cells) == UNKNOWN).tolist()
                found = [row for row in unmatched if not isinstance(cells[row], (Mapping, Counted))]
                if found:
                    example = f"{cell_text(cells[found[0]])} (row {rows.start + found[0]})"
                    unknown.add(self.names[position], len(found), example)
        return unknown

    def report_unknown_levels(self) -> None:
        self.unknown_levels().report(self.name)

    def values(self) -> np.ndarray:
        """A copy, (P, D), as the user gave them: float64 if all are numbers, else objects."""
        self.require_unedited()
        what = f"A copy of {self.name}"
        require_memory(len(self) * len(self.names), what, "Select some rows of the result first.")
        if self._matrix is not None and self._matrix.dtype.kind in "biuf":
            return np.array(self._matrix, np.float64)
        columns = [self._cells(position, slice(None)) for position in range(len(self.names))]
        if self.encoding.is_plain or all(cells.dtype.kind in "biuf" for cells in columns):
            return np.stack([cells.astype(float) for cells in columns], axis=1)
        return np.stack([objects_of(cells) for cells in columns], axis=1)

    def missing(self) -> np.ndarray:
        """(P, D): which of `values` are."""
        self.require_unedited()
        columns = (self._cells(position, slice(None)) for position in range(len(self.names)))
        return np.column_stack(list(map(missing_in, columns)))

    def _cells(self, position: int, rows: slice) -> np.ndarray:
        if self._matrix is not None:
            return self._matrix[rows, position]
        if position not in self._columns:
            return np.full(len(range(self._length)[rows]), np.nan)
        return cells_of(self._columns[position][rows])

    def _fill_numbers(self, position: int, rows: slice, encoded_out: Array) -> None:
        numbers = numbers_of(self._cells(position, rows))
        feature = self.encoding.features[position]
        missing = np.isnan(numbers) & (feature.accepts_gaps or self.takes_gaps)
        numbers[missing] = 0
        if not np.isfinite(numbers).all():
            is_bad = np.isnan if np.isnan(numbers).any() else np.isinf
            what = "a missing value (NaN)" if is_bad is np.isnan else "an infinite value"
            first = range(self._length)[rows][int(is_bad(numbers).argmax())]
            others = self._count(is_bad, position) - 1
            place = f"{first}, and {others} more" if others else first
            raise self._error(what, position, place, "Fill or drop these rows first.")
        for column, warp in zip(encoded_out.T, feature.all_warps, strict=False):
            column[...] = np.where(missing, 0, warp(numbers)) if warp.steps else numbers
            if warp.steps and len(outside := np.flatnonzero(~np.isfinite(column))):
                remedy = f"The model's transform of it ({warp}) has no value there."
                row = range(self._length)[rows][outside[0]]
                raise self._error(f"{numbers[outside[0]]:g}", position, row, remedy)
        if feature.accepts_gaps:
            encoded_out[:, -1] = missing
        else:
            encoded_out[missing] = np.nan

    def rates(self, rows: slice) -> Array:
        """(p, E): each encoded column's slope in its feature. It is NaN where there is none."""
        rates = np.zeros((len(range(self._length)[rows]), self.encoding.width))
        for position, feature in enumerate(self.encoding.features):
            own = rates[:, self.encoding.spans[position]]
            if feature.levels is not None:
                own[...] = np.nan
            elif not feature.ignored:
                numbers = numbers_of(self._cells(position, rows))
                for column, warp in zip(own.T, feature.all_warps, strict=False):
                    slopes = warp.slope(numbers)
                    column[...] = np.where(np.isfinite(slopes + numbers), slopes, np.nan)
        return rates

    def _count(self, is_bad: np.ufunc, position: int) -> int:
        count = 0
        for rows in blocks(self._length, 1):
            try:
                count += int(is_bad(numbers_of(self._cells(position, rows))).sum())
            except BadCell as bad:
                row = rows.start + bad.position
                raise self._error(bad.found, position, row, bad.remedy) from None
        return count

    def _error(
        self, found: str, position: int, row: int | str, remedy: str, kind: type = ValueError
    ) -> ValueError:
        column = repr(self.names[position]) if self.encoding.named or self.own_names else position
        return kind(f"{self.name} has {found} in column {column} (row {row}). {remedy}")


def warn_of_outside(n_rows: int, first: str, feature: str) -> None:
    warn(
        f"{n_rows:,} row(s) lie far outside everything that the model was trained on, so their "
        f"answers are guesses, whatever their error bars say. The first is {first}, in "
        f"{feature!r}. Check that the rows have the units and scaling of the training rows.",
        ExtrapolationWarning,
    )


def with_names_of(X: Any, encoding: Encoding) -> Encoding:
    """Name the features of an encoding that has no names after the columns of X."""
    is_array = isinstance(X, list) or hasattr(X, "__dlpack_device__")
    if encoding.named or is_array or X is None or not (table := Table(X, encoding)).own_names:
        return encoding
    pairs = zip(encoding.features, table.names, strict=True)
    return Encoding(tuple(dataclasses.replace(f, name=name) for f, name in pairs), named=True)
