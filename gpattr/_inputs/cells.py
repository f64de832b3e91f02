"""The cells of one column, as numbers or as indicators of levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpattr._posterior import Feature
from gpattr._support.checks import is_missing, is_number
from gpattr._support.types import Array

#: Shares of levels may miss a total of 1 by this much, which covers float32 training means.
_SHARE_ROUNDING = 1e-6


class BadCell(Exception):
    """A cell that cannot be encoded. The table knows its column and row, and reports it."""

    def __init__(self, position: int, found: str, remedy: str) -> None:
        self.position, self.found, self.remedy = position, found, remedy


def labels_of(cells: np.ndarray) -> list[Any]:
    """The cells as Python objects, with None for every kind of missing value."""
    return [None if is_missing(cell) else cell for cell in cells.tolist()]


def numbers_of(cells: np.ndarray) -> Array:
    """A float64 copy, with NaN for every kind of missing value."""
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    numbers = np.empty(len(cells))
    for position, cell in enumerate(cells):
        if is_missing(cell):
            numbers[position] = np.nan
        elif is_number(cell):
            numbers[position] = cell
        else:
            remedy = "The model needs a number there. Convert the column to numbers first."
            raise BadCell(position, repr(cell), remedy)
    return numbers


def fill_levels(feature: Feature, cells: np.ndarray, encoded_out: Array) -> None:
    """Mark each cell's level in an array of zeros. A mapping gives the shares of a blend."""
    levels = feature.levels or ()
    code_of = {level: code for code, level in enumerate(levels)}
    labels, other = labels_of(cells), len(levels)
    codes = np.array(
        [code_of.get(cell, other) if cell.__hash__ else other for cell in labels], dtype=np.intp
    )
    known = np.flatnonzero(codes != other)
    encoded_out[known, codes[known]] = 1
    for position in np.flatnonzero(codes == other).tolist():
        cell = labels[position]
        if isinstance(cell, Mapping):
            encoded_out[position] = _blend(feature, cell, position)
        elif feature.accepts_gaps:
            encoded_out[position, other] = 1
        else:
            found = "a missing value" if cell is None else repr(cell)
            raise BadCell(position, found, _known_levels(levels))


def _blend(feature: Feature, shares: Mapping[Any, Any], position: int) -> list[float]:
    levels = feature.levels or ()
    if any(level not in levels for level in shares):
        raise BadCell(position, repr(shares), _known_levels(levels))
    encoded = [shares.get(level, 0.0) for level in levels]
    if all(is_number(share) and share >= 0 for share in encoded):
        rest = 1 - sum(map(float, encoded))
        if abs(rest) <= _SHARE_ROUNDING:
            return encoded + [0.0] * feature.accepts_gaps
        if rest > 0 and feature.accepts_gaps:
            return [*encoded, rest]
    raise BadCell(position, repr(shares), "Shares of levels must be 0 or more, and sum to 1.")


def _known_levels(levels: tuple[Any, ...]) -> str:
    return f"The model knows only {list(levels[:20])}{' and more' * (len(levels) > 20)}."
