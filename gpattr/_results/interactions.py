"""Shapley interactions: how each feature's value splits into its own part and those of pairs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpattr._results.attributions import Attributions
from gpattr._results.labels import Labels
from gpattr._results.result import (
    PrintedTable,
    Result,
    against,
    named_units,
    statistics,
    with_method,
)
from gpattr._results.rows import ByLabel
from gpattr._results.text import contents, count, estimate_cells, estimate_format, split_largest
from gpattr._support.errors import import_extra
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Indices, Uncertainty

#: The most rows, pairs and outputs that a printed result shows.
_ROWS, _PAIRS, _OUTPUTS = 3, 12, 2


class Interactions(Result):
    """The posterior of the Shapley interactions of D features or groups at P points.

    As in shap, [i, j] and [j, i] each hold half of the pair's interaction index. [i, i] is the
    main effect: what those leave of the Shapley value, to which each row therefore sums.
    A model with several outputs adds a last axis to each array. `result[rows]` selects points.

    Attributes
    ----------
    mean : (P, D, D) array
        With chosen pairs it is (P, pairs), and holds those entries of the matrix.
    prediction, base_value : (P,) array
    feature_names : list of str
    method, measured_from, units, index, n_outputs, multi_output, output_names
        As in `Attributions`.
    """

    def __init__(self, entries: Attributions, pairs: Indices, is_matrix: bool) -> None:
        """`entries` has a column for each of `pairs`. A matrix has those with i <= j."""
        super().__init__(entries.mean.shape[2:], entries.output_names)
        self._entries, self._pairs, self._is_matrix = entries, pairs, is_matrix
        self.feature_names = self._labels.grouping.names(entries.input_names)
        self._places = np.arange(len(pairs))
        if is_matrix:
            self._places = np.empty((len(self.feature_names),) * 2, dtype=np.intp)
            first, second = pairs.T
            self._places[first, second] = self._places[second, first] = np.arange(len(pairs))
        self.mean = self._laid_out(entries.mean)
        self.prediction, self.base_value = entries.prediction, entries.base_value
        self.method, self.units, self.index = entries.method, entries.units, entries.index
        self.measured_from = entries.measured_from

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The names of the chosen pairs, or of every entry on and above the diagonal."""
        return [(self.feature_names[i], self.feature_names[j]) for i, j in self._pairs]

    @property
    def uncertainty(self) -> Uncertainty:
        """What was computed beside the means: "none" or "variance"."""
        return self._entries.uncertainty

    @property
    def variance(self) -> Array:
        return self._laid_out(self._entries.variance)

    @property
    def std(self) -> Array:
        return self._laid_out(self._entries.std)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of each entry's central posterior interval."""
        low, high = map(self._laid_out, self._entries.interval(level))
        return low, high

    def prob_positive(self) -> Array:
        """The posterior probability that each entry is above zero."""
        return self._laid_out(self._entries.prob_positive())

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, rows: Any) -> "Interactions":
        return Interactions(self._entries[rows], self._pairs, self._is_matrix)

    @property
    def loc(self) -> "ByLabel[Interactions]":
        """Selects points by their labels in `index`."""
        return ByLabel(self)

    def __array__(self, *_: Any, **__: Any) -> Array:
        return self._entries.__array__()

    def output(self, output: int | str) -> "Interactions":
        """The result for one of several outputs, by position or by name."""
        return Interactions(self._entries.output(output), self._pairs, self._is_matrix)

    def to_frame(self) -> Any:
        """A tidy pandas table, with a row for each entry of `mean`, under the point's label.

        The columns are feature, other, output (if the model has several) and mean; then, if there
        are variances, std and the 95% interval's ends, low and high.
        """
        pandas = import_extra("pandas", "pandas")
        require_memory(12 * self.mean.size, "The tidy table", "Convert result[rows], in parts.")
        pairs = np.indices(self._places.shape).reshape(2, -1) if self._is_matrix else self._pairs.T
        names = np.array(self.feature_names, dtype=object)[pairs].repeat(self.n_outputs, axis=1)
        columns = dict(zip(("feature", "other"), np.tile(names, len(self)), strict=True))
        if self.multi_output:
            columns["output"] = np.tile(np.arange(self.n_outputs), len(self) * self._places.size)
        columns |= statistics(self)
        index = pandas.RangeIndex(len(self), name="row") if self.index is None else self.index
        frame = pandas.DataFrame(columns, index=index.repeat(names.shape[1]))
        return with_method(frame, self)

    @property
    def _labels(self) -> Labels:
        return self._entries._labels  # noqa: SLF001

    def _laid_out(self, values: Array) -> Array:
        return values[:, self._places] if self._is_matrix else values

    def _tables(self) -> Iterator[PrintedTable]:
        """The largest entries of the first rows."""
        title = f"Shapley interactions of {count(len(self), 'row')}"
        title += f" (first {_ROWS} shown)" * (len(self) > _ROWS)
        for output in range(min(self.n_outputs, _OUTPUTS)):
            head, note = self._entries[:_ROWS].output(output), ""
            top, rest = split_largest(np.abs(head.mean).sum(axis=0), _PAIRS)
            means, stds = head.mean[:, top], None
            if head.uncertainty != "none":
                stds = head.std[:, top]
                note = self._labels.notes[output]
            number = estimate_format(means, stds)
            rows = []
            for k, (i, j) in enumerate(self._pairs[top]):
                cells = estimate_cells(means[:, k], None if stds is None else stds[:, k], number)
                other = "(alone)" if i == j else self.feature_names[j]
                rows.append([self.feature_names[i], other, *cells])
            rows += [[f"{len(rest):,} smaller entries", *[""] * (1 + len(head))]] * bool(len(rest))
            points = range(len(head)) if head.index is None else head.index
            units = named_units(self.units, self.output_names, output)
            ending = f", in units of {units}{contents(self.uncertainty)}{self._which(output)}"
            header = ["feature", "with", *(f"row {point}" for point in points)]
            yield PrintedTable(header, rows, title + ending, note, against(self.measured_from))


def entries_of(result: Interactions) -> tuple[Attributions, Indices]:
    """Each pair once, as a column, and the pairs' positions (columns, 2)."""
    return result._entries, result._pairs  # noqa: SLF001
