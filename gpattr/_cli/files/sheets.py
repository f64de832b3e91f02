"""Which sheets of a workbook hold the table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpattr._cli.files.names import find, listed, quoted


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


def first_sheet(book: Any, path: Path) -> tuple[Any, list[str]]:
    """The first visible sheet that has cells, and the names of the visible ones after it."""
    shown = [s.name for s in book.sheets_metadata if s.visible == type(s.visible).Visible]
    for position, name in enumerate(shown):
        if (sheet := book.get_sheet_by_name(name)).start is not None:
            return sheet, shown[position + 1 :]
    raise ValueError(f"{path}: sheet {listed(shown)} is empty. Name another with --sheet.")
