"""``gpattr average``."""

from argparse import Namespace

import numpy as np

from gpattr._cli.explainers import build_explainer, open_points
from gpattr._cli.summaries import check_summary_outputs, report
from gpattr._cli.tables import (
    PointReading,
    read_options,
    report_reading,
    require_rows_to_average,
)
from gpattr._results.result import tidy_columns
from gpattr._support.memory import require_memory


def run(args: Namespace) -> None:
    check_summary_outputs(args)
    weights = None if args.weights is None else ("--weights", args.weights)
    reading = PointReading(read_options(args), drop=args.drop, weights=weights)
    posterior, reader = open_points(args, reading)
    explainer = build_explainer(args, posterior)
    parts, n_rows = [], 0
    for rows in reader:
        parts.append(rows.matrix())
        n_rows += len(rows.numbers)
        n_cells = n_rows * len(reader.columns)
        require_memory(4 * n_cells, "The table", "Average a sample of its rows.")
    require_rows_to_average(reader)
    report_reading(reader)
    table = np.concatenate(parts)
    X, row_weights = (table, None) if weights is None else (table[:, :-1], table[:, -1])
    result = explainer.average(X, row_weights, random_state=args.seed, progress=args.progress)
    report(args, result, tidy_columns(result, args.interval))
