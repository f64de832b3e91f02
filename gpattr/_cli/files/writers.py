"""Writing a table in batches, whole or not at all."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from gpattr._cli.files.folders import PARQUET_SUFFIXES
from gpattr._cli.files.names import quoted
from gpattr._cli.files.xlsx import sheet_writer
from gpattr._support.atomic import replacing

Write: TypeAlias = Callable[[list[pa.Array]], None]

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".xlsx": "xlsx", ".npy": "npy"}
_FORMATS |= dict.fromkeys(PARQUET_SUFFIXES, "parquet")
#: The format has no room for a writer's name, but lets it pad the header to any multiple of 64
#: bytes. NumPy pads to 128, so 448 marks a file as ours. The first 10 of them are `NPY_START`.
_NPY_FIELD_BYTES = 448 - 10
NPY_START = np.lib.format.magic(1, 0) + _NPY_FIELD_BYTES.to_bytes(2, "little")
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
#: A spreadsheet reads these as numbers, and they must stay so for every other reader.
_SIGNED_NUMBER = r"^[-+]([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?$"


def output_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"The output {path} must end in .csv, .tsv, .xlsx, .parquet or .npy.")
    return _FORMATS[path.suffix.lower()]


def require_named_columns(path: Path | None) -> None:
    if path and output_format(path) == "npy":
        raise ValueError("A .npy file cannot hold the columns' names. Write .csv or .parquet.")


@contextmanager
def table_writer(path: Path, form: str, schema: pa.Schema) -> Iterator[Write]:
    """Yield a function that appends rows, given as one array for each field of `schema`."""
    writer: AbstractContextManager[Write]
    with replacing(path) as partial, partial.open("w+b") as stream:
        if form == "parquet":
            writer = _parquet(stream, schema)
        elif form == "xlsx":
            writer = _xlsx(stream, schema)
        elif form == "npy":
            writer = _npy(stream, schema)
        else:
            writer = _text(stream, schema, "," if form == "csv" else "\t")
        with writer as write:
            yield write


@contextmanager
def _parquet(stream: BinaryIO, schema: pa.Schema) -> Iterator[Write]:
    # Attributions neither repeat nor compress, and trying would cost as much as computing them.
    # `written_columns` recognises our files by these settings, which the last column always has.
    others = [field.name for field in list(schema)[:-1] if field.type != pa.float64()]
    compression = {name: "snappy" if name in others else "none" for name in schema.names}
    with pq.ParquetWriter(
        stream, schema, use_dictionary=others, compression=compression, write_statistics=others
    ) as writer:
        yield lambda columns: writer.write_batch(pa.record_batch(columns, schema=schema))


@contextmanager
def _npy(stream: BinaryIO, schema: pa.Schema) -> Iterator[Write]:
    def write_header(n_rows: int) -> None:
        fields = {"descr": "<f8", "fortran_order": False, "shape": (n_rows, len(schema))}
        stream.write(NPY_START + repr(fields).encode().ljust(_NPY_FIELD_BYTES - 1) + b"\n")

    def write(columns: list[pa.Array]) -> None:
        stream.write(np.stack(columns, axis=1, dtype="<f8").data)

    write_header(0)
    start = stream.tell()
    yield write
    n_rows = (stream.tell() - start) // (8 * len(schema))
    stream.seek(0)
    write_header(n_rows)


@contextmanager
def _text(stream: BinaryIO, schema: pa.Schema, separator: str) -> Iterator[Write]:
    names = _escape_formulas(pa.array(schema.names)).to_pylist()

    def batch(columns: list[pa.Array]) -> pa.RecordBatch:
        cells = map(_plain_cells, columns, schema)
        return pa.record_batch(list(map(_escape_formulas, cells)), names=names)

    empty = batch([pa.nulls(0, field.type) for field in schema])
    options = arrow_csv.WriteOptions(delimiter=separator)
    with arrow_csv.CSVWriter(stream, empty.schema, write_options=options) as writer:
        yield lambda columns: writer.write_batch(batch(columns))


@contextmanager
def _xlsx(stream: BinaryIO, schema: pa.Schema) -> Iterator[Write]:
    def values(column: pa.Array, field: pa.Field) -> list[Any]:
        cells = _plain_cells(column, field)
        return (cells.cast(pa.string()) if pa.types.is_temporal(cells.type) else cells).to_pylist()

    with sheet_writer(stream, schema.names) as write:
        yield lambda columns: write(list(map(values, columns, schema)))


def _plain_cells(column: pa.Array, field: pa.Field) -> pa.Array:
    """Numbers, truth values and times stay. All else is text, whatever its type."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    try:
        return _as_text(column)
    except pa.ArrowException as error:
        raise ValueError(
            f"Column {quoted(field.name)} holds {field.type} that cannot be written as text. "
            "Write .parquet to keep it, or leave it out of --keep."
        ) from error


def _escape_formulas(text: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if text.type != pa.string():
        return text
    is_formula = pc.and_not(
        *(pc.match_substring_regex(text, p) for p in (_FORMULA, _SIGNED_NUMBER))
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _as_text(column: pa.Array) -> pa.Array:
    if isinstance(column.type, pa.BaseExtensionType):
        name, column = column.type.extension_name, column.storage
        if name == "arrow.uuid":
            ids = [value and str(uuid.UUID(bytes=value)) for value in column.to_pylist()]
            return pa.array(ids, pa.string())
        if pa.types.is_primitive(column.type):  # A month would come out as a count of months.
            raise pa.ArrowNotImplementedError(name)
    return column.cast(pa.string())
