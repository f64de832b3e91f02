"""Checks of single values and arguments. Each error names the argument and the place."""

import numbers
from typing import Any

import numpy as np

from gpattr._support.errors import Argument, Message
from gpattr._support.types import Array


def as_floats(value: Any, name: str) -> Array:
    """Return a float64 copy of `value`, which must hold finite real numbers."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise refusal(name, "has rows of different lengths. Make it rectangular.") from error
    if array.dtype.kind not in "biuf":
        cells = np.asarray(value, dtype=object)
        for place, cell in np.ndenumerate(cells):
            if not is_number(cell) or array.dtype.kind in "mM":
                raise refusal(name, f"must hold numbers, but has {cell!r}{_at(place)}.")
    floats = np.array(array, dtype=np.float64)
    if np.ma.isMaskedArray(value):
        floats[np.ma.getmaskarray(value)] = np.nan
    if not np.isfinite(floats).all():
        place = tuple(np.argwhere(~np.isfinite(floats))[0])
        what = "a missing value (NaN)" if np.isnan(floats[place]) else "an infinite value"
        raise refusal(name, f"has {what}{_at(place)}. It must be finite.")
    return floats


def is_number(cell: Any) -> bool:
    """Whether `cell` is one real number. Decimals count; text that spells a number does not."""
    if isinstance(cell, np.timedelta64):
        return False
    if isinstance(cell, numbers.Complex):
        return isinstance(cell, numbers.Real)
    return isinstance(cell, (numbers.Number, np.bool_))


def is_missing(cell: Any) -> bool:
    """Whether `cell` is None, NaN, NaT or pandas's NA."""
    if isinstance(cell, str):
        return False
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return (is_number(cell) or isinstance(cell, (np.datetime64, np.timedelta64))) and cell != cell


def positive_floats(value: Any, name: str, *, allow_zero: bool = False) -> Array:
    """Return one positive number (0-d) or a vector of them, read-only."""
    floats = as_floats(value, name)
    if floats.ndim > 1 or floats.size == 0:
        raise refusal(name, f"must be a number or a list of numbers; got shape {floats.shape}.")
    is_bad = floats < 0 if allow_zero else floats <= 0
    if is_bad.any():
        first = is_bad.argmax()
        label = f"{name}[{first}]" if floats.ndim else name
        bound = "zero or positive" if allow_zero else "positive"
        raise refusal(name, f"must be {bound}, but {label} is {floats.flat[first]:g}.")
    floats.flags.writeable = False
    return floats


def positive_float(value: Any, name: str, *, allow_zero: bool = False) -> float:
    floats = positive_floats(value, name, allow_zero=allow_zero)
    if floats.size != 1:
        raise refusal(name, f"must be one number; got {floats.size}.")
    return floats.item()


def positive_int(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise refusal(name, f"must be a whole number of at least 1; got {value!r}.")
    return int(value)


def probability(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise refusal(name, f"must lie between 0 and 1, such as 0.95; got {value!r}.")
    return float(value)


def one_of(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise refusal(name, f"must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def checked_seed(value: Any) -> np.random.Generator:
    if isinstance(value, np.random.RandomState):
        value = value.randint(2**31, size=4)
    try:
        return np.random.default_rng(value)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state must be None, a whole number from 0, or a Generator; got {value!r}."
        ) from None


def refusal(name: str, why: str) -> ValueError:
    """The error for a bad argument, whose name the command line can swap for its flag."""
    return ValueError(Message(Argument(name), " ", why))


def _at(place: tuple[int, ...]) -> str:
    words = [f"{axis} {index}" for axis, index in zip(("row", "column"), place, strict=False)]
    return " at " + ", ".join(words) if words else ""


def checked_flag(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def checked_weights(value: Any, name: str, n_rows: int) -> Array:
    """Shares that sum to 1, one for each row."""
    weights = as_floats(value, name)
    if weights.shape != (n_rows,):
        raise refusal(
            name, f"must have one number for each of {n_rows:,} rows; got {weights.shape}."
        )
    if (weights < 0).any() or not weights.any():
        raise refusal(name, "must not be negative, nor all 0.")
    weights /= weights.max()  # The sum of huge weights could overflow.
    return weights / weights.sum()
