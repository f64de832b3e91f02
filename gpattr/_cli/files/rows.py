"""Accounting for every row under a header: it is data, counted in a note, or refused."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpattr._cli.files.decimal_points import AmbiguousPoints
from gpattr._cli.files.faults import Fault, skipping
from gpattr._cli.files.names import quoted
from gpattr._cli.files.numbers import GAPS
from gpattr._cli.files.table import FileBatch, FileTable
from gpattr._support.types import Indices

_TOTALS = ("total", "totals", "grand total", "sum")
#: These get only a note: they may be grades or categories, and a row of means does little harm.
_MEANS = ("average", "mean")


@dataclass(frozen=True)
class Block:
    """Consecutive rows, each a list of texts, and the line on which each starts."""

    rows: pa.ListArray
    lines: Indices
    #: Which rows of a sheet hold an error. Such a cell reads as empty, but its row is not skipped.
    has_error: NDArray[np.bool_] | bool = False


class RowTable(FileTable):
    """A table that people type: rows of text cells, of any length."""

    @abstractmethod
    def _blocks(self) -> Iterator[Block]:
        """The rows under the header."""

    def _ambiguous_points(self) -> AmbiguousPoints | None:
        """A check of the cells, if the first lines have not shown which mark is the decimal one."""
        return None

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        tally = _RowTally(self, columns)
        points = self._ambiguous_points()
        # One batch is held back until the table's end has been checked. A row of totals is then
        # refused as such, rather than for the cells that it leaves empty.
        held: list[FileBatch] = []
        for block in self._blocks():
            if len(batch := tally.take(block)):
                if points is not None:
                    points.watch(batch)
                yield from held
                held = [batch]
        tally.finish()
        yield from held
        if points is not None:
            points.finish()


class _RowTally:
    """One pass over a table, which sorts its rows into data, comments and empty rows."""

    def __init__(self, file: FileTable, columns: Sequence[int]) -> None:
        self._file, self._columns = file, columns
        # Empty columns at the right may lack their separators in some rows.
        self._needed = 1 + max([*columns, *(j for j, name in enumerate(file.names) if name)])
        lines = file.options.skip_lines
        self._unwanted = [line for table, line in lines if table in ("", str(file.path))]
        self._n_data = self._n_starting_with_hash = 0
        #: The rows of data and the empty ones. Comments have no number.
        self._n_numbered = 0
        #: For each kind of skipped row, how many there are and the line of the first.
        self._skipped: dict[str, tuple[int, int]] = {}
        self._summaries: Counter[str] = Counter()
        #: The first cell of the last row of data, and its line.
        self._last = ("", 0)

    def take(self, block: Block) -> FileBatch:
        cells = pc.utf8_trim_whitespace(block.rows.values)
        offsets = block.rows.offsets.to_numpy()
        starts, ends = offsets[:-1], offsets[1:]
        # filled[i] counts the cells before the i-th that are not empty.
        filled = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy() > 0)])
        is_filled = (filled[ends] > filled[starts]) | block.has_error
        too_long = filled[ends] > filled[np.minimum(starts + len(self._file.names), ends)]
        is_wanted = ~np.isin(block.lines, self._unwanted)
        self._count("line(s) that --skip-lines names", block.lines, ~is_wanted)
        # In a table of one column, a blank line is a row too.
        fits = ~too_long & (np.maximum(ends - starts, 1) >= self._needed)
        is_empty, is_filled = fits & ~is_filled & is_wanted, is_filled & is_wanted
        is_data, is_misfit, fits = fits & is_filled, ~fits & is_filled, fits | ~is_wanted

        lines, firsts = block.lines[is_data], cells.take(starts[is_data])
        self._n_data += len(lines)
        self._n_starting_with_hash += pc.starts_with(firsts, "#").true_count
        for row in np.flatnonzero(is_misfit):
            self._require_comment(cells[starts[row] : ends[row]].to_pylist(), block.lines[row])
        self._count("comment(s)", block.lines, is_misfit)
        self._count("empty row(s)", block.lines, is_empty)
        numbers = self._n_numbered + np.cumsum(fits)[is_data]
        self._n_numbered += int(fits.sum())
        if len(lines):
            labels = pc.utf8_rtrim(pc.ascii_lower(firsts), ":")
            summaries = labels.filter(pc.is_in(labels, pa.array(_TOTALS + _MEANS)))
            self._summaries.update(summaries.to_pylist())
            self._last = labels[-1].as_py(), lines[-1]
        taken = {j: cells.take(starts[is_data] + j) for j in self._columns}
        return FileBatch(self._file.path, taken, numbers, lines)

    def _require_comment(self, values: list[str], line: int) -> None:
        # If most rows start with #, as identifiers may, this could be a damaged row.
        could_be_row = len(values) > 1 and self._n_starting_with_hash > self._n_data / 2
        if could_be_row or values[0].lower() in GAPS or not values[0].startswith(("#", "```")):
            raise Fault(
                f"{self._file.path}: line {line} has {len(values)} value(s) where the table has "
                f"{self._needed} columns: {quoted(' | '.join(values))}. Repair or remove the "
                "line, or pass --separator or --header if one of these was misjudged.",
                skipping(self._file.path, line),
            )

    def _count(self, kind: str, lines: Indices, is_kind: NDArray[np.bool_]) -> None:
        if is_kind.any():
            count, first = self._skipped.get(kind, (0, lines[is_kind][0]))
            self._skipped[kind] = count + int(is_kind.sum()), first

    def finish(self) -> None:
        file = self._file
        label, line = self._last
        for kind, (count, first) in self._skipped.items():
            file.note_once(f"skipped {count:,} {kind}, the first on line {first}")
        if self._summaries[label] != 1 or self._n_data < 3 or file.options.no_totals:
            return
        if label in _TOTALS:
            raise Fault(
                f"{file.path}: line {line} is a row of totals, to judge by its first cell. Remove "
                "it, or pass --no-totals if it is data.",
                skipping(file.path, line),
            )
        file.note_once(f"line {line} is read as data; if it is the {label} of the rest, remove it")
