"""Which files make up a Parquet data set, in what order, and what their folders' names say."""

import re
from pathlib import Path
from urllib.parse import unquote

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
#: People add the codec that is used inside the file, as in df.parquet.gzip.
_CODECS = (".gzip", ".gz", ".snappy", ".zstd", ".zst", ".lz4", ".brotli", ".br")
#: How Hive, Spark and Arrow write a missing value in a folder's name.
_NULL = "__HIVE_DEFAULT_PARTITION__"


def ends_in_codec(path: Path) -> bool:
    return path.suffix.lower() in _CODECS


def is_parquet(path: Path) -> bool:
    without_codec = path.with_suffix("") if ends_in_codec(path) else path
    return without_codec.suffix.lower() in PARQUET_SUFFIXES


def parquet_parts(path: Path) -> list[Path]:
    """The files of a data set, with part.2 before part.10. A single file is its own data set."""
    if not path.is_dir():
        return [path]
    parts = list(filter(_is_part, _entries(path)))
    if not parts:
        raise ValueError(f"{path} is a folder without .parquet files. Name the table's file.")
    return parts


def unread_files(path: Path) -> list[Path]:
    """What a folder holds besides its parts, such as a CSV file or a link to another folder."""
    return [entry for entry in _entries(path) if not _is_part(entry)] if path.is_dir() else []


def _entries(folder: Path) -> list[Path]:
    entries = (
        entry
        for entry in folder.rglob("*")
        if (entry.is_symlink() or not entry.is_dir())
        and not any(map(_is_hidden, entry.relative_to(folder).parts))
    )
    return sorted(entries, key=_natural_order)


def _is_part(path: Path) -> bool:
    return (is_parquet(path) or not path.suffix) and path.is_file()


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _natural_order(path: Path) -> list[str | int]:
    pieces = re.split("([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def folder_columns(part: Path, root: Path) -> dict[str, str | None]:
    """What the folders named key=value between `root` and a part say. 007 stays text."""
    pairs = (name.split("=", 1) for name in part.relative_to(root).parent.parts if "=" in name)
    return {unquote(key): None if value == _NULL else unquote(value) for key, value in pairs}
