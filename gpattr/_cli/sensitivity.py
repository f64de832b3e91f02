"""``gpattr sensitivity``."""

from argparse import Namespace

import pyarrow as pa

from gpattr._adapters import to_posterior
from gpattr._cli.distributions import read_correlation, read_inputs
from gpattr._cli.explainers import build_explainer, pairs_named
from gpattr._cli.summaries import check_summary_outputs, report
from gpattr._results.result import tidy_columns
from gpattr._storage import load


def run(args: Namespace) -> None:
    check_summary_outputs(args, args.inputs)
    posterior = to_posterior(load(args.model))
    explainer, encoding = build_explainer(args, posterior), posterior.encoding
    pairs = args.pairs and pairs_named(args.pairs, explainer.feature_names, "--pairs")
    result = explainer.sensitivity(
        read_inputs(args, encoding),
        correlation=read_correlation(args, encoding),
        pairs=True if pairs == [] else pairs,
        n_draws=args.draws,
        random_state=args.seed,
        progress=args.progress,
    )
    columns = tidy_columns(result, args.interval)
    # Without pairs, that column would have no type.
    report(args, result, columns | {"other": pa.array(columns["other"], pa.string())})
