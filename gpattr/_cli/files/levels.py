"""Finding a category's levels in a file, where a value may have lost its type."""

import datetime
import decimal
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from gpattr._cli.files.cells import tidy
from gpattr._cli.files.names import spelling_of
from gpattr._inputs.levels import UNKNOWN, Levels, is_time
from gpattr._support.checks import is_number

_TIMES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
#: A time of day or, with its days, a duration as pandas writes it.
_CLOCK = re.compile(r"(?=.)(?:(-?\d{1,6}) days ?\+?)?(?:(\d\d):(\d\d):(\d\d(?:\.\d+)?))?")


class LevelMatcher:
    """Matches a cell by value, else by its text, else despite letter case and punctuation."""

    def __init__(self, levels: Sequence[Any]) -> None:
        present = [level for level in levels if level is not None]
        self.has_numbers = any(map(is_number, present))
        self._has_times = any(map(is_time, present))
        self.present, self._levels = present, Levels(present)
        self._tidy = _unique([tidy(str(level)) for level in present], present)
        self._folded = _unique([tidy(str(level)).casefold() for level in present], present)
        self._spelt = _unique([spelling_of(str(level)) for level in present], present)

    def match(self, cell: Any, label: str, number: float) -> Any:
        """The level of a cell, given also as tidy text and as a number, or None."""
        codes = map(self._levels.code, self._readings(cell, label, number))
        if (code := next((code for code in codes if code != UNKNOWN), None)) is not None:
            return self.present[code]
        keys = label, label.casefold(), spelling_of(label)
        found = map(dict.get, (self._tidy, self._folded, self._spelt), keys)
        return next((level for level in found if level is not None), None)

    def _readings(self, cell: Any, label: str, number: float) -> Iterator[Any]:
        """The typed values that the cell may stand for, the likeliest first."""
        yield from (cell, label)
        if re.fullmatch(r"[-+]?[0-9]{1,300}", label):
            yield int(label)  # As a float, a large one could pass for its neighbour.
        elif np.isfinite(number):
            with suppress(ValueError):
                # They differ if the point stands between thousands.
                if float(label) == number:
                    yield decimal.Decimal(label)
            yield float(number)
        yield _as_float32(number)
        if clock := _CLOCK.fullmatch(label):
            days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
            span = datetime.timedelta(days, seconds, hours=hours, minutes=minutes)
            yield span if clock[1] else (datetime.datetime.min + span).time()
        for dtype in _TIMES if self._has_times and not np.isfinite(number) else ():
            with suppress(pa.ArrowInvalid):
                time = pa.array([label]).cast(dtype)
                yield time[0].as_py() if dtype.unit == "us" else time.to_numpy()[0]


def _as_float32(number: float) -> float:
    """The float32 that prints as `number`, or NaN if there is none."""
    with np.errstate(over="ignore"):
        narrow = np.float32(number)
    return float(narrow) if float(str(narrow)) == number else np.nan


def _unique(keys: list[str], levels: list[Any]) -> dict[str, Any]:
    """Each level under its key, but None under a key that two levels share."""
    table: dict[str, Any] = {}
    for key, level in zip(keys, levels, strict=True):
        table[key] = None if key in table else level
    return table
