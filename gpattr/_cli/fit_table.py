"""Reading the table of ``gpattr fit``."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpattr._cli import screening
from gpattr._cli.console import flag_of, say
from gpattr._cli.files.features import FeatureReader, Rows
from gpattr._cli.files.joining import joined_if_apart
from gpattr._cli.files.names import find_name, normalise, quoted, quoted_list, select_columns
from gpattr._cli.files.opening import open_tables
from gpattr._cli.files.stacking import match_columns
from gpattr._cli.files.table import FileTable
from gpattr._cli.files.training import gaps_in, survey_columns
from gpattr._cli.paths import require_distinct
from gpattr._cli.problems import naming_every_problem
from gpattr._cli.tables import read_options, report_notes, report_reading, with_a_target
from gpattr._inputs.targets import read_bounds
from gpattr._models.target_advice import has_two_classes
from gpattr._posterior import Feature
from gpattr._support.memory import require_memory
from gpattr._support.types import Indices

_POSITIVE = "--log-target needs every target above 0. Fix the value, or fit without that flag."


class FitTable(NamedTuple):
    features: list[Feature]
    columns: list[NDArray[Any]]
    #: By name. Classes are held as objects.
    targets: dict[str, NDArray[Any]]
    #: Each row's number in all files.
    numbers: Indices
    #: By name: the units that the file gives, and why each other column is no feature.
    units: dict[str, str]
    left_out: dict[str, str]
    #: The rows that were left out for a missing value, and as copies.
    n_skipped: int
    n_copies: int = 0

    @property
    def has_classes(self) -> bool:
        return any(y.dtype == object for y in self.targets.values())

    def take(self, rows: NDArray[Any]) -> "FitTable":
        targets = {name: y[rows] for name, y in self.targets.items()}
        columns = [x[rows] for x in self.columns]
        return self._replace(columns=columns, targets=targets, numbers=self.numbers[rows])


def read_fit_table(args: Namespace) -> FitTable:
    """If the table has problems, the error names them all, and a command that gets past them."""
    require_distinct(args.data)
    return naming_every_problem(_read_and_screen, args)


def _read_and_screen(args: Namespace) -> FitTable:
    options = read_options(args)
    files = [file for path in args.data for file in open_tables(path, options, args.target)]
    report_notes(*files)
    parts = "files" if len(files) == len(args.data) else "sheets"
    files = joined_if_apart(files, args.target)
    data = files[0].path if len(files) == 1 else f"The table of {len(files):,} {parts}"
    table = _read(files, args, data)
    if (n_rows := len(table.numbers)) < 2:
        raise ValueError(f"{data} has {n_rows} complete row(s), and a fit needs 2 or more.")
    for name, y in table.targets.items():
        if len(values := np.unique(y[~gaps_in(y)])) == 1:
            only = quoted(values[0]) if y.dtype == object else f"{values[0]:g}"
            raise ValueError(
                f"{data}: the target {quoted(name)} is {only} in every row, so there is nothing "
                "to explain. Name another --target."
            )
        if not args.features:
            screening.require_no_leak(data, table.features, table.columns, y)
        is_alone = len(table.targets) == 1 and not _regression_flag(args)
        if is_alone and y.dtype != object and has_two_classes(values, n_rows):
            table.targets[name] = (y if (values % 1).any() else y.astype(int)).astype(object)
    if table.has_classes or args.model == "linear" or args.noise_variance is not None:
        return table
    kept = screening.distinct_rows(table.columns, [*table.targets.values()], table.numbers)
    return table.take(kept)._replace(n_copies=n_rows - len(kept))


def _read(files: list[FileTable], args: Namespace, data: object) -> FitTable:
    first = files[0]
    targets, inputs, categorical, left_out = _choose_columns(first, args)
    remedy = "leave it out with --drop"
    positions = {file: match_columns(first, file, [*inputs, *targets], remedy) for file in files}
    known = {normalise(name) for name in first.names}
    for file in files[1:]:
        extra = [name for name in file.names if name and normalise(name) not in known]
        if extra and not args.features:
            file.notes.append(
                f"column {quoted_list(extra)} is not in {first.path}, and is left out"
            )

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
    named = inputs if args.features else categorical
    sizing = None if args.skip_missing else check_size
    found, outcomes, unused = survey_columns(
        positions, inputs, targets, categorical, sizing, named, args.merge_spellings
    )
    _require_fitting_flags(args, outcomes)
    for j, why in unused.items():
        advice = "" if why == "is empty" else ". If it is a feature, name it in --categorical"
        first.notes.append(f"column {quoted(first.names[j])} {why}, and is left out{advice}")
    left_out |= unused | dict.fromkeys(screening.counters(first, found, named), "counts the rows")
    found = {j: column for j, column in found.items() if j not in left_out}
    report_notes(*files)
    if not found:
        raise ValueError(f"{data} has no column left to predict the target from.")
    keeps_gaps = args.impute or not args.skip_missing
    (screening.require_most_values if keeps_gaps else screening.require_most_rows)(
        data, found, named
    )
    features, n_features = [column.feature for column in found.values()], len(found)
    batches, n_rows, n_read = [], 0, 0
    for file in files:
        own = [positions[file][j] for j in (*found, *targets)]
        with_gaps = own[:n_features] * keeps_gaps + own[n_features:] * (len(targets) > 1)
        reader = FeatureReader(file, [*features, *outcomes], own, with_gaps=with_gaps)
        for rows in reader:
            _check_targets(args, reader, rows, n_features)
            batches.append([*rows.features, n_read + rows.numbers])
            n_rows += len(rows.numbers)
            check_size(n_rows)
        report_reading(reader)
        n_read += reader.n_read
    if not keeps_gaps and (dropping := screening.dropping_advice(found.values())):
        say(dropping)
    *columns, numbers = with_a_target(
        list(map(np.concatenate, zip(*batches, strict=True))), n_features
    )
    by_name = {y.name: cells for y, cells in zip(outcomes, columns[n_features:], strict=True)}
    units = {first.names[j]: unit for j, unit in first.units.items() if j not in left_out}
    reasons = {first.names[j] or f"column {j + 1}": left_out[j] for j in sorted(left_out)}
    n_skipped = n_read - len(numbers)
    return FitTable(features, columns[:n_features], by_name, numbers, units, reasons, n_skipped)


def _regression_flag(args: Namespace) -> str | None:
    """One that was given, and that a classifier has no use for."""
    if args.model in ("linear", "random-features"):
        return f"--model {args.model}"
    flags = "log_target", "target_range", "noise_variance", "mean"
    return next((flag_of(flag) for flag in flags if getattr(args, flag)), None)


def _require_fitting_flags(args: Namespace, targets: list[Feature]) -> None:
    for name in (quoted(target.name) for target in targets if target.levels):
        if len(targets) > 1:
            raise ValueError(f"The target {name} holds classes, so it needs a model of its own.")
        if flag := _regression_flag(args):
            raise ValueError(f"The target {name} holds classes, and {flag} needs numbers.")


def _check_targets(args: Namespace, reader: FeatureReader, rows: Rows, first: int) -> None:
    ranges = args.target_range or [None]
    for k, y in enumerate(rows.features[first:]):
        if args.log_target:
            reader.check_column(rows, first + k, ~(y <= 0), _POSITIVE)
        if bounds := read_bounds(ranges[k % len(ranges)]):
            why = f"That is outside --target-range {bounds.low:g} {bounds.high:g}."
            is_outside = (y < bounds.low) | (y > bounds.high)
            reader.check_column(rows, first + k, ~is_outside, f"{why} Correct one of them.")


def _choose_columns(
    file: FileTable, args: Namespace
) -> tuple[list[int], list[int], list[int], dict[int, str]]:
    """The targets, the features, those that the user calls categories, and why others are out."""
    names, path = file.names, file.path
    targets = select_columns(args.target, names, path, "--target")
    if len(args.target_range or [0]) not in (1, len(targets)):
        raise ValueError(f"Give --target-range once, or once for each of {len(targets)} target(s).")
    categorical = select_columns(args.categorical, names, path, "--categorical")
    dropped = select_columns(args.drop, names, path, "--drop")
    chosen = select_columns(args.features, names, path, "--features") or range(len(names))
    left_out = {j: "is not among --features" for j in range(len(names)) if j not in chosen}
    left_out |= dict.fromkeys(dropped, "is named in --drop")
    unusable = {j: "has no name" for j in chosen if not names[j] and any(names[j:])}
    for j, why in (unusable if args.features else file.not_features | unusable).items():
        if j not in left_out and j not in targets:
            left_out[j], name = why, quoted(names[j]) if names[j] else j + 1
            file.notes.append(f"column {name} {why}, and is left out")
    inputs = [j for j in chosen if j not in left_out and j not in targets and names[j]]
    for j in (*inputs, *targets):
        find_name(names[j], names, path)  # Refuses two columns of one name.
    return targets, inputs, categorical, {j: left_out[j] for j in left_out if j not in targets}
