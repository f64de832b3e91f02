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
    if args.other_grid and args.other is None:
        raise ValueError("--other-grid lists values of a second feature. Name it with --other.")
    posterior = to_posterior(load(args.model))
    flags = {"value": ("--feature", args.feature, "--grid", args.grid)}
    if args.other is not None:
        flags["other_value"] = "--other", args.other, "--other-grid", args.other_grid
    positions, grids = [], []
    for flag, name, grid_flag, texts in flags.values():
        positions.append(select_column(name, posterior.encoding.names, "the model", flag))
        feature = posterior.encoding.features[positions[-1]]
        grids.append([read_value(feature, text, grid_flag) for text in texts] or None)
    result = build_explainer(args, posterior).effect(
        tuple(positions),
        grids if args.other is not None else grids[0],
        kind=args.kind.replace("-", "_"),
        relative=args.relative,
        progress=args.progress,
    )
    columns = tidy_columns(result, args.interval)
    for key, position in zip(flags, positions, strict=True):
        if posterior.encoding.features[position].levels is not None:
            # Levels may be of several types, but a column must have just one.
            labels = [None if level is None else str(level) for level in columns[key]]
            columns[key] = np.array(labels, dtype=object)
    report(args, result, columns)
