"""Rows that an output marks: those with gaps, and those far outside the model's data."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from gpattr._background.reach import points_for
from gpattr._cli.console import say
from gpattr._cli.files.features import FeatureReader, Rows
from gpattr._cli.files.names import quoted
from gpattr._inputs.table import Table
from gpattr._posterior import Posterior
from gpattr._support.types import Indices


class Marks(NamedTuple):
    has_gaps: bool
    #: Where the first row that lies far outside is, or nothing.
    outside: str


def find_marks(readers: Iterable[FeatureReader], posterior: Posterior, rejects: bool) -> Marks:
    """An output's columns must be known before its first row is written, so this reads ahead."""
    has_gaps, outside = False, ""
    for reader in readers:
        # The pass that explains the rows reports a bad one, and a cluster does the other parts.
        reader.set_aside = (lambda batch, reasons: None) if rejects else None
        with suppress(ValueError):
            for rows in reader:
                has_gaps |= reader.n_with_gaps > 0
                if not outside and len(rows.numbers):
                    found = reader.answered(partial(_look_ahead, reader, posterior), rows)
                    outside = next((place for _, place in found if place), "")
                if outside and (has_gaps or not posterior.takes_gaps):
                    return Marks(has_gaps, outside)
    return Marks(has_gaps, outside)


def _look_ahead(reader: FeatureReader, posterior: Posterior, rows: Rows) -> str:
    table = points_for(posterior, rows.points())
    table.check()
    return first_outside(reader, table, rows.numbers)


def first_outside(reader: FeatureReader, table: Table, numbers: Indices) -> str:
    """`table` has been encoded, and `numbers` are its rows' in the file."""
    if not (found := table.first_outside()):
        return ""
    return f"{reader.file.path}: row {numbers[found[0]]:,}, column {quoted(found[1])}"


def report_outside(first: str) -> None:
    if first:
        say(
            f"warning: {first} lies far outside everything that the model was trained on, so its "
            "answer is a guess. The output marks all such rows. Check their units and scaling."
        )
