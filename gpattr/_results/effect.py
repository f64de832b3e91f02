"""What one feature, or a pair of them, does to the prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._results.estimates import Estimates
from gpattr._results.result import PrintedTable
from gpattr._results.rounding import estimate_cells, total_format
from gpattr._results.text import distinct_texts
from gpattr._rules import LocalEffects
from gpattr._support.types import Array

_PRINTED_VALUES, _PRINTED_ACROSS = 12, 5


@dataclass(eq=False, repr=False)
class Effect(Estimates):
    """The posterior of a feature's effect at G values.

    Partial dependence is the prediction with the feature set to each value, and the other features
    at the baseline, or averaged over the background. `method` tells it from accumulated local
    effects. `mean` is (G,). Several outputs add a last axis to each array.

    Attributes
    ----------
    feature : str
        The name of the feature that varies.
    grid : (G,) array
        Numbers, or a category's levels.
    is_category : bool
        Whether `grid` holds levels.
    relative : bool
        Whether `mean` is a change, as accumulated local effects always are, and not a prediction.
    baseline_values : (M,) array
        The feature's own value at the baseline, or in each row of the background. A pickle has
        None in place of a background's.
    background_weights : (M,) array or None
        The share of each of those rows, if the background has weights.
    """

    feature: Any
    grid: Any
    is_category: Any
    relative: bool
    baseline_values: np.ndarray | None
    background_weights: Array | None
    _has_background: bool

    _DETAILS = "feature", "grid", "relative", "base_value"

    def __getstate__(self) -> dict[str, Any]:
        values = None if self._has_background else self.baseline_values
        return super().__getstate__() | {"baseline_values": values}

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central posterior intervals, within any bounds of the prediction."""
        limits = self._outputs_last(np.array(self._labels.limits))
        if self.relative:
            limits = (
                [-np.inf, np.inf]
                if self.method == LocalEffects.method
                else limits - self.base_value
            )
        low, high = np.clip(super().interval(level), *limits)
        return low, high

    def _keys(self) -> dict[str, Any]:
        return {"feature": np.array(self.feature, dtype=object), "value": self.grid}

    def _origin(self) -> str:
        return f"Measured {where_others_are(self)}"

    def _table(self) -> PrintedTable:
        size, link = len(self.grid), "of" if self.method == LocalEffects.method else "on"
        title = f"{title_of(self)} {link} {self.feature}"
        if size > _PRINTED_VALUES:
            title += f" ({_PRINTED_VALUES} of {size:,} values shown)"
        shown, cells = _spread(size, _PRINTED_VALUES), estimate_cells(self.mean, self._std_or_none)
        rows = list(map(list, zip(distinct_texts(self.grid[shown]), cells[shown], strict=True)))
        return self._printed([self.feature, self._heading()], rows, title)

    def _heading(self) -> str:
        if self.method == LocalEffects.method:
            return f"change from the {zero_of(self)}"
        if not self.relative:
            return "prediction"
        return f"change from {total_format(self.mean, self._std_or_none)(float(self.base_value))}"


class PairEffect(Effect):
    """The posterior of two features' partial dependence, on a grid of G × H values.

    `mean` is (G, H). `feature`, `grid` and `is_category` are pairs, with an entry for each of the
    two features, and `baseline_values` is (M, 2). The rest is as in `Effect`.
    """

    def _keys(self) -> dict[str, Any]:
        (name, other), (grid, other_grid) = np.array(self.feature, dtype=object), self.grid
        return {"feature": name, "value": grid[:, None], "other": other, "other_value": other_grid}

    def _table(self) -> PrintedTable:
        (name, other), (grid, other_grid), std = self.feature, self.grid, self._std_or_none
        down, across = (
            _spread(len(grid), _PRINTED_VALUES),
            _spread(len(other_grid), _PRINTED_ACROSS),
        )
        mean, shown = self.mean, np.ix_(down, across)
        cells = estimate_cells(mean[shown], None if std is None else std[shown])
        rows = [[text, *own] for text, own in zip(distinct_texts(grid[down]), cells, strict=True)]
        title = f"{title_of(self)} on {name} (down) and {other} (across): the {self._heading()}"
        if len(down) * len(across) < mean.size:
            title += f" at {len(down) * len(across)} of {mean.size:,} settings"
        return self._printed([name, *distinct_texts(other_grid[across])], rows, title)


def title_of(effect: Effect) -> str:
    return effect._labels.title


def zero_of(effect: Effect) -> str:
    """What a relative effect is the change from."""
    return "average" if effect.method == LocalEffects.method else "base value"


def _spread(size: int, most: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def where_others_are(effect: Effect) -> str:
    """Words for where the other features were held."""
    return f"{'over' if effect._has_background else 'at'} {effect.measured_from}"
