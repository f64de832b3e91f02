"""The game v(u) = Var E[F | X_u], and where its values lie in an array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpattr._support.types import Array, Indices


@dataclass(frozen=True, eq=False)
class Game:
    """A player is a feature or a group, and a coalition u is a mask of the players.

    An array of the game's values has these rows: the variance V; v(u) for each of `closed`;
    V - v(u) for each of `complements`; and each player's Shapley value.
    """

    n_players: int
    #: For each of the copula's latents.
    players: Indices
    #: (pairs, 2): those that get a second-order index.
    pairs: Indices

    @cached_property
    def closed(self) -> np.ndarray:
        """Each player alone, and then each pair."""
        alone = np.eye(self.n_players, dtype=bool)
        return np.vstack([alone, alone[self.pairs].any(axis=1)])

    @cached_property
    def complements(self) -> np.ndarray:
        return ~np.eye(self.n_players, dtype=bool)

    @property
    def closed_rows(self) -> slice:
        return slice(1, 1 + len(self.closed))

    @property
    def total_rows(self) -> slice:
        return slice(self.closed_rows.stop, self.closed_rows.stop + self.n_players)

    @property
    def shapley_rows(self) -> slice:
        return slice(self.total_rows.stop, self.size)

    @property
    def size(self) -> int:
        return 1 + len(self.closed) + 2 * self.n_players

    def indices(self, values: Array) -> Array:
        """The same rows as shares of the variance, with each pair's own part alone. V stays."""
        indices = values * _reciprocal(values[:1])
        indices[0], alone = values[0], indices[1 : 1 + self.n_players]
        indices[1 + self.n_players : self.closed_rows.stop] -= alone[self.pairs].sum(axis=1)
        # Their sum is an estimate of V too, and this makes it exactly 1.
        shapley = values[self.shapley_rows]
        indices[self.shapley_rows] = shapley * _reciprocal(shapley.sum(axis=0))
        return indices


def _reciprocal(variance: Array) -> Array:
    """A constant function has nothing to share out, so its indices are 0."""
    return np.divide(1, variance, out=np.zeros(variance.shape), where=variance > 0)
