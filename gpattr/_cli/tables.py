"""Opening the tables that a command names, and reporting on how they were read."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpattr._cli.console import say
from gpattr._cli.files.features import FeatureReader, match_features
from gpattr._cli.files.names import quoted, select_column, select_columns
from gpattr._cli.files.opening import open_file
from gpattr._cli.files.table import FileTable, ReadOptions
from gpattr._cli.files.training import gaps_in
from gpattr._posterior import Encoding, Feature


def read_options(args: Namespace) -> ReadOptions:
    names = args.names[0].split(",") if len(args.names) == 1 else args.names
    return ReadOptions(
        separator=args.separator,
        decimal=args.decimal,
        header=args.header,
        encoding=args.encoding,
        names=tuple(name.strip() for name in names),
        missing=tuple(mark.strip() for mark in args.missing),
        skip_missing=args.skip_missing,
        sheet=args.sheet and tuple(args.sheet),
        no_totals=args.no_totals,
        skip_lines=tuple(args.skip_lines),
    )


@dataclass(frozen=True)
class PointReading:
    """How to find a model's features in a table. Unlike an open table, it can go to a worker."""

    options: ReadOptions
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    #: A flag and the column of weights that it names, which is read after the features.
    weights: tuple[str, str] | None = None

    def open(
        self, path: Path, encoding: Encoding, root: Path | None = None, takes_gaps: bool = False
    ) -> FeatureReader:
        expected = [feature.name for feature in encoding.features if not feature.ignored]
        file = open_file(path, self.options, expected, root)
        report_notes(file)  # A note, such as which sheet is read, may explain an error below.
        weights = []
        if self.weights is not None:
            flag, typed = self.weights
            weights = [select_column(typed, file.names, path, flag)]
        keep = select_columns(self.keep, file.names, path, "--keep")
        drop = select_columns(self.drop, file.names, path, "--drop")
        columns = match_features(encoding, file, keep + weights, drop)
        with_gaps = columns if takes_gaps and not self.options.skip_missing else ()
        features = [*encoding.features, *(Feature(file.names[j]) for j in weights)]
        return FeatureReader(file, features, [*columns, *weights], keep, with_gaps=with_gaps)


def require_rows(reader: FeatureReader, least_share: float) -> None:
    """Refuse a result that --skip-missing has left with no rows, or too few to stand for all."""
    n_complete = reader.n_read - reader.n_skipped
    if reader.n_rejected and reader.n_rejected == n_complete:
        raise ValueError(f"Every row would be rejected. The first: {reader.first_reason}")
    if reader.n_skipped and n_complete < max(1, least_share * reader.n_read):
        j, n_gaps = reader.n_gaps.most_common(1)[0]
        raise ValueError(
            f"{reader.file.path}: only {n_complete:,} of its {reader.n_read:,} rows are complete, "
            f"and column {quoted(reader.file.names[j])} is empty in {n_gaps:,}. Fill it in, or "
            "give a table of just the complete rows."
        )


def require_rows_to_average(reader: FeatureReader) -> None:
    require_rows(reader, least_share=0.5)
    if not reader.n_read:
        raise ValueError(f"{reader.file.path} has no rows to average over.")


def report_notes(*files: FileTable) -> None:
    for file in files:
        while file.notes:
            say(f"note: {file.path}: {file.notes.pop(0)}")


def report_reading(reader: FeatureReader) -> None:
    """After the last row, report rows left out, rows with gaps, and unknown levels."""
    report_notes(reader.file)
    report_skipped(reader.n_skipped, reader.first_skipped)
    if reader.n_with_gaps:
        found = f"{reader.n_with_gaps:,} row(s) have a gap, and are kept"
        say(f"note: {found}. The first: {reader.first_gap} has a missing value")
    reader.unknown.report(reader.file.path)


def with_a_target(columns: list[np.ndarray], n_features: int) -> list[np.ndarray]:
    """The features, the targets and the row numbers, without the rows that lack every target."""
    is_lost = np.all([gaps_in(y) for y in columns[n_features:-1]], axis=0)
    if is_lost.any():
        report_skipped(is_lost.sum(), f"row {columns[-1][is_lost][0]:,}, which has no target")
    return [column[~is_lost] for column in columns]


def report_skipped(n_skipped: int, first: str) -> None:
    if n_skipped:
        say(f"skipped {n_skipped:,} row(s) with a missing value. The first: {first}")
