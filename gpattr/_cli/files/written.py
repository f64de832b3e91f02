"""Telling a table that `table_writer` wrote from one that another program wrote or saved again."""

import csv
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from gpattr._cli.files.writers import NPY_START
from gpattr._cli.files.xlsx import MARK
from gpattr._support.errors import import_extra

#: Another program's file may have no line break at all.
_MAX_HEADER_CHARACTERS = 2**26


def written_columns(path: Path, form: str) -> list[str]:
    """The column names of a table that gpattr wrote, and [] for any other file."""
    try:
        if form == "xlsx":
            return _sheet_columns(path)
        return _parquet_columns(path) if form == "parquet" else _text_columns(path, form)
    except (UnicodeError, csv.Error, pa.ArrowException, BadZipFile, OSError):
        return []


def _text_columns(path: Path, form: str) -> list[str]:
    separator = "," if form == "csv" else "\t"
    with path.open(encoding="utf-8", newline="") as stream:
        lines = iter(lambda: stream.readline(_MAX_HEADER_CHARACTERS), "")
        names = next(csv.reader(lines, delimiter=separator), [])
        # We quote every name, which spreadsheets, pandas and Polars do not.
        header = separator.join('"' + name.replace('"', '""') + '"' for name in names) + "\n"
        stream.seek(0)
        return names if stream.read(len(header)) == header else []


def _sheet_columns(path: Path) -> list[str]:
    with ZipFile(path) as archive:
        if archive.comment != MARK:
            return []
    with path.open("rb") as stream:
        book = import_extra("python_calamine", "files").CalamineWorkbook.from_filelike(stream)
        return list(map(str, next(book.get_sheet_by_index(0).iter_rows(), [])))


def _parquet_columns(path: Path) -> list[str]:
    with pq.ParquetFile(path) as file:
        if file.num_row_groups and file.metadata.num_columns:
            # Other writers compress the last column too, and give it statistics.
            last = file.metadata.row_group(0).column(file.metadata.num_columns - 1)
            if last.compression != "UNCOMPRESSED" or last.is_stats_set:
                return []
        return file.schema_arrow.names


def is_written_npy(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(len(NPY_START)) == NPY_START
