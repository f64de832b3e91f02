"""A training set: checking it, and telling its categories from its numbers."""

from collections import Counter
from typing import Any

import numpy as np

from gpattr._inputs.categories import MAX_LEVELS, Objection, objection_to
from gpattr._inputs.cells import labels_of
from gpattr._inputs.reading import Column, cells_of, holds_numbers, open_table, require_matrix
from gpattr._inputs.table import Table
from gpattr._posterior import Encoding, Feature
from gpattr._support.checks import is_number
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


def training_table(X: Any) -> tuple[Encoding, Array]:
    """The encoded rows, with NaN in gaps. A data frame's text columns become categories."""
    matrix, columns, _ = open_table(X, "X")
    if matrix is not None:
        require_matrix(matrix, "X")
    encoding = Encoding.numeric(len(columns) if matrix is None else matrix.shape[1])
    if columns:
        named = all(isinstance(name, str) for name in columns)
        names = list(columns) if named else encoding.names
        encoding = Encoding(tuple(map(_feature_of, names, columns.values())), named)
    table = Table(X, encoding, takes_gaps=True) if encoding.features else None
    # The odd wording of the next two errors is what scikit-learn's estimator checks look for.
    if table is None or not len(table):
        shape = (0, len(columns)) if matrix is None else matrix.shape
        found = f"{shape[1]} feature(s) (shape={shape}) while a minimum of 1 is required"
        raise ValueError(f"X is empty: it has {'no rows' if shape[1] else found}.")
    if getattr(getattr(matrix, "dtype", None), "kind", "") == "c":
        raise ValueError("Complex data not supported: X and y must hold real numbers.")
    require_memory(len(table) * encoding.width, "The training table", "Use fewer rows.")
    # Sums round differently in another layout, and a fit should not depend on the user's.
    encoded = np.ascontiguousarray(table.encode())
    for empty in np.flatnonzero(np.isnan(encoded[0])):
        if np.isnan(encoded[:, empty]).all():
            name = encoding.names[encoding.owners[empty]]
            raise ValueError(f"X's column {name!r} has no values: all are missing (NaN). Drop it.")
    return encoding, encoded


def _feature_of(name: str, column: Column) -> Feature:
    import narwhals as nw

    is_array = isinstance(column, np.ndarray)
    is_time = column.dtype.kind in "mM" if is_array else column.dtype.is_temporal()
    # Encoding refuses a time, with its row and the remedy.
    if holds_numbers(column) or is_time:
        return Feature(name)
    cells = labels_of(cells_of(column))
    for row, cell in enumerate(cells):
        if not cell.__hash__:
            raise ValueError(
                f"X has {cell!r} in column {name!r} (row {row}). A cell holds one number or label."
            )
    counts = Counter(cell for cell in cells if cell is not None)
    is_declared = not is_array and column.dtype in (nw.Categorical, nw.Enum)
    if not counts or (not is_declared and all(map(is_number, counts))):
        return Feature(name)
    numeric = set(filter(_spells_number, counts))
    n_numbers = sum(counts[level] for level in numeric)
    objection = objection_to(counts, n_numbers, "category" if is_declared else "text")
    if objection is Objection.NUMBERS:
        odd_ones = counts.keys() - numeric or {level for level in counts if not is_number(level)}
        row = next(row for row, cell in enumerate(cells) if cell in odd_ones)
        raise ValueError(
            f"X has the text {cells[row]!r} in column {name!r} (row {row}), which otherwise "
            "looks numeric. Convert the column to numbers, or to a categorical type."
        )
    if objection:
        raise ValueError(
            f"X's column {name!r} has {len(counts):,} different labels, and the limit for a "
            f"category is {MAX_LEVELS:,}. If it is an identifier, drop it."
        )
    return Feature(name, tuple(sorted(counts, key=_order)))


def _order(level: Any) -> tuple[str, Any]:
    """Numbers first, then each other type among its own."""
    return "" if is_number(level) else type(level).__name__, level


def _spells_number(cell: Any) -> bool:
    try:
        float(str(cell).replace(",", "."))
    except ValueError:
        return False
    return True


def column_ranges(X: Array) -> Array:
    return np.stack([X.min(axis=0), X.max(axis=0)])


def robust_spread(values: Array) -> float:
    """The std, after clipping what lies far beyond the central 80%. It is never 0."""
    low, high = np.quantile(values, [0.1, 0.9])
    margin = 1.5 * (high - low) if high > low else np.inf
    if values.min() == values.max():  # Its std would be rounding error.
        return abs(float(values[0])) or 1.0
    return float(np.clip(values, low - margin, high + margin).std())
