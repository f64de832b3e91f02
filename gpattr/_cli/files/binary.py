"""Parquet files, folders of them, and NumPy's .npy."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpattr._cli.files.folders import folder_columns, parquet_parts, unread_files
from gpattr._cli.files.names import quoted_list
from gpattr._cli.files.table import BATCH_BYTES, BATCH_CELLS, FileBatch, FileTable, ReadOptions

#: The rows that are decoded at a time if a column holds text, which may be of any length.
_STEP_ROWS = 1024


class ParquetTable(FileTable):
    """One or more parts. Folders named key=value between `root` and a part are its columns too."""

    def __init__(self, path: Path, options: ReadOptions, root: Path | None = None) -> None:
        super().__init__(path, options)
        self._root, self._parts = root or path, parquet_parts(path)
        if unread := [entry.relative_to(path) for entry in unread_files(path)]:
            self.notes.append(
                f"{len(unread):,} file(s) are not Parquet parts, and are not read: "
                f"{quoted_list(unread, 3)}"
            )
        self.n_rows = 0
        self._schemas: list[pa.Schema] = []
        for part in self._parts:
            with _open_parquet(part) as file:
                self.n_rows += file.metadata.num_rows
                if file.schema_arrow not in self._schemas:
                    self._schemas.append(file.schema_arrow)
        names = self._schemas[0].names
        keys = folder_columns(self._parts[0], self._root)
        self._stored = names + [key for key in keys if key not in names]
        # pandas stores an unnamed index under a name of this form.
        shown = [re.sub(r"^__(index_level_\d+|null_dask_index)__$", "", n) for n in self._stored]
        self._set_names(shown, len(shown))

    def column_type(self, position: int) -> pa.DataType:
        if position >= len(self._schemas[0]):
            return pa.string()
        name = self._stored[position]
        return _common_type([f.type for schema in self._schemas for f in schema if f.name == name])

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        names = {j: self._stored[j] for j in columns}
        size = max(1, BATCH_CELLS // len(names))
        offset = 0
        for part in self._parts:
            with _open_parquet(part) as file:
                stored, constants = file.schema_arrow.names, folder_columns(part, self._root)
                for name in names.values():
                    if name not in stored and name not in constants:
                        raise ValueError(f"{part} lacks the column {name!r} of {self._parts[0]}.")
                wanted = [name for name in names.values() if name in stored]
                n_rows = 0
                for batch in _bounded_batches(file, wanted, size):
                    taken = {
                        j: _without_views(batch.column(name))
                        if name in stored
                        else pa.repeat(pa.scalar(constants[name], pa.string()), len(batch))
                        for j, name in names.items()
                    }
                    yield FileBatch(part, taken, n_rows + 1 + np.arange(len(batch)), offset=offset)
                    n_rows += len(batch)
                offset += n_rows


def _without_views(cells: pa.Array) -> pa.Array:
    """Skipping rows needs Arrow's `take`, which is not implemented for view types."""
    plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    return next((cells.cast(dtype) for view, dtype in plain.items() if cells.type == view), cells)


def _common_type(types: list[pa.DataType]) -> pa.DataType:
    """A type that can hold each of the types that the parts give a column, or else text."""
    plain = [dtype.value_type if pa.types.is_dictionary(dtype) else dtype for dtype in types]
    for candidates in (types, plain):
        with suppress(pa.ArrowException):
            schemas = [pa.schema([("column", dtype)]) for dtype in candidates]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return pa.string()


def _bounded_batches(
    file: pq.ParquetFile, names: list[str], n_rows: int
) -> Iterator[pa.RecordBatch]:
    """Batches of about `n_rows` rows or `BATCH_BYTES`, whichever is less."""
    if all(pa.types.is_primitive(field.type) for field in file.schema_arrow if field.name in names):
        yield from file.iter_batches(n_rows, columns=names, use_threads=False)
        return
    # The stored size is too low for texts that repeat, and only an average for those that vary in
    # length. So small pieces are decoded, measured and joined.
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    row_bytes = max((g.total_byte_size // max(1, g.num_rows) for g in groups), default=0)
    step = max(1, min(n_rows, _STEP_ROWS, BATCH_BYTES // max(1, row_bytes)))
    pieces: list[pa.RecordBatch] = []
    rows = size = 0
    for piece in file.iter_batches(step, columns=names, use_threads=False):
        pieces.append(piece)
        rows, size = rows + len(piece), size + sum(map(_decoded_bytes, piece.columns))
        if rows >= n_rows or size >= BATCH_BYTES:
            yield from _joined(pieces)
            pieces, rows, size = [], 0, 0
    yield from _joined(pieces)


def _decoded_bytes(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type):
        return column.get_total_buffer_size()
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py()


def _joined(pieces: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    try:
        return pa.Table.from_batches(pieces).combine_chunks().to_batches() if pieces else []
    except pa.ArrowInvalid:  # Together they have more categories than their codes can number.
        return pieces


@contextmanager
def _open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as stream:
        try:
            # With a buffer, a huge row group is read a page at a time rather than whole.
            yield pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is damaged or is not a Parquet file ({error}).") from error


class NpyTable(FileTable):
    """A matrix, a vector (one column), or a vector of records (named columns)."""

    path: Path

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        array = self._map()
        self._fields = array.dtype.names
        types = [array.dtype[name] for name in self._fields or ()] or [array.dtype]
        if not 1 <= array.ndim <= (1 if self._fields else 2) or any(
            dtype.kind not in "biufSU" for dtype in types
        ):
            raise ValueError(
                f"{path} holds {array.dtype} of shape {array.shape}. "
                "Save real numbers of shape (rows, columns)."
            )
        self.n_rows = len(array)
        self._set_names(self._fields, array.shape[1] if array.ndim == 2 else len(types))

    def _map(self) -> np.memmap:
        try:
            return np.lib.format.open_memmap(self.path, mode="r")
        except ValueError as error:
            raise ValueError(
                f"{self.path} is not a whole .npy file of numbers ({error})."
            ) from None

    def _column(self, rows: np.ndarray, j: int) -> pa.Array:
        column = rows[self._fields[j]] if self._fields else rows[:, j] if rows.ndim == 2 else rows
        dtype = np.float64 if column.dtype.kind == "f" else column.dtype.newbyteorder("=")
        return pa.array(np.array(column, dtype=dtype))

    def column_type(self, position: int) -> pa.DataType:
        return self._column(self._map()[:0], position).type

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        row_bytes = max(1, self._map()[:1].nbytes)
        size = max(1, min(BATCH_CELLS // len(self.names), BATCH_BYTES // row_bytes))
        for start in range(0, self.n_rows or 0, size):
            # A fresh map for each batch, because pages once read stay resident until it is closed.
            rows = self._map()[start : start + size]
            cells = {j: self._column(rows, j) for j in columns}
            yield FileBatch(self.path, cells, start + 1 + np.arange(len(rows)))
