"""``gpattr check``."""

import re
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gpattr._adapters import to_posterior
from gpattr._cli.check_table import read_with_targets
from gpattr._cli.console import say
from gpattr._cli.figures import import_plot
from gpattr._cli.files.training import as_table
from gpattr._cli.files.writers import output_format, require_named_columns
from gpattr._cli.files.written import written_columns
from gpattr._cli.holdout import warn_if_poor
from gpattr._cli.overwriting import _require_own, require_own_plot
from gpattr._cli.paths import check_outputs, require_distinct
from gpattr._cli.screening import distinct_rows
from gpattr._cli.summaries import report
from gpattr._explain.checking import check
from gpattr._explain.overlap import find_overlap
from gpattr._inputs.table import Table
from gpattr._models import BayesianLinearRegression, FittedModel, GaussianProcessClassifier
from gpattr._models.estimator import Estimator
from gpattr._results.result import tidy_columns
from gpattr._results.text import count
from gpattr._storage import load
from gpattr._support.errors import CalibrationWarning, TargetWarning

_DEFAULT_FOLDS = 5
_IF_NEW = "If the rows are new, pass --held-out to test the model as it is."
_NO_REFIT = (
    "It cannot be cross-validated, because its file does not say how to fit it again. That is so "
    "after --log-target or --tol, and for another library's model."
)


def run(args: Namespace) -> None:
    _check_paths(args)
    model = load(args.model)
    posterior, n_features = to_posterior(model), model.n_features_in_
    *columns, numbers = read_with_targets(args, model)
    features, y = columns[:n_features], np.column_stack(columns[n_features:])
    n_folds, is_used, explanation = _choose_test(args, model, np.stack(features, axis=1))
    rows = np.flatnonzero(is_used)
    counts_all = isinstance(model, (BayesianLinearRegression, GaussianProcessClassifier))
    if n_folds and not counts_all and vars(model)["noise_variance"] is None:  # As gpattr fit does.
        rows = distinct_rows(features, columns[n_features:], numbers)
    features = [column[rows] for column in features]
    # Only a table tells a fit which columns are categories.
    X = as_table(posterior.encoding.features, features) if n_folds else np.stack(features, axis=1)
    with threadpool_limits(args.threads), warnings.catch_warnings():
        options = {"progress": args.progress, "n_threads": args.threads}
        # The printed result says the same. Those of the fits start otherwise, and are kept.
        warnings.filterwarnings("ignore", "The (95% intervals|probabilities)", CalibrationWarning)
        warnings.simplefilter("ignore", TargetWarning)  # The fit has said it.
        result = check(model, X, y[rows], cv=n_folds, **options)
        table = tidy_columns(result, args.interval) if args.output else {}
        print(explanation)
        report(args, result, {"row": numbers[rows].repeat(result.n_outputs)} | table)
    warn_if_poor(result)


def _check_paths(args: Namespace) -> None:
    def is_own(path: Path) -> bool:
        columns = written_columns(path, output_format(path))
        names = ",".join(name.replace(",", "") for name in columns)  # A class may have a comma.
        pattern = "row,(fold,)?(output,)?y,prediction(,low,high|(,probability_[^,]*)+)?"
        return bool(re.fullmatch(pattern, names))

    check_outputs([args.output, args.plot], [args.model, *args.data])
    require_distinct(args.data)
    require_named_columns(args.output)
    if args.plot:
        import_plot(args.plot)
    _require_own(args, args.output, "a table as gpattr check writes it", is_own)
    require_own_plot(args)


def _choose_test(
    args: Namespace, model: FittedModel, X: NDArray[Any]
) -> tuple[int | None, NDArray[np.bool_], str]:
    """The number of folds, or None to test the model as it is; the rows for that; and why."""
    posterior, everything = to_posterior(model), np.ones(len(X), bool)
    refitted = "Each row is predicted by a copy of the model that was fitted without it."
    if args.cv:
        if not isinstance(model, Estimator):
            raise ValueError(f"--cv does not apply to {args.model}. {_NO_REFIT}")
        return args.cv, everything, refitted
    overlap = find_overlap(
        posterior, Table(X, posterior.encoding, "The table", posterior.takes_gaps).encode()
    )
    n_seen = int(overlap.is_seen.sum())
    if args.held_out:
        if n_seen or overlap.is_training_table:
            say("warning: the model seems to have seen some of these rows, which flatters it")
        return None, everything, "With --held-out, the model is tested as it is."
    if overlap.is_complete and not overlap.is_training_table:
        why = "These rows are new to the model, so it is tested as it is."
        if n_seen:
            why = (
                f"The model is tested as it is, without {count(n_seen, 'row')} whose features it "
                "was fitted to."
            )
        return None, ~overlap.is_seen, why
    if overlap.is_training_table or n_seen:
        why, advice = "The table holds rows that the model was fitted to", ""
    else:
        why, advice = "The model's file does not tell whether it has seen these rows", _IF_NEW
    if not isinstance(model, Estimator):
        raise ValueError(f"{why}. {_NO_REFIT} {advice or 'Check it on a table of new rows.'}")
    lines = f"{why}, so this cross-validates.", refitted, advice
    return _DEFAULT_FOLDS, everything, "\n".join(lines).strip()
