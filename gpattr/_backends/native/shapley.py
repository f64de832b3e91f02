"""Driving src_c/shapley/. Games that it lacks are added from NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Task
from gpattr._backends.native.driver import Arrays, Driver, launch_for
from gpattr._backends.native.packed_games import PackedGames, pack_games
from gpattr._backends.native.prepared import PreparedModels, power_of_two
from gpattr._posterior import Component, MixingMap, Moments
from gpattr._rules import Batch, Rule, Shapley
from gpattr._support.cache import Cache
from gpattr._support.memory import BLOCK_VALUES, blocks

#: Columns and players in a tile, each of which has up to 1 KB of scratch memory.
_MOST_IN_A_TILE = 2**12
#: Multiply-adds in a tile. With more, a few points could not be shared between threads.
_MOST_WORK = 2**30


class ShapleyDriver(Driver):
    def __init__(self, models: PreparedModels, tol: float | None) -> None:
        super().__init__(models, tol)
        self._packed = Cache()

    def _games(self, rule: Rule, component: Component) -> PackedGames:
        assert isinstance(rule, Shapley)
        games = rule.summands(component)
        return self._packed.get(games, None, lambda: pack_games(games.games, rule.columns))

    def lacks(self, rule: Rule, component: Component) -> object | None:
        if not self._games(rule, component).others:
            return None
        if isinstance(component.inputs, MixingMap):
            return component.inputs.cause.split(",")[0]
        return getattr(component.basis, "kernel", "random features after PCA")

    def serves(self, rule: Rule, component: Component) -> bool:
        return True

    def tile(self, rule: Rule, component: Component, M: int, with_A: bool) -> int:
        games, N = self._games(rule, component), component.basis.size
        most = self._models.tile_of_A(rule.n_columns, N) if with_A else 32
        most = min(most, _MOST_IN_A_TILE // (rule.n_columns + games.most_players))
        return (
            1 if games.others else power_of_two(min(most, _MOST_WORK // (1 + M * N * games.work)))
        )

    def _rest_of_prior(
        self, rule: Rule, component: Component, batch: Batch
    ) -> Callable[[Moments], None] | None:
        assert isinstance(rule, Shapley)
        others = self._games(rule, component).others
        if component.prior is None or (not others and rule.summands(component).slopes is None):
            return None
        return partial(rule.add_prior, component, batch, games=others)

    def _try(self, rule: Rule, component: Component) -> bool:
        # One row's trial says nothing of the far smaller variances of pairs.
        return rule.is_complete and super()._try(rule, component)

    def _run(
        self,
        model: _core.Model,
        task: int,
        rule: Rule,
        component: Component,
        batch: Batch,
        arrays: Arrays,
        n_threads: int,
    ) -> int:
        assert isinstance(rule, Shapley)
        games, M, N = self._games(rule, component), batch.n_baselines, component.basis.size
        weight_sets, mean, extra = arrays
        tile = self.tile(rule, component, M, task != Task.MEANS)
        has_prior = task in (Task.VARIANCES, Task.COVARIANCES) and component.has_prior
        work = M * (N + has_prior * (M + 8) * min(games.most_players, 32) // 4) * games.work // 8
        has_more = bool(games.others) or rule.summands(component).slopes is not None
        size, status = max(1, len(batch)), 0
        if has_more and task != Task.MEANS:
            size = max(1, BLOCK_VALUES // rule.values_in_A(component, M) // tile) * tile
        for rows in blocks(len(batch), 1, size):
            part, A = batch[rows], None
            starts, ends = component.to_inputs(part.baselines), component.to_inputs(part.points)
            if ends.shape[1] != component.basis.n_inputs:
                raise ValueError("The model's inputs do not match its basis functions.")
            if has_more and task != Task.MEANS:
                A = rule.of_basis(component, part, games.others)
            outputs = weight_sets, mean[rows], None if extra is None else extra[rows]
            routine = partial(
                model.shapley, games.games, component.scale, starts, batch.shares, ends, A, *outputs
            )
            status |= launch_for(work, routine, task, len(part), tile, n_threads)
            if A is not None:
                mean[rows] += np.einsum("pgn,n->pg", A, component.weights)
            elif has_more:
                mean[rows] += rule.of_weights(component, part, games.others)
        return status
