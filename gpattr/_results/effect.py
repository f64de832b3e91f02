"""What one feature does to the prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpattr._inputs.baselines import SharedBaseline
from gpattr._inputs.table import Table
from gpattr._posterior import Moments
from gpattr._results.estimates import Estimates
from gpattr._results.labels import Labels
from gpattr._results.result import PrintedTable
from gpattr._results.text import estimate_cells, value_text
from gpattr._support.types import Array

#: The most values and outputs that are printed.
_LINES, _OUTPUTS = 12, 2


class Effect(Estimates):
    """The posterior of a feature's partial dependence at G values.

    That is the prediction with the feature set to each value, and the other features at the
    baseline, or averaged over the background. Several outputs add a last axis to each array.

    Attributes
    ----------
    feature : str
    grid : (G,) array
        Numbers, or a category's levels.
    is_category : bool
    mean, variance, std : (G,) array
    relative : bool
        Whether they are of the change from `base_value`.
    base_value : float
        The prediction at the baseline, or its average over the background.
    baseline_values : (M,) array
        The feature's own value at the baseline, or in each row of the background. A pickle has
        None in place of a background's.
    background_weights : (M,) array or None
        The share of each of those rows, if the background has weights.
    method, measured_from, units, n_outputs, multi_output, output_names
        As in `Attributions`.
    """

    def __init__(
        self,
        labels: Labels,
        grid: Table,
        baseline: SharedBaseline,
        parts: list[Moments],
        base_value: Array,
        position: int,
        relative: bool,
    ) -> None:
        super().__init__(labels, parts, base_value)
        self.feature, self.grid, self.relative = grid.names[0], grid.values()[:, 0], relative
        self.is_category, self._has_background = (
            labels.is_category[position],
            baseline.is_background,
        )
        self.baseline_values: np.ndarray | None = np.atleast_2d(baseline.shown)[:, position]
        self.background_weights = None if baseline.weights is None else baseline.weights.copy()

    def __getstate__(self) -> dict[str, Any]:
        values = None if self._has_background else self.baseline_values
        return super().__getstate__() | {"baseline_values": values}

    def _first_columns(self) -> dict[str, np.ndarray]:
        return {"feature": np.full(len(self.grid), self.feature, object), "value": self.grid}

    def _tables(self) -> Iterator[PrintedTable]:
        count = len(self.grid)
        title = f"Partial dependence on {self.feature}"
        title += f" ({_LINES} of {count:,} values shown)" * (count > _LINES)
        origin = f"Measured {where_others_are(self)}"
        shown = np.linspace(0, count - 1, min(count, _LINES)).round().astype(int)
        for output in range(min(self.n_outputs, _OUTPUTS)):
            one, (mean, std, ending) = self.output(output), self._shown(output)
            cells, note = estimate_cells(mean, std), ""
            if self.uncertainty != "none":
                note = self._labels.notes[output]
            heading = f"change from {one.base_value:.6g}" if self.relative else "prediction"
            rows = [[value_text(self.grid[i]), cells[i]] for i in shown]
            yield PrintedTable(
                [self.feature, heading], rows, title + ending + self._which(output), note, origin
            )


def where_others_are(effect: Effect) -> str:
    """Words for where the other features were held."""
    return f"{'over' if effect._has_background else 'at'} {effect.measured_from}"  # noqa: SLF001
