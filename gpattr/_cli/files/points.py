"""Whether 1.250 is one and a quarter, which only the whole of a file can show."""

import pyarrow as pa
import pyarrow.compute as pc

from gpattr._cli.files.names import quoted
from gpattr._cli.files.numbers import number_pattern
from gpattr._cli.files.table import FileBatch, FileTable, NumberStyle

_WITH_POINT = number_pattern(NumberStyle(".", grouped=True))
_WITH_COMMA = number_pattern(NumberStyle(",", grouped=True))


class AmbiguousPoints:
    """Watches the cells that are read, until one such as 0.5 shows that the point is decimal."""

    def __init__(self, file: FileTable, is_unusual: bool) -> None:
        self._file, self._is_unusual, self._is_settled = file, is_unusual, False
        #: For each column, the first number whose point could be either, and its place.
        self._dotted: dict[int, tuple[str, str]] = {}
        self._has_whole: set[int] = set()

    def watch(self, batch: FileBatch) -> None:
        for j, cells in batch.columns.items():
            if self._is_settled:
                return
            if j not in self._has_whole and _matches(cells, "^[-+−]?[0-9]+$").true_count:
                self._has_whole.add(j)
            rows = pc.indices_nonzero(pc.match_substring(cells, "."))
            rows = rows.filter(_matches(cells.take(rows), _WITH_POINT))
            self._is_settled = _matches(cells.take(rows), _WITH_COMMA).false_count > 0
            if len(rows):
                row = rows[0].as_py()
                self._dotted.setdefault(j, (quoted(cells[row].as_py()), batch.place(row)))

    def finish(self) -> None:
        if self._is_settled or not self._dotted:
            return
        # Every point has three digits after it. Beside 950, they are as likely to be thousands.
        for j, (cell, place) in self._dotted.items():
            if j in self._has_whole:
                raise ValueError(
                    f"{self._file.path}: {place}, column {quoted(self._file.names[j])} has {cell}, "
                    "whose point could be a decimal one or stand between thousands. Name the "
                    "decimal mark with --decimal . or --decimal ,"
                )
        if self._is_unusual:
            cell, _ = next(iter(self._dotted.values()))
            self._file.note_once(f"{cell} is read as a decimal; if not, pass --decimal ,")


def _matches(cells: pa.Array, pattern: str) -> pa.BooleanArray:
    return pc.match_substring_regex(cells, pattern)
