"""The user's arrays and data frames, read a slab at a time into encoded columns."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from gpattr._memory import blocks, require_memory
from gpattr._posterior import Encoding, Feature
from gpattr._types import Array
from gpattr._validation import as_floats, is_number

#: More levels than this are identifiers, not categories.
MAX_LEVELS = 1000


class Table:
    """Rows of features, matched to a model's encoding. The data is never copied whole."""

    def __init__(self, X: Any, encoding: Encoding, name: str = "X") -> None:
        self.encoding, self.name = encoding, name
        self._matrix, self._series, self.index = _open(X, name)
        #: The features' names: the model's or, where it has none, the table's.
        self.names = encoding.names
        width = len(encoding.features)
        if self._matrix is not None:
            if self._matrix.shape in ((0,), (width,)) or self._matrix.ndim == width == 1:
                self._matrix = self._matrix.reshape(-1, width)
            _require_matrix(self._matrix, name)
            self._length, found = self._matrix.shape
        else:
            columns = self._series
            self._length = len(next(iter(columns.values()), ()))
            if not all(isinstance(column, str) for column in columns):
                self._series = dict(zip(self.names, columns.values(), strict=False))
            elif encoding.named:
                self._require_columns()
                return
            else:
                self.names = list(columns)
            found = len(columns)
        if found != width:
            raise ValueError(f"{name} has {found} columns, but the model has {width} features.")

    def __len__(self) -> int:
        return self._length

    def _require_columns(self) -> None:
        needed = [feature.name for feature in self.encoding.features if not feature.ignored]
        absent = [name for name in needed if name not in self._series]
        if absent:
            raise ValueError(
                f"{self.name} lacks the column {', '.join(map(repr, absent))}, which the model "
                f"was fitted with. Its columns are {list(self._series)}."
            )

    def take(self, rows: Any) -> "Table":
        """The table of these rows: a slice, or an array of positions."""
        part = copy.copy(self)
        part._length = len(range(self._length)[rows] if isinstance(rows, slice) else rows)
        part._matrix = None if self._matrix is None else self._matrix[rows]
        part._series = {name: series[rows] for name, series in self._series.items()}
        part.index = None if self.index is None else self.index[rows]
        return part

    def overlaps(self, array: np.ndarray) -> bool:
        if self._matrix is not None:
            return bool(np.shares_memory(self._matrix, array))
        numeric = (series for series in self._series.values() if series.dtype.is_float())
        return any(np.shares_memory(series.to_numpy(), array) for series in numeric)

    def check(self) -> None:
        """Raise for the first bad value, so that no work starts on a table that would fail."""
        for rows in blocks(len(self), self.encoding.width):
            self.encode(rows)

    def encode(self, rows: slice = slice(None)) -> Array:
        """(p, E) C-ordered float64. It may be a view of the user's array."""
        matrix = self._matrix
        if self.encoding.is_plain and matrix is not None and matrix.dtype.kind in "biuf":
            encoded = np.require(matrix[rows], np.float64, ["C", "A"])
            if np.isfinite(encoded).all():
                return encoded
        numbers = range(self._length)[rows]
        encoded = np.zeros((len(numbers), self.encoding.width))
        for position, feature in enumerate(self.encoding.features):
            if not feature.ignored:
                fill = self._fill_numbers if feature.levels is None else self._fill_levels
                fill(position, rows, encoded[:, self.encoding.spans[position]])
        return encoded

    def values(self) -> np.ndarray:
        """(P, D) as the user gave them: float64 if all are numbers, else objects."""
        if self._matrix is not None and self._matrix.dtype.kind in "biuf":
            return np.asarray(self._matrix, dtype=np.float64)
        columns = [self._cells(position, slice(None)) for position in range(len(self.names))]
        numeric = self.encoding.is_plain or all(cells.dtype.kind in "biuf" for cells in columns)
        return np.stack([cells.astype(float if numeric else object) for cells in columns], axis=1)

    def _cells(self, position: int, rows: slice) -> np.ndarray:
        if self._matrix is not None:
            return self._matrix[rows, position]
        if self.names[position] not in self._series:
            return np.full(len(range(self._length)[rows]), np.nan)
        return _series_cells(self._series[self.names[position]][rows])

    def _numbers(self, position: int, rows: slice) -> Array:
        cells = self._cells(position, rows)
        if cells.dtype.kind in "biuf":
            return cells.astype(np.float64)
        for row, cell in zip(range(self._length)[rows], cells, strict=True):
            if not (is_number(cell) or _is_missing(cell)):
                raise ValueError(
                    f"{self.name} has {cell!r} in column {self._label(position)} (row {row}), "
                    "where the model needs a number. Convert the column to numbers first."
                )
        return np.array([np.nan if _is_missing(cell) else cell for cell in cells], dtype=np.float64)

    def _fill_numbers(self, position: int, rows: slice, encoded_out: Array) -> None:
        numbers = self._numbers(position, rows)
        if self.encoding.features[position].accepts_gaps:
            encoded_out[:, 1] = missing = np.isnan(numbers)
            numbers[missing] = 0
        for is_bad, what in ((np.isnan, "a missing value (NaN)"), (np.isinf, "an infinite value")):
            if is_bad(numbers).any():
                first = range(self._length)[rows][int(is_bad(numbers).argmax())]
                parts = (self._numbers(position, part) for part in blocks(self._length, 1))
                others = sum(int(is_bad(part).sum()) for part in parts) - 1
                raise ValueError(
                    f"{self.name} has {what} in column {self._label(position)} (row {first}"
                    f"{f', and {others} more' if others else ''}). Fill or drop these rows first."
                )
        encoded_out[:, 0] = numbers

    def _fill_levels(self, position: int, rows: slice, encoded_out: Array) -> None:
        feature = self.encoding.features[position]
        levels = feature.levels or ()
        code_of = {level: code for code, level in enumerate(levels)}
        cells = _labels(self._cells(position, rows))
        codes = np.array([code_of.get(cell, len(levels)) for cell in cells], dtype=np.intp)
        unknown = np.flatnonzero(codes == len(levels))
        if len(unknown) and not feature.accepts_gaps:
            cell = cells[unknown[0]]
            raise ValueError(
                f"{self.name} has {'a missing value' if cell is None else repr(cell)} in column "
                f"{self._label(position)} (row {range(self._length)[rows][unknown[0]]}). The model "
                f"knows only {list(levels[:20])}{' and more' * (len(levels) > 20)}."
            )
        encoded_out[np.arange(len(codes)), codes] = 1

    def _label(self, position: int) -> str:
        has_names = self.encoding.named or self.names is not self.encoding.names
        return repr(self.names[position]) if has_names else str(position)


def as_mapping(row: Any) -> Mapping[str, Any] | None:
    """A dict or a pandas Series with names, as a mapping; None for anything else."""
    if isinstance(row, Mapping):
        return row
    if getattr(row, "ndim", None) == 1 and hasattr(row, "items"):
        return dict(row.items()) if all(isinstance(key, str) for key in row.index) else None
    return None


def with_names_of(X: Any, encoding: Encoding) -> Encoding:
    """Lend a table's column names to an encoding that has none."""
    if encoding.named or (names := Table(X, encoding).names) is encoding.names:
        return encoding
    pairs = zip(encoding.features, names, strict=True)
    return Encoding(tuple(dataclasses.replace(f, name=name) for f, name in pairs), named=True)


def training_data(X: Any, y: Any) -> tuple[Encoding, Array, Array]:
    """Check a training set. A data frame's text columns become categories."""
    matrix, series, _ = _open(X, "X")
    if matrix is not None:
        _require_matrix(matrix, "X")
    encoding = Encoding.numeric(len(series) if matrix is None else matrix.shape[1])
    if series:
        named = all(isinstance(name, str) for name in series)
        names = list(series) if named else encoding.names
        encoding = Encoding(tuple(map(_feature_of, names, series.values())), named)
    table = Table(X, encoding) if encoding.features else None
    if table is None or not len(table):
        raise ValueError("X is empty. A fit needs at least one row and one column.")
    target = as_floats(y, "y")
    if target.shape not in ((len(table),), (len(table), 1)):
        raise ValueError(
            f"y must hold one number for each of X's {len(table)} rows; got shape {target.shape}."
        )
    require_memory(len(table) * encoding.width, "The training table", "Use fewer rows.")
    return encoding, table.encode(), target.reshape(-1)


def _feature_of(name: str, series: Any) -> Feature:
    import narwhals as nw

    if series.dtype.is_numeric() or series.dtype.is_temporal() or series.dtype == nw.Boolean:
        return Feature(name)
    cells = _labels(_series_cells(series))
    levels = set(cells) - {None}
    if series.dtype not in (nw.Categorical, nw.Enum):
        numeric = {level for level in levels if _spells_number(level)}
        if all(map(is_number, levels)):
            return Feature(name)
        if 2 * sum(cell in numeric for cell in cells) > len(cells):
            row = next((i for i, cell in enumerate(cells) if cell in levels - numeric), 0)
            raise ValueError(
                f"X has the text {cells[row]!r} in column {name!r} (row {row}), which otherwise "
                "looks numeric. Convert the column to numbers, or to a categorical type."
            )
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"X's column {name!r} has {len(levels):,} different labels, and the limit for a "
            f"category is {MAX_LEVELS:,}. If it is an identifier, drop it."
        )
    return Feature(name, tuple(sorted(levels, key=lambda level: (isinstance(level, str), level))))


def _spells_number(cell: Any) -> bool:
    try:
        float(str(cell).replace(",", "."))
    except ValueError:
        return False
    return True


def _open(X: Any, name: str) -> tuple[np.ndarray | None, dict[Any, Any], Any]:
    """X as either a matrix or named series, and its pandas index."""
    if type(X) is np.ndarray:
        return X, {}, None
    if sparse.issparse(X):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if (row := as_mapping(X)) is not None:
        columns = {key: np.atleast_1d(_as_array(cells, name)) for key, cells in row.items()}
        if len({cells.shape for cells in columns.values()}) > 1:
            raise ValueError(f"{name}'s columns differ in length.")
        return None, {key: _ArraySeries(cells) for key, cells in columns.items()}, None
    if hasattr(X, "columns") or hasattr(X, "collect"):
        import narwhals as nw

        try:
            frame = nw.from_native(X, eager_only=True)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} cannot be read as a table in memory: {error}") from error
        return None, {c: frame.get_column(c) for c in frame.columns}, nw.maybe_get_index(frame)
    return _as_array(X, name), {}, None


class _ArraySeries:
    """A column of a dict, with as much of a narwhals Series as `Table` uses."""

    def __init__(self, cells: np.ndarray) -> None:
        import narwhals as nw

        self._cells = cells
        self.dtype = nw.Float64() if cells.dtype.kind in "biuf" else nw.Object()

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, rows: Any) -> "_ArraySeries":
        return _ArraySeries(self._cells[rows])

    def to_numpy(self) -> np.ndarray:
        return self._cells

    def to_list(self) -> list[Any]:
        return list(self._cells)


def _as_array(X: Any, name: str) -> np.ndarray:
    if np.ma.isMaskedArray(X):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if hasattr(X, "detach"):
        X = X.detach().cpu()
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths. Make it rectangular.") from error
    # NumPy turns a list's numbers into text if any cell is text.
    return np.asarray(X, dtype=object) if array.dtype.kind in "US" else array


def _require_matrix(matrix: np.ndarray, name: str) -> None:
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must have a row for each point and a column for each feature; got shape "
            f"{matrix.shape}. For a single feature, use {name}.reshape(-1, 1)."
        )


def _series_cells(series: Any) -> np.ndarray:
    if series.dtype.is_numeric():
        return series.to_numpy()
    return np.fromiter(series.to_list(), dtype=object, count=len(series))


def _labels(cells: np.ndarray) -> list[Any]:
    return [None if _is_missing(cell) else cell for cell in cells.tolist()]


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return False
    return cell is None or type(cell).__name__ == "NAType" or (is_number(cell) and cell != cell)
