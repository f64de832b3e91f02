"""Orthonormal functions of the dependent latents: Hermite polynomials of degree 1 and 2.

In whitened scores w, knowing a coalition is knowing a projection Pw. So for g = aᵀw + wᵀMw,

    Var E[g | Pw] = aᵀPa + 2 tr(PMPM).
"""

import math
from itertools import permutations

import numpy as np
from scipy.linalg import solve_triangular

from gpattr._explain.sensitivity.game import Game
from gpattr._inputs.distributions.copula import Copula
from gpattr._inputs.distributions.joint import SobolSequence
from gpattr._support.memory import blocks
from gpattr._support.types import Array

#: The work on degree 2 grows with the fifth power of the latents.
_MOST_FOR_SQUARES = 12
#: Shapley values average over this many orders of the players and their reverses, or over all.
_ORDERS = 4096


class Hermite:
    def __init__(self, copula: Copula, game: Game) -> None:
        self._copula, self._game = copula, game
        d = self._d = len(copula.dependent)
        self._upper = np.triu_indices(d if d <= _MOST_FOR_SQUARES else 0)
        #: M = Σ coefficient · norm · (e_i e_jᵀ + e_j e_iᵀ)/2.
        self._norms = np.where(np.equal(*self._upper), math.sqrt(0.5), 1.0)[:, None]

    def __len__(self) -> int:
        return self._d + len(self._norms)

    def __call__(self, scores: Array) -> Array:
        """(terms, P)."""
        if not self._d:
            return np.empty((0, len(scores)))
        w = solve_triangular(self._copula.root, scores.T[self._copula.dependent], lower=True)
        i, j = self._upper
        return np.vstack([w, self._norms * (w[i] * w[j] - (i == j)[:, None])])

    def forms(self, coefficients: Array, rng: np.random.Generator) -> "Forms":
        """For S functions with these coefficients, (terms, S)."""
        game, root, d = self._game, self._copula.root, self._d
        own, masks = game.players[self._copula.dependent], game.coalitions
        _, firsts, rows = np.unique(masks[:, own], True, True, axis=0)
        projections = root.T @ self._copula.precision(masks[firsts][:, game.players]) @ root
        linear, squares = _shapley_operators(root, own, game.n_players, len(self) > d, rng)

        kernels = np.empty((len(firsts) + game.n_players, *coefficients.shape))
        kernels[:, :d] = np.vstack([projections, linear]) @ coefficients[:d]
        if len(self) > d:
            (i, j), M = self._upper, np.zeros((d, d, coefficients.shape[1]))
            M[i, j] = self._norms * coefficients[d:] / 2
            M += M.swapaxes(0, 1).copy()
            operators = [*(np.multiply.outer(P, P) for P in projections), *squares]
            for kernel, operator in zip(kernels, operators, strict=True):
                image = np.tensordot(operator, M, ((1, 3), (0, 1)))
                kernel[d:] = self._norms * (image[i, j] + image[j, i])
        return Forms(game, kernels, rows.ravel())


class Forms:
    """The game's values are quadratic in a function. These are their bilinear forms with g.

    There is a kernel for each distinct coalition, which `rows` picks, and then for each player.
    """

    def __init__(self, game: Game, kernels: Array, rows: np.ndarray) -> None:
        self._game, self._kernels, self._rows = game, kernels, rows

    def __call__(self, coefficients: Array) -> Array:
        """(game.size, S), between g and the functions with these coefficients."""
        values = np.einsum("kts,ts->ks", self._kernels, coefficients)
        return self._game.values(values[self._rows], values[-self._game.n_players :])


def _shapley_operators(
    root: Array, players: np.ndarray, n_players: int, has_squares: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each player's mean increase in P, and in P ⊗ P, when it joins those before it."""
    d, (present, own) = len(root), np.unique(players, return_inverse=True)
    if math.factorial(len(present)) <= 2 * _ORDERS:
        keys = np.array(list(permutations(range(len(present)))), dtype=np.float64)
    else:
        keys = SobolSequence(len(present), rng).take(_ORDERS)
        keys = np.vstack([keys, -keys])
    linear, squares = np.zeros((d, d, d)), np.zeros((d, d * d, d * d) if has_squares else (d, 0, 0))
    for rows in blocks(len(keys), d**3 if has_squares else d * d):
        orders = np.argsort(keys[rows][:, own], axis=1, kind="stable")
        # Step k adds the direction q_k to what is known.
        q = np.linalg.qr(root[orders].swapaxes(1, 2))[0].swapaxes(1, 2)
        by_latent = np.arange(len(orders)), np.argsort(orders, axis=1).T
        linear += q[by_latent].swapaxes(1, 2) @ q[by_latent]
        if has_squares:
            steps = (q[..., :, None] * q[..., None, :]).reshape(len(q), d, d * d)
            before_and_after = 2 * steps.cumsum(axis=1) - steps
            squares += steps[by_latent].swapaxes(1, 2) @ before_and_after[by_latent]
    shares = (players == np.arange(n_players)[:, None]) / len(keys)
    squares = np.tensordot(shares, squares, 1).reshape(-1, d, d, d, d)
    return np.tensordot(shares, linear, 1), squares
