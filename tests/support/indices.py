"""Sensitivity indices straight from their definitions, by enumerating the coalitions."""

import math
from functools import cache
from itertools import combinations

import numpy as np

KINDS = "first_order", "total", "shapley"


def indices_of(game, D):
    """By kind, from v(u) for a tuple u of players. Its values may be arrays."""
    v, everyone = cache(lambda u: game(u) if u else 0.0), tuple(range(D))

    def shapley(i):
        others = [j for j in everyone if j != i]
        return sum(
            (v(tuple(sorted((*u, i)))) - v(u)) / (D * math.comb(D - 1, size))
            for size in range(D)
            for u in combinations(others, size)
        )

    V = v(everyone)
    pairs = [v((i, j)) - v((i,)) - v((j,)) for i, j in combinations(everyone, 2)]
    return {
        "first_order": np.array([v((i,)) for i in everyone]) / V,
        "total": np.array([V - v(everyone[:i] + everyone[i + 1 :]) for i in everyone]) / V,
        "shapley": np.array([shapley(i) for i in everyone]) / V,
        "pairs": np.array(pairs) / V,
        "variance": V,
    }


def on_grid(values, D):
    """For functions on a full grid of equally likely levels, (levels..., functions)."""

    def game(u):
        means = values.mean(axis=tuple(j for j in range(D) if j not in u))
        return means.var(axis=tuple(range(len(u))))

    return indices_of(game, D)


def linear_normal(weights, correlation):
    def game(u):
        reach = (correlation @ weights)[list(u)]
        return reach @ np.linalg.lstsq(correlation[np.ix_(u, u)], reach, rcond=None)[0]

    return indices_of(game, len(weights))


def assert_indices(result, expected, tolerance=0.003, member="of_mean"):
    """Three times the standard error that is promised."""
    for kind in KINDS:
        found = getattr(getattr(result, kind), member)
        np.testing.assert_allclose(found, expected[kind], rtol=0, atol=tolerance, err_msg=kind)
    variance = getattr(result.variance, member)
    np.testing.assert_allclose(variance, expected["variance"], rtol=tolerance)
