"""``gpattr predict``."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gpattr._adapters import to_posterior
from gpattr._background.reach import points_for
from gpattr._cli.console import say
from gpattr._cli.files.features import FeatureReader, Rows
from gpattr._cli.files.names import quoted_list
from gpattr._cli.files.writers import output_format, require_named_columns
from gpattr._cli.marks import first_outside, report_outside
from gpattr._cli.overwriting import require_own_predictions, require_own_rejects
from gpattr._cli.paths import check_outputs
from gpattr._cli.rejects import report_rejects
from gpattr._cli.streaming import Columns, schema_of, write_rows
from gpattr._cli.tables import PointReading, read_options, report_reading, require_rows
from gpattr._explain.forecast import Forecast, forecast
from gpattr._inputs.table import Table
from gpattr._models import FittedModel
from gpattr._posterior import Posterior, Sigmoid
from gpattr._results.labels import output_titles
from gpattr._results.rounding import interval_cells, interval_formats
from gpattr._results.text import text_table
from gpattr._storage import load
from gpattr._support.progress import Progress

_PRINTED_ROWS = 50


def run(args: Namespace) -> None:
    if args.rejects and not args.output:
        raise ValueError("--rejects goes with a file of predictions. Name that with -o.")
    check_outputs([args.output, args.rejects], [args.model, args.points])
    require_own_rejects(args)
    require_named_columns(args.output)
    model = load(args.model)
    posterior = to_posterior(model)
    reading = PointReading(read_options(args), args.keep, args.drop)
    reader = reading.open(args.points, posterior.encoding, takes_gaps=posterior.takes_gaps)
    require_own_predictions(args, reader.file.names)
    with threadpool_limits(args.threads):
        (_write if args.output else _print)(args, model, reader)


def _write(args: Namespace, model: FittedModel, reader: FeatureReader) -> None:
    posterior, outside = to_posterior(model), ""

    def answer(rows: Rows) -> Columns:
        nonlocal outside
        table = points_for(posterior, rows.points())
        found = columns_of(table)
        outside = outside or first_outside(reader, table, rows.numbers)
        return found

    def columns_of(table: Table) -> Columns:
        columns = list(_columns(model, posterior, forecast(posterior, table, args.interval)))
        return [*columns, ("is_outside", table.is_outside.astype(float))]

    def watch(rows: Rows) -> None:
        bar.advance(int(rows.numbers[-1]) - bar.done)

    no_rows = points_for(posterior, np.empty((0, model.n_features_in_)))
    schema = schema_of(reader, args.row_numbers, columns_of(no_rows))
    with Progress(args.progress, reader.file.n_rows, "rows", at_once=True) as bar:
        n_written = write_rows(
            answer,
            reader,
            schema,
            args.output,
            output_format(args.output),
            args.row_numbers,
            rejects=args.rejects,
            watch=watch,
            finish=lambda: require_rows(reader, least_share=0),
        )
    report_reading(reader)
    report_outside(outside)
    report_rejects(reader.n_rejected, args.rejects)
    say(f"wrote {n_written:,} rows to {args.output}. Its columns are {quoted_list(schema.names)}.")


def _columns(
    model: FittedModel, posterior: Posterior, forecasts: list[Forecast]
) -> Iterator[tuple[str, NDArray[Any]]]:
    names = posterior.output_names or [str(k) for k in range(len(forecasts))]
    if isinstance(link := posterior.link, Sigmoid):
        chances = np.array([own.prediction for own in forecasts])
        if not posterior.multi_output:
            first = getattr(model, "classes_", ["other" if posterior.output_names else 0])[0]
            names = posterior.output_names or ["1"]
            yield "prediction", np.where(chances[0] > 0.5, names[0], str(first)).astype(object)
        elif link.is_normalised:
            yield "prediction", np.array(names, dtype=object)[chances.argmax(axis=0)]
    for name, own in zip(names, forecasts, strict=True):
        if isinstance(link, Sigmoid):
            suffix, found = f"_{name}", {"probability": own.prediction}
        else:
            suffix, found = f"_{name}" * posterior.multi_output, {"prediction": own.prediction}
        if own.std is not None:
            found["std"] = own.std
        if own.noisy_ends is not None:
            found["low"], found["high"] = own.noisy_ends
        if own.ends is not None:
            found["mean_low"], found["mean_high"] = own.ends
        yield from ((key + suffix, values) for key, values in found.items())


def _print(args: Namespace, model: FittedModel, reader: FeatureReader) -> None:
    parts = (part for batch in reader for part in batch.split(1))
    rows = list(islice(parts, _PRINTED_ROWS))
    is_cut = next(parts, None) is not None
    require_rows(reader, least_share=0)
    report_reading(reader)
    if not rows:
        raise ValueError(f"{args.points} has no rows to predict.")
    header = ["row", *(reader.file.names[j] for j in reader.keep)]
    labels = [[row.numbers[0], *map(_shown, row.kept)] for row in rows]
    posterior = to_posterior(model)
    table = points_for(posterior, np.vstack([row.matrix() for row in rows]))
    forecasts = forecast(posterior, table, args.interval)
    report_outside(first_outside(reader, table, np.concatenate([row.numbers for row in rows])))
    level, tables = f"{100 * args.interval:.4g}% interval", []
    for title, own in zip(output_titles(posterior), forecasts, strict=True):
        low, high = (None, None) if own.ends is None else own.ends
        heading = "prediction" if own.ends is None else f"prediction ({level})"
        columns = {heading: interval_cells(own.prediction, low, high)}
        if own.noisy_ends is not None:
            formats = interval_formats(own.prediction, *own.noisy_ends)
            ends = zip(formats, *own.noisy_ends, strict=True)
            columns["a new measurement"] = [f"{f(low)} to {f(high)}" for f, low, high in ends]
        if table.is_outside.any():
            columns[""] = ["far outside the data" * bool(mark) for mark in table.is_outside]
        lines = [[*label, *cells] for label, *cells in zip(labels, *columns.values(), strict=True)]
        tables.append(f"Predicted {title}\n{text_table([*header, *columns], lines)}")
    print("\n\n".join(tables))
    if is_cut:
        say(f"these are the first {_PRINTED_ROWS} rows. To write them all, pass -o FILE")


def _shown(cells: pa.Array) -> Any:
    return "" if cells.null_count else cells[0].as_py()
