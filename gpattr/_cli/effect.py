"""``gpattr effect``."""

from argparse import Namespace

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._cli.explainers import build_explainer
from gpattr._cli.files.features import read_value
from gpattr._cli.files.names import select_column
from gpattr._cli.summaries import check_summary_outputs, report
from gpattr._results.result import tidy_columns
from gpattr._storage import load


def run(args: Namespace) -> None:
    check_summary_outputs(args)
    posterior = to_posterior(load(args.model))
    position = select_column(args.feature, posterior.encoding.names, "the model", "--feature")
    feature = posterior.encoding.features[position]
    grid = [read_value(feature, text, "--grid") for text in args.grid] or None
    result = build_explainer(args, posterior).effect(
        position, grid, relative=args.relative, progress=args.progress
    )
    columns = tidy_columns(result, args.interval)
    if result.is_category:
        # Levels may be of several types, but a column must have just one.
        labels = [None if level is None else str(level) for level in columns["value"]]
        columns["value"] = np.array(labels, dtype=object)
    report(args, result, columns)
