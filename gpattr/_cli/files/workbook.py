"""One sheet of a spreadsheet workbook, read as if it had been saved as text with every digit."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpattr._cli.files.dialect import detect_dialect
from gpattr._cli.files.error_cells import rows_with_errors
from gpattr._cli.files.names import listed, quoted
from gpattr._cli.files.rows import Block, RowTable
from gpattr._cli.files.sheets import first_sheet, named_sheets
from gpattr._cli.files.table import NumberStyle, ReadOptions
from gpattr._support.errors import import_extra

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_ROWS = 300
_BLOCK_CHARACTERS = 2**20


def open_sheets(path: Path, options: ReadOptions, expected: Sequence[str]) -> list["WorkbookTable"]:
    """The sheets that --sheet names, or else the first."""
    calamine = import_extra("python_calamine", "files")
    others: list[str] = []
    with path.open("rb") as stream:
        try:
            book = calamine.CalamineWorkbook.from_filelike(stream)
            if options.sheet:
                sheets = named_sheets(book, options.sheet, path)
            else:
                sheet, others = first_sheet(book, path)
                sheets = [sheet]
        except calamine.CalamineError as error:
            raise ValueError(
                f"{path} cannot be read as a workbook ({error}). Save just the table in a new "
                "one, without a password, or as CSV."
            ) from error
    tables = [WorkbookTable(path, sheet, options, expected) for sheet in sheets]
    if others:
        note = f"sheet {quoted(tables[0].name)} is read; for {listed(others)}, pass --sheet"
        tables[0].notes.insert(0, note)
    return tables


class WorkbookTable(RowTable):
    """Its lines are the sheet's rows, under the numbers that the spreadsheet shows."""

    def __init__(
        self, path: Path, sheet: Any, options: ReadOptions, expected: Sequence[str]
    ) -> None:
        self._sheet, self.name, self.options = sheet, sheet.name, options
        is_stacked = len(options.sheet or ()) > 1
        self.path = f"{path} (sheet {quoted(sheet.name)})" if is_stacked else path
        self.style = NumberStyle(options.decimal or ".", grouped=bool(options.decimal))
        errors = rows_with_errors(path, sheet.name)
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
        self.notes = dialect.notes
        self._skip, self.n_rows = dialect.skip, self._height - dialect.skip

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
        texts, done = islice(self._texts(), self._skip, None), self._skip
        for first in texts:
            rows, size = [first], 0
            while size < _BLOCK_CHARACTERS and (row := next(texts, None)):
                rows.append(row)
                size += len(row) + sum(map(len, row))
            positions = range(done, done + len(rows))
            has_error = np.array([position in self._errors for position in positions])
            yield Block(pa.array(rows, pa.list_(pa.string())), 1 + np.array(positions), has_error)
            done += len(rows)
