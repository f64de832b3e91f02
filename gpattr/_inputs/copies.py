"""Telling copies of a row from repeated measurements."""

import math

import numpy as np

from gpattr._inputs.training import robust_spread
from gpattr._support.types import Array, Indices

#: Agreement is put down to copying when it is this many times as common as chance would make it.
_BEYOND_CHANCE = 3
#: If two measurements agree with more than this chance, y is coarse, as a score from 1 to 5 is.
_COARSE = 0.05
#: With this many rows to a setting, on a grid that the rows could fill, repeats are by design.
_ROWS_BY_DESIGN = 4
#: A rounded copy lies this near its original: in stds of y, and in stds of the columns of X.
_NEAR_IN_Y, _NEAR_IN_X = 1e-3, 0.1
#: With fewer columns than this, rows often lie that near by chance.
_FEWEST_COLUMNS = 4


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
    is_repetitive = len(y) >= _ROWS_BY_DESIGN * len(rows_at)
    if is_repetitive and math.prod(len(np.unique(column)) for column in X.T) <= len(y):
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


def without_copied_classes(X: Array, classes: Array) -> Indices:
    """The rows to fit. Classes often agree by chance, so repeats are copies only if all agree."""
    n_settings = len(np.unique(X, axis=0))
    if n_settings == len(X) or len(np.unique(np.c_[X, classes], axis=0)) > n_settings:
        return np.arange(len(X))
    return without_copies(X, classes)


def without_rounded_copies(X: Array, y: Array) -> Indices:
    """The rows to fit, less those that were entered a second time with other rounding.

    Such a pair shares a value of y that no third row is near, and has almost the same X.
    """
    varying = np.flatnonzero(np.ptp(X, axis=0) > 0)
    if len(varying) < _FEWEST_COLUMNS or len(y) < 3:
        return np.arange(len(y))
    order = np.argsort(y, kind="stable")
    is_near = np.r_[False, np.diff(y[order]) < _NEAR_IN_Y * robust_spread(y), False]
    pairs = np.flatnonzero(is_near[1:-1] & ~is_near[:-2] & ~is_near[2:])
    first, second = order[pairs], order[pairs + 1]
    gaps = (X[first] - X[second])[:, varying] / [robust_spread(X[:, j]) for j in varying]
    distances = np.linalg.norm(gaps, axis=1)
    is_copy = (distances > 0) & (distances < _NEAR_IN_X)
    return np.delete(np.arange(len(y)), np.maximum(first, second)[is_copy])
