"""Whatever the user passes, as a matrix or as named columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from gpattr._inputs.remote import RemoteMatrix

#: A one-dimensional array, or a narwhals Series.
Column: TypeAlias = Any


class Opened(NamedTuple):
    """A table's values: either a matrix, or columns by name."""

    matrix: np.ndarray | RemoteMatrix | None
    columns: dict[Any, Column]
    #: The pandas index, if there is one.
    labels: Any = None


def open_table(X: Any, name: str) -> Opened:
    if (type(X) is np.ndarray and X.dtype.names is None) or isinstance(X, RemoteMatrix):
        return Opened(X, {})
    if sparse.issparse(X):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = {field: X[field] for field in X.dtype.names}
    if isinstance(X, (list, tuple)) and X and all(isinstance(row, Mapping) for row in X):
        X = _columns_of(X, name)
    if (row := as_mapping(X)) is not None:
        columns = {key: np.atleast_1d(_as_array(cells, name)) for key, cells in row.items()}
        if len({cells.shape for cells in columns.values()}) > 1:
            raise ValueError(f"{name}'s columns differ in length. Give each the same rows.")
        if any(cells.ndim > 1 for cells in columns.values()):
            raise ValueError(f"{name} must map each name to one value or one column of values.")
        return Opened(None, columns)
    if hasattr(X, "collect") or hasattr(X, "columns"):
        return _open_frame(X, name)
    is_series = getattr(X, "ndim", None) == 1 and hasattr(X, "iloc")
    return Opened(_as_array(X, name), {}, X.index if is_series else None)


def _columns_of(records: Sequence[Mapping[Any, Any]], name: str) -> dict[Any, list[Any]]:
    """A mistyped key must not pass for a missing value."""
    for row, record in enumerate(records):
        if different := record.keys() ^ records[0].keys():
            raise ValueError(
                f"Rows 0 and {row} of {name} differ in the key {min(different, key=str)!r}. Give "
                "every row the same keys, with None for a missing value."
            )
    return {key: [record[key] for record in records] for key in records[0]}


def as_mapping(row: Any) -> Mapping[str, Any] | None:
    """A dict or a pandas Series with names, as a mapping; None for anything else."""
    if isinstance(row, Mapping):
        return row
    if getattr(row, "ndim", None) != 1 or not hasattr(row, "items") or not len(row):
        return None
    if not all(isinstance(key, str) for key in row.index):
        return None
    if len(named := dict(row.items())) < len(row):
        raise ValueError(f"A row names a feature twice: {list(row.index)}. Name each once.")
    return named


def require_matrix(matrix: np.ndarray | RemoteMatrix, name: str) -> None:
    if matrix.ndim == 0:
        found = matrix.item() if isinstance(matrix, np.ndarray) else 0.0
        raise ValueError(f"{name} must be an array or a table; got {type(found).__name__}.")
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must have a row for each point and a column for each feature; got shape "
            f"{matrix.shape}. For a single feature, use {name}.reshape(-1, 1)."
        )


def holds_numbers(column: Column) -> bool:
    """Whether the column's type is numeric or Boolean."""
    if isinstance(column, np.ndarray):
        return column.dtype.kind in "biuf"
    return bool(column.dtype.is_numeric() or column.dtype.is_boolean())


def cells_of(column: Column) -> np.ndarray:
    """The column as numbers if its type allows that, else as objects."""
    if isinstance(column, np.ndarray):
        return column
    if column.dtype.is_numeric() or (column.dtype.is_boolean() and not column.null_count()):
        cells = column.to_numpy()
        # Nulls turn integers into floats, and large ones are then no longer told apart.
        became_floats = column.dtype.is_integer() and cells.dtype.kind == "f"
        if not (became_floats and (abs(cells) >= 2**53).any()):
            return cells
    elif getattr(column.dtype, "time_unit", None) == "ns" and column.implementation.is_polars():
        return column.to_numpy()  # Its list would drop the nanoseconds.
    return np.fromiter(column.to_list(), dtype=object, count=len(column))


def _open_frame(X: Any, name: str) -> Opened:
    import narwhals as nw

    if hasattr(X, "collect") or hasattr(X, "compute"):
        raise ValueError(
            f"{name} is a lazy table. Collect it first, or use gpattr.dask.explain for Dask."
        )
    if type(X).__name__ == "RecordBatch":
        import pyarrow

        X = pyarrow.table(X)
    try:
        frame = nw.from_native(X, eager_only=True)
        columns = {column: frame.get_column(column) for column in frame.columns}
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} cannot be read as a table in memory: {error}") from error
    return Opened(None, columns, nw.maybe_get_index(frame))


def _as_array(X: Any, name: str) -> np.ndarray:
    if np.ma.isMaskedArray(X):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if hasattr(X, "detach"):
        X = X.detach().cpu()
    elif hasattr(X, "__cuda_array_interface__") and hasattr(X, "get"):
        X = X.get()
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths. Make it rectangular.") from error
    # NumPy turns a list's numbers into text if any cell is text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
