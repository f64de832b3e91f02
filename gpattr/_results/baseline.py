"""What a result shows of its baseline, which is less for a background once it is pickled."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpattr._inputs.baselines import Baseline, OwnBaselines
from gpattr._inputs.cells import as_codes
from gpattr._results.text import value_text
from gpattr._support.types import Array


class Typical(NamedTuple):
    """One feature's value in a baseline."""

    value: Any
    #: Whether it is the mean over a background's rows.
    is_mean: bool = False


@dataclass(frozen=True, eq=False)
class StoredBackground:
    """A background without its rows."""

    weights: Array | None
    typical: list[Typical] | None
    shown = None

    def take(self, rows: Any) -> "StoredBackground":
        return self


ShownBaseline: TypeAlias = Baseline | StoredBackground


def stored(baseline: ShownBaseline, is_category: list[bool]) -> ShownBaseline:
    if isinstance(baseline, OwnBaselines):
        return OwnBaselines(baseline.table.without_model())
    if isinstance(baseline, StoredBackground) or not baseline.is_background:
        return baseline
    # The typical values of one row would be that row.
    typical = typical_values(baseline, is_category) if baseline.n_baselines > 1 else None
    return StoredBackground(baseline.weights, typical)


def typical_values(baseline: ShownBaseline, is_category: list[bool]) -> list[Typical] | None:
    if isinstance(baseline, StoredBackground):
        return baseline.typical
    columns = zip(baseline.shown.reshape(-1, len(is_category)).T, is_category, strict=True)
    return [_typical(cells, baseline.weights, is_labels) for cells, is_labels in columns]


def _typical(cells: np.ndarray, weights: Array | None, is_category: bool) -> Typical:
    if len({value_text(cell, 15) for cell in cells}) == 1:
        return Typical(cells[0])
    numbers, levels = as_codes(cells)
    if is_category or levels:
        return Typical("mixed")
    present = ~np.isnan(numbers)
    shares = None if weights is None else weights[present]
    return Typical(np.average(numbers[present], weights=shares), is_mean=True)
