"""Orthonormal functions of the independent latents: products of one-latent functions."""

import numpy as np
from scipy.special import ndtr

from gpattr._explain.sensitivity.game import Game
from gpattr._inputs.distributions.copula import Copula
from gpattr._inputs.distributions.marginals import Marginal, middles
from gpattr._support.types import Array, Indices

#: The one-latent functions in all, and the limits on each latent's share of them.
_FUNCTIONS, _FEWEST_EACH, _MOST_EACH = 256, 3, 16
#: A category of up to this many levels gets a function for each.
_MOST_LEVELS = 48
_MOST_FACTORS = 4
#: A product is added if it lies this many standard errors from 0, and so many at a time.
_SIGNIFICANT, _ADDED_AT_ONCE = 4.5, 64


class Products:
    """Conditioning on a coalition keeps a product if it knows all its latents, and else gives 0."""

    def __init__(self, copula: Copula, game: Game) -> None:
        self._game = game
        self._latents = np.setdiff1d(np.arange(len(copula.latents)), copula.dependent)
        self._marginals = [copula.latents[j] for j in self._latents]
        count = int(np.clip(_FUNCTIONS // max(len(self._latents), 1), _FEWEST_EACH, _MOST_EACH))
        self._tables = [_orthonormal(marginal, count) for marginal in self._marginals]
        #: The latent of each one-latent function. The first is the constant 1, which has none.
        self._owners = np.r_[-1, np.repeat(self._latents, list(map(len, self._tables)))]
        #: (terms, factors): positions among those functions, in falling order.
        self._terms = np.zeros((len(self._owners) - 1, _MOST_FACTORS), dtype=np.intp)
        self._terms[:, 0] = np.arange(1, len(self._owners))

    def __len__(self) -> int:
        return len(self._terms)

    def __call__(self, scores: Array) -> Array:
        """(terms, P)."""
        factors = self._factors(scores)
        values = factors[self._terms[:, 0]]
        for column in self._terms.T[1:]:
            values[column > 0] *= factors[column[column > 0]]
        return values

    def grow(self, scores: Array, residual: Array) -> bool:
        """Add the products of a term and one more factor that most resemble the residual."""
        weighted, factors = self(scores) * residual, self._factors(scores)
        sums = weighted @ factors.T
        # A sum over its own standard error, which heavy tails cannot inflate.
        sizes = np.abs(sums) * (sums**2 > _SIGNIFICANT**2 * (weighted**2 @ (factors**2).T))
        sizes[(self._owners[self._terms][..., None] == self._owners).any(axis=1)] = 0
        sizes[self._terms[:, -1] > 0] = 0
        best = np.argsort(-sizes, axis=None, kind="stable")[: 2 * _ADDED_AT_ONCE]
        parents, added = np.unravel_index(best[sizes.flat[best] > 0], sizes.shape)
        new = np.sort(np.column_stack([self._terms[parents, :-1], added]))[:, ::-1]
        before, terms = len(self), np.vstack([self._terms, new])
        self._terms = terms[np.sort(np.unique(terms, axis=0, return_index=True)[1])]
        return len(self) > before

    def game_weights(self) -> Array:
        """(game.size, terms): the game's values for each term alone."""
        game, latents = self._game, self._owners[self._terms]
        players = np.where(latents >= 0, game.players[latents], -1)
        needs = (players[..., None] == np.arange(game.n_players)).any(axis=1).T * 1.0
        return game.values(1.0 * (~game.coalitions @ needs == 0), needs / needs.sum(axis=0))

    def _factors(self, scores: Array) -> Array:
        each = zip(self._tables, self._marginals, ndtr(scores.T[self._latents]), strict=True)
        found = [table[:, marginal.cells_of(uniform)] for table, marginal, uniform in each]
        return np.vstack([np.ones(len(scores)), *found])


def _orthonormal(marginal: Marginal, count: int) -> Array:
    """(functions, cells), with mean 0: from the values and their squares, and then the ranks."""
    masses, root = marginal.masses, np.sqrt(marginal.masses)[:, None]
    values = marginal.rows - masses @ marginal.rows
    values = values[:, _varying(values)[:_MOST_LEVELS]]
    values /= np.abs(values).max(axis=0)
    ranks = np.polynomial.legendre.legvander(2 * middles(marginal.edges) - 1, count + 2)
    # Where values are even in rank, the low powers of the rank would repeat them.
    columns = np.column_stack([ranks[:, 0], values, values[:, :1] ** 2, ranks[:, 3:]])
    orthonormal = np.linalg.qr(root * columns[:, : 1 + max(count, values.shape[1])])[0]
    return np.ascontiguousarray((orthonormal[:, 1:] / root).T)


def _varying(values: Array) -> Indices:
    return np.flatnonzero(np.ptp(values, axis=0) > 0)
