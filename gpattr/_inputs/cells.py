"""The cells of one column, as numbers or as indicators of levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpattr._inputs.levels import UNKNOWN, Levels, distinct_cells, is_time
from gpattr._posterior import Feature
from gpattr._support.checks import is_missing, is_number
from gpattr._support.types import Array, Indices

#: Shares of levels may miss a total of 1 by this much, which covers float32 training means.
_SHARE_ROUNDING = 1e-6
_PLAIN_NUMBERS = {float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32}


class CellTypeError(ValueError, TypeError):
    """A cell that is neither a number nor text, for which scikit-learn expects a TypeError."""


class BadCell(Exception):
    """A cell that cannot be encoded. The table knows its column and row, and reports it."""

    def __init__(self, position: int, found: str, remedy: str, kind: type = ValueError) -> None:
        self.position, self.found, self.remedy, self.kind = position, found, remedy, kind


def objects_of(cells: np.ndarray) -> np.ndarray:
    # `astype` would turn times in nanoseconds into integers.
    are_times = cells.dtype.kind in "mM"
    return np.fromiter(cells, object, len(cells)) if are_times else cells.astype(object)


def labels_of(cells: np.ndarray) -> list[Any]:
    """The cells as Python objects, with None for every kind of missing value."""
    return [None if is_missing(cell) else cell for cell in objects_of(cells)]


def as_codes(cells: np.ndarray) -> tuple[Array, list[Any]]:
    """Numbers as they are, with NaN for a gap; or labels as 0, 1, ... and the sorted labels."""
    if all(is_number(cell) or is_missing(cell) for cell in cells):
        return numbers_of(cells), []
    labels = [str(label) if isinstance(label, Mapping) else label for label in labels_of(cells)]
    levels = sorted(set(labels), key=lambda level: (level is None, str(level)))
    codes = {level: code for code, level in enumerate(levels)}
    return np.array([codes[label] for label in labels], dtype=np.float64), levels


def _are_plain_numbers(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "biuf" or set(map(type, cells)) <= _PLAIN_NUMBERS


def numbers_of(cells: np.ndarray) -> Array:
    """A float64 copy, with NaN for every kind of missing value."""
    if _are_plain_numbers(cells):
        return cells.astype(np.float64)  # None becomes NaN.
    numbers = np.empty(len(cells))
    for position, cell in enumerate(cells):
        if is_missing(cell):
            numbers[position] = np.nan
        elif is_number(cell):
            numbers[position] = cell
        elif isinstance(cell, (Mapping, list, set)):
            # scikit-learn's estimator checks look for "argument must be a string or a number".
            remedy = "Each cell of this argument must be a string or a number, and here a number."
            raise BadCell(position, repr(cell), remedy, CellTypeError)
        else:
            remedy = "The model needs a number there. Convert the column to numbers first."
            raise BadCell(position, repr(cell), remedy)
    return numbers


def missing_in(cells: np.ndarray) -> np.ndarray:
    if _are_plain_numbers(cells):
        return np.isnan(numbers_of(cells))
    firsts, which = distinct_cells(cells)
    return np.array(list(map(is_missing, cells[firsts])), bool)[which]


def fill_levels(
    feature: Feature, levels: Levels, cells: np.ndarray, encoded_out: Array, takes_gaps: bool
) -> None:
    """Mark each cell's level in an array of zeros. A mapping gives the shares of a blend."""
    codes = level_codes(feature, levels, cells)
    known = np.flatnonzero(codes != UNKNOWN)
    encoded_out[known, codes[known]] = 1
    unknown = np.flatnonzero(codes == UNKNOWN)
    firsts, which = distinct_cells(cells[unknown])
    rows = [_unmatched(feature, levels, cells[k], k, takes_gaps) for k in unknown[firsts].tolist()]
    if rows:
        encoded_out[unknown] = np.array(rows)[which]


def _unmatched(
    feature: Feature, levels: Levels, cell: Any, position: int, takes_gaps: bool
) -> Array:
    """The encoded columns for a cell that is none of the levels."""
    if isinstance(cell, Mapping):
        return _blend(feature, levels, cell, position)
    if takes_gaps and is_missing(cell):
        return np.full(feature.width, np.nan)
    if feature.gap_marker == "none" and is_number(cell) and is_missing(cell):
        remedy = "The pipeline was fitted with None for a missing value, not NaN. Pass None."
        raise BadCell(position, "NaN", remedy)
    if is_time(cell) and all(is_number(x) for x in feature.levels or () if x is not None):
        remedy = "Its encoder was given that column as numbers. Convert it to those numbers."
        raise BadCell(position, cell_text(cell), remedy)
    if feature.accepts_gaps:
        return (np.arange(feature.width) == feature.width - 1).astype(float)
    if cell is None and None in (feature.levels or ()):
        remedy = "The pipeline takes only NaN for missing. Fill it in, or pass NaN."
        raise BadCell(position, "None or a null", remedy)
    raise BadCell(position, cell_text(cell), _known_levels(feature.levels or ()))


def level_codes(feature: Feature, levels: Levels, cells: np.ndarray) -> Indices:
    """As `levels.codes`, for a feature that may take only one of NaN and None as missing."""
    codes = levels.codes(cells)
    if feature.gap_marker != "any" and (missing := levels.code(None)) != UNKNOWN:
        gaps = np.flatnonzero(codes == missing)
        firsts, which = distinct_cells(cells[gaps])
        takes_nan = feature.gap_marker == "nan"
        is_other = [cell is None if takes_nan else is_number(cell) for cell in cells[gaps[firsts]]]
        codes[gaps[np.array(is_other, bool)[which]]] = UNKNOWN
    return codes


def cell_text(cell: Any) -> str:
    if is_missing(cell):
        return "a missing value"
    return repr(cell.item() if isinstance(cell, np.generic) and not is_time(cell) else cell)


def _blend(feature: Feature, levels: Levels, shares: Mapping[Any, Any], position: int) -> Array:
    codes = [levels.code(level) for level in shares]
    encoded = np.zeros(feature.width)
    if UNKNOWN in codes:
        raise BadCell(position, repr(shares), _known_levels(feature.levels or ()))
    if all(is_number(share) and share >= 0 for share in shares.values()):
        np.add.at(encoded, codes, list(map(float, shares.values())))
        rest = 1 - sum(encoded.tolist())
        if abs(rest) <= _SHARE_ROUNDING:
            return encoded
        if rest > 0 and feature.accepts_gaps:
            encoded[-1] = rest
            return encoded
    raise BadCell(position, repr(shares), "Shares of levels must be 0 or more, and sum to 1.")


def _known_levels(levels: tuple[Any, ...]) -> str:
    more = " and more" if len(levels) > 20 else ""
    return f"The model knows only {list(levels[:20])}{more}."
