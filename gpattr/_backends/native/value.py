"""Driving src_c/value/."""

from collections.abc import Callable
from functools import partial

from gpattr._backends.native import _core
from gpattr._backends.native._core import Task
from gpattr._backends.native.driver import Arrays, Driver
from gpattr._backends.native.packed_basis import foreign_leaf
from gpattr._backends.native.processor import launch
from gpattr._posterior import Component, LinearBasis, Moments
from gpattr._rules import Batch, Rule


class ValueDriver(Driver):
    def lacks(self, rule: Rule, component: Component) -> object | None:
        basis = component.basis
        return basis if isinstance(basis, LinearBasis) else foreign_leaf(basis)

    def tile(self, rule: Rule, component: Component, M: int, with_A: bool) -> int:
        return self._models.tile_of_A(1, component.basis.size) if with_A else 32

    def _rest_of_prior(
        self, rule: Rule, component: Component, batch: Batch
    ) -> Callable[[Moments], None] | None:
        return None if component.prior is None else partial(rule.add_prior, component, batch)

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
        points = component.to_inputs(batch.points)
        if points.shape[1] != component.basis.n_inputs:
            raise ValueError("The model's inputs do not match its basis functions.")
        routine = partial(model.values, component.scale, points, *arrays)
        tile = self.tile(rule, component, 1, task != Task.MEANS)
        return launch(routine, task, len(batch), tile, n_threads)
