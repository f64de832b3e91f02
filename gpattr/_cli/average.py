"""``gpattr average``."""

from argparse import Namespace

import numpy as np

from gpattr._cli.explainers import build_explainer, open_points
from gpattr._cli.files.features import FeatureReader
from gpattr._cli.summaries import check_summary_outputs, report
from gpattr._cli.tables import report_reading, require_rows
from gpattr._posterior import Feature
from gpattr._results.result import tidy_columns
from gpattr._support.memory import require_memory


def run(args: Namespace) -> None:
    check_summary_outputs(args)
    # A kept column is passed over where features match by order.
    args.keep = [] if args.weights is None else [args.weights]
    posterior, _, reader = open_points(args)
    if len(reader.keep) > 1:
        raise ValueError(f"--weights takes one column, not {len(reader.keep)}.")
    features, explainer = posterior.encoding.features, build_explainer(args, posterior)
    wanted = [*features, *(Feature(reader.file.names[j]) for j in reader.keep)]
    columns = [*reader.columns, *reader.keep]
    reader = FeatureReader(reader.file, wanted, columns, gap_advice=reader.gap_advice)
    parts, n_rows = [], 0
    for rows in reader:
        parts.append(rows.matrix())
        n_rows += len(rows.positions)
        require_memory(4 * n_rows * len(wanted), "The table", "Average a sample of its rows.")
    require_rows(reader, least_share=0.5)
    report_reading(reader)
    if not n_rows:
        raise ValueError(f"{reader.file.path} has no rows to average over.")
    table = np.concatenate(parts)
    result = explainer.average(
        table[:, : len(features)],
        None if args.weights is None else table[:, -1],
        random_state=args.seed,
        progress=args.progress,
    )
    report(args, result, tidy_columns(result, args.interval))
