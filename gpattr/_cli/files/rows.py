"""Accounting for every row under a header: it is data, counted in a note, or refused."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpattr._cli.files.names import quoted
from gpattr._cli.files.numbers import GAPS
from gpattr._cli.files.points import AmbiguousPoints
from gpattr._cli.files.table import FileBatch, FileTable
from gpattr._support.types import Indices

_TOTALS = ("total", "totals", "grand total", "sum")
#: These are also grades and kinds, and a row of means does a fit little harm.
_MEANS = ("average", "mean")


@dataclass(frozen=True)
class Block:
    """Consecutive rows, each a list of texts, and the line on which each starts."""

    rows: pa.ListArray
    lines: Indices
    #: Which rows of a sheet hold an error. Its text is empty, but its row is not.
    has_error: NDArray[np.bool_] | bool = False


class RowTable(FileTable):
    """A table that people type: rows of text cells, of any length."""

    @abstractmethod
    def _blocks(self) -> Iterator[Block]:
        """Everything under the header."""

    def _ambiguous_points(self) -> AmbiguousPoints | None:
        """A watch on the cells, if nothing so far has shown what a point means."""
        return None

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        self._rows, points = _Rows(self, columns), self._ambiguous_points()
        for block in self._blocks():
            if (batch := self._rows.take(block)).n_rows:
                if points is not None:
                    points.watch(batch)
                yield batch
        self._rows.finish()
        if points is not None:
            points.finish()

    def row_numbers(self, positions: Indices) -> Indices:
        return self._rows.numbers(positions)


class _Rows:
    """One pass over a table."""

    def __init__(self, file: FileTable, columns: Sequence[int]) -> None:
        self._file, self._columns = file, columns
        # Empty columns at the right may lack their separators in some rows.
        self._needed = 1 + max([*columns, *(j for j, name in enumerate(file.names) if name)])
        self._n_data = self._n_hashed = 0
        #: For each empty row, the rows of data before it.
        self._empty = np.empty(0, np.intp)
        self._skipped: dict[str, tuple[int, int]] = {}
        self._summaries: Counter[str] = Counter()
        self._last = ("", 0)

    def numbers(self, positions: Indices) -> Indices:
        return positions + 1 + np.searchsorted(self._empty, positions, side="right")

    def take(self, block: Block) -> FileBatch:
        cells, offsets = pc.utf8_trim_whitespace(block.rows.values), block.rows.offsets.to_numpy()
        starts, ends = offsets[:-1], offsets[1:]
        filled = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy() > 0)])
        is_filled = (filled[ends] > filled[starts]) | block.has_error
        too_long = filled[ends] > filled[np.minimum(starts + len(self._file.names), ends)]
        # In a table of one column, a blank line is a row too.
        fits = ~too_long & (np.maximum(ends - starts, 1) >= self._needed)
        is_data, is_empty, is_odd = fits & is_filled, fits & ~is_filled, ~fits & is_filled

        first_row, lines, firsts = self._n_data, block.lines[is_data], cells.take(starts[is_data])
        self._n_data += len(lines)
        self._n_hashed += pc.starts_with(firsts, "#").true_count
        for row in np.flatnonzero(is_odd):
            self._require_comment(cells[starts[row] : ends[row]].to_pylist(), block.lines[row])
        self._count("comment(s)", block.lines, is_odd)
        self._count("empty row(s)", block.lines, is_empty)
        self._empty = np.concatenate([self._empty, first_row + np.cumsum(is_data)[is_empty]])
        if len(lines):
            labels = pc.utf8_rtrim(pc.ascii_lower(firsts), ":")
            summaries = labels.filter(pc.is_in(labels, pa.array(_TOTALS + _MEANS)))
            self._summaries.update(summaries.to_pylist())
            self._last = labels[-1].as_py(), lines[-1]
        taken = {j: cells.take(starts[is_data] + j) for j in self._columns}
        numbers = self.numbers(np.arange(first_row, self._n_data))
        return FileBatch(self._file.path, taken, first_row, len(lines), lines, numbers)

    def _require_comment(self, values: list[str], line: int) -> None:
        # Where identifiers start with #, so does a damaged row.
        could_be_row = len(values) > 1 and self._n_hashed > self._n_data / 2
        if could_be_row or values[0].lower() in GAPS or not values[0].startswith(("#", "```")):
            raise ValueError(
                f"{self._file.path}: line {line} has {len(values)} value(s) where the table has "
                f"{self._needed} columns: {quoted(' | '.join(values))}. Repair or remove the "
                "line, or pass --separator or --header if one of these was misjudged."
            )

    def _count(self, kind: str, lines: Indices, is_kind: NDArray[np.bool_]) -> None:
        if is_kind.any():
            count, first = self._skipped.get(kind, (0, lines[is_kind][0]))
            self._skipped[kind] = count + int(is_kind.sum()), first

    def finish(self) -> None:
        file, (label, line) = self._file, self._last
        for kind, (count, first) in self._skipped.items():
            file.note_once(f"skipped {count:,} {kind}, the first on line {first}")
        if self._summaries[label] != 1 or self._n_data < 3 or file.options.no_totals:
            return
        if label in _TOTALS:
            raise ValueError(
                f"{file.path}: line {line} is a row of totals, to judge by its first cell. Remove "
                "it, or pass --no-totals if it is data."
            )
        file.note_once(f"line {line} is read as data; if it is the {label} of the rest, remove it")
