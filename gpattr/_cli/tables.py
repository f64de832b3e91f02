"""Opening the tables that a command names, and reporting on how they were read."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpattr._cli.console import say
from gpattr._files.features import FeatureReader, match_features
from gpattr._files.names import select
from gpattr._files.opening import open_table
from gpattr._files.source import ReadOptions, Source
from gpattr._posterior import Encoding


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
    )


@dataclass(frozen=True)
class PointReading:
    """How to find a model's features in a table. Unlike an open table, it can go to a worker."""

    options: ReadOptions
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()

    def open(self, path: Path, encoding: Encoding, root: Path | None = None) -> FeatureReader:
        expected = [feature.name for feature in encoding.features if not feature.ignored]
        source = open_table(path, self.options, expected, root)
        keep = select(self.keep, source.names, path, "--keep")
        drop = select(self.drop, source.names, path, "--drop")
        return FeatureReader(
            source, encoding.features, match_features(encoding, source, keep, drop), keep
        )


def report_notes(source: Source) -> None:
    while source.notes:
        say(f"note: {source.path}: {source.notes.pop(0)}")


def report_skipped(n_skipped: int, first: str) -> None:
    if n_skipped:
        say(f"skipped {n_skipped:,} row(s) with a missing value. The first: {first}")
