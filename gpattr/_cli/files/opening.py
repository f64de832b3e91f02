"""Choosing the reader for a path."""

from collections.abc import Sequence
from pathlib import Path

from gpattr._cli.files.binary import PARQUET_SUFFIXES, NpyTable, ParquetTable
from gpattr._cli.files.table import FileTable, ReadOptions
from gpattr._cli.files.text import TextTable

_UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npz", ".feather", ".zip", ".pkl")


def open_file(
    path: Path, options: ReadOptions, expected: Sequence[str] = (), root: Path | None = None
) -> FileTable:
    """Open `path` by its suffix, or as one part of the Parquet data set `root`.

    `expected` are column names that help to find a text file's header.
    """
    suffix = path.suffix.lower()
    if root or path.is_dir() or suffix in PARQUET_SUFFIXES:
        return ParquetTable(path, options, root)
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a device or a pipe. Save the table to a file first.")
    if suffix in _UNREAD_SUFFIXES:
        raise ValueError(f"{path}: {suffix} files are not read. Save it as CSV, Parquet or .npy.")
    return NpyTable(path, options) if suffix == ".npy" else TextTable(path, options, expected)
