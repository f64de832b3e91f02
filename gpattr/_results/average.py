"""The attributions of a cohort."""

from collections.abc import Iterator

import numpy as np

from gpattr._posterior import Moments
from gpattr._results.estimates import Estimates
from gpattr._results.labels import Labels
from gpattr._results.result import PrintedTable, against
from gpattr._results.text import count, estimate_cells, estimate_format, split_largest
from gpattr._support.types import Array

#: The most features and outputs that are printed.
_FEATURES, _OUTPUTS = 12, 2


class Average(Estimates):
    """The posterior of a weighted sum of points' attributions, for D features or groups.

    Its variance includes the covariance between the points. Several outputs add a last axis to
    each array.

    Attributes
    ----------
    feature_names : list of str
    mean, variance, std : (D,) array
    prediction, base_value : float
        The same weighted sums of the points' own. They differ by the sum of `mean`.
    is_exact : bool
        If False, `std` is an estimate, and within 10%. `mean` is always exact.
    n_points : int
    method, measured_from, units, n_outputs, multi_output, output_names
        As in `Attributions`.
    """

    _PER_OUTPUT = ("base_value", "prediction")

    def __init__(
        self,
        labels: Labels,
        parts: list[Moments],
        base_value: Array,
        weights: Array,
        is_exact: bool,
    ) -> None:
        super().__init__(labels, parts, base_value)
        self.feature_names = list(labels.feature_names)
        self.n_points, self.is_exact = len(weights), is_exact
        self._kind = "averaged" if np.isclose(weights.sum(), 1) else "summed with weights"
        self.prediction = self.base_value + self.mean.sum(axis=0)

    def _first_columns(self) -> dict[str, np.ndarray]:
        return {"feature": np.array(self.feature_names, dtype=object)}

    def _tables(self) -> Iterator[PrintedTable]:
        title = f"{self._labels.title} {self._kind} over {count(self.n_points, 'row')}"
        ending = "" if self.is_exact else " (to 10%)"
        for output in range(min(self.n_outputs, _OUTPUTS)):
            one, note = self.output(output), ""
            mean, std, units = self._shown(output)
            number, (top, rest) = estimate_format(mean, std), split_largest(np.abs(mean), _FEATURES)
            cells = estimate_cells(mean, std, number)
            totals = {f"{len(rest)} other features": mean[rest].sum()} if len(rest) else {}
            totals |= {"base value": one.base_value, "prediction": one.prediction}
            rows = [[self.feature_names[i], cells[i]] for i in np.sort(top)]
            rows += [[name, number(value)] for name, value in totals.items()]
            if std is not None:
                note = self._labels.notes[output]
            caption = f"{title}{units}{ending}{self._which(output)}"
            yield PrintedTable(
                ["feature", "attribution"], rows, caption, note, against(self.measured_from)
            )
