"""Which sheets of a workbook hold the table."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from gpattr._cli.files.names import find, listed, loose, quoted
from gpattr._cli.files.numbers import is_word, spells_number

#: Rows in which a header is looked for.
SAMPLE_ROWS = 300


def named_sheets(book: Any, wanted: Sequence[str], path: Path) -> list[Any]:
    names, sheets = book.sheet_names, {}
    for typed in wanted:
        if (position := find(typed, names, path)) is None:
            raise ValueError(f"--sheet: {path} has no {typed!r}. It has {listed(names)}.")
        if (name := names[position]) in sheets:
            raise ValueError(f"--sheet names {quoted(name)} twice, so its rows would count twice.")
        sheets[name] = book.get_sheet_by_name(name)
        if sheets[name].start is None:
            raise ValueError(f"{path}: sheet {quoted(name)} is empty. Name another with --sheet.")
    return list(sheets.values())


def only_table(book: Any, expected: Sequence[str], path: Path) -> tuple[Any, list[str]]:
    """The one visible sheet that could hold the `expected` columns, and the others' names."""
    shown = [s.name for s in book.sheets_metadata if s.visible == type(s.visible).Visible]
    sheets = {
        name: sheet for name in shown if (sheet := book.get_sheet_by_name(name)).start is not None
    }
    if not sheets:
        raise ValueError(f"{path}: sheet {listed(shown)} is empty. Name another with --sheet.")
    if len(sheets) == 1:
        return next(iter(sheets.values())), []
    headings = {name: _headings(sheet) for name, sheet in sheets.items()}
    wanted = set(map(loose, expected))
    # Without names to go by, any sheet could be the one.
    tables = [name for name in sheets if headings[name] & wanted] or list(sheets)
    # A sheet in which just the expected name is misspelt holds rows of the table too.
    first = headings[tables[0]]
    tables = [n for n in sheets if n in tables or len(headings[n] & first) > len(first) / 2]
    if len(tables) > 1:
        raise ValueError(
            f"{path} has {len(tables)} sheets that could hold the table: {listed(tables)}. Name "
            "one with --sheet, repeat --sheet to stack several, or save the table in a file of "
            "its own."
        )
    return sheets[tables[0]], [name for name in sheets if name != tables[0]]


def _headings(sheet: Any) -> set[str]:
    """The words that have a number below them, unlike those in a list of what columns mean."""
    found = set()
    for column in zip(*islice(sheet.iter_rows(), sheet.start[0] + SAMPLE_ROWS), strict=True):
        cells = [str(cell).strip() for cell in column]
        last = max((i for i, cell in enumerate(cells) if spells_number(cell)), default=0)
        found |= {loose(cell) for cell in cells[:last] if is_word(cell)}
    return found
