"""Linear functions, in which a player gets the same whoever else has moved."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpattr._rules.rule import Batch
from gpattr._rules.shapley.game import Columns, Players
from gpattr._support.types import Array


@dataclass(frozen=True, eq=False)
class LinearGame:
    """Every column is linear in the mean step, so this takes a whole batch at once."""

    #: (columns, E): 1 where a column is the value or the main effect of an encoded column's player.
    membership: sparse.csr_array
    matrix: Array | None

    @classmethod
    def of(cls, players: Players, columns: Columns) -> "LinearGame":
        alone = np.flatnonzero((columns.second < 0) | (columns.second == columns.first))
        rows, encoded = np.nonzero(columns.first[alone, None] == players.of_encoded)
        shape = len(columns.first), len(players.of_encoded)
        ones = sparse.csr_array((np.ones(len(rows)), (alone[rows], encoded)), shape=shape)
        return cls(ones, players.matrix)

    def of_slopes(self, slopes: Array, batch: Batch) -> Array:
        """(P, columns, N), for N functions with these slopes (K, N) in the inputs."""
        slopes = slopes if self.matrix is None else self.matrix.T @ slopes
        steps = batch.shares @ (batch.points[:, None] - batch.baselines)
        gains = steps.T[:, :, None] * slopes[:, None]
        summed = self.membership @ gains.reshape(len(gains), gains[0].size)
        return summed.reshape(len(summed), *gains.shape[1:]).swapaxes(0, 1)

    def prior_root(self, stds: Array, batch: Batch) -> Array:
        """U with B = UUᵀ, for slopes that are independent with these stds (K,)."""
        return self.of_slopes(np.diag(stds)[:, stds > 0], batch)
