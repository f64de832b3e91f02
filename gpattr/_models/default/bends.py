"""How far a warp would move Integrated Gradients, whose path is straight after the warp."""

from collections.abc import Callable

import numpy as np

from gpattr._support.types import Array

_PATHS, _STEPS = 32, 24

_OfRows = Callable[[Array], Array]


def bends(f: _OfRows, warp: _OfRows, X: Array, columns: list[int]) -> list[float]:
    """For these columns, the RMS change in the attribution. `f` is a function of the warped rows.

    The paths join rows of X, which must be in a random order. One is straight before the warp, and
    the other after it.
    """
    count = min(_PATHS, len(X) // 2)
    starts, ends = X[:count], X[count : 2 * count]
    times = np.linspace(0, 1, _STEPS + 1)[:, None, None]
    straight = _along(warp, starts + times * (ends - starts))
    bent = straight[0] + times * (straight[-1] - straight[0])
    moves = (_path_sums(f, straight, j) - _path_sums(f, bent, j) for j in columns)
    return [float(np.sqrt(np.mean(move**2))) for move in moves]


def _path_sums(f: _OfRows, paths: Array, column: int) -> Array:
    """(P,), from (steps + 1, P, K). The column takes each of its steps with the others halfway."""
    before, after = ((paths[:-1] + paths[1:]) / 2 for _ in range(2))
    before[..., column], after[..., column] = paths[:-1, :, column], paths[1:, :, column]
    return np.sum(_along(f, after) - _along(f, before), axis=0)[:, 0]


def _along(function: _OfRows, paths: Array) -> Array:
    return function(paths.reshape(-1, paths.shape[2])).reshape(*paths.shape[:2], -1)
