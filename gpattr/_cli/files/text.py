"""Delimited text, split a block of lines at a time. Every cell stays text here."""

import csv
import io
import lzma
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpattr._cli.files.decimal_points import AmbiguousPoints
from gpattr._cli.files.dialect import SPACES, WIDE_SPACES, Row, detect_dialect, split_rows
from gpattr._cli.files.rows import Block, RowTable
from gpattr._cli.files.table import ReadOptions

_SAMPLE_CHARACTERS = 2**18
_BLOCK_CHARACTERS = 2**21
CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".xz": "xz", ".lz4": "lz4"}
CODECS |= {".zst": "zstd", ".zstd": "zstd"}


class TextTable(RowTable):
    path: Path

    def __init__(self, path: Path, options: ReadOptions, expected: Sequence[str]) -> None:
        super().__init__(path, options)
        self._codec = CODECS.get(path.suffix.lower())
        with self._open() as stream:
            sample = list(islice(stream, options.header or 0))
            sample += stream.readlines(_SAMPLE_CHARACTERS)
        if sample and "\0" in sample[0]:  # No header holds a NUL, though it decodes without error.
            raise self._undecodable()
        self._dialect = detect_dialect(sample, options, expected, path)
        self._set_names(self._dialect.names, self._dialect.width)
        self.style = self._dialect.style or self.style
        self.notes, self.units = self._dialect.notes, self._dialect.units
        lines = round(path.stat().st_size * len(sample) / sum(map(len, sample)))
        self.n_rows = None if self._codec else max(0, lines - self._dialect.skip)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        # Unlike utf-8, utf-8-sig drops a byte-order mark.
        encoding = "utf-8-sig" if self.options.encoding == "utf-8" else self.options.encoding
        with self.path.open("rb") as file:
            try:
                with self._decompressed(file) as binary:
                    yield io.TextIOWrapper(binary, encoding=encoding)
            except UnicodeError as error:
                raise self._undecodable() from error
            except csv.Error as error:
                remedy = 'Close it, and write a quote within a quoted value as "".'
                raise ValueError(f"{self.path}: {error}. {remedy}") from error
            except (OSError, EOFError, lzma.LZMAError) as error:
                raise ValueError(
                    f"{self.path} is damaged, cut short, or not what its suffix says ({error}). "
                    "Copy or save it again."
                ) from error

    def _decompressed(self, file: BinaryIO) -> Any:
        if self._codec == "xz":  # Arrow lacks this one.
            return lzma.open(file)
        return pa.input_stream(file, self._codec) if self._codec else file

    def _undecodable(self) -> ValueError:
        return ValueError(
            f"{self.path} is not {self.options.encoding} text. If it is text, name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16. If not, save it as CSV or Parquet."
        )

    def _ambiguous_points(self) -> AmbiguousPoints | None:
        separator = self._dialect.separator
        is_known = self._dialect.style is not None or separator == ","
        # Semicolons come from places where the decimal mark is a comma.
        return None if is_known else AmbiguousPoints(self, expects_commas=separator == ";")

    def _blocks(self) -> Iterator[Block]:
        separator = self._dialect.separator
        n_joined = first_joined = 0
        with self._open() as stream:
            done = sum(1 for _ in islice(stream, self._dialect.skip))
            while lines := stream.readlines(_BLOCK_CHARACTERS):
                if separator != WIDE_SPACES and not any('"' in line for line in lines):
                    yield Block(_split_plain(lines, separator), done + 1 + np.arange(len(lines)))
                    done += len(lines)
                    continue
                rows = _split_quoted(lines, stream, separator, done)
                joined = [row.first_line for row in rows if row.last_line > row.first_line]
                n_joined += len(joined)
                first_joined = first_joined or min(joined, default=0)
                cells = pa.array([row.cells for row in rows], pa.list_(pa.string()))
                yield Block(cells, np.array([row.first_line for row in rows]))
                done = rows[-1].last_line
        if n_joined:  # This may be a mistake: two ditto marks look like one quoted value.
            self.note_once(
                f"in {n_joined:,} row(s) a quoted value runs over several lines, the first from "
                f"line {first_joined}"
            )


def _split_plain(lines: list[str], separator: str) -> pa.ListArray:
    """Lines without quotes, which Arrow splits much faster than Python does."""
    text = pa.array(lines, pa.string())
    if separator == SPACES:
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text))
    return pc.split_pattern(text, separator)


def _split_quoted(lines: list[str], rest: TextIO, separator: str, done: int) -> list[Row]:
    rows = []
    # A quoted value may run past the block. Only an unclosed one reaches the added last line.
    for row in split_rows(chain(lines, rest, ["\n"]), separator, done):
        rows.append(row)
        if row.last_line >= done + len(lines):
            break
    return rows
