"""``gpattr report``."""

import shlex
from argparse import Namespace

import numpy as np
from threadpoolctl import threadpool_limits

from gpattr._adapters import to_posterior
from gpattr._cli.arguments import FITTING_FLAGS, build_parser
from gpattr._cli.check_table import read_with_targets
from gpattr._cli.console import flag_of, say, with_flags
from gpattr._cli.files.training import as_table
from gpattr._cli.fit_table import read_fit_table
from gpattr._cli.models import fit_to_table, named_model, settle_model
from gpattr._cli.overwriting import is_model, require_own_model
from gpattr._cli.paths import check_outputs, require_distinct
from gpattr._models.estimator import Estimator
from gpattr._models.target_advice import advice_on
from gpattr._report.rendering import require_own_report, write_report
from gpattr._report.subject import Origin, Subject, require_size
from gpattr._results.text import count, printable
from gpattr._storage import load, save
from gpattr._support.progress import Progress


def run(args: Namespace) -> None:
    check_outputs([args.output, args.save_model], args.data)
    require_own_report(args.output, args.force)
    require_own_model(args, args.save_model)
    command = shlex.join(["gpattr", *args.argv])
    with threadpool_limits(args.threads):
        has_model = args.data[0].is_file() and is_model(args.data[0])
        subject = (_of_model if has_model else _of_table)(args, command)
        options = not args.no_data, args.title, args.progress, args.threads
        opening = write_report(subject, args.output, *options)
    if args.save_model:
        save(subject.model, args.save_model)
    print("\n\n".join(opening))
    holds = "no rows of the data" if args.no_data else "the rows that it lists at its end"
    print(f"\nSaved {printable(args.output)}, which holds {holds}. Open it in a web browser.")


def _of_table(args: Namespace, command: str) -> Subject:
    if not args.target:
        raise ValueError("Name the column to predict with --target, or give a model's file first.")
    args.model = named_model(args)
    table = read_fit_table(args)
    y = np.column_stack(list(table.targets.values()))
    n_outputs = len(set(y[:, 0])) if table.has_classes else y.shape[1]
    require_size(len(table.features), n_outputs)
    settle_model(args, table)
    with Progress(args.progress, 1, "fits", at_once=True) as bar:
        model, estimator = fit_to_table(args, table)
        bar.advance()
    notes = [f"The model was fitted to {count(len(y), 'row')}."]
    for n_rows, why in (
        (table.n_skipped, "for a missing value"),
        (table.n_copies, "as exact copies"),
    ):
        notes += [f"It left out {count(n_rows, 'row')} {why}."] * bool(n_rows)
    known = table.numbers, table.units, table.left_out, [" ".join(notes)], estimator, with_flags
    subject = Subject.of(model, as_table(table.features, table.columns), y, Origin(command, *known))
    for k, name in enumerate(table.targets):
        if (piles := subject.attribute("piles_", k)) is not None:
            say(f"note: {with_flags(advice_on(piles, name))}")
    return subject


def _of_model(args: Namespace, command: str) -> Subject:
    defaults = build_parser().parse_args(["report", "MODEL"])
    if given := [name for name in FITTING_FLAGS if getattr(args, name) != getattr(defaults, name)]:
        flag = flag_of(given[0])
        raise ValueError(f"{flag} is for a new fit, and {args.data[0]} is a fitted model already.")
    path, *args.data = args.data
    model = load(path)
    if not args.data:
        return Subject.of(model, None, None, Origin(command, wording=with_flags))
    require_distinct(args.data)
    features = to_posterior(model).encoding.features
    *columns, numbers = read_with_targets(args, model, needs_targets=bool(args.target))
    inputs, targets = columns[: len(features)], columns[len(features) :]
    # Only a table tells a new fit which columns are categories.
    X = as_table(features, inputs) if isinstance(model, Estimator) else np.stack(inputs, axis=1)
    y = np.column_stack(targets) if targets else None
    return Subject.of(model, X, y, Origin(command, numbers, wording=with_flags))
