"""``gpattr fit``."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gpattr._adapters import to_posterior
from gpattr._cli import screening
from gpattr._cli.console import say, with_flags
from gpattr._cli.files.features import FeatureReader
from gpattr._cli.files.names import find_name, normalise, quoted, quoted_list, select_columns
from gpattr._cli.files.opening import open_tables
from gpattr._cli.files.stacking import match_columns
from gpattr._cli.files.table import FileTable
from gpattr._cli.files.training import as_table, survey_columns
from gpattr._cli.holdout import POOR_R2, choose_test_rows
from gpattr._cli.imputing import accepting_gaps, fill_value, filled, gaps_in, with_gaps
from gpattr._cli.models import fit_model, named_model
from gpattr._cli.overwriting import require_own_model
from gpattr._cli.paths import check_outputs, require_distinct
from gpattr._cli.tables import read_options, report_notes, report_reading
from gpattr._explain.checking import check
from gpattr._explain.explainer import Explainer
from gpattr._models import FittedModel
from gpattr._models.description import describe
from gpattr._posterior import Feature, Logarithm
from gpattr._results.check import Check, miscalibration
from gpattr._results.notes import note_on
from gpattr._results.text import printable
from gpattr._storage import save
from gpattr._support.memory import require_memory
from gpattr._support.progress import Progress
from gpattr._support.types import Array, Indices

_IMPUTE = "To keep them, pass --impute, which fills in the mean or the commonest category."
_POSITIVE = "--log-target needs every target above 0. Fix the value, or fit without that flag."


def run(args: Namespace) -> None:
    args.model = named_model(args)
    check_outputs([args.output], args.data)
    require_own_model(args, args.output)
    require_distinct(args.data)
    options = read_options(args)
    files = [file for path in args.data for file in open_tables(path, options, [args.target])]
    report_notes(*files)
    features, columns, numbers = _read(files, args)
    target, y = features.pop(), columns.pop()
    if args.model is None:
        args.model = "exact" if len(y) <= args.max_rows else "sparse"
        if args.model == "sparse":
            say(f"{len(y):,} rows are too many for an exact GP, so this fits --model sparse")
    is_test = choose_test_rows(columns, args.holdout, args.seed) if args.holdout else None

    with (
        threadpool_limits(args.threads),
        Progress(args.progress, 1 if is_test is None else 2, "fits", at_once=True) as bar,
    ):
        tested = None
        if is_test is not None:
            tested = _trial(args, features, columns, y, is_test)
            bar.advance()
        model, estimator = _fit(args, features, columns, y, target.name)
        bar.advance()
    if args.tol is not None:
        explainer = Explainer(model, tol=args.tol, n_threads=args.threads)
        model = explainer.model
    save(model, args.output)

    names = [f.name + (f" ({len(f.levels)} categories)" if f.levels else "") for f in features]
    name = printable(target.name)
    fitted = f"log({name})" if args.log_target else name
    print(f"Fitted {fitted} on {len(y):,} rows with the {args.model} model.")
    print(f"Features: {printable(', '.join(names))}")
    if _is_default_fit(args):
        print(*describe(estimator, to_posterior(estimator), numbers), sep="\n")
    if args.impute:
        _print_filled(features, columns)
    if note := note_on(to_posterior(model), 0, [feature.name for feature in features]):
        print(with_flags(note))
    if tested is not None:
        _print_trial(tested, args, name)
    elif args.holdout:
        say("warning: there are too few rows to hold some out, so the model is untested")
    if args.log_target:
        print(f"Attributions will be in {fitted}, or with --quantity response in {name}.")
    if args.tol is not None:
        print(f"With --tol {args.tol:g} the model has rank {explainer.rank:,}.")
    print(f"Saved {printable(args.output)}")


def _read(
    files: list[FileTable], args: Namespace
) -> tuple[list[Feature], list[NDArray[Any]], Indices]:
    """The features and their values, with the target last, and each row's number in all files."""
    first = files[0]
    target, inputs, categorical = _choose_columns(first, args)
    remedy = "leave it out with --drop"
    positions = {file: match_columns(first, file, [*inputs, target], remedy) for file in files}
    known = {normalise(name) for name in first.names}
    for file in files[1:]:
        extra = [name for name in file.names if name and normalise(name) not in known]
        if extra and not args.features:
            file.notes.append(
                f"column {quoted_list(extra)} is not in {first.path}, and is left out"
            )
    parts = "files" if len(files) == len(args.data) else "sheets"
    data = first.path if len(files) == 1 else f"The table of {len(files):,} {parts}"

    def check_size(n_rows: int) -> None:
        require_memory(4 * n_rows * (len(inputs) + 1), "The table", "Fit a sample of its rows.")
        if args.model == "exact" and n_rows > args.max_rows:
            draws = " and needs no --draws" if args.draws else ""
            raise ValueError(
                f"{data} has more than {args.max_rows:,} rows, too many for an exact GP, "
                "whose time grows with the cube of the rows. Pass --model sparse, which takes "
                f"millions{draws}, or raise --max-rows."
            )

    # The first pass finds each column's type, and the second reads the values. Skipped rows do not
    # count towards the size, and only the second pass knows them.
    found = survey_columns(
        positions, inputs, target, categorical, None if args.skip_missing else check_size
    )
    named = inputs if args.features else categorical
    found = screening.without_counters(first, found, named)
    report_notes(*files)
    if not found:
        raise ValueError(f"{data} has no column left to predict the target from.")
    if args.impute:
        screening.require_most_values(data, found, named)
    else:
        screening.require_most_rows(data, found, named)
    dropping = "" if args.impute else screening.dropping_advice(found.values())
    features = [*(column.feature for column in found.values()), Feature(first.names[target])]
    wanted = [*map(with_gaps, features[:-1]), features[-1]] if args.impute else features
    batches, n_rows, n_read = [], 0, 0
    for file in files:
        own = [positions[file][j] for j in (*found, target)]
        advice = dict.fromkeys(own[:-1], f"{_IMPUTE} {dropping}".strip()) | {own[-1]: dropping}
        reader = FeatureReader(file, wanted, own, gap_advice=advice)
        for rows in reader:
            if args.log_target:
                reader.check_last_column(rows, rows.features[-1] > 0, _POSITIVE)
            batches.append([*rows.features, n_read + rows.numbers])
            n_rows += len(rows.numbers)
            check_size(n_rows)
        report_reading(reader)
        n_read += reader.n_read
    if dropping:
        say(dropping)
    if n_rows < 2:
        raise ValueError(f"{data} has {n_rows} complete row(s), and a fit needs 2 or more.")
    *columns, numbers = map(np.concatenate, zip(*batches, strict=True))
    if not np.ptp(y := columns[-1]):
        raise ValueError(
            f"{data}: the target {quoted(features[-1].name)} is {y[0]:g} in every row, so there is "
            "nothing to explain. Name another --target."
        )
    if not args.features:
        screening.require_no_leak(data, features[:-1], columns[:-1], y)
    if args.model != "linear" and args.noise_variance is None:
        kept = screening.distinct_rows(columns[:-1], y, numbers)
        columns, numbers = [column[kept] for column in columns], numbers[kept]
    return features, columns, numbers


def _choose_columns(file: FileTable, args: Namespace) -> tuple[int, list[int], list[int]]:
    """The target, the features, and those of them that the user calls categories."""
    names, path = file.names, file.path
    targets = select_columns([args.target], names, path, "--target")
    if len(targets) != 1:
        raise ValueError(f"--target takes one column, not {len(targets)}. Fit a model for each.")
    categorical = select_columns(args.categorical, names, path, "--categorical")
    if targets[0] in categorical:
        raise ValueError("The target must hold numbers, so it cannot be --categorical.")
    left_out = {*targets, *select_columns(args.drop, names, path, "--drop")}
    chosen = select_columns(args.features, names, path, "--features") or range(len(names))
    inputs = [j for j in chosen if j not in left_out and names[j]]
    for j in chosen:
        if not names[j] and j not in left_out and any(names[j:]):
            file.notes.append(f"column {j + 1} has no name, and is left out")
    for j in inputs:
        find_name(names[j], names, path)  # Refuses two columns of one name.
    return targets[0], inputs, categorical


def _fit(
    args: Namespace, features: list[Feature], columns: list[NDArray[Any]], y: Array, name: str = "y"
) -> tuple[FittedModel, FittedModel]:
    """A model that takes unfilled rows, and its estimator. These rows alone fill the gaps."""
    if args.impute:
        fills = [fill_value(f.name, column) for f, column in zip(features, columns, strict=True)]
        columns = list(map(filled, columns, fills))
    target = pa.table({name: np.log(y) if args.log_target else y})
    model = fit_model(args, as_table(features, columns), target)
    if not (args.impute or args.log_target):
        return model, model
    posterior = to_posterior(model)
    if args.impute:
        posterior = accepting_gaps(posterior, fills)
    if args.log_target:
        posterior = posterior.with_link(Logarithm())
    # This is no longer an estimator: calling `fit` again would neither impute nor take logarithms.
    return FittedModel(posterior), model


def _trial(
    args: Namespace,
    features: list[Feature],
    columns: list[NDArray[Any]],
    y: Array,
    is_test: NDArray[np.bool_],
) -> Check:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Only those of the final fit concern the user.
        model, _ = _fit(args, features, [column[~is_test] for column in columns], y[~is_test])
        unseen = as_table(features, [column[is_test] for column in columns])
        return check(model, unseen, y[is_test])


def _is_default_fit(args: Namespace) -> bool:
    return args.model in ("exact", "sparse") and not (args.kernel or args.isotropic)


def _print_filled(features: list[Feature], columns: list[NDArray[Any]]) -> None:
    gaps = np.array([gaps_in(column) for column in columns])
    counts = zip(features, gaps.sum(axis=1), strict=True)
    each = ", ".join(f"{printable(feature.name)} ({n:,})" for feature, n in counts if n)
    found = f"Filled {gaps.sum():,} missing cell(s) in {gaps.any(axis=0).sum():,} row(s): {each}"
    print(found if each else "No cell was missing.")
    print("The model fills any gap with the feature's training mean or commonest category.")


def _print_trial(report: Check, args: Namespace, target: str) -> None:
    print(
        f"On {len(report.y):,} held-out rows that a trial fit did not see: R² {report.r2:.3f}, "
        f"RMSE {report.rmse:.4g}, {report.coverage:.0%} inside their 95% intervals."
    )
    if args.log_target:
        print(f"R² and RMSE are for {target} in its own units, not for its logarithm.")
    if report.r2 < POOR_R2:
        say(
            f"warning: the model predicts unseen rows poorly (R² {report.r2:.2f}). Its "
            "attributions would describe the model, and say little about the data."
        )
    if finding := miscalibration(report):
        remedy = "Run gpattr check, which tests every row."
        if not _is_default_fit(args):
            remedy = "Try it without --kernel or --model."
        say(f"warning: {finding} {'Check --noise-variance.' if args.noise_variance else remedy}")
