"""Writing a table as a workbook, in which text stays text whatever it starts with."""

import math
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, BinaryIO
from zipfile import ZipFile

from gpattr._cli.files.names import quoted
from gpattr._support.errors import import_extra

#: What a sheet can hold under its header, and a cell.
MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
#: The archive's comment. A program that saves the workbook again drops it.
MARK = b"Written by gpattr"
#: Text that a number gives back exactly, unlike 007, 1.50 or an identifier of 16 digits.
_PLAIN_NUMBER = re.compile(r"(?=.{1,15}$)(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])")


def require_room(n_rows: int, n_columns: int = 1) -> None:
    if n_rows > MOST_ROWS or n_columns > _MOST_COLUMNS:
        raise ValueError(
            f"A sheet holds at most {MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, and the "
            "output has more. Write .csv or .parquet."
        )


@contextmanager
def sheet_writer(stream: BinaryIO, names: list[str]) -> Iterator[Callable[[list[list[Any]]], None]]:
    """Yield a function that appends rows, given as a list of numbers or texts for each column."""
    require_room(0, len(names))
    with tempfile.TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = import_extra("xlsxwriter", "files").Workbook(stream, options)
        sheet, n_rows = book.add_worksheet(), 0
        #: For each column, whether its texts so far have all been plain numbers.
        are_numbers = [True] * len(names)

        def write(columns: list[list[Any]]) -> None:
            nonlocal n_rows
            require_room(n_rows + len(columns[0]))
            for j, cells in enumerate(columns):
                texts = (cell for cell in cells if isinstance(cell, str) and cell)
                are_numbers[j] = are_numbers[j] and all(map(_PLAIN_NUMBER.fullmatch, texts))
            for row in zip(*columns, strict=True):
                n_rows += 1
                for j, cell in enumerate(row):
                    value = float(cell) if cell and are_numbers[j] and type(cell) is str else cell
                    _write_cell(sheet, n_rows, j, value, names[j])

        try:
            sheet.freeze_panes(1, 0)
            for j, name in enumerate(names):
                sheet.set_column(j, j, min(max(len(name) + 2, 11), 40))
                _write_cell(sheet, 0, j, name, name)
            yield write
        finally:
            book.close()
    with ZipFile(stream, "a") as archive:
        archive.comment = MARK


def _write_cell(sheet: Any, row: int, column: int, value: Any, name: str) -> None:
    # A spreadsheet keeps 15 digits, which would change a long identifier.
    limit = math.inf if isinstance(value, float) else 10**15
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, (int, float, Decimal)) and -limit < float(value) < limit:
        sheet.write_number(row, column, value)
    elif value is not None and value == value and (text := str(value)):
        if len(text) > _MOST_CHARACTERS:
            raise ValueError(
                f"Column {quoted(name)} has a text of over {_MOST_CHARACTERS:,} characters, which "
                "no cell of a sheet can hold. Write .csv or .parquet."
            )
        if text.startswith("<r>"):  # XlsxWriter would take it for its own markup.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text)
