"""Telling copies of a row from repeated measurements."""

import numpy as np

from gpattr._support.types import Array, Indices

#: Agreement is put down to copying when it is this many times as common as chance would make it.
_BEYOND_CHANCE = 3
#: If two measurements agree with more than this chance, y is coarse, as a score from 1 to 5 is.
_COARSE = 0.05
#: With this many rows to a setting, on a grid that the rows could fill, repeats are by design.
_ROWS_BY_DESIGN = 4


def without_copies(X: Array, y: Array) -> Indices:
    """The rows to fit: the first of each set that is equal in X and y, and so is one measurement.

    A fit would take copies for proof that there is no noise. Rows that share X alone are
    replicates, and measure the noise. Where y is rounded they can agree by chance, and all count.
    """
    everything = np.arange(len(y))
    if len(values := np.unique(y)) == len(y):
        return everything
    setting = np.unique(X, axis=0, return_inverse=True)[1].ravel()
    _, first, copies = np.unique(np.c_[setting, y], axis=0, return_index=True, return_counts=True)
    rows_at = np.bincount(setting)
    if len(y) >= _ROWS_BY_DESIGN * len(rows_at):
        if np.sum([np.log(len(np.unique(column))) for column in X.T]) <= np.log(len(y)):
            return everything
    is_replicate = np.diff(setting[first]) == 0
    if not is_replicate.any():
        return np.sort(first)
    # The chance of a tie is about y's last digit, over twice the usual gap between replicates.
    chance = np.diff(values).min() / 2 / np.median(np.diff(y[first])[is_replicate])
    agreeing = np.sum(copies * (copies - 1))
    disagreeing = np.sum(rows_at * (rows_at - 1)) - agreeing
    if agreeing * (1 - chance) <= _BEYOND_CHANCE * chance * disagreeing:
        return everything
    # Where a coarse y disagrees, the counts of its values are what gives their mean.
    is_mixed = np.isin(setting, setting[first[1:][is_replicate]]) & (chance > _COARSE)
    return np.union1d(first, everything[is_mixed])
