"""``gpattr fit``."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gpattr._adapters import to_posterior
from gpattr._cli.console import say, with_flags
from gpattr._cli.files.training import as_table
from gpattr._cli.fit_table import FitTable, read_fit_table
from gpattr._cli.holdout import choose_test_rows, warn_if_poor
from gpattr._cli.models import fit_to_table, named_model, settle_model
from gpattr._cli.overwriting import require_own_model
from gpattr._cli.paths import check_outputs
from gpattr._explain.checking import check
from gpattr._explain.explainer import Explainer
from gpattr._models import FittedModel
from gpattr._models.description import describe, describe_table
from gpattr._results.check import Check, miscalibration
from gpattr._results.class_check import ClassCheck, unreliability
from gpattr._results.notes import note_on
from gpattr._results.text import printable
from gpattr._storage import save
from gpattr._support.progress import Progress


def run(args: Namespace) -> None:
    args.model = named_model(args)
    check_outputs([args.output], args.data)
    require_own_model(args, args.output)
    table = read_fit_table(args)
    settle_model(args, table)
    is_test = None
    if args.holdout:
        targets = list(table.targets.values())
        is_test = choose_test_rows(table.columns, args.holdout, args.seed, targets)

    with (
        threadpool_limits(args.threads),
        Progress(args.progress, 1 if is_test is None else 2, "fits", at_once=True) as bar,
    ):
        tested = None
        if is_test is not None:
            tested = _trial(args, table, is_test)
            bar.advance()
        model, estimator = fit_to_table(args, table)
        bar.advance()
    if args.tol is not None:
        explainer = Explainer(model, tol=args.tol, n_threads=args.threads)
        model = explainer.model
    save(model, args.output)

    _print_fit(args, table, estimator)
    if isinstance(tested, ClassCheck):
        _print_class_trial(tested)
    elif tested is not None:
        for k, name in enumerate(table.targets):
            _print_trial(tested.output(k), args, printable(name), tested.multi_output)
    elif args.holdout:
        say("warning: there are too few rows to hold some out, so the model is untested")
    name = printable(", ".join(table.targets))
    if args.log_target:
        print(f"Attributions will be in log({name}), or with --quantity response in {name}.")
    if table.has_classes:
        print(
            "Attributions will be of a latent score. For the chance, pass --quantity probability."
        )
    if args.tol is not None:
        print(f"With --tol {args.tol:g} the model has rank {explainer.rank:,}.")
    print(f"Saved {printable(args.output)}")


def _trial(args: Namespace, table: FitTable, is_test: NDArray[np.bool_]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Only those of the final fit concern the user.
        model, unseen = fit_to_table(args, table.take(~is_test))[0], table.take(is_test)
        y = np.column_stack(list(unseen.targets.values()))
        return check(model, as_table(table.features, unseen.columns), y)


def _is_default_fit(args: Namespace) -> bool:
    return args.model in (None, "exact", "sparse") and not (args.kernel or args.isotropic)


def _print_fit(args: Namespace, table: FitTable, estimator: FittedModel) -> None:
    name, features, posterior = ", ".join(table.targets), table.features, to_posterior(estimator)
    fitted = printable(f"log({name})" if args.log_target else name)
    model = (
        "a classifier, since it holds classes" if table.has_classes else f"the {args.model} model"
    )
    print(f"Fitted {fitted} on {len(table.numbers):,} rows with {model}.")
    names = [f.name + (f" ({len(f.levels)} categories)" if f.levels else "") for f in features]
    print(f"Features: {printable(', '.join(names))}")
    if _is_default_fit(args):
        sentences = describe(estimator, posterior, table.numbers)
    else:
        sentences = describe_table(estimator, posterior)
    notes = [note_on(posterior, k, posterior.encoding.names) for k in range(len(posterior.outputs))]
    for sentence in filter(None, sentences + list(dict.fromkeys(notes))):
        print(printable(with_flags(sentence)))


def _print_class_trial(report: ClassCheck) -> None:
    print(
        f"On {len(report.y):,} held-out rows that a trial fit did not see: log loss "
        f"{report.log_loss:.3f}, against {report.log_loss_of_guessing:.3f} for guessing, and AUC "
        f"{report.auc:.3f}."
    )
    warn_if_poor(report)
    if finding := unreliability(report):
        say(f"warning: {finding} Run gpattr check, which tests every row.")


def _print_trial(report: Check, args: Namespace, target: str, is_named: bool) -> None:
    start = f"For {target}, on" if is_named else "On"
    print(
        f"{start} {np.isfinite(report.y).sum():,} held-out rows "
        f"that a trial fit did not see: R² {report.r2:.3f}, "
        f"RMSE {report.rmse:.4g}, {report.coverage:.0%} inside their 95% intervals."
    )
    if args.log_target:
        print(f"R² and RMSE are for {target} in its own units, not for its logarithm.")
    warn_if_poor(report)
    if finding := miscalibration(report):
        remedy = "Run gpattr check, which tests every row."
        if not _is_default_fit(args):
            remedy = "Try it without --kernel or --model."
        say(f"warning: {finding} {'Check --noise-variance.' if args.noise_variance else remedy}")
