"""One sheet of a spreadsheet workbook, read as if it had been saved as text with every digit."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpattr._cli.files.dialect import detect_dialect
from gpattr._cli.files.names import find, listed, quoted
from gpattr._cli.files.rows import Block, RowTable
from gpattr._cli.files.table import NumberStyle, ReadOptions
from gpattr._support.errors import import_extra

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SAMPLE_ROWS = 300
_BLOCK_CHARACTERS = 2**20


class WorkbookTable(RowTable):
    """Its lines are the sheet's rows, under the numbers that the spreadsheet shows."""

    def __init__(self, path: Path, options: ReadOptions, expected: Sequence[str]) -> None:
        self.path, self.options, self.notes = path, options, []
        self.style = NumberStyle(options.decimal or ".", grouped=bool(options.decimal))
        calamine = import_extra("python_calamine", "files")
        with path.open("rb") as stream:
            try:
                self._sheet = self._choose_sheet(calamine.CalamineWorkbook.from_filelike(stream))
            except calamine.CalamineError as error:
                raise ValueError(
                    f"{path} cannot be read as a workbook ({error}). Save just the table in a new "
                    "one, without a password, or as CSV."
                ) from error
        top = (options.header or 0) + self._sheet.start[0]
        sample = [
            ",".join('"' + cell.replace('"', '""') + '"' for cell in row)
            for row in islice(self._texts(), top + _SAMPLE_ROWS)
        ]
        as_text = dataclasses.replace(options, separator=",")
        dialect = detect_dialect(sample, as_text, expected, path)
        self._set_names(dialect.names, dialect.width)
        self.notes += dialect.notes
        self._skip, self.n_rows = dialect.skip, self._sheet.end[0] + 1 - dialect.skip

    def _choose_sheet(self, book: Any) -> Any:
        names, wanted = book.sheet_names, self.options.sheet
        if wanted is None:
            shown = [s.name for s in book.sheets_metadata if s.visible == type(s.visible).Visible]
        elif (position := find(wanted, names, self.path)) is not None:
            shown = [names[position]]
        else:
            raise ValueError(f"--sheet: {self.path} has no {wanted!r}. It has {listed(names)}.")
        for position, name in enumerate(shown):
            if (sheet := book.get_sheet_by_name(name)).start is not None:
                if others := shown[position + 1 :]:
                    self.notes.append(
                        f"sheet {quoted(name)} is read; for {listed(others)}, pass --sheet"
                    )
                return sheet
        raise ValueError(f"{self.path}: sheet {listed(shown)} is empty. Name another with --sheet.")

    def _texts(self) -> Iterator[list[str]]:
        return (list(map(self._text, row)) for row in self._sheet.iter_rows())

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
            yield Block(pa.array(rows, pa.list_(pa.string())), done + 1 + np.arange(len(rows)))
            done += len(rows)
