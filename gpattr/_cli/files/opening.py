"""Choosing the reader for a path."""

from collections.abc import Sequence
from pathlib import Path

from gpattr._cli.files.binary import NpyTable, ParquetTable
from gpattr._cli.files.folders import is_parquet
from gpattr._cli.files.stacking import StackedSheets
from gpattr._cli.files.table import FileTable, ReadOptions
from gpattr._cli.files.text import CODECS, TextTable
from gpattr._cli.files.workbook import WORKBOOK_SUFFIXES, WorkbookTable, open_sheets

_UNREAD_SUFFIXES = (".json", ".jsonl", ".npz", ".feather", ".pkl")
_ARCHIVES = (".zip", ".tar", ".tgz", ".7z", ".rar")


def open_file(
    path: Path, options: ReadOptions, expected: Sequence[str] = (), root: Path | None = None
) -> FileTable:
    """The table in `path`, which may be spread over several sheets."""
    tables = open_tables(path, options, expected, root)
    sheets = [table for table in tables if isinstance(table, WorkbookTable)]
    return StackedSheets(path, sheets) if len(sheets) > 1 else tables[0]


def open_tables(
    path: Path, options: ReadOptions, expected: Sequence[str] = (), root: Path | None = None
) -> Sequence[FileTable]:
    """Open `path` by its suffix, or as one part of the Parquet data set `root`.

    A workbook gives a table for each sheet that is read, and any other file gives one.
    `expected` are column names that help to find the header of a text or a sheet.
    """
    suffix = path.suffix.lower()
    if root or path.is_dir() or is_parquet(path):
        return [ParquetTable(path, options, root)]
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a device or a pipe. Save the table to a file first.")
    inner = path.with_suffix("").suffix.lower() if suffix in CODECS else ""
    if suffix in _ARCHIVES or inner in (*_ARCHIVES, *WORKBOOK_SUFFIXES, ".npy", ".parquet"):
        raise ValueError(f"{path}: {inner}{suffix} files are not read. Unpack it first.")
    if suffix in _UNREAD_SUFFIXES:
        raise ValueError(f"{path}: {suffix} files are not read. Save it as CSV, Parquet or .npy.")
    if suffix in WORKBOOK_SUFFIXES:
        return open_sheets(path, options, expected)
    return [NpyTable(path, options) if suffix == ".npy" else TextTable(path, options, expected)]
