"""Several tables as one: their columns match by name, and their rows follow each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpattr._cli.files.names import find, listed, quoted
from gpattr._cli.files.table import FileBatch, FileTable
from gpattr._cli.files.workbook import WorkbookTable
from gpattr._support.types import Indices


def match_columns(
    first: FileTable, file: FileTable, columns: Sequence[int], remedy: str
) -> dict[int, int]:
    """Where `file` has each of the `columns` of `first`. `remedy` is for one that it lacks."""
    if file is first:
        return {j: j for j in columns}
    if not (first.named or file.named) and len(first.names) != len(file.names):
        raise ValueError(
            f"{file.path} has {len(file.names)} columns and {first.path} has {len(first.names)}. "
            "Without a header they match in order, so give both the same columns."
        )
    found = {j: find(first.names[j], file.names, file.path) for j in columns}
    positions = list(found.values())
    if absent := [first.names[j] for j, k in found.items() if k is None or positions.count(k) > 1]:
        raise ValueError(
            f"{file.path} lacks the column {listed(absent)} of {first.path}. It has "
            f"{listed([name for name in file.names if name])}. Add or rename the column, or "
            f"{remedy}."
        )
    return {j: k for j, k in found.items() if k is not None}


class StackedSheets(FileTable):
    """It has the first sheet's columns, and its row numbers run on from sheet to sheet."""

    def __init__(self, path: Path, sheets: Sequence[WorkbookTable]) -> None:
        first, self._sheets = sheets[0], sheets
        self.path, self.options, self.style, self.notes = path, first.options, first.style, []
        self.names, self.named = first.names, first.named
        self.n_rows = sum(sheet.n_rows or 0 for sheet in sheets)

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        first, remedy = self._sheets[0], "leave out that --sheet"
        matches = [match_columns(first, sheet, columns, remedy) for sheet in self._sheets]
        self._numbers = np.empty(0, np.intp)
        for sheet, positions in zip(self._sheets, matches, strict=True):
            before = self._numbers[-1] if len(self._numbers) else 0
            for batch in sheet.batches(list(positions.values())):
                own = sheet.row_numbers(batch.first_row + np.arange(batch.n_rows))
                self._numbers = np.concatenate([self._numbers, before + own])
                yield replace(batch, columns={j: batch.columns[k] for j, k in positions.items()})
            self.notes += [f"in sheet {quoted(sheet.name)}, {note}" for note in sheet.notes]

    def row_numbers(self, positions: Indices) -> Indices:
        return self._numbers[positions]
