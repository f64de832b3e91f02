"""What one feature does to the prediction."""

from collections.abc import Iterator

import numpy as np

from gpattr._posterior import Moments
from gpattr._results.estimates import Estimates
from gpattr._results.notes import note_on
from gpattr._results.pointwise import ResultSource
from gpattr._results.result import PrintedTable
from gpattr._results.text import background_rows, estimate_cells, value_text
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
        The feature's own value at the baseline, or in each row of the background.
    background_weights : (M,) array or None
        The share of each of those rows, if the background has weights.
    method, units, n_outputs, multi_output, output_names
        As in `Attributions`.
    """

    def __init__(
        self,
        source: ResultSource,
        parts: list[Moments],
        base_value: Array,
        position: int,
        relative: bool,
    ) -> None:
        super().__init__(source.posterior, source.rule, parts, base_value)
        features = source.posterior.encoding.features
        self.feature, self.relative = source.table.names[0], relative
        self.is_category = features[position].levels is not None
        self.grid = source.table.values()[:, 0]
        self.baseline_values = source.baseline.shown.reshape(-1, len(features))[:, position]
        weights = source.baseline.weights
        self.background_weights = None if weights is None else weights.copy()

    def _labels(self) -> dict[str, np.ndarray]:
        return {"feature": np.full(len(self.grid), self.feature, object), "value": self.grid}

    def _tables(self) -> Iterator[PrintedTable]:
        count, M = len(self.grid), len(self.baseline_values)
        title = f"Partial dependence on {self.feature}"
        title += f" ({_LINES} of {count:,} values shown)" * (count > _LINES)
        over = background_rows(M, self.background_weights)
        title += f", over {over}" if M > 1 else ", at the baseline"
        shown = np.linspace(0, count - 1, min(count, _LINES)).round().astype(int)
        for output in range(min(self.n_outputs, _OUTPUTS)):
            one, (mean, std, ending) = self.output(output), self._shown(output)
            cells, note = estimate_cells(mean, std), ""
            if self.uncertainty != "none":
                note = note_on(self._posterior, output, self._posterior.encoding.names)
            heading = f"change from {one.base_value:.6g}" if self.relative else "prediction"
            rows = [[value_text(self.grid[i]), cells[i]] for i in shown]
            yield PrintedTable(
                [self.feature, heading], rows, title + ending + self._which(output), note
            )
