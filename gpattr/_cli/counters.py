"""Telling a column that numbers the rows from a feature.

On a table that is sorted by its target, a counter would take all the credit.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from gpattr._cli.files.names import normalise
from gpattr._support.types import Array

#: With such a name, whole numbers that all differ are identifiers.
_IDENTIFIER = re.compile(
    r"(.* )?id|idx|index|counter|seq|sequence|(row|line)( ?(no|num|number))?|#|unnamed: \d+|level 0"
)
#: These also name quantities, such as nitric oxide, so the values must also step like a counter.
_NUMBERING = re.compile(
    r"((run|sample|serial|record|case|trial|test|experiment|entry|item|obs|observation) ?)?"
    r"(n|no|nr|num|number|order|#)?\.?"
)
#: In a shorter column, any values may be consecutive by chance.
_MIN_ROWS = 4
#: From this many rows on, a count is recognised even if it is shuffled or lacks many numbers.
_MANY_ROWS = 10
#: This many pairs of values 1 apart, without any tie, suggest a counter. Measurements tie half as
#: often as they are 1 apart, so they would do that with a probability of exp(-8).
_MANY_NEIGHBOURS = 16


class Counting(Enum):
    NO = auto()
    #: It steps like a counter, but could be years or a sweep of a setting.
    PERHAPS = auto()
    YES = auto()
    #: A count in random order. Several such columns could be the factors of a Latin hypercube.
    SHUFFLED = auto()


def counting(name: str, parts: Sequence[Array]) -> Counting:
    """`parts` has a column's whole numbers in each file or sheet, where a count may restart."""
    values, label = np.concatenate(parts), normalise(name)
    is_identifier = _IDENTIFIER.fullmatch(label) and len(values) > 1
    # Tables that were joined into one file may each have kept their own count.
    if is_identifier and (_all_differ(parts) or np.mean(np.diff(values) == 1) >= 0.7):
        return Counting.YES
    parts = [values] if _all_differ([values]) else [part for part in parts if len(part)]
    if len(values) < _MIN_ROWS * max(1, len(parts)) or not _all_differ(parts):
        return Counting.NO

    steps = np.concatenate([np.diff(np.sort(part)) for part in parts])
    is_sorted = all(len(np.unique(np.sign(np.diff(part)))) <= 1 for part in parts)
    # If rows were removed from a count, the share of steps of 1 is the share of rows that remain.
    if len(values) >= _MANY_ROWS:
        least_share = 0.2 if is_sorted else 1.0
    else:
        least_share = 0.7 if is_sorted else np.inf
    if np.sum(steps == 1) < min(least_share * len(steps), _MANY_NEIGHBOURS):
        return Counting.NO
    if _NUMBERING.fullmatch(label):
        return Counting.YES
    # A count starts at 0 or 1, or a little later if its first rows were removed too.
    starts_low = 0 <= values.min() < 2 * steps.max()
    # A short column with many gaps may be a schedule, such as 0, 1, 2, 3, 4, 6, 8, 12 hours.
    is_dense = steps.mean() <= (5 if len(values) >= 2 * _MANY_ROWS else 1.5)
    if starts_low and is_dense:
        return Counting.YES if is_sorted else Counting.SHUFFLED
    return Counting.PERHAPS


def _all_differ(parts: Sequence[Array]) -> bool:
    return all(len(np.unique(part)) == len(part) for part in parts)
