"""The game v(u) = Var E[F | X_u], and where its values lie in an array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpattr._support.types import Array, Indices


@dataclass(frozen=True, eq=False)
class Game:
    """A player is a feature or a group, and a coalition u is a mask of the players.

    An array of the game's values has these rows: each player's v(i), each one's V - v(all but i),
    each one's Shapley value, each pair's v(i, j) - v(i) - v(j), and last the variance V.
    """

    n_players: int
    #: For each of the copula's latents.
    players: Indices
    #: (pairs, 2): those that get a second-order index.
    pairs: Indices

    @cached_property
    def alone(self) -> np.ndarray:
        return np.eye(self.n_players, dtype=bool)

    @cached_property
    def in_pairs(self) -> np.ndarray:
        return self.alone[self.pairs[:, 0]] | self.alone[self.pairs[:, 1]]

    @property
    def coalitions(self) -> np.ndarray:
        """Those that `values` takes."""
        return np.vstack([self.alone, ~self.alone, self.in_pairs, self.alone.any(axis=0)])

    @property
    def size(self) -> int:
        return 3 * self.n_players + len(self.pairs) + 1

    @property
    def rows(self) -> tuple[slice, slice, slice, slice]:
        """Of the first-order indices, the totals, the Shapley effects and the pairs."""
        D = self.n_players
        return slice(0, D), slice(D, 2 * D), slice(2 * D, 3 * D), slice(3 * D, -1)

    def values(self, at_coalitions: Array, shapley: Array) -> Array:
        D = self.n_players
        alone, others, pairs, variance = np.split(at_coalitions, [D, 2 * D, -1])
        pairs = pairs - alone[self.pairs].sum(axis=1)
        return np.concatenate([alone, variance - others, shapley, pairs, variance])

    def indices(self, values: Array) -> Array:
        """The values as shares of the variance, which stays as it is."""
        indices = np.vstack([values[:-1] * _reciprocal(values[-1]), values[-1]])
        # The sum of the Shapley values is an estimate of V too, and with it they sum to 1.
        indices[self.rows[2]] = as_shares(values[self.rows[2]])
        return indices


def as_shares(values: Array) -> Array:
    return values * _reciprocal(values.sum(axis=0))


def _reciprocal(variance: Array) -> Array:
    """A constant function has nothing to share out, so its indices are 0."""
    return np.divide(1, variance, out=np.zeros(variance.shape), where=variance > 0)
