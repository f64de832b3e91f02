"""Attributions: columns that sum to the prediction minus the base value."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._inputs.cells import as_codes
from gpattr._inputs.groups import Grouping
from gpattr._results.baseline import Typical, typical_values
from gpattr._results.pointwise import Pointwise
from gpattr._results.result import PrintedTable
from gpattr._results.rounding import estimate_cells, total_format
from gpattr._results.rows import PRINTED_ROWS
from gpattr._results.source import ResultSource
from gpattr._results.text import count, split_largest, value_text
from gpattr._support.errors import import_extra
from gpattr._support.types import Array

_PRINTED_FEATURES = 12


class Attributions(Pointwise):
    """The posterior of the attributions of P points to D features or groups.

    Arrays are float64 in the units of the model's output. A model with several outputs adds a
    last axis to each. `result[rows]` selects points, and always keeps the first axis.

    Attributes
    ----------
    base_value : (P,) array
        The posterior mean at the baseline, or its average over the background.
    """

    _DETAILS = "feature_names", "base_value", "prediction"

    def __init__(self, source: ResultSource, arrays: dict[str, Array], base_value: Array) -> None:
        super().__init__(source, arrays)
        self.base_value = base_value

    @cached_property
    def prediction(self) -> Array:
        """(P,): the posterior mean at each point, which is `base_value` plus its attributions."""
        return self._array("prediction")

    @property
    def baseline(self) -> np.ndarray | None:
        """One row; a row for each point; or the background's rows, which a pickle leaves out."""
        return self._source.baseline.shown

    @property
    def background_weights(self) -> Array | None:
        """The share of each row of `baseline`, or None without weights. No row has a share of 0."""
        weights = self._source.baseline.weights
        return None if weights is None else weights.copy()

    def _part(self, source: ResultSource, index: Any) -> "Attributions":
        arrays = {name: array[index] for name, array in self._arrays.items()}
        return Attributions(source, arrays, self.base_value[index])

    def regroup(self, groups: Any) -> "Attributions":
        """Explain the same points with other `groups`, each with its true variance.

        They are computed again, since a group's Shapley value is not the sum of its members'.
        """
        source = self._source.regrouped(Grouping.read(groups, self.input_names))
        return Attributions(source, *source.run())

    def to_shap(self) -> Any:
        """A `shap.Explanation` for shap's own plots, whose bounds are the 95% intervals.

        In the rare mixture whose mean lies outside its interval, the bounds reach to the mean.
        """
        shap = import_extra("shap", "shap")
        spread: dict[str, Array] = {}
        # Some of shap's plots need numbers, and those that show values look for display_data.
        values = self.feature_values
        labels = values if values.dtype == object else None
        data = values if labels is None else np.column_stack([as_codes(c)[0] for c in labels.T])
        if self.uncertainty != "none":
            low, high = self.interval()
            # shap cannot draw bounds that leave out the value.
            spread["lower_bounds"] = np.minimum(low, self.mean)
            spread["upper_bounds"] = np.maximum(high, self.mean)
            spread["error_std"] = self.std.copy()
        return shap.Explanation(
            self.mean.copy(),
            base_values=self.base_value.copy(),
            data=data,
            display_data=labels,
            feature_names=self.feature_names,
            **spread,
        )

    def _table(self) -> PrintedTable:
        """Features run down the table, since there may be many, with long names."""
        head = self[:PRINTED_ROWS]
        how_many, headings = self._rows_shown()
        names, inputs = head.feature_names, _input_columns(head)
        labels = [list(cells) for cells in zip(names, *inputs.values(), strict=True)]
        std = head._std_or_none
        rows = attribution_rows(labels, head.mean, std, head.base_value, head.prediction)
        title = f"{self._labels.title} for {how_many} and {count(len(names), 'feature')}"
        return self._printed(["feature", *inputs, *headings], rows, title)


def limits_of(result: Attributions) -> tuple[float, float]:
    """The least and the greatest prediction that its first output can have."""
    return result._labels.limits[0]


def typical_baseline(point: Attributions) -> list[Typical] | None:
    """Each input's value in the baseline of a result for one point, if the result knows it."""
    return typical_values(point._source.baseline, point._labels.is_category)


def interval_of_sum(result: Attributions, columns: Sequence[int], level: float) -> Array:
    """(2, P). Attributions are correlated, so their sum is explained afresh."""
    if (source := result._source.summed(columns)) is None:
        return result._interval_of_sum(columns, level)
    return np.array(Attributions(source, *source.run()).interval(level))[:, :, 0]


def attribution_rows(
    labels: list[list[str]], mean: Array, std: Array | None, base_value: Any, prediction: Any
) -> list[list[str]]:
    """The printed rows for attributions (P, D): the largest after their `labels`, then totals."""
    top, rest = split_largest(np.abs(mean).sum(axis=0), _PRINTED_FEATURES)
    cells = estimate_cells(mean, std)
    rows = [[*labels[i], *cells[:, i]] for i in np.sort(top)]
    number = total_format(mean, std) if mean.size else str
    totals = {f"{len(rest)} other features": mean[:, rest].sum(axis=1)} if len(rest) else {}
    totals |= {"base value": base_value, "prediction": prediction}
    blanks = [""] * (len(labels[0]) - 1)
    return rows + [[name, *blanks, *map(number, values)] for name, values in totals.items()]


def _input_columns(head: Attributions) -> dict[str, list[str]]:
    """The baseline if it is one row, and the point if it is the only one."""
    columns, baseline = {}, head.baseline
    if baseline is not None and baseline.size == len(head.input_names):
        columns["baseline"] = baseline.ravel()
    if len(head) == 1:
        columns["value"] = head.data[0]
    groups = head.group_members
    return {
        name: [value_text(cells[group[0]]) if len(group) == 1 else "" for group in groups]
        for name, cells in columns.items()
    }
