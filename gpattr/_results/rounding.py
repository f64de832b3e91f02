"""Numbers as text, with no more digits than their error bars support."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gpattr._support.types import Array

Format: TypeAlias = Callable[[float], str]

#: Beyond these sizes, numbers are written with an exponent.
_SMALL, _LARGE = 1e-3, 1e7
#: Half of a 95% interval is about this many standard deviations.
_STDS_IN_HALF = 2.0


def number_format(values: Array, digits: int = 4) -> Format:
    """A format with one count of decimals, which gives the largest of `values` `digits` digits."""
    largest = float(np.abs(values).max(initial=0)) or 1.0
    if not _SMALL <= largest < _LARGE:
        return lambda value: f"{value:.{digits}g}"
    return partial(_fixed, max(0, digits - 1 - _exponent(largest)))


def estimate_formats(mean: Any, std: Any, digits: int = 4) -> list[Format]:
    """For each estimate, a format that ends at the second digit of its std.

    Without a std, the largest mean gets `digits` digits.
    """
    mean = np.nan_to_num(np.ravel(mean))
    if std is None or not (std := np.nan_to_num(np.ravel(std))).any():
        return [number_format(mean, digits)] * len(mean)
    largest = max(np.abs(mean).max(), std.max())
    # A std far below the table's others, as of an unused feature, would only add zeros.
    least = max(std.max() / 100, 1e-12 * largest)
    std = np.where(std > 0, std, std.max())
    write = _fixed if _SMALL <= largest < _LARGE else _with_exponent
    return [partial(write, 1 - _exponent(float(f"{max(own, least):.1e}"))) for own in std]


def interval_formats(mean: Any, low: Any, high: Any, digits: int = 4) -> list[Format]:
    """The same, for estimates with intervals. `low` and `high` may be None."""
    std = None if low is None else (np.ravel(high) - np.ravel(low)) / (2 * _STDS_IN_HALF)
    return estimate_formats(mean, std, digits)


def estimate_cells(mean: Array, std: Array | None) -> np.ndarray:
    """Each as "mean ± std", in the shape of `mean`."""
    parts = [np.ravel(mean)] if std is None else [np.ravel(mean), np.ravel(std)]
    cells = zip(estimate_formats(mean, std), *parts, strict=True)
    texts = [" ± ".join(map(number, values)) for number, *values in cells]
    return np.array(texts, dtype=object).reshape(np.shape(mean))


def interval_cells(mean: Any, low: Any, high: Any) -> list[str]:
    """Each as "mean (low to high)". `low` and `high` may be None."""
    formats = interval_formats(mean, low, high)
    if low is None:
        return [number(value) for number, value in zip(formats, np.ravel(mean), strict=True)]
    cells = zip(formats, *map(np.ravel, (mean, low, high)), strict=True)
    return ["{} ({} to {})".format(*map(number, values)) for number, *values in cells]


def total_format(mean: Array, std: Array | None, digits: int = 4) -> Format:
    """For a sum of these estimates, which is about as sure as the least sure of them."""
    return estimate_formats(mean, std, digits)[0 if std is None else int(np.argmax(std))]


def _exponent(value: float) -> int:
    return math.floor(math.log10(value))


def _fixed(decimals: int, value: float) -> str:
    """Negative decimals round to tens, hundreds and so on. Adding 0 avoids a negative zero."""
    return f"{round(float(value), decimals) + 0.0:.{max(decimals, 0)}f}"


def _with_exponent(decimals: int, value: float) -> str:
    if not (rounded := round(float(value), decimals)) or not math.isfinite(rounded):
        return f"{rounded + 0.0:g}"
    return f"{rounded:.{max(_exponent(abs(rounded)) + decimals, 0)}e}"
