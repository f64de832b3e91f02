"""From a table of points to a table of answers, a batch at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
from numpy.typing import NDArray

from gpattr._adapters import to_posterior
from gpattr._cli.files.features import FeatureReader, Rows
from gpattr._cli.files.folders import folder_columns
from gpattr._cli.files.names import quoted
from gpattr._cli.files.table import BATCH_CELLS
from gpattr._cli.files.writers import table_writer
from gpattr._cli.files.xlsx import MOST_ROWS, require_room
from gpattr._cli.questions import Question
from gpattr._cli.rejects import part_of, rejecting
from gpattr._cli.tables import PointReading
from gpattr._inputs.levels import UnknownLevels
from gpattr._results.result import attrs_of
from gpattr._results.wide import WideColumns

#: Named columns, with a value for each row.
Columns: TypeAlias = list[tuple[str, NDArray[Any]]]


def schema_of(reader: FeatureReader, row_numbers: bool, columns: Columns) -> pa.Schema:
    file = reader.file
    fields = [("row", pa.int64())] if row_numbers else []
    fields += [(file.names[j] or "index", file.column_type(j)) for j in reader.keep]
    fields += [(name, pa.string() if a.dtype == object else pa.float64()) for name, a in columns]
    name, count = Counter(name for name, _ in fields).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"The output would have two columns named {quoted(name)}. Leave it out of --keep, "
            "or rename the input's column."
        )
    return pa.schema(fields)


def output_schema(question: Question, reader: FeatureReader, columns: WideColumns) -> pa.Schema:
    empty = question.for_no_rows()
    schema = schema_of(reader, columns.row_numbers, list(columns.of(empty)))
    return schema.with_metadata({f"gpattr.{key}": text for key, text in attrs_of(empty).items()})


def write_rows(
    answer: Callable[[Rows], Columns],
    reader: FeatureReader,
    schema: pa.Schema,
    target: Path,
    form: str,
    row_numbers: bool,
    *,
    rejects: Path | None = None,
    watch: Callable[[Rows], None] = lambda rows: None,
    finish: Callable[[], None] = lambda: None,
) -> int:
    """Write `target` whole or not at all, and return its number of rows.

    `watch` sees each batch once it is written. If `finish` fails, `target` stays as it was.
    """
    file = reader.file
    if form == "xlsx" and (file.n_rows or 0) > MOST_ROWS and not file.options.skip_missing:
        require_room(sum(map(len, file.batches([0]))))  # For text, `n_rows` is only an estimate.
    # The output may be far wider than the input, so a batch that is read is written in pieces.
    size = max(1, 2 * BATCH_CELLS // len(schema))
    n_written = 0
    with table_writer(target, form, schema) as write, rejecting(reader, rejects):
        for piece in (piece for batch in reader for piece in batch.split(size)):
            for rows, columns in reader.answered(answer, piece):
                arrays = [pa.array(rows.numbers)] if row_numbers else []
                for j, cells in enumerate(rows.kept, len(arrays)):
                    arrays.append(_as_type(file.path, cells, schema.field(j)))
                write(arrays + [pa.array(values) for _, values in columns])
                n_written += len(rows.numbers)
                watch(rows)
        finish()
    return n_written


def write_attributions(
    question: Question,
    reader: FeatureReader,
    columns: WideColumns,
    target: Path,
    form: str,
    *,
    schema: pa.Schema | None = None,
    n_threads: int | None = None,
    **hooks: Any,
) -> int:
    """`hooks` are the options of `write_rows`."""

    def answer(rows: Rows) -> Columns:
        return list(columns.of(question(rows.points(), n_threads)))

    schema = schema or output_schema(question, reader, columns)
    return write_rows(answer, reader, schema, target, form, columns.row_numbers, **hooks)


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
    #: The file that the rejects of all partitions will be gathered in.
    rejects: Path | None = None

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
        if rejects := self.rejects and part_of(self.rejects, source):
            rejects.parent.mkdir(exist_ok=True)
        options: dict[str, Any] = {"schema": schema, "n_threads": n_threads, "rejects": rejects}
        n_written = write_attributions(question, reader, self.columns, target, "parquet", **options)
        return PartitionReport(n_written, reader.n_skipped, reader.first_skipped, reader.unknown)
