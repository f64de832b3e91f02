"""Driving src_c/shapley/. Games that it lacks are added from NumPy."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._backends.native._core import Routine, Task
from gpattr._backends.native.families import FamilyDriver
from gpattr._backends.native.launch import Job
from gpattr._backends.native.packed_games import PackedGames, pack_games
from gpattr._backends.native.prepared import power_of_two
from gpattr._posterior import MixingMap, Moments
from gpattr._rules import Batch, Shapley
from gpattr._support.memory import BLOCK_VALUES, blocks
from gpattr._support.types import Array

#: Columns and players in a tile, each of which has up to 1 KB of scratch memory.
_MAX_IN_A_TILE = 2**12
#: Multiply-adds in a tile. With more, a few points could not be shared between threads.
_MAX_WORK = 2**30
_SECONDS_BY_PAIR_WORK = 4e-10


class ShapleyDriver(FamilyDriver[Shapley]):
    @property
    def _games(self) -> PackedGames:
        summands, columns = self.rule.summands(self.component), self.rule.columns
        return self.models.cache.get(summands, None, lambda: pack_games(summands.games, columns))

    def _needs_numpy(self) -> bool:
        return bool(self._games.others) or self.rule.summands(self.component).slopes is not None

    def lacks(self) -> object | None:
        if not self._games.others:
            return None
        if isinstance(self.component.inputs, MixingMap):
            return self.component.inputs.cause.split(",")[0]
        return self.component.basis.kernel or "random features after PCA"

    def serves(self) -> bool:
        return True

    def general_tile(self, M: int, with_A: bool) -> int:
        games, G, N = self._games, self.rule.n_columns, self.component.basis.size
        if games.others:
            return 1
        by_cache = self.models.tile_of_A(G, N) if with_A else 32
        by_scratch = _MAX_IN_A_TILE // (G + games.max_players)
        return power_of_two(min(by_cache, by_scratch, _MAX_WORK // (1 + M * N * games.work)))

    def _has_prior_in_numpy(self) -> bool:
        return self.component.prior is not None and self._needs_numpy()

    def _add_numpy_prior(self, batch: Batch, out: Moments) -> None:
        self.rule.add_prior(self.component, batch, out, games=self._games.others)

    def _suits_single(self) -> bool:
        # One row's trial says nothing of the far smaller variances of pairs.
        return self.rule.is_complete and super()._suits_single()

    def seconds_for_a_summed_pair(self, M: int) -> float | None:
        if self._needs_numpy() or not self.rule.is_complete or not self.component.has_prior:
            return None
        return _SECONDS_BY_PAIR_WORK * M * M * self._games.pair_work

    def summed_prior(self, batch: Batch, weights: Array, n_threads: int) -> Array:
        component, sums = self.component, np.empty((len(batch), self.rule.n_columns))
        job = Job(self.models.without_factor(component), Task.VARIANCES, n_threads, sums)
        job.weight_sets = np.ascontiguousarray(weights[:, None])
        work = len(batch) * batch.n_baselines**2 * self._games.pair_work
        job.launch(Routine.SHAPLEY_COHORT, len(batch), 1, work, **self._arguments(batch))
        return sums.sum(axis=0)

    def run_general(self, job: Job, batch: Batch) -> int:
        rule, component, others, mean = self.rule, self.component, self._games.others, job.mean_out
        if not self._needs_numpy():
            return self._launch(job, batch, None)
        assert mean is not None
        if job.extra_out is None:
            status = self._launch(job, batch, None)
            mean += rule.of_weights(component, batch, others)
            return status
        # The other games' A is large, so it is made for a few tiles at a time.
        M, status = batch.n_baselines, 0
        tile = self.general_tile(M, True)
        size = max(1, BLOCK_VALUES // rule.values_in_A(component, M) // tile) * tile
        for rows in blocks(len(batch), 1, size):
            A = rule.of_basis(component, batch[rows], others)
            part = replace(job, mean_out=mean[rows], extra_out=job.extra_out[rows])
            status |= self._launch(part, batch[rows], A)
            mean[rows] += np.einsum("pgn,n->pg", A, component.weights)
        return status

    def _launch(self, job: Job, batch: Batch, A: Array | None) -> int:
        component, games, M = self.component, self._games, batch.n_baselines
        n_rows = component.basis.size
        if job.task in (Task.VARIANCES, Task.COVARIANCES) and component.has_prior:
            # For each baseline, B costs about as much as this many more rows.
            n_rows += (M + 8) * min(games.max_players, 32) // 4
        return job.launch(
            Routine.SHAPLEY,
            len(batch),
            self.general_tile(M, job.task != Task.MEANS),
            work=M * n_rows * games.work // 8,
            A=A,
            **self._arguments(batch),
        )

    def _arguments(self, batch: Batch) -> dict[str, Any]:
        return {"games": self._games.games, **self.in_inputs(batch)}
