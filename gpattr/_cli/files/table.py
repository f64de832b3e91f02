"""What every readable table offers: column names, and batches that know where their rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from gpattr._support.types import Indices

#: Cells in one batch: enough to hide Python's overhead, few enough to keep memory flat.
BATCH_CELLS = 2**19
#: The same for long texts, which would fill memory with far fewer cells.
BATCH_BYTES = 2**23


@dataclass(frozen=True)
class ReadOptions:
    """The flags on how to read a table. What is None is detected from the file."""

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
    #: Lines to leave out, each with the table that it is in, or "" for every table.
    skip_lines: tuple[tuple[str, int], ...] = ()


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
    #: Each row's number in its own file or sheet, from 1. Empty rows are absent, but have numbers.
    numbers: Indices
    lines: Indices | None = None
    #: The rows of the table's earlier files or sheets.
    offset: int = 0
    #: For each column that comes from another file: that file's name and place for a row.
    joined: Mapping[int, Callable[[int], str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        return f"row {self.numbers[row]}{line}"

    def where(self, row: int, column: int) -> str:
        """A cell's file and place."""
        other = self.joined.get(column)
        return other(row) if other else f"{self.path}: {self.place(row)}"


class FileTable(ABC):
    """A table on disk."""

    #: One for each column; "" where the header has an empty cell.
    names: list[str]
    #: Whether the names come from the file or the user, rather than being column1, column2, ...
    named: bool
    #: Exact for Parquet and .npy; for text, an estimate or None.
    n_rows: int | None

    def __init__(self, path: Path | str, options: ReadOptions) -> None:
        #: What messages call it: its file, and its sheet if several are read.
        self.path = path
        self.options = options
        self.style = NumberStyle(options.decimal or ".", grouped=bool(options.decimal))
        #: What was assumed about the file, and has not been told to the user yet.
        self.notes: list[str] = []
        self._noted: set[str] = set()
        #: By position: what a row under the header gives as a column's units.
        self.units: dict[int, str] = {}
        #: By position: why a column is no feature, whatever it holds.
        self.not_features: dict[int, str] = {}

    def _set_names(self, found: Sequence[str] | None, width: int) -> None:
        given = self.options.names
        if given and len(given) != width:
            raise ValueError(
                f"--names has {len(given)} names, but {self.path} has {width} columns."
            )
        self.named = bool(given) or found is not None
        self.names = list(given or found or [f"column{j + 1}" for j in range(width)])

    def note_once(self, note: str) -> None:
        """Add a note, unless an earlier pass over the rows has added it."""
        if note not in self._noted:
            self._noted.add(note)
            self.notes.append(note)

    def style_of(self, position: int) -> NumberStyle:
        return self.style

    def column_type(self, position: int) -> pa.DataType:
        return pa.string()

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        """Read the given columns from the first row to the last."""
