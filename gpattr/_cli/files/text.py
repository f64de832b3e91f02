"""Delimited text, split a block of lines at a time. Every cell stays text here."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpattr._cli.files.dialect import SPACES, WIDE_SPACES, detect_dialect, split_rows
from gpattr._cli.files.names import quoted
from gpattr._cli.files.table import FileBatch, FileTable, ReadOptions
from gpattr._support.types import Indices

_SAMPLE_CHARACTERS = 2**18
_BLOCK_CHARACTERS = 2**21
_COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")


class TextTable(FileTable):
    def __init__(self, path: Path, options: ReadOptions, expected: Sequence[str]) -> None:
        self.path, self.options = path, options
        with self._open() as stream:
            sample = list(islice(stream, options.header or 0))
            sample += stream.readlines(_SAMPLE_CHARACTERS)
        if sample and "\0" in sample[0]:
            raise self._undecodable()
        self._dialect = detect_dialect(sample, options, expected, path)
        self._set_names(self._dialect.names, self._dialect.width)
        self.style, self.notes = self._dialect.style, self._dialect.notes
        lines = round(path.stat().st_size * len(sample) / sum(map(len, sample)))
        self.n_rows = None if path.suffix in _COMPRESSED else max(0, lines - self._dialect.skip)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        is_utf8 = codecs.lookup(self.options.encoding).name == "utf-8"
        encoding = "utf-8-sig" if is_utf8 else self.options.encoding
        try:
            with (
                self.path.open("rb") as file,
                pa.input_stream(self.path) if self.path.suffix in _COMPRESSED else file as binary,
            ):
                yield io.TextIOWrapper(binary, encoding=encoding)
        except UnicodeError as error:
            raise self._undecodable() from error
        except csv.Error as error:
            raise ValueError(f"{self.path}: {error}.") from error

    def _undecodable(self) -> ValueError:
        return ValueError(
            f"{self.path} is not {self.options.encoding} text. Name its encoding, such as "
            "--encoding cp1252 or --encoding utf-16, or save it as CSV in UTF-8."
        )

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        # Empty columns at the right may lack their separators in some rows.
        needed = 1 + max([*columns, *(j for j, name in enumerate(self.names) if name)])
        n_rows, total = 0, None
        with self._open() as stream:
            done = sum(1 for _ in islice(stream, self._dialect.skip))
            while block := stream.readlines(_BLOCK_CHARACTERS):
                rows, lines, done = self._split(block, stream, done)
                cells = pc.utf8_trim_whitespace(rows.values)
                starts, lines = self._data_rows(cells, rows.offsets.to_numpy(), lines, needed)
                if len(starts):
                    taken = {j: cells.take(starts + j) for j in columns}
                    yield FileBatch(self.path, taken, n_rows, len(starts), lines)
                    n_rows += len(starts)
                    total = _total_line(cells.take(starts), lines)
        if total:
            raise ValueError(f"{self.path}: line {total} is a row of totals, not data. Remove it.")

    def _split(
        self, block: list[str], rest: TextIO, done: int
    ) -> tuple[pa.ListArray, Indices, int]:
        """The block's rows, the line on which each starts, and the number of lines read so far."""
        separator, text = self._dialect.separator, pa.array(block, pa.string())
        if separator != WIDE_SPACES and not any('"' in line for line in block):
            if separator == SPACES:
                split = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text))
            else:
                split = pc.split_pattern(text, separator)
            return split, done + 1 + np.arange(len(block)), done + len(block)

        rows = []
        # A quoted value may run past the block. Only an unclosed one swallows the added last line.
        for row in split_rows(chain(block, rest, ["\0\n"]), separator, done):
            if row.cells and row.cells[-1].endswith("\0\n"):
                raise csv.Error(f"line {row.first_line} opens a quote that is not closed")
            rows.append(row)
            if row.last_line >= done + len(block):
                break
        split = pa.array([row.cells for row in rows], pa.list_(pa.string()))
        return split, np.array([row.first_line for row in rows]), rows[-1].last_line

    def _data_rows(
        self, cells: pa.Array, offsets: Indices, lines: Indices, needed: int
    ) -> tuple[Indices, Indices]:
        """The first cell and the line of each row that is neither empty nor a comment."""
        starts, ends, width = offsets[:-1], offsets[1:], len(self.names)
        filled = np.concatenate([[0], np.cumsum(pc.binary_length(cells).to_numpy() > 0)])
        is_data = filled[ends] > filled[starts]
        too_long = filled[ends] > filled[np.minimum(starts + width, ends)]
        for row in np.flatnonzero(is_data & (too_long | (ends - starts < needed))):
            values = cells[starts[row] : ends[row]].to_pylist()
            if not values[0].startswith(("#", "```")):
                raise ValueError(
                    f"{self.path}: line {lines[row]} has {len(values)} value(s) where the table "
                    f"has {needed} columns: {quoted(' | '.join(values))}. Repair or remove the "
                    "line, or pass --separator or --header if one of these was misjudged."
                )
            is_data[row] = False
        return starts[is_data], lines[is_data]


def _total_line(labels: pa.Array, lines: Indices) -> int | None:
    """The last row's line if its first cell, and no other row's, says that it is a total."""
    last = labels[-1].as_py()
    is_total = last.lower().rstrip(":") in _TOTALS and pc.sum(pc.equal(labels, last)).as_py() == 1
    return int(lines[-1]) if is_total and len(labels) > 2 else None
