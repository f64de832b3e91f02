"""The values at which an effect sets a feature."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gpattr._inputs.baselines import SharedBaseline
from gpattr._inputs.cells import numbers_of
from gpattr._inputs.distributions.marginals import values_of
from gpattr._inputs.ranges import known_range
from gpattr._inputs.table import Table
from gpattr._posterior import Encoding, Posterior
from gpattr._support.errors import Argument, Message
from gpattr._support.types import Array

#: A feature is skewed if the middle 90% of its rows span less than this share of its range, or
#: twice that while the median lies in the outer fifth.
_NARROW = 0.3
#: In a grid of quantiles, one repeated value counts for at most this share of the rows.
_MOST_TIED = 0.05


@dataclasses.dataclass(frozen=True)
class Column:
    """One feature of a model, under the name that the user knows it by."""

    model: Posterior
    position: int
    name: str
    baseline: SharedBaseline

    def read_grid(self, grid: Any, count: int) -> Table:
        """A table of this feature alone. The default for a number has `count` values."""
        feature, name = self.model.encoding.features[self.position], self.name
        if feature.ignored:
            raise ValueError(f"The model does not read {name!r}, so that feature has no effect.")
        if grid is None and feature.levels is not None:
            grid = [feature.gap if level is None else level for level in feature.levels]
        elif grid is None:
            grid = self._default_grid(count)
        if isinstance(grid, (str, Mapping)) or not isinstance(grid, Iterable):
            raise ValueError(f"grid must list values of {name!r}, such as [0, 1, 2]; got {grid!r}.")
        cells: Any = grid if hasattr(grid, "__array__") else np.fromiter(grid, dtype=object)
        if np.ndim(cells) != 1:
            shape = tuple(np.shape(cells))
            raise ValueError(f"grid must be one list of values; got shape {shape}.")
        encoding = Encoding((dataclasses.replace(feature, name=name),), named=True)
        table = Table({name: cells}, encoding, "grid")
        if not len(table):
            raise ValueError("grid is empty. List at least one value.")
        table.keep()
        table.report_unknown_levels()
        return table

    def read_edges(self, edges: Any, n_bins: int) -> Table:
        """Rising numbers. By default, each bin has about as many of the rows."""
        feature = self.model.encoding.features[self.position]
        if feature.levels is not None:
            why = "need an order of values, which a category lacks. Use its partial dependence."
            raise ValueError(f"Accumulated local effects of {self.name!r} {why}")
        if edges is None and not feature.ignored:
            values = self.in_background
            if len(np.unique(values[~np.isnan(values)])) > 1:
                shares = np.linspace(0, 1, n_bins + 1)
                edges = np.unique(np.nanquantile(values, shares, method="nearest"))
        table = self.read_grid(edges, n_bins + 1)
        if len(table) < 2 or not (np.diff(numbers_of(table.values()[:, 0])) > 0).all():
            why = f" must list two or more rising values of {self.name!r}: the edges of the bins."
            raise ValueError(Message(Argument("grid="), why))
        return table

    @property
    def in_background(self) -> Array:
        """A number's value in each row of the baseline or background."""
        return numbers_of(np.atleast_2d(self.baseline.cells)[:, self.position])

    def _default_grid(self, count: int) -> Array:
        low, high = self._range()
        even, table = np.linspace(low, high, count), self.model.training_sample
        if table is None or low == high:
            return np.unique(even)
        encoding = self.model.encoding
        rows = table.rows[:, encoding.spans[self.position]]
        values = values_of(encoding.features[self.position], rows)
        is_present = ~np.isnan(values)
        values, cells = np.unique(np.r_[low, high, values[is_present].clip(low, high)], False, True)
        masses = np.bincount(cells, np.r_[1e-9, 1e-9, table.weights[is_present]])
        masses = masses / masses.sum()
        first, median, last = values[np.searchsorted(np.cumsum(masses), [0.05, 0.5, 0.95])]
        is_lopsided = min(median - low, high - median) < (high - low) / 5
        if last - first >= _NARROW * (1 + is_lopsided) * (high - low):
            return np.unique(even)
        steps = np.minimum(masses, _MOST_TIED)
        places = np.r_[0, np.cumsum(steps[1:] + steps[:-1])]
        return np.unique(np.interp(np.linspace(0, places[-1], count), places, values))

    def _range(self) -> tuple[float, float]:
        """That of the training rows if the model can tell it, and else the background's."""
        if ends := known_range(self.model, self.position):
            return ends
        values = np.unique(self.in_background)
        values = values[np.isfinite(values)]
        # The default background's few rows would give too narrow a range.
        if self.baseline.is_default or len(values) < 2:
            why = f"The model does not keep the range of {self.name!r} in its training rows. Pass "
            raise ValueError(Message(why, Argument("grid="), " with the values to try."))
        return values[0], values[-1]
