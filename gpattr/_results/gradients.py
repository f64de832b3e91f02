"""Slopes: how fast the prediction changes with each feature."""

from functools import cached_property

import numpy as np

from gpattr._inputs.groups import position_of
from gpattr._results.gaussians import Summary
from gpattr._results.notes import feature_list
from gpattr._results.pointwise import Pointwise
from gpattr._results.result import PrintedTable
from gpattr._results.rounding import estimate_cells
from gpattr._results.rows import PRINTED_ROWS
from gpattr._results.source import ResultSource
from gpattr._results.text import value_text
from gpattr._support.memory import blocks
from gpattr._support.types import Array

_PRINTED_FEATURES = 24


class Gradients(Pointwise):
    """The posterior of the slopes ∂F/∂x of D features at P points.

    Each is in the units of the model's output for one unit of its own feature, as the user gave
    it. A category has no slope, nor has a missing value or one at which the model's transform
    jumps. Every statistic of those is NaN.
    A model with several outputs adds a last axis to each array. `result[rows]` selects points.
    """

    _DETAILS = ("feature_names",)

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

    def _summary(self, of: Summary, *size: int) -> Array:
        found = super()._summary(of, *size)
        found[np.isnan(self.mean)] = np.nan
        return found

    def _table(self) -> PrintedTable:
        """Slopes have different units, so features keep their order, and each has its format."""
        head, names = self[:PRINTED_ROWS], self.feature_names
        how_many, headings = self._rows_shown()
        inputs = {"value": list(map(value_text, head.data[0]))} if len(head) == 1 else {}
        rows = [
            [name, *(values[i] for values in inputs.values()), *_cells(head, i)]
            for i, name in enumerate(names[:_PRINTED_FEATURES])
        ]
        if len(names) > _PRINTED_FEATURES:
            rows.append([f"{len(names) - _PRINTED_FEATURES:,} more"])
        header = ["feature", *inputs, *headings]
        table = self._printed(header, rows, f"Slopes at {how_many}", "{} per unit of each feature")
        if self.has_slope.all():
            return table
        categories = feature_list(np.flatnonzero(~self.has_slope).tolist(), names)
        advice = f"A category has no slope: explainer.effect compares the levels of {categories}."
        return table._replace(note=f"{advice} {table.note}".strip())


def _cells(head: Gradients, feature: int) -> list[str]:
    mean = head.mean[:, feature]
    std = None if head.uncertainty == "none" else np.nan_to_num(head.std[:, feature])
    cells = estimate_cells(np.nan_to_num(mean), std)
    return ["no slope" if np.isnan(m) else cell for m, cell in zip(mean, cells, strict=True)]


def gradients_from(source: ResultSource, arrays: dict[str, Array]) -> Gradients:
    """The result, with NaN in place of the rule's zeros where there is no slope."""
    table, encoding = source.table, source.table.encoding
    for rows in (
        () if encoding.is_plain and not table.has_gaps else blocks(len(table), encoding.width)
    ):
        rates = table.rates(rows)
        lacks = np.column_stack([np.isnan(rates[:, span]).any(axis=1) for span in encoding.spans])
        for name, array in arrays.items():
            # Read and then written, since the array may be on a GPU.
            block = array[rows]
            block[lacks] = np.nan
            if name == "covariance":
                block.swapaxes(1, 2)[lacks] = np.nan
            array[rows] = block
    return Gradients(source, arrays)
