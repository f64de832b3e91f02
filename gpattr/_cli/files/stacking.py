"""Several tables as one: their columns match by name, and their rows follow each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpattr._cli.files.names import find_name, quoted, quoted_list
from gpattr._cli.files.table import FileBatch, FileTable
from gpattr._cli.files.workbook import WorkbookTable


def match_columns(
    first: FileTable, file: FileTable, columns: Sequence[int], remedy: str
) -> dict[int, int]:
    """Where `file` has each of the `columns` of `first`. `remedy` is advice if it lacks one."""
    if file is first:
        return {j: j for j in columns}
    if not (first.named or file.named) and len(first.names) != len(file.names):
        raise ValueError(
            f"{file.path} has {len(file.names)} columns and {first.path} has {len(first.names)}. "
            "Without a header they match in order, so give both the same columns."
        )
    found = {j: find_name(first.names[j], file.names, file.path) for j in columns}
    positions = list(found.values())
    if absent := [first.names[j] for j, k in found.items() if k is None or positions.count(k) > 1]:
        raise ValueError(
            f"{file.path} lacks the column {quoted_list(absent)} of {first.path}. It has "
            f"{quoted_list([name for name in file.names if name])}. Add or rename the column, or "
            f"{remedy}."
        )
    return {j: k for j, k in found.items() if k is not None}


class StackedSheets(FileTable):
    """It has the first sheet's columns, and its row numbers run on from sheet to sheet."""

    def __init__(self, path: Path, sheets: Sequence[WorkbookTable]) -> None:
        super().__init__(path, sheets[0].options)
        self._sheets = sheets
        self.names, self.named = sheets[0].names, sheets[0].named
        self.units = sheets[0].units
        self.n_rows = sum(sheet.n_rows or 0 for sheet in sheets)

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        remedy = "leave out that --sheet"
        matches = [match_columns(self._sheets[0], sheet, columns, remedy) for sheet in self._sheets]
        last_number = 0
        for sheet, positions in zip(self._sheets, matches, strict=True):
            offset = last_number
            for batch in sheet.batches(list(positions.values())):
                cells = {j: batch.columns[k] for j, k in positions.items()}
                yield replace(batch, columns=cells, offset=offset)
                last_number = offset + batch.numbers[-1]
            self.notes += [f"in sheet {quoted(sheet.name)}, {note}" for note in sheet.notes]
