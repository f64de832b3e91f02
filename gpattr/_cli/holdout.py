"""Choosing the rows on which a model is tested."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._cli.imputing import filled, gaps_in
from gpattr._support.types import Indices

#: Fewer rows than this say nothing about a model.
_MIN_TEST_ROWS = 2
#: More than this add time, and no digit that is printed.
_MAX_TEST_ROWS = 20_000
#: Below this R², a model's attributions say little about the world.
POOR_R2 = 0.3


def row_kinds(columns: Sequence[NDArray[Any]]) -> Indices:
    """A number from 0 for each row, which it shares with just the rows that equal it."""
    n_rows = len(columns[0])
    kinds = np.zeros(n_rows, np.int64)
    # No level is empty, so that can stand for a gap.
    categories = [filled(column, "") for column in columns if column.dtype == object]
    for column in [*categories, *(column for column in columns if column.dtype != object)]:
        if kinds.max() + 1 < n_rows:
            own = np.unique(column, return_inverse=True)[1]
            kinds = np.unique(kinds * n_rows + own, return_inverse=True)[1]
    return kinds


def choose_test_rows(
    columns: Sequence[NDArray[Any]], share: float, seed: int
) -> NDArray[np.bool_] | None:
    """Mark about `share` of the rows; None if there are too few.

    Rows with the same features stay together, or the model would be tested on what it has seen.
    """
    n_rows = len(columns[0])
    kinds = row_kinds(columns)
    n_kinds = kinds.max() + 1
    rng = np.random.default_rng(seed)
    chosen = rng.permutation(n_kinds) < round(min(share, _MAX_TEST_ROWS / n_rows) * n_kinds)
    # A design with a few, much repeated settings has none to spare: its repeats are new trials.
    is_test = (
        chosen[kinds] if n_kinds >= min(20, n_rows) else rng.permutation(n_rows) < share * n_rows
    )
    for column in columns:
        if gaps_in(column)[~is_test].all():
            is_test &= gaps_in(column)  # Filling a column's gaps needs some of its values.
    for column in (column for column in columns if column.dtype == object):
        # A model cannot predict an unseen category.
        levels = row_kinds([column])
        is_test &= np.isin(levels, levels[~is_test]) | gaps_in(column)
    return is_test if _MIN_TEST_ROWS <= is_test.sum() <= n_rows - _MIN_TEST_ROWS else None
