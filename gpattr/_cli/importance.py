"""``gpattr importance``."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from gpattr._cli.explainers import build_explainer, open_points
from gpattr._cli.files.features import FeatureReader
from gpattr._cli.summaries import check_summary_outputs, report
from gpattr._cli.tables import (
    PointReading,
    read_options,
    report_reading,
    require_rows_to_average,
)
from gpattr._results.importance import Importance
from gpattr._results.result import tidy_columns
from gpattr._support.progress import Progress

#: Rows between two steps of the progress bar.
_STEP_ROWS = 4096


def run(args: Namespace) -> None:
    check_summary_outputs(args)
    posterior, reader = open_points(args, PointReading(read_options(args), drop=args.drop))
    result = build_explainer(args, posterior).importance(
        _matrices(reader, args.progress), n_draws=args.draws, random_state=args.seed, progress=False
    )
    report_reading(reader)
    report(args, result, _as_table(result, args.interval))


def _matrices(reader: FeatureReader, progress: bool | None) -> Iterator[Any]:
    with Progress(progress, reader.file.n_rows, "rows", at_once=True) as bar:
        for batch in reader:
            for rows in batch.split(_STEP_ROWS):
                yield rows.points()
                bar.advance(len(rows.numbers))
    require_rows_to_average(reader)


def _as_table(result: Importance, level: float) -> pa.Table:
    """A row for each feature, in the model's order, and for each output."""
    columns = tidy_columns(result, level)
    if not result.multi_output:
        return pa.table(columns)
    return pa.table({"output": columns.pop("output")} | columns).sort_by("output")
