"""The sheets of a workbook, each read as if it had been saved as text with every digit."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpattr._cli.files.dialect import detect_dialect
from gpattr._cli.files.error_cells import rows_with_errors
from gpattr._cli.files.names import find_name, quoted, quoted_list
from gpattr._cli.files.rows import Block, RowTable
from gpattr._cli.files.table import ReadOptions
from gpattr._support.errors import import_extra

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_ROWS = 300
_BLOCK_ROWS = 4096


def open_sheets(path: Path, options: ReadOptions, expected: Sequence[str]) -> list["WorkbookTable"]:
    """The sheets that --sheet names, or else the first."""
    calamine = import_extra("python_calamine", "files")
    others: list[str] = []
    with path.open("rb") as stream:
        try:
            book = calamine.CalamineWorkbook.from_filelike(stream)
            if options.sheet:
                sheets = _named_sheets(book, options.sheet, path)
            else:
                sheet, others = _first_sheet(book, path)
                sheets = [sheet]
        except calamine.CalamineError as error:
            raise ValueError(
                f"{path} cannot be read as a workbook ({error}). Save just the table in a new "
                "one, without a password, or as CSV."
            ) from error
    errors = rows_with_errors(path, [sheet.name for sheet in sheets])
    tables = [WorkbookTable(path, s, errors.get(s.name), options, expected) for s in sheets]
    if others:
        note = f"sheet {quoted(tables[0].name)} is read; for {quoted_list(others)}, pass --sheet"
        tables[0].notes.insert(0, note)
    return tables


def _named_sheets(book: Any, wanted: Sequence[str], path: Path) -> list[Any]:
    names, sheets = book.sheet_names, {}
    for typed in wanted:
        if (position := find_name(typed, names, path)) is None:
            raise ValueError(f"--sheet: {path} has no {typed!r}. It has {quoted_list(names)}.")
        if (name := names[position]) in sheets:
            raise ValueError(f"--sheet names {quoted(name)} twice, so its rows would count twice.")
        sheets[name] = book.get_sheet_by_name(name)
        if sheets[name].start is None:
            raise ValueError(f"{path}: sheet {quoted(name)} is empty. Name another with --sheet.")
    return list(sheets.values())


def _first_sheet(book: Any, path: Path) -> tuple[Any, list[str]]:
    """The first visible sheet that has cells, and the names of the visible ones after it."""
    shown = [s.name for s in book.sheets_metadata if s.visible == type(s.visible).Visible]
    for position, name in enumerate(shown):
        if (sheet := book.get_sheet_by_name(name)).start is not None:
            return sheet, shown[position + 1 :]
    raise ValueError(f"{path}: sheet {quoted_list(shown)} is empty. Name another with --sheet.")


class WorkbookTable(RowTable):
    """Its lines are the sheet's rows, under the numbers that the spreadsheet shows."""

    def __init__(
        self,
        path: Path,
        sheet: Any,
        errors: set[int] | None,
        options: ReadOptions,
        expected: Sequence[str],
    ) -> None:
        is_stacked = len(options.sheet or ()) > 1
        super().__init__(f"{path} (sheet {quoted(sheet.name)})" if is_stacked else path, options)
        self._sheet, self.name = sheet, sheet.name
        # Where errors cannot be told from empty cells, no row is taken for empty.
        self._errors = range(sheet.start[0], sheet.end[0] + 1) if errors is None else errors
        self._height = 1 + max(sheet.end[0], max(self._errors, default=0))
        top = (options.header or 0) + sheet.start[0]
        sample = [
            ",".join('"' + cell.replace('"', '""') + '"' for cell in row)
            for row in islice(self._texts(), top + _SAMPLE_ROWS)
        ]
        as_text = dataclasses.replace(options, separator=",")
        dialect = detect_dialect(sample, as_text, expected, self.path)
        self._set_names(dialect.names, dialect.width)
        self.notes, self.units = dialect.notes, dialect.units
        self._skip = dialect.skip
        self.n_rows = self._height - dialect.skip

    def _texts(self) -> Iterator[list[str]]:
        rows = (list(map(self._text, row)) for row in self._sheet.iter_rows())
        # calamine may end a sheet before its last rows of errors.
        return islice(chain(rows, repeat([""] * self._sheet.width)), self._height)

    def _text(self, value: object) -> str:
        if isinstance(value, float):
            # A workbook has only floats, but the identifier 7 must not become 7.0.
            text = str(int(value)) if value.is_integer() and abs(value) < 1e21 else repr(value)
            return text.replace(".", self.style.decimal)
        return str(value)

    def _blocks(self) -> Iterator[Block]:
        texts = islice(self._texts(), self._skip, None)
        for start in range(self._skip, self._height, _BLOCK_ROWS):
            rows = pa.array(islice(texts, _BLOCK_ROWS), pa.list_(pa.string()))
            positions = range(start, start + len(rows))
            has_error = np.array([position in self._errors for position in positions])
            yield Block(rows, 1 + np.array(positions), has_error)
