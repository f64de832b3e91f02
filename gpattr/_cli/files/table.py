"""What every readable table offers: column names, and batches that know where their rows are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from gpattr._support.types import Indices

#: Cells in one batch: enough to hide Python's overhead, few enough to keep memory flat.
BATCH_CELLS = 2**19
#: The same for long texts, which would fill memory with far fewer cells.
BATCH_BYTES = 2**23


@dataclass(frozen=True)
class ReadOptions:
    """The user's word on what a file leaves open. None leaves it to the file."""

    separator: str | None = None
    decimal: str | None = None
    #: The line that holds the column names, from 1; 0 if there is none.
    header: int | None = None
    encoding: str = "utf-8"
    names: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    skip_missing: bool = False
    sheet: tuple[str, ...] | None = None
    #: Whether a last row that starts with Total or Mean is data.
    no_totals: bool = False


@dataclass(frozen=True)
class NumberStyle:
    decimal: str = "."
    #: Whether the other mark is known to stand between thousands, so that 1,234 is not ambiguous.
    grouped: bool = False


@dataclass(frozen=True)
class FileBatch:
    """Consecutive rows of the columns that were asked for, by their position in the file."""

    path: Path | str
    columns: dict[int, pa.Array]
    first_row: int
    n_rows: int
    lines: Indices | None = None
    #: Each row's number from 1, where empty rows may have been left out between them.
    numbers: Indices | None = None

    def place(self, row: int) -> str:
        number = self.first_row + row + 1 if self.numbers is None else self.numbers[row]
        return f"row {number}" + ("" if self.lines is None else f" (line {self.lines[row]})")


class FileTable(ABC):
    """A table on disk."""

    #: What messages call it: its file, and its sheet if several are read.
    path: Path | str
    options: ReadOptions
    #: One for each column; "" where the header has a gap.
    names: list[str]
    #: Whether the names come from the file or the user, rather than from counting.
    named: bool
    #: Exact for Parquet and .npy; for text, an estimate or None.
    n_rows: int | None
    style: NumberStyle
    #: What was assumed about the file that its owner should hear of.
    notes: list[str]
    _noted: tuple[str, ...] = ()

    def _set_names(self, found: Sequence[str] | None, width: int) -> None:
        given = self.options.names
        if given and len(given) != width:
            raise ValueError(
                f"--names has {len(given)} names, but {self.path} has {width} columns."
            )
        self.named = bool(given) or found is not None
        self.names = list(given or found or counted_names(width))

    def note_once(self, note: str) -> None:
        """A note that each pass over the rows would repeat."""
        if note not in self._noted:
            self._noted += (note,)
            self.notes.append(note)

    def row_numbers(self, positions: Indices) -> Indices:
        """The numbers from 1 of rows that `batches` has given. Empty rows have numbers too."""
        return positions + 1

    def column_type(self, position: int) -> pa.DataType:
        return pa.string()

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        """Read the given columns from the first row to the last."""


def counted_names(width: int) -> list[str]:
    return [f"column{position + 1}" for position in range(width)]
