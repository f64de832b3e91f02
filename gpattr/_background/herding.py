"""Herding: a few weighted vectors whose average is nearly zero, from their inner products alone."""

import numpy as np
from scipy.optimize import nnls

from gpattr._support.types import Array, Indices


def herd(gram: Array, size: int) -> tuple[Indices, Array]:
    """The positions of at most `size` vectors, and positive weights that sum to 1."""
    chosen = [int(gram.diagonal().argmin())]
    weights, length = _fit(gram, chosen)
    while len(chosen) < min(size, len(gram)):
        chosen.append(_best_addition(gram, chosen, weights, length))
        weights, length = _fit(gram, chosen)
    # An early choice may no longer be the best, so each is tried against another.
    for old in list(chosen) if len(chosen) > 1 else ():
        others = [position for position in chosen if position != old]
        others.append(_best_addition(gram, others, *_fit(gram, others)))
        if (fit := _fit(gram, others))[1] < 0.999 * length:  # A gain, not just rounding.
            chosen, (weights, length) = others, fit
    return np.array(chosen)[weights > 0], weights[weights > 0]


def _fit(gram: Array, chosen: list[int]) -> tuple[Array, float]:
    """The weights that make the average shortest, and its squared length."""
    own = gram[np.ix_(chosen, chosen)]
    # The ridge shares the weight between vectors that are equally good.
    root = np.linalg.cholesky(own + 1e-8 * (own.trace() + 1) * np.eye(len(own))).T
    # The last row asks for a sum of 1. Missing it only scales the solution.
    system, wanted = np.vstack([root, np.ones(len(own))]), np.append(np.zeros(len(own)), 1)
    weights = nnls(system, wanted, maxiter=100 * len(own))[0]
    weights /= weights.sum()
    return weights, float(weights @ own @ weights)


def _best_addition(gram: Array, chosen: list[int], weights: Array, length: float) -> int:
    """The vector g for which a blend (1 - t) r + t g with the average r is shortest."""
    gains = np.maximum(length - weights @ gram[chosen], 0)
    distances = np.maximum(gram.diagonal() - length + 2 * gains, 1e-300)
    steps = np.minimum(gains, distances) / distances
    falls = steps * (2 * gains - steps * distances)
    falls[chosen] = -np.inf
    return int(falls.argmax())
