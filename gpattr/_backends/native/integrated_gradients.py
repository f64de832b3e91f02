"""Driving src_c/integrated_gradients/."""

from collections.abc import Callable
from functools import partial

from gpattr._backends.native import _core
from gpattr._backends.native._core import Status, Task
from gpattr._backends.native.driver import Arrays, Driver, launch_for
from gpattr._backends.native.packed_basis import foreign_leaf, has_joint_prior
from gpattr._backends.native.prepared import PreparedModels, power_of_two
from gpattr._posterior import Component, Moments
from gpattr._rules import Batch, Rule
from gpattr._rules.integrated_gradients import prior
from gpattr._rules.paths import Paths
from gpattr._rules.slopes import SlopeRule
from gpattr._support.errors import SlowPathWarning, warn
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import DotProduct, has_one_peak

#: Path integrals in a tile of means. Ctrl-C waits for a tile.
_MOST_INTEGRALS = 2**20
_MANY_DOUBLE_INTEGRALS = 300


class IntegratedGradientsDriver(Driver):
    def __init__(self, models: PreparedModels, tol: float | None) -> None:
        super().__init__(models, tol)
        self._n_double_integrals = 0

    def lacks(self, rule: Rule, component: Component) -> object | None:
        return foreign_leaf(component.basis)

    def tile(self, rule: Rule, component: Component, M: int, with_A: bool) -> int:
        basis = self._models.basis(component.basis)
        if not with_A and not basis.has_expression:
            return power_of_two(min(32, _MOST_INTEGRALS // (M * max(1, basis.n_basis))))
        if basis.has_expression or M > 1:
            # Such a point is slow enough to pay for a tile of its own, and Ctrl-C need not wait.
            return 4 if with_A and M <= 32 else 1
        return self._models.tile_of_A(rule.n_columns, basis.n_basis)

    def _rest_of_prior(
        self, rule: Rule, component: Component, batch: Batch
    ) -> Callable[[Moments], None] | None:
        assert isinstance(rule, SlopeRule)
        terms = other_terms(rule, component)
        self._warn_of_double_integrals(terms, batch)

        def add(out: Moments) -> None:
            for term in terms:
                prior.add_at_each_point(term, rule.paths(component, batch), out)

        return add if terms else None

    def _warn_of_double_integrals(self, terms: list[Kernel], batch: Batch) -> None:
        """Say so once, when they have cost about a second."""
        M, before = batch.n_baselines, self._n_double_integrals
        slow = [t for t in terms if not isinstance(t, DotProduct) and (M > 1 or not t._stationary)]
        self._n_double_integrals += len(slow) * len(batch) * M**2
        if before < _MANY_DOUBLE_INTEGRALS <= self._n_double_integrals:
            warn(
                f"The prior variance of {slow[0]!r} needs a double integral for each pair of "
                'paths, which takes milliseconds in NumPy. uncertainty="none" avoids it.',
                SlowPathWarning,
            )

    def seconds_for_a_pair(self, rule: Rule, component: Component, M: int) -> tuple[float, float]:
        (native, others), G, K = (
            _pair_terms(rule, component),
            rule.n_columns,
            component.basis.n_inputs,
        )
        each = (5e-7 if has_one_peak(term) else 3e-4 * len([*term._leaves()]) for term in native)
        in_c = M * M * (sum(each) + 3e-10 * len(native) * G * (G + K))
        return in_c, sum(prior.seconds_for_a_pair(term, M, K) for term in others)

    def add_joint_prior(
        self, rule: Rule, component: Component, batch: Batch, rows_out: Array, n_threads: int
    ) -> None:
        assert isinstance(rule, SlopeRule)
        paths, (native, others) = _paths(rule, component, batch), _pair_terms(rule, component)
        (Q, *block), G = rows_out.shape, rule.n_columns
        if block != [G, len(batch), G] or len(batch) < Q:
            raise ValueError("rows_out must have a block for each pair of points.")
        if native:
            routine = partial(self._models.without_factor(component).path_pairs, paths, rows_out)
            # An expression's time depends on the paths, so it must always be open to Ctrl-C.
            is_quick, M = all(map(has_one_peak, native)), batch.n_baselines
            work, tile = (M * M * (G * G + 512), max(1, 64 // M**2)) if is_quick else (2**40, 1)
            _require_converged(
                launch_for(work, routine, Task.BASIS, Q * len(batch), tile, n_threads)
            )
        for term in others:
            prior.add_between_points(term, paths, rows_out)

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
        work += (
            M * M * (K * rule.n_columns // 8 + 64) * (task in (Task.VARIANCES, Task.COVARIANCES))
        )
        return _require_converged(launch_for(work, routine, task, len(batch), tile, n_threads))


def _require_converged(status: int) -> int:
    if status & Status.UNCONVERGED:
        raise ValueError(
            "Quadrature cannot converge on a path from the baseline to a row of X: it crosses "
            "thousands of the kernel's periods or millions of its length scales. Check X for "
            "outliers, or choose a nearer baseline."
        )
    return status


def _pair_terms(rule: Rule, component: Component) -> tuple[list[Kernel], list[Kernel]]:
    """Those whose B between two points is in C, and the others."""
    assert isinstance(rule, SlopeRule)
    terms, K = rule.prior_terms(component), component.basis.n_inputs
    native = [term for term in terms if has_joint_prior(term, K)]
    return native, [term for term in terms if term not in native]


def other_terms(rule: SlopeRule, component: Component) -> list[Kernel]:
    """Those of the prior whose B at one point is left to NumPy."""
    return [term for term in rule.prior_terms(component) if not has_one_peak(term)]


def _paths(rule: SlopeRule, component: Component, batch: Batch) -> Paths:
    paths = rule.paths(component, batch)
    if paths.ends.shape[1] != component.basis.n_inputs:
        raise ValueError("The model's inputs do not match its basis functions.")
    return paths
