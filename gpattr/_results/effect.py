"""What one feature does to the prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._results.estimates import Estimates
from gpattr._results.result import PrintedTable
from gpattr._results.text import estimate_cells, value_text
from gpattr._support.types import Array

_PRINTED_VALUES = 12


@dataclass(eq=False, repr=False)
class Effect(Estimates):
    """The posterior of a feature's partial dependence at G values.

    That is the prediction with the feature set to each value, and the other features at the
    baseline, or averaged over the background. `mean` is (G,). Several outputs add a last axis to
    each array.

    Attributes
    ----------
    feature : str
        The name of the feature that varies.
    grid : (G,) array
        Numbers, or a category's levels.
    is_category : bool
        Whether `grid` holds levels.
    relative : bool
        Whether `mean` is the change from `base_value`.
    baseline_values : (M,) array
        The feature's own value at the baseline, or in each row of the background. A pickle has
        None in place of a background's.
    background_weights : (M,) array or None
        The share of each of those rows, if the background has weights.
    """

    feature: str
    grid: np.ndarray
    is_category: bool
    relative: bool
    baseline_values: np.ndarray | None
    background_weights: Array | None
    _has_background: bool

    _DETAILS = "feature", "grid", "relative", "base_value"

    def __getstate__(self) -> dict[str, Any]:
        values = None if self._has_background else self.baseline_values
        return super().__getstate__() | {"baseline_values": values}

    def _keys(self) -> dict[str, Any]:
        return {"feature": np.array(self.feature, dtype=object), "value": self.grid}

    def _origin(self) -> str:
        return f"Measured {where_others_are(self)}"

    def _table(self) -> PrintedTable:
        size, title = len(self.grid), f"Partial dependence on {self.feature}"
        if size > _PRINTED_VALUES:
            title += f" ({_PRINTED_VALUES} of {size:,} values shown)"
        shown = np.linspace(0, size - 1, min(size, _PRINTED_VALUES)).round().astype(int)
        cells = estimate_cells(self.mean, self._std_or_none)
        heading = f"change from {self.base_value:.6g}" if self.relative else "prediction"
        rows = [[value_text(self.grid[i]), cells[i]] for i in shown]
        return self._printed([self.feature, heading], rows, title)


def where_others_are(effect: Effect) -> str:
    """Words for where the other features were held."""
    return f"{'over' if effect._has_background else 'at'} {effect.measured_from}"
