"""Slopes: how fast the prediction changes with each feature."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from gpattr._inputs.groups import position_of
from gpattr._results.notes import feature_list
from gpattr._results.pointwise import Pointwise
from gpattr._results.result import PrintedTable
from gpattr._results.source import ResultSource
from gpattr._results.text import contents, count, estimate_cells, value_text
from gpattr._support.memory import blocks
from gpattr._support.types import Array

#: The most rows, features and outputs that a printed result shows.
_ROWS, _FEATURES, _OUTPUTS = 3, 24, 2


class Gradients(Pointwise):
    """The posterior of the slopes ∂F/∂x of D features at P points.

    Each is in the units of the model's output for one unit of its own feature, as the user gave
    it. A category has no slope, nor has a missing value or one at which the model's transform
    jumps. Every statistic of those is NaN.
    A model with several outputs adds a last axis to each array. `result[rows]` selects points.

    Attributes
    ----------
    mean : (P, D) array
    n_outputs, multi_output, output_names
        As in `Attributions`.
    """

    @property
    def has_slope(self) -> np.ndarray:
        """(D,): False for a category."""
        return ~np.array(self._labels.is_category)

    @cached_property
    def prediction(self) -> Array:
        """(P,). It takes longer than the slopes, so it is found on first use."""
        values = self._source.predict()
        return values if self.multi_output else values[:, 0]

    def prob_outweighs(self, first: int | str, second: int | str) -> Array:
        """For each point, the probability that `first`'s slope is steeper than `second`'s."""
        pair = [position_of(f, self.feature_names, "prob_outweighs") for f in (first, second)]
        is_undefined = np.isnan(self.mean[:, pair]).any(axis=1)
        return np.where(is_undefined, np.nan, super().prob_outweighs(first, second))

    def _summary(self, of: Callable[[Array, Array, Array], Array], *size: int) -> Array:
        found = super()._summary(of, *size)
        found[np.isnan(self.mean)] = np.nan
        return found

    def _tables(self) -> Iterator[PrintedTable]:
        """Slopes have different units, so features keep their order, and each has its format."""
        title = f"Slopes at {count(len(self), 'row')}"
        title += f" (first {_ROWS} shown)" * (len(self) > _ROWS)
        names, categories = self.feature_names, np.flatnonzero(~self.has_slope).tolist()
        for output in range(min(self.n_outputs, _OUTPUTS)):
            head = self[:_ROWS].output(output)
            inputs = {"value": list(map(value_text, head.data[0]))} if len(head) == 1 else {}
            rows = [
                [name, *(values[i] for values in inputs.values()), *_cells(head, i)]
                for i, name in enumerate(names[:_FEATURES])
            ]
            if len(names) > _FEATURES:
                rows.append([f"{len(names) - _FEATURES:,} more", *[""] * (len(rows[0]) - 1)])
            note = "" if self.uncertainty == "none" else self._labels.notes[output]
            if categories:
                advice = (
                    f"explainer.effect compares the levels of {feature_list(categories, names)}."
                )
                note = f"A category has no slope: {advice} {note}".strip()
            points = range(len(head)) if head.index is None else head.index
            units = f", in {self._units_of(output)} per unit of each feature"
            caption = title + units + contents(self.uncertainty) + self._which(output)
            yield PrintedTable(
                ["feature", *inputs, *(f"row {p}" for p in points)], rows, caption, note
            )


def _cells(head: Gradients, feature: int) -> list[str]:
    mean = head.mean[:, feature]
    std = None if head.uncertainty == "none" else np.nan_to_num(head.std[:, feature])
    cells = estimate_cells(np.nan_to_num(mean), std)
    return ["no slope" if np.isnan(m) else cell for m, cell in zip(mean, cells, strict=True)]


def gradients_from(source: ResultSource, arrays: dict[str, Array]) -> Gradients:
    """The result, with NaN in place of the rule's zeros where there is no slope."""
    table, encoding = source.table, source.table.encoding
    for rows in blocks(len(table) * (not encoding.is_plain), encoding.width):
        rates = table.rates(rows)
        for i, span in enumerate(encoding.spans):
            lacks = np.isnan(rates[:, span]).any(axis=1)
            for name, array in arrays.items():
                array[rows][lacks, i] = np.nan
                if name == "covariance":
                    array[rows][lacks, :, i] = np.nan
    return Gradients(source, arrays)
