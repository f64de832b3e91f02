"""When a column of labels is a category, for tables in memory and in files alike."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, Literal

#: More levels than this are identifiers, not categories.
MAX_LEVELS = 1000
#: Each level costs as much as a feature, so an untyped column may have only this many.
_MAX_UNTYPED_LEVELS = 100

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: A number with a sign, unit or currency about it, a time, or a date; but not 1st or 2nd.
FORMATTED_NUMBER = re.compile(
    r"(?!\d+(st|nd|rd|th)$)(\W*|[a-z]{1,2}\$|(usd|eur|gbp|chf) ?)\d[\d.,:/\-+tz '’]*(\S{0,8})"
    rf"|(\d+[ -])?{_MONTH}[ .-]+\d.*",
    re.IGNORECASE,
)


class Objection(Enum):
    """What a column looks like, if not like a category."""

    NUMBERS = auto()
    FORMATTED_NUMBERS = auto()
    IDENTIFIERS = auto()
    TOO_MANY_LEVELS = auto()


def objection_to(
    counts: Mapping[Any, int], n_numbers: int, declared: Literal["category", "text"] | None
) -> Objection | None:
    """Why the levels in `counts`, of whose cells `n_numbers` spell numbers, are no category.

    The tests are stricter the less the user has `declared` about the column, by its type or by a
    flag. A stray "?" or a decimal comma must never turn numbers into categories.
    """
    n_cells = sum(counts.values())
    if declared != "category" and n_numbers > (n_cells / 2 if declared else 0):
        return Objection.NUMBERS
    if declared is None:
        if sum(bool(FORMATTED_NUMBER.fullmatch(level)) for level in counts) > len(counts) / 2:
            return Objection.FORMATTED_NUMBERS
        if len(counts) > min(_MAX_UNTYPED_LEVELS, max(20, n_cells / 2)):
            return Objection.IDENTIFIERS
    return Objection.TOO_MANY_LEVELS if len(counts) > MAX_LEVELS else None
