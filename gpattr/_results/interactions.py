"""Shapley interactions: how each feature's value splits into its own part and those of pairs."""

from functools import cached_property
from typing import Any

import numpy as np

from gpattr._results.attributions import Attributions
from gpattr._results.gaussians import Summary
from gpattr._results.result import PrintedTable
from gpattr._results.rounding import estimate_cells
from gpattr._results.rows import PRINTED_ROWS, RowResult
from gpattr._results.text import split_largest
from gpattr._support.types import Array, Indices, Uncertainty

_PRINTED_PAIRS = 12


class Interactions(RowResult):
    """The posterior of the Shapley interactions of D features or groups at P points.

    As in shap, [i, j] and [j, i] each hold half of the pair's interaction index. [i, i] is the
    main effect: what those leave of the Shapley value, to which each row therefore sums.
    A model with several outputs adds a last axis to each array. `result[rows]` selects points.

    Attributes
    ----------
    prediction, base_value : (P,) array
        As in `Attributions`.
    feature_names : list of str
        The names of the rows and columns of each matrix.
    """

    _DETAILS = "feature_names", "pairs", "base_value", "prediction"

    def __init__(self, entries: Attributions, pairs: Indices, is_matrix: bool) -> None:
        # `entries` has a column for each of `pairs`. A matrix has those with i <= j.
        self._entries, self._pairs, self._is_matrix = entries, pairs, is_matrix
        self._labels = entries._labels
        self.feature_names = self._labels.grouping.names(entries.input_names)
        self.prediction, self.base_value = entries.prediction, entries.base_value

    @cached_property
    def mean(self) -> Array:
        """(P, D, D): the posterior means. With chosen pairs it is (P, pairs)."""
        return self._laid_out(self._entries.mean)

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
        """The posterior variances, in the shape of `mean`."""
        return self._laid_out(self._entries.variance)

    @property
    def index(self) -> Any:
        """The index of the pandas table that was explained, or None."""
        return self._entries.index

    @property
    def is_outside(self) -> np.ndarray:
        """(P,): as in `Attributions`."""
        return self._entries.is_outside

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, rows: Any) -> "Interactions":
        return Interactions(self._entries[rows], self._pairs, self._is_matrix)

    def _for_output(self, position: int) -> "Interactions":
        return Interactions(self._entries.output(position), self._pairs, self._is_matrix)

    def _summary(self, of: Summary) -> Array:
        return self._laid_out(self._entries._summary(of))

    def _laid_out(self, values: Array) -> Array:
        if not self._is_matrix:
            return values
        first, second = self._pairs.T
        columns = np.empty((len(self.feature_names),) * 2, dtype=np.intp)
        columns[first, second] = columns[second, first] = np.arange(len(first))
        return values[:, columns]

    def _keys(self) -> dict[str, Any]:
        names = np.array(self.feature_names, dtype=object)
        first, second = (names[:, None], names) if self._is_matrix else names[self._pairs.T]
        return {"feature": first, "other": second}

    def _table(self) -> PrintedTable:
        """The largest entries of the first rows."""
        head, names = self._entries[:PRINTED_ROWS], self.feature_names
        how_many, headings = self._rows_shown()
        top, rest = split_largest(np.abs(head.mean).sum(axis=0), _PRINTED_PAIRS)
        means, stds = head.mean[:, top], None if self.uncertainty == "none" else head.std[:, top]
        cells, rows = estimate_cells(means, stds), []
        for k, (i, j) in enumerate(self._pairs[top]):
            rows.append([names[i], "(alone)" if i == j else names[j], *cells[:, k]])
        if len(rest):
            rows.append([f"{len(rest):,} smaller entries"])
        title = f"Shapley interactions of {how_many}"
        return self._printed(["feature", "with", *headings], rows, title)


def entries_of(result: Interactions) -> tuple[Attributions, Indices]:
    """Each pair once, as a column, and the pairs' positions (columns, 2)."""
    return result._entries, result._pairs
