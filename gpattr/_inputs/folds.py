"""Dividing a table's rows into folds, for cross-validation."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._inputs.cells import as_codes
from gpattr._inputs.reading import Column, cells_of
from gpattr._support.types import Array, Indices

#: The rows to fit, and the rows to predict.
Split = tuple[Indices, Indices]


def group_equal_rows(columns: Sequence[NDArray[Any]]) -> Indices:
    """Each row's group, numbered from 0. Two rows are in one group if they are equal."""
    n_rows = len(columns[0])
    groups = np.zeros(n_rows, np.int64)
    # None cannot be sorted. No level is the empty text, so that stands for a missing one.
    categories = [np.where(c == np.array(None), "", c) for c in columns if c.dtype == object]
    for column in [*categories, *(column for column in columns if column.dtype != object)]:
        if groups.max() + 1 < n_rows:
            own = np.unique(column, return_inverse=True)[1]
            groups = np.unique(groups * n_rows + own, return_inverse=True)[1]
    return groups


def splits_of(cv: Any, X: Any, y: Array, columns: Sequence[Column]) -> list[Split]:
    """`cv` is a number of folds, a splitter, or the splits. `columns` are X's features."""
    rows = np.arange(len(y))
    if isinstance(cv, numbers.Integral) and int(cv) >= 2:
        folds = _choose_folds(columns, int(cv))
        return [(rows[folds != k], rows[folds == k]) for k in range(cv)]
    if isinstance(cv, (str, bytes)) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            "cv must be a number of folds from 2, a scikit-learn splitter, or (train, test) pairs "
            f"of row positions; got {cv!r}."
        )
    pairs = list(cv.split(X, y) if hasattr(cv, "split") else cv)
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
        tested = np.concatenate([test for _, test in splits])
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f"cv must give (train, test) pairs of positions among {len(y):,} rows: {error}."
        ) from error
    if not np.array_equal(np.sort(tested), rows):
        raise ValueError("cv must test every row exactly once, as KFold and GroupKFold do.")
    if any(np.isin(test, train).any() or not (train.size and test.size) for train, test in splits):
        raise ValueError("Each split of cv needs some rows to fit, and other rows to test.")
    return splits


def _choose_folds(columns: Sequence[Column], n_folds: int) -> Indices:
    """Each row's fold. Equal rows share one, or a model would be tested on what it has seen."""
    coded = [(c, []) if c.dtype != object else as_codes(c) for c in map(cells_of, columns)]
    groups = group_equal_rows([codes for codes, _ in coded])
    first = np.unique(groups, return_index=True)[1]
    if len(first) < n_folds:
        why = "" if len(first) == len(groups) else " with different features"
        raise ValueError(
            f"{n_folds:,} folds need as many rows{why}, and there are only {len(first):,}. "
            "Ask for fewer folds."
        )
    # The groups are shuffled, sorted by their rarest level, and dealt out like cards. So a level's
    # rows go to different folds, and each fit sees it if it can.
    size, rarest = np.full(len(first), np.inf), np.zeros(len(first))
    for position, (codes, levels) in enumerate(coded):
        if levels:
            own = codes[first].astype(np.intp)
            counts = np.bincount(own)[own]
            rarest = np.where(counts < size, own * len(coded) + position, rarest)
            size = np.minimum(size, counts)
    order = np.lexsort((np.random.default_rng(0).permutation(len(first)), rarest))
    return np.argsort(order)[groups] % n_folds
