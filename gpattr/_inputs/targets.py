"""What a model is fitted to: one target or several, their range, or classes."""

from collections import Counter
from typing import Any

import numpy as np

from gpattr._inputs.cells import BadCell, labels_of, numbers_of
from gpattr._inputs.reading import cells_of, open_table
from gpattr._posterior import Bounds
from gpattr._support.checks import as_floats, is_missing, is_number, refusal
from gpattr._support.errors import Argument, Message
from gpattr._support.types import Array, Indices

MOST_TARGETS = 100


def read_targets(y: Any, n_rows: int) -> Array:
    """(N, K). With several targets, NaN marks a row that lacks one of them."""
    columns = _columns(y, n_rows)
    if len(columns) > MOST_TARGETS:
        raise ValueError(
            f"y has {len(columns):,} columns, and the limit is {MOST_TARGETS} targets."
        )
    for name, cells in columns.items():
        words = cells[:100].tolist() if cells.dtype.kind in "OUS" else []
        if any(isinstance(cell, str) for cell in words) and not any(map(_is_numeric, words)):
            example = next(cell for cell in words if isinstance(cell, str))
            why = f"{name} must hold numbers, but has {example!r}. For classes, use "
            raise ValueError(Message(why, Argument("GaussianProcessClassifier"), "."))
    if len(columns) == 1:
        return as_floats(columns["y"], "y")[:, None]
    return np.column_stack([_with_gaps(cells, name) for name, cells in columns.items()])


def one_column(y: Any, n_rows: int) -> np.ndarray:
    cells, *others = _columns(y, n_rows).values()
    if others:
        raise ValueError(
            f"y must be one column of classes; got {1 + len(others)}. Take each alone."
        )
    return cells


def read_classes(y: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    """The sorted classes, and each row's position among them."""
    labels = labels_of(cells := one_column(y, n_rows))
    if None in labels:
        raise ValueError(f"y has a missing value (NaN) at row {labels.index(None)}. Drop that row.")
    numbers = as_floats([label for label in set(labels) if is_number(label)], "y")
    if len(numbers) > 2 and (numbers % 1).any():
        # scikit-learn's estimator checks look for the first three words.
        why = "Unknown label type: y is continuous, and a classifier needs classes. Use "
        raise ValueError(Message(why, Argument("GaussianProcess"), "."))
    counts = Counter(labels)
    if len(counts) < 2:
        raise ValueError(f"y has only one class, {str(labels[0])!r}, so there is nothing to learn.")
    if len(counts) > MOST_TARGETS:
        raise ValueError(f"y has {len(counts):,} classes, and the limit is {MOST_TARGETS}.")
    try:
        classes, codes = np.unique(cells, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes numbers and text. Make its classes of one type.") from None
    return classes, codes


def read_ranges(target_range: Any, names: list[str]) -> list[Bounds | None]:
    """For each target. `target_range` is one range for all, or a list or a dict of ranges."""
    if isinstance(target_range, dict):
        for unknown in target_range.keys() - set(names):
            raise refusal("target_range", f"names {unknown!r}, but the targets are {names}.")
        return [read_bounds(target_range.get(name)) for name in names]
    if isinstance(target_range, (list, tuple)) and any(
        np.iterable(own) and not isinstance(own, str) for own in target_range
    ):
        if len(target_range) != len(names):
            why = f"has {len(target_range)} ranges, but there are {len(names)} target(s)."
            raise refusal("target_range", why)
        return list(map(read_bounds, target_range))
    return [read_bounds(target_range)] * len(names)


def sides_of(y: Array, bounds: Bounds, name: str, rows: Indices) -> Array:
    """1 where y is at the upper bound, -1 at the lower, and else 0. `rows` are for messages."""
    if len(outside := np.flatnonzero((y < bounds.low) | (y > bounds.high))):
        more = f", and so are {len(outside) - 1:,} more" if len(outside) > 1 else ""
        found = f"{name} is {y[outside[0]]:g} in row {rows[outside[0]]}, which is outside "
        remedy = f" ({bounds.low:g}, {bounds.high:g}){more}. Correct the value, or widen the range."
        raise ValueError(Message(found, Argument("target_range"), remedy))
    sides = 1.0 * (y == bounds.high) - (y == bounds.low)
    if sides.all():
        why = ", so nothing shows its scale. For two classes, use "
        found = f"Every value of {name} is at an end of "
        classifier = Argument("GaussianProcessClassifier")
        raise ValueError(Message(found, Argument("target_range"), why, classifier, "."))
    return sides


def read_bounds(ends: Any) -> Bounds | None:
    if ends is None:
        return None
    is_pair = isinstance(ends, (tuple, list, np.ndarray)) and np.shape(ends) == (2,)
    if is_pair and all(end is None or is_number(end) for end in ends):
        low, high = (e if end is None else float(end) for end, e in zip(ends, _OPEN, strict=True))
        if low < high:
            return None if (low, high) == _OPEN else Bounds(low, high)
    why = "must be (low, high), with the lower first and None for an open end"
    raise refusal("target_range", f"{why}; got {ends!r}.")


_OPEN = -np.inf, np.inf


def _columns(y: Any, n_rows: int) -> dict[str, np.ndarray]:
    """By what messages call them."""
    # The odd wording of the next two errors is what scikit-learn's estimator checks look for.
    if y is None:
        raise ValueError("A fit requires y to be passed, but the target y is None.")
    if getattr(getattr(y, "dtype", None), "kind", "") == "c":
        raise ValueError("Complex data not supported: X and y must hold real numbers.")
    matrix, named, _ = open_table(y.to_numpy() if hasattr(y, "iloc") and y.ndim == 1 else y, "y")
    cells = {repr(name): cells_of(column) for name, column in named.items()}
    shape = (len(next(iter(cells.values()), ())), len(cells)) if matrix is None else matrix.shape
    if len(shape) not in (1, 2) or shape[0] != n_rows or shape[1:] == (0,):
        raise ValueError(
            f"y must hold one number for each of X's {n_rows} rows; got shape {shape}."
        )
    if matrix is not None:
        cells = dict(
            zip(map(str, range(np.size(matrix))), np.reshape(matrix, (n_rows, -1)).T, strict=False)
        )
    return {"y" if len(cells) == 1 else f"y's column {name}": own for name, own in cells.items()}


def _with_gaps(cells: np.ndarray, name: str) -> Array:
    try:
        values = numbers_of(cells)
    except BadCell as bad:
        raise ValueError(
            f"{name} must hold numbers, but has {bad.found} at row {bad.position}."
        ) from None
    if np.isnan(values).all():
        raise ValueError(f"{name} has no values. Leave it out.")
    as_floats(np.where(np.isnan(values), 0, values), name)  # Refuses an infinite value.
    return values


def _is_numeric(cell: Any) -> bool:
    return not is_missing(cell) and str(cell).lstrip("+-")[:1].isdigit()
