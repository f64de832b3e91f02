"""The file of rows that ``--rejects`` sets aside, each with its reason."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gpattr._cli.console import say
from gpattr._cli.files.features import FeatureReader
from gpattr._cli.files.table import FileBatch
from gpattr._cli.files.writers import output_format, table_writer

#: They follow the row's own cells.
COLUMNS = "reject_reason", "reject_file", "reject_row"


def _names(reader: FeatureReader) -> dict[int, str]:
    """The columns that are read. A file of rejects may itself be the input."""
    names = {j: reader.file.names[j] or "index" for j in reader.positions}
    return {j: name for j, name in names.items() if name not in COLUMNS}


def _schema(reader: FeatureReader) -> pa.Schema:
    """A bad cell may fit no other type than text."""
    texts = [(name, pa.string()) for name in (*_names(reader).values(), *COLUMNS[:-1])]
    return pa.schema([*texts, (COLUMNS[-1], pa.int64())])


@contextmanager
def rejecting(reader: FeatureReader, path: Path | None) -> Iterator[None]:
    """In this block the reader's bad rows go to `path`, which is written whole or not at all."""
    if path is None:
        yield
        return
    with table_writer(path, output_format(path), _schema(reader)) as write:

        def set_aside(batch: FileBatch, reasons: dict[int, str]) -> None:
            rows = sorted(reasons)
            cells = (batch.columns[j].take(rows).to_pylist() for j in _names(reader))
            texts = [[None if cell is None else str(cell) for cell in own] for own in cells]
            texts += [[reasons[row] for row in rows], [str(batch.path)] * len(rows)]
            write([*(pa.array(own, pa.string()) for own in texts), pa.array(batch.numbers[rows])])

        reader.set_aside = set_aside
        yield


def report_rejects(count: int, path: Path | None) -> None:
    if path is not None:
        say(f"{'warning: ' * bool(count)}rejected {count:,} row(s), which are listed in {path}")


def part_of(path: Path, source: Path) -> Path:
    """Where a worker leaves one partition's rejects. They stay, since a run can be continued."""
    name = hashlib.sha256(bytes(source)).hexdigest()[:32]
    return path.with_name(f".{path.name}.parts") / f"{name}.parquet"


def gather(path: Path, sources: Sequence[Path], reader: FeatureReader) -> int:
    """Join the partitions' rejects into `path`, and count them."""
    schema, count = _schema(reader), 0
    with table_writer(path, output_format(path), schema) as write:
        for source in sources:
            if not (part := part_of(path, source)).is_file():
                raise ValueError(
                    f"The rejects of {source} are no longer in {part.parent}. Delete that "
                    "partition's output, and run the same command again."
                )
            with pq.ParquetFile(part) as file:
                for batch in file.iter_batches():
                    own, count = batch.schema.names, count + len(batch)
                    absent = pa.nulls(len(batch), pa.string())
                    write([batch[name] if name in own else absent for name in schema.names])
    return count
