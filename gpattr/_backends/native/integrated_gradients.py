"""Driving src_c/integrated_gradients/."""

from functools import partial

from gpattr._backends.native import _core
from gpattr._backends.native._core import Status, Task
from gpattr._backends.native.driver import Arrays, Driver, launch_for
from gpattr._backends.native.packed_basis import foreign_leaf
from gpattr._backends.native.prepared import power_of_two
from gpattr._posterior import Component
from gpattr._rules import Batch, Rule
from gpattr._rules.paths import Paths
from gpattr._rules.slopes import SlopeRule
from gpattr._support.types import Array
from gpattr.kernels import Kernel, Linear
from gpattr.kernels._protocol import DotProduct, has_one_peak

#: Path integrals in a tile of means. Ctrl-C waits for a tile.
_MOST_INTEGRALS = 2**20
#: The time of nested quadrature depends on the paths, so it must always be open to Ctrl-C.
_UNKNOWN_WORK = 2**40


class IntegratedGradientsDriver(Driver):
    def lacks(self, rule: Rule, component: Component) -> object | None:
        return foreign_leaf(component.basis)

    def tile(self, rule: Rule, component: Component, M: int, with_A: bool) -> int:
        basis = self._models.basis(component.basis)
        if not with_A and not basis.has_expression:
            return power_of_two(min(32, _MOST_INTEGRALS // (M * max(1, basis.n_basis))))
        if basis.has_expression or M > 1:
            # Such points are slow enough for small tiles, which threads share more evenly.
            return 1 if not with_A else 4 if basis.has_expression or M > 128 else 8
        return self._models.tile_of_A(rule.n_columns, basis.n_basis)

    def seconds_for_a_pair(self, rule: Rule, component: Component, M: int) -> tuple[float, float]:
        assert isinstance(rule, SlopeRule)
        terms, G, K = rule.prior_terms(component), rule.n_columns, component.basis.n_inputs
        return M * M * (
            sum(map(_seconds_for_two_paths, terms)) + 3e-10 * len(terms) * G * (G + K)
        ), 0

    def add_joint_prior(
        self, rule: Rule, component: Component, batch: Batch, rows_out: Array, n_threads: int
    ) -> None:
        assert isinstance(rule, SlopeRule)
        (Q, *block), G, M = rows_out.shape, rule.n_columns, batch.n_baselines
        if block != [G, len(batch), G] or len(batch) < Q:
            raise ValueError("rows_out must have a block for each pair of points.")
        if not rule.prior_terms(component):
            return
        model, paths = self._models.without_factor(component), _paths(rule, component, batch)
        work, tile = M * M * (G * G + 512), max(1, 64 // M**2)
        if self._models.basis(component.basis).has_nested_prior:
            work, tile = _UNKNOWN_WORK, 1
        routine = partial(model.path_pairs, paths, rows_out)
        _require_converged(launch_for(work, routine, Task.BASIS, Q * len(batch), tile, n_threads))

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
        assert isinstance(rule, SlopeRule)
        paths = _paths(rule, component, batch)
        tile = self.tile(rule, component, batch.n_baselines, task != Task.MEANS)
        routine = partial(model.gradients, paths, not rule.follows_paths, *arrays)
        basis, M, K = self._models.basis(component.basis), batch.n_baselines, paths.ends.shape[1]
        work = M * basis.n_basis * (K + 16) * (64 if basis.has_expression else 1)
        if task in (Task.VARIANCES, Task.COVARIANCES):
            work += M * M * (K * rule.n_columns // 8 + 64)
            work += _UNKNOWN_WORK * (basis.has_nested_prior and rule.follows_paths)
        return _require_converged(launch_for(work, routine, task, len(batch), tile, n_threads))


def _require_converged(status: int) -> int:
    if status & Status.UNCONVERGED:
        raise ValueError(
            "Quadrature cannot converge on a path from the baseline to a row of X: it crosses "
            "thousands of the kernel's periods or millions of its length scales. Check X for "
            "outliers, or choose a nearer baseline."
        )
    return status


def _seconds_for_two_paths(term: Kernel) -> float:
    if isinstance(term, DotProduct):
        return 0 if isinstance(term, Linear) else 5e-6
    return 5e-7 if has_one_peak(term) else 3e-4 * len([*term._leaves()])


def _paths(rule: SlopeRule, component: Component, batch: Batch) -> Paths:
    paths = rule.paths(component, batch)
    if paths.ends.shape[1] != component.basis.n_inputs:
        raise ValueError("The model's inputs do not match its basis functions.")
    return paths
