"""True answers to gpattr's questions, from a function's values alone.

f maps (..., D) to (...). The points are (P, D), the background (M, D), and its weights (M,).
"""

from math import comb

import numpy as np

_FIRST_SEGMENTS, _MOST_HALVINGS = 16, 24
#: A segment of a path is halved until it is smooth to this share of the range of f.
_TOLERANCE = 1e-8


def _moves(f, start, end):
    """(2, S, D): the change in f as each feature moves in turn, first to last and last to first."""
    changes = np.empty((2, *start.shape))
    features = range(start.shape[1])
    for change, order in zip(changes, (features, reversed(features)), strict=True):
        here = start.copy()
        before = f(here)
        for j in order:
            here[:, j] = end[:, j]
            after = f(here)
            change[:, j], before = after - before, after
    return changes


def integrated_gradients(f, points, background, weights):
    """(P, D), by adding up each feature's small moves along the straight paths.

    That takes no derivative, so it holds across any kink, and across a step in one feature.
    """
    P, D = points.shape
    times = np.linspace(0, 1, _FIRST_SEGMENTS + 1)[:, None, None, None]
    knots = background + times * (points[:, None] - background)
    start, end = knots[:-1].reshape(-1, D), knots[1:].reshape(-1, D)
    path = np.tile(np.arange(P * len(background)), _FIRST_SEGMENTS)
    scale, sums = np.ptp(f(knots)), np.zeros((P * len(background), D))
    whole = _moves(f, start, end)
    for _ in range(_MOST_HALVINGS):
        middle = (start + end) / 2
        left, right = _moves(f, start, middle), _moves(f, middle, end)
        halves = left + right
        # Where f is smooth, halving hardly moves the two orders' mean, and halves their gap.
        shift, gap = (halves - whole).mean(axis=0), np.subtract(*(2 * halves - whole))
        is_rough = np.maximum(np.abs(shift), np.abs(gap)).max(axis=1) > _TOLERANCE * scale
        # It also quarters the mean's error, which Richardson's step removes.
        np.add.at(sums, path[~is_rough], (halves.mean(axis=0) + shift / 3)[~is_rough])
        start, middle, end = start[is_rough], middle[is_rough], end[is_rough]
        start, end = np.vstack([start, middle]), np.vstack([middle, end])
        whole, path = np.hstack([left[:, is_rough], right[:, is_rough]]), np.tile(path[is_rough], 2)
        if not len(path):
            break
    np.add.at(sums, path, whole.mean(axis=0))
    return weights @ sums.reshape(P, -1, D)


def shapley(f, points, background, weights):
    """(P, D): interventional values, from every coalition."""
    D = points.shape[1]
    members = (np.arange(2**D)[:, None] >> np.arange(D) & 1).astype(bool)
    worth = np.array([f(np.where(members[:, None], x, background)) @ weights for x in points])
    shares = np.array([1 / (D * comb(D - 1, size)) for size in range(D)])
    values = np.empty(points.shape)
    for j in range(D):
        without = np.flatnonzero(~members[:, j])
        gains = worth[:, without + 2**j] - worth[:, without]
        values[:, j] = gains @ shares[members[without].sum(axis=1)]
    return values


def effects(f, points, background, weights):
    """(P, D): the partial dependence on each feature, at each point's value of it."""
    alone = np.eye(points.shape[1], dtype=bool)[:, None]
    return f(np.where(alone, points[:, None, None], background)) @ weights
