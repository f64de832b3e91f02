"""From a table of points to a table of attributions, a batch at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from gpattr._adapters import to_posterior
from gpattr._cli.files.features import FeatureReader, Rows
from gpattr._cli.files.folders import folder_columns
from gpattr._cli.files.names import quoted
from gpattr._cli.files.table import BATCH_CELLS
from gpattr._cli.files.writers import table_writer
from gpattr._cli.questions import Question
from gpattr._cli.tables import PointReading
from gpattr._inputs.levels import UnknownLevels
from gpattr._results.attributions import Attributions
from gpattr._results.gradients import Gradients
from gpattr._results.result import attrs_of
from gpattr._results.wide import WideColumns
from gpattr._support.errors import Message


def output_schema(question: Question, reader: FeatureReader, columns: WideColumns) -> pa.Schema:
    file = reader.file
    fields = [("row", pa.int64())] if columns.row_numbers else []
    fields += [(file.names[j] or "index", file.column_type(j)) for j in reader.keep]
    empty = question.for_no_rows()
    fields += [(name, pa.float64()) for name, _ in columns.of(empty)]
    name, count = Counter(name for name, _ in fields).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"The output would have two columns named {quoted(name)}. Leave it out of --keep, "
            "or rename the input's column."
        )
    return pa.schema(fields, {f"gpattr.{key}": text for key, text in attrs_of(empty).items()})


def write_attributions(
    question: Question,
    reader: FeatureReader,
    columns: WideColumns,
    target: Path,
    form: str,
    *,
    schema: pa.Schema | None = None,
    n_threads: int | None = None,
    watch: Callable[[Rows], None] = lambda rows: None,
    finish: Callable[[], None] = lambda: None,
) -> int:
    """Write `target` whole or not at all, and return its number of rows.

    `watch` sees each batch once it is written. If `finish` fails, `target` stays as it was.
    """
    schema = schema or output_schema(question, reader, columns)
    first_kept = 1 if columns.row_numbers else 0
    # The output may be far wider than the input, so a batch that is read is written in pieces.
    size = max(1, 2 * BATCH_CELLS // len(schema))
    n_written = 0
    with table_writer(target, form, schema) as write:
        for batch in reader:
            for rows in batch.split(size):
                result = _explain(question, rows, reader, n_threads)
                arrays = [pa.array(rows.numbers)] if columns.row_numbers else []
                for j, cells in enumerate(rows.kept, first_kept):
                    arrays.append(_as_type(reader.file.path, cells, schema.field(j)))
                write(arrays + [pa.array(values) for _, values in columns.of(result)])
                n_written += len(result)
                watch(rows)
        finish()
    return n_written


def _as_type(path: Path | str, cells: pa.Array, field: pa.Field) -> pa.Array:
    """A kept column in the type that it has in the output, since parts may differ."""
    if cells.type == field.type:
        return cells
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), field.type)
    try:
        return cells.cast(field.type)
    except pa.ArrowException as error:
        raise ValueError(
            f"{path}: column {quoted(field.name)} holds {cells.type} in one part, which does not "
            f"go into the {field.type} of others. Give it one type, or leave it out of --keep."
        ) from error


def _explain(
    question: Question, rows: Rows, reader: FeatureReader, n_threads: int | None
) -> Attributions | Gradients:
    try:
        return question(rows.matrix(), n_threads)
    except ValueError as error:
        place = f"{reader.file.path}, where row {rows.numbers[0]} is counted as row 0: "
        raise ValueError(Message(place, error)) from error


class PartitionReport(NamedTuple):
    n_written: int
    n_skipped: int
    #: Where the first missing value is, or "".
    first_skipped: str
    unknown: UnknownLevels


@dataclass(frozen=True)
class PartitionWriter:
    """What a Dask worker does with one Parquet file of the data set `root`."""

    reading: PointReading
    columns: WideColumns
    root: Path
    #: That of the whole output, since one part alone may not show a kept column's type.
    schema: pa.Schema

    def __call__(
        self, question: Question, source: Path, target: Path, n_threads: int
    ) -> PartitionReport:
        posterior = to_posterior(question.explainer.model)
        reader = self.reading.open(source, posterior.encoding, self.root, posterior.takes_gaps)
        # The output has the same key=value folders, and a reader would find these columns twice.
        keys = folder_columns(source, self.root)
        reader.keep = [j for j in reader.keep if reader.file.names[j] not in keys]
        types = dict(zip(self.schema.names, self.schema.types, strict=True))
        own = output_schema(question, reader, self.columns)
        fields = [(field.name, types.get(field.name, field.type)) for field in own]
        schema = pa.schema(fields, metadata=own.metadata)
        n_written = write_attributions(
            question, reader, self.columns, target, "parquet", schema=schema, n_threads=n_threads
        )
        return PartitionReport(n_written, reader.n_skipped, reader.first_skipped, reader.unknown)
