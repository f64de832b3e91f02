"""Parquet files, folders of them, and NumPy's .npy."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import dataset, fs

from gpattr._cli.files.table import BATCH_CELLS, FileBatch, FileTable, NumberStyle, ReadOptions

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


def parquet_parts(path: Path) -> list[Path]:
    """The files of a data set, with part.2 before part.10. A single file is its own data set."""
    if not path.is_dir():
        return [path]
    parts = [
        part
        for part in path.rglob("*")
        if part.suffix.lower() in (*PARQUET_SUFFIXES, "")
        and part.is_file()
        and not any(_is_hidden(name) for name in part.relative_to(path).parts)
    ]
    if not parts:
        raise ValueError(f"{path} is a folder without .parquet files. Name the table's file.")
    return sorted(parts, key=_natural_order)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name


def _natural_order(path: Path) -> list[str | int]:
    pieces = re.split("([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def folder_keys(part: Path, root: Path) -> list[str]:
    """The keys of the folders named key=value between `root` and a part."""
    if root not in part.parent.parents:
        return []
    # No value is taken for null, since Arrow finds no type for a key that has only nulls.
    keys = dataset.HivePartitioning.discover(null_fallback="/")
    options = dataset.FileSystemFactoryOptions(str(root.absolute()), keys)
    arguments = fs.LocalFileSystem(), [str(part.absolute())], dataset.ParquetFileFormat(), options
    return dataset.FileSystemDatasetFactory(*arguments).inspect_schemas()[-1].names


class ParquetTable(FileTable):
    """One or more parts. Folders named key=value between `root` and a part are its columns too."""

    def __init__(self, path: Path, options: ReadOptions, root: Path | None = None) -> None:
        self.path, self.options, self.notes = path, options, []
        self.style = NumberStyle(options.decimal or ".", grouped=bool(options.decimal))
        self._root, self._parts = root or path, parquet_parts(path)
        self.n_rows = 0
        for part in self._parts:
            with _open_parquet(part) as file:
                self.n_rows += file.metadata.num_rows
                if part == self._parts[0]:
                    self._schema = file.schema_arrow
        keys = [k for k in folder_keys(self._parts[0], self._root) if k not in self._schema.names]
        self._stored = self._schema.names + keys
        # pandas stores an unnamed index under a name of this form.
        shown = [re.sub(r"^__(index_level_\d+|null_dask_index)__$", "", n) for n in self._stored]
        self._set_names(shown, len(shown))

    def _folder_columns(self, part: Path) -> dict[str, str | None]:
        # As text, so that a key such as 007 stays as it was written.
        keys = dataset.HivePartitioning(pa.schema(dict.fromkeys(self._stored, pa.string())))
        folders = part.relative_to(self._root).parent.as_posix()
        return dataset.get_partition_keys(keys.parse(f"{folders}/"))

    def column_type(self, position: int) -> pa.DataType:
        return self._schema.types[position] if position < len(self._schema) else pa.string()

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        names = {j: self._stored[j] for j in columns}
        size = max(1, BATCH_CELLS // len(names))
        for part in self._parts:
            with _open_parquet(part) as file:
                stored, constants = file.schema_arrow.names, self._folder_columns(part)
                for name in names.values():
                    if name not in stored and name not in constants:
                        raise ValueError(f"{part} lacks the column {name!r} of {self._parts[0]}.")
                wanted, n_rows = [name for name in names.values() if name in stored], 0
                for batch in file.iter_batches(size, columns=wanted, use_threads=False):
                    taken = {
                        j: batch.column(name)
                        if name in stored
                        else pa.repeat(pa.scalar(constants[name], pa.string()), len(batch))
                        for j, name in names.items()
                    }
                    yield FileBatch(part, taken, n_rows, len(batch))
                    n_rows += len(batch)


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

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options, self.notes = path, options, []
        self.style = NumberStyle(options.decimal or ".", grouped=bool(options.decimal))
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
        size = max(1, BATCH_CELLS // len(self.names))
        for start in range(0, self.n_rows or 0, size):
            # A fresh map for each batch, because pages once read stay resident until it is closed.
            rows = self._map()[start : start + size]
            yield FileBatch(
                self.path, {j: self._column(rows, j) for j in columns}, start, len(rows)
            )
