"""Random features. exp(iv·x) is a product over the players, whatever map comes before it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpattr._posterior import FourierBasis
from gpattr._rules.shapley import owen
from gpattr._rules.shapley.game import Columns, Game, Move, Players
from gpattr._rules.shapley.quadrature import STEEPEST, nodes_needed
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices


@dataclass(frozen=True, eq=False)
class WaveGame(Game):
    players: Indices
    owners: Players
    basis: FourierBasis

    @cached_property
    def _encoded_frequencies(self) -> Array:
        V, matrix = self.basis.frequencies, self.owners.matrix
        return (V if matrix is None else V @ matrix).T

    def of_basis(self, active: Indices, columns: Columns, move: Move) -> Array:
        V, owner = self._encoded_frequencies, self.owners.of_encoded
        moving = np.flatnonzero(np.isin(owner, active))
        slots = np.searchsorted(active, owner[moving])
        A = np.zeros((len(columns.first), V.shape[1]), dtype=complex)
        for baseline, start, share in zip(move.baselines, move.starts, move.shares, strict=True):
            sine, cosine, _ = self.basis.waves(start[None], self.basis.origin)
            phases = np.zeros((len(active), V.shape[1]))
            np.add.at(phases, slots, V[moving] * (move.point - baseline)[moving, None])
            for part in blocks(V.shape[1], 6 * max(len(active), len(A))):
                theta = phases[:, part]
                table = np.stack(
                    [np.ones(theta.shape), np.exp(1j * theta), np.expm1(1j * theta)], 1
                )
                spread = np.minimum(np.abs(theta), STEEPEST).sum(axis=0).max()
                found = owen.integrate(table[:, None], columns, nodes_needed(len(active), spread))
                A[:, part] += share * found * (cosine + 1j * sine)[:, part]
        return np.hstack([A.imag, A.real])
