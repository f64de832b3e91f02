"""Attributions: columns that sum to the prediction minus the base value."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._inputs.cells import as_codes
from gpattr._inputs.groups import Grouping
from gpattr._results.baseline import Typical, typical_values
from gpattr._results.pointwise import Pointwise
from gpattr._results.result import PrintedTable, against
from gpattr._results.source import ResultSource
from gpattr._results.text import (
    contents,
    count,
    estimate_cells,
    estimate_format,
    split_largest,
    value_text,
)
from gpattr._support.errors import import_extra
from gpattr._support.types import Array

#: The most rows, features and outputs that a printed result shows.
_ROWS, _FEATURES, _OUTPUTS = 3, 12, 2


class Attributions(Pointwise):
    """The posterior of the attributions of P points to D features or groups.

    Arrays are float64 in the units of the model's output. A model with several outputs adds a
    last axis to each. `result[rows]` selects points, and always keeps the first axis.

    Attributes
    ----------
    mean : (P, D) array
    prediction : (P,) array
        The posterior mean at each point: `base_value` plus the sum of its attributions.
    base_value : (P,) array
        The posterior mean at the baseline, or its average over the background.
    method : {"integrated_gradients", "shapley"}
    n_outputs : int
    multi_output : bool
        Whether the arrays end in an axis for outputs.
    output_names : list of str or None
        The name of each output's target or class.
    """

    def __init__(self, source: ResultSource, arrays: dict[str, Array], base_value: Array) -> None:
        super().__init__(source, arrays)
        self.base_value = base_value

    @cached_property
    def prediction(self) -> Array:
        return self._arrays["prediction"]

    @property
    def measured_from(self) -> str:
        """The baseline or the background, in words."""
        return self._labels.measured_from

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
        """A `shap.Explanation` for shap's own plots, whose bounds are the 95% intervals."""
        shap = import_extra("shap", "shap")
        spread: dict[str, Array] = {}
        # Some of shap's plots need numbers, and those that show values look for display_data.
        values = self.feature_values
        labels = values if values.dtype == object else None
        data = values if labels is None else np.column_stack([as_codes(c)[0] for c in labels.T])
        if self.uncertainty != "none":
            low, high = self.interval()
            # shap cannot draw bounds that leave out the value, as a lopsided mixture's can.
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

    def _tables(self) -> Iterator[PrintedTable]:
        """Only the first rows are read."""
        title = f"{self._labels.title} for {count(len(self), 'row')}"
        if len(self) > _ROWS:
            title += f" (first {_ROWS} shown)"
        title += f" and {count(self.mean.shape[1], 'feature')}"
        ending = contents(self.uncertainty)
        for output in range(min(self.n_outputs, _OUTPUTS)):
            caption = f"{title}, in units of {self._units_of(output)}{ending}{self._which(output)}"
            note = "" if self.uncertainty == "none" else self._labels.notes[output]
            table = _table(self[:_ROWS].output(output))
            yield PrintedTable(*table, caption, note, against(self.measured_from))


def typical_baseline(point: Attributions) -> list[Typical] | None:
    """Each input's value in the baseline of a result for one point, if the result knows it."""
    return typical_values(point._source.baseline, point._labels.is_category)  # noqa: SLF001


def interval_of_sum(result: Attributions, columns: Sequence[int], level: float) -> Array:
    """(2, P). Attributions are correlated, so their sum is explained afresh."""
    if (source := result._source.summed(columns)) is None:  # noqa: SLF001
        return result._interval_of_sum(columns, level)  # noqa: SLF001
    return np.array(Attributions(source, *source.run()).interval(level))[:, :, 0]


def _table(head: Attributions) -> tuple[list[str], list[list[str]]]:
    """Features run down the table, since there may be many, with long names."""
    top, rest = split_largest(np.abs(head.mean).sum(axis=0), _FEATURES)
    top, names = np.sort(top), head.feature_names
    std = None if head.uncertainty == "none" else head.std
    number = estimate_format(head.mean, std)
    inputs = _input_columns(head)

    rows = []
    for i in top:
        cells = estimate_cells(head.mean[:, i], None if std is None else std[:, i], number)
        rows.append([names[i], *(column[i] for column in inputs.values()), *cells])
    totals = {f"{len(rest)} other features": head.mean[:, rest].sum(axis=1)} if len(rest) else {}
    totals |= {"base value": head.base_value, "prediction": head.prediction}
    rows += [[name, *[""] * len(inputs), *map(number, values)] for name, values in totals.items()]
    points = range(len(head)) if head.index is None else head.index
    return ["feature", *inputs, *(f"row {point}" for point in points)], rows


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
