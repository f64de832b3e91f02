"""Shapley values and interactions from a model's predictions at every coalition."""

from itertools import product
from math import factorial

import numpy as np


def functionals(n_players):
    """The coalitions (2ⁿ, n), and their weights in the values (n, 2ⁿ) and the matrix (n, n, 2ⁿ)."""
    is_in = np.array(list(product([False, True], repeat=n_players)))
    sign = np.where(is_in, 1.0, -1.0)

    def index(*players):
        others = n_players - len(players)
        sizes = np.delete(is_in, players, axis=1).sum(axis=1)
        shares = [factorial(s) * factorial(others - s) / factorial(others + 1) for s in sizes]
        return sign[:, players].prod(axis=1) * shares

    everyone = range(n_players)
    values = np.array([index(i) for i in everyone])
    matrix = np.array(
        [[index(i, j) / 2 if i != j else 0 * values[i] for j in everyone] for i in everyone]
    )
    matrix[everyone, everyone] = values - matrix.sum(axis=1)
    return is_in, values, matrix


def by_enumeration(points, background, players=None):
    """Rows Z, and L with L f(Z) the values (P, n, len(Z)) and the matrices (P, n, n, len(Z)).

    `players` has each feature's player.
    """
    players = np.arange(points.shape[1]) if players is None else np.asarray(players)
    is_in, values, matrix = functionals(players.max() + 1)
    Z = np.where(is_in[:, players], points[:, None, None], background[None, :, None])
    own = np.eye(len(points)).repeat(len(background), axis=1) / len(background)
    L, pairs = (np.einsum("pq,...s->p...qs", own, weights) for weights in (values, matrix))
    return (
        Z.reshape(-1, len(players)),
        L.reshape(*L.shape[:2], -1),
        pairs.reshape(*pairs.shape[:3], -1),
    )
