"""Driving src_c/integrated_gradients/, which goes from paths to moments in one pass."""

from functools import partial

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Status, Task
from gpattr._backends.native.prepared import PreparedModels, power_of_two
from gpattr._backends.native.processor import interruptibly, launch, task_for
from gpattr._posterior import Component, Encoding, KernelBasis, Moments
from gpattr._posterior.moments import check_rounding, warn_of_rounding
from gpattr._rules import Batch, IntegratedGradients, Rule
from gpattr._rules.integrated_gradients.prior import add_at_each_point
from gpattr._support.cache import Cache
from gpattr._support.errors import SlowPathWarning, warn
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import DotProduct, has_one_peak

#: Path integrals in a tile of means. Ctrl-C waits for a tile.
_MOST_INTEGRALS = 2**20
_MANY_DOUBLE_INTEGRALS = 300
#: Roughly the multiply-adds that take a tenth of a second.
_LONG_WORK = 2**26


class FusedIntegratedGradients:
    def __init__(self, models: PreparedModels, tol: float | None) -> None:
        self._models, self._tol, self._trials = models, tol, Cache()
        self._n_double_integrals = 0

    def tile(self, rule: Rule, component: Component, M: int, with_A: bool) -> int:
        basis = self._models.basis(component.basis)
        if not with_A and not basis.has_expression:
            return power_of_two(min(32, _MOST_INTEGRALS // (M * max(1, basis.n_basis))))
        if basis.has_expression or M > 1:
            # Such a point is slow enough to pay for a tile of its own, and Ctrl-C need not wait.
            return 4 if with_A and M <= 32 else 1
        return self._models.tile_of_A(rule.n_columns, basis.n_basis)

    def of_weights(
        self, rule: Rule, component: Component, batch: Batch, weights: Array | None, n_threads: int
    ) -> Array:
        """Aᵀ `weights`, or without them A itself."""
        mean, model = np.empty((len(batch), rule.n_columns)), self._models.without_factor(component)
        out = np.empty((*mean.shape, component.basis.size if weights is None else weights.shape[1]))
        task = Task.BASIS if weights is None else Task.WEIGHTED
        if out.size:
            arrays = None if weights is None else np.ascontiguousarray(weights), mean, out
            self._run(model, task, rule, component, batch, arrays, n_threads)
        return out

    def fill(
        self, rule: Rule, component: Component, batch: Batch, out: Moments, n_threads: int
    ) -> None:
        assert isinstance(rule, IntegratedGradients)
        if out.spread is None:
            model, in_numpy = self._models.without_factor(component), []
        else:
            in_numpy = [term for term in rule.prior_terms(component) if not has_one_peak(term)]
            self._warn_of_double_integrals(in_numpy, batch)
            # The core judges its rounding against the whole variance, so it must have all of it.
            single = self._tol is not None and not in_numpy
            single = single and self._trials.get(component, None, lambda: self._try(component))
            model = self._models.with_factor(component, self._tol if single else None)
        task = task_for(out.spread)
        status = self._run(model, task, rule, component, batch, (None, *out), n_threads)
        if in_numpy:
            data_term = out.variances.copy()
            for term in in_numpy:
                add_at_each_point(term, rule.paths(component, batch), out)
            check_rounding(out.variances, data_term)
        elif status & Status.ROUNDED_AWAY:
            warn_of_rounding()

    def _try(self, component: Component) -> bool:
        """Whether single precision mostly suffices, since a point that it fails is done twice."""
        basis, factor = component.basis, component.factor
        if factor is None or len(set(factor.signs)) != 1:
            return False
        if not isinstance(basis, KernelBasis):
            return True
        latent, rule = component.latent, IntegratedGradients(Encoding.numeric(basis.n_inputs))
        model, failures = self._models.with_factor(latent, self._tol), 0
        for row in np.linspace(0, basis.size - 1, 8, dtype=int):
            batch = Batch(basis.centres[[row]], basis.centres.mean(axis=0)[None, None])
            arrays = None, *np.empty((2, basis.n_inputs))
            status = self._run(model, Task.VARIANCES, rule, latent, batch, arrays, 1)
            failures += bool(status & Status.USED_DOUBLE)
        return failures <= 2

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

    def _run(
        self,
        model: _core.Model,
        task: int,
        rule: Rule,
        component: Component,
        batch: Batch,
        arrays: tuple[Array | None, ...],
        n_threads: int,
    ) -> int:
        """`arrays` are weight_sets, mean_out and extra_out, as in gpattr.h."""
        assert isinstance(rule, IntegratedGradients)
        paths = rule.paths(component, batch)
        if paths.ends.shape[1] != component.basis.n_inputs:
            raise ValueError("The model's inputs do not match its basis functions.")
        tile = self.tile(rule, component, batch.n_baselines, task != Task.MEANS)
        routine = partial(model.integrated_gradients, paths, *arrays)
        basis, M, K = self._models.basis(component.basis), batch.n_baselines, paths.ends.shape[1]
        work = M * basis.n_basis * (K + 16) * (64 if basis.has_expression else 1)
        work += (
            M * M * (K * rule.n_columns // 8 + 64) * (task in (Task.VARIANCES, Task.COVARIANCES))
        )
        if min(tile, len(batch)) * work > _LONG_WORK:
            routine = partial(interruptibly, routine)
        status = launch(routine, task, len(batch), tile, n_threads)
        if status & Status.UNCONVERGED:
            raise ValueError(
                "Quadrature cannot converge on a path from the baseline to a row of X: it crosses "
                "thousands of the kernel's periods or millions of its length scales. Check X for "
                "outliers, or choose a nearer baseline."
            )
        return status
