"""Whether 1.250 means 1.25 or 1250, which may take the whole of a file to show."""

from pyarrow.compute import indices_nonzero, match_substring, match_substring_regex

from gpattr._cli.files.faults import Fault
from gpattr._cli.files.names import quoted
from gpattr._cli.files.numbers import WITH_COMMA, WITH_POINT
from gpattr._cli.files.table import FileBatch, FileTable


class AmbiguousPoints:
    """Watches the cells that are read, until one such as 0.5 shows that the point is decimal."""

    def __init__(self, file: FileTable, expects_commas: bool) -> None:
        self._file = file
        self._expects_commas = expects_commas
        self._is_settled = False
        #: For each column, the first number whose point could be either, and its place.
        self._dotted: dict[int, tuple[str, str]] = {}
        self._has_whole: set[int] = set()

    def watch(self, batch: FileBatch) -> None:
        for j, cells in batch.columns.items():
            if self._is_settled:
                return
            if (
                j not in self._has_whole
                and match_substring_regex(cells, "^[-+−]?[0-9]+$").true_count
            ):
                self._has_whole.add(j)
            rows = indices_nonzero(match_substring(cells, "."))
            rows = rows.filter(match_substring_regex(cells.take(rows), WITH_POINT.pattern))
            self._is_settled = (
                match_substring_regex(cells.take(rows), WITH_COMMA.pattern).false_count > 0
            )
            if len(rows):
                row = rows[0].as_py()
                self._dotted.setdefault(j, (quoted(cells[row].as_py()), batch.place(row)))

    def finish(self) -> None:
        if self._is_settled or not self._dotted:
            return
        # Every point has three digits after it. In a column that also has whole numbers, such as
        # 950, the points may well separate thousands.
        for j, (cell, place) in self._dotted.items():
            if j in self._has_whole:
                raise Fault(
                    f"{self._file.path}: {place}, column {quoted(self._file.names[j])} has {cell}, "
                    "whose point could be a decimal one or stand between thousands. Name the "
                    "decimal mark with --decimal . or --decimal ,",
                    {"--decimal": ["," if self._expects_commas else "."]},
                )
        if self._expects_commas:
            cell, _ = next(iter(self._dotted.values()))
            self._file.note_once(f"{cell} is read as a decimal; if not, pass --decimal ,")
