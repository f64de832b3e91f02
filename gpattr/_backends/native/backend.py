"""Choosing between a rule's own loops in C, and its NumPy with the data term in C."""

from functools import partial

import numpy as np

from gpattr._backends.backend import Backend
from gpattr._backends.native import _core
from gpattr._backends.native._core import Routine
from gpattr._backends.native.driver import Driver
from gpattr._backends.native.integrated_gradients import GradientDriver, IntegratedGradientsDriver
from gpattr._backends.native.launch import Job, task_for
from gpattr._backends.native.packed_basis import foreign_leaf
from gpattr._backends.native.prepared import PreparedModels, power_of_two
from gpattr._backends.native.processor import (
    active_instruction_set,
    openmp_thread_count,
    why_one_thread,
)
from gpattr._backends.native.shapley import ShapleyDriver
from gpattr._backends.native.value import ValueDriver
from gpattr._posterior import Component, Factor, Moments
from gpattr._rules import Batch, Gradient, IntegratedGradients, Rule, Shapley, Value
from gpattr._support.errors import SlowPathWarning, warn
from gpattr._support.memory import BLOCK_VALUES
from gpattr._support.progress import Progress
from gpattr._support.types import Array, Uncertainty

#: For each rule with a folder in src_c/, the class that drives it.
_DRIVERS: dict[str, type[Driver]] = {
    IntegratedGradients.method: IntegratedGradientsDriver,
    Gradient.method: GradientDriver,
    Shapley.method: ShapleyDriver,
    Value.method: ValueDriver,
}
#: Work between points that will take this many seconds is announced.
_SLOW_IN_NUMPY, _SLOW_IN_C = 1, 60


class NativeBackend(Backend):
    """With `tol`, variances use single precision wherever that moves no std by more than it."""

    name = "native"

    def __init__(self, n_threads: int | None = None, tol: float | None = None) -> None:
        super().__init__(n_threads, tol)
        self._models = PreparedModels(active_instruction_set(), tol)

    @property
    def n_threads(self) -> int:
        return self._n_threads or openmp_thread_count()

    def n_workers(self, rule: Rule, components: list[Component]) -> int:
        # The user's own kernel or mean may not be safe on several threads.
        is_safe = rule.method in _DRIVERS and all(
            c.mean.is_linear
            and self._models.cache.get(c.basis, "foreign", partial(foreign_leaf, c.basis)) is None
            for c in components
        )
        return self.n_threads if is_safe and not why_one_thread() else 1

    def _driver(self, rule: Rule, component: Component) -> Driver | None:
        if component.basis.is_derived:  # Its own model runs natively.
            return None
        kind = _DRIVERS.get(rule.method)
        driver = kind(rule, component, self._models) if kind else None

        def serves() -> bool:
            lacking = driver.lacks() if driver else type(rule).__name__
            if lacking is not None and rule.needs_speed:
                warn(
                    f"{lacking!r} has no native code, so this model runs far more slowly, in NumPy "
                    'on one thread. Pass backend="reference" to accept that.',
                    SlowPathWarning,
                )
            return driver is not None and driver.serves()

        return driver if self._models.cache.get(component, type(rule), serves) else None

    def prepare(self, rule: Rule, component: Component) -> None:
        rule.prepare(component)
        if self._driver(rule, component):
            self._models.without_factor(component)

    def tile(self, rule: Rule, component: Component, M: int, uncertainty: Uncertainty) -> int:
        if driver := self._driver(rule, component):
            return driver.tile(M, uncertainty != "none")
        most = power_of_two(BLOCK_VALUES // max(1, rule.values_in_A(component, M)))
        return min(most, self._models.tile_of_A(rule.n_columns, component.basis.size))

    def data_term(self, factor: Factor, A: Array, spread_out: Array) -> None:
        if A.shape != (*spread_out.shape[:2], factor.matrix.shape[1]):
            raise ValueError("A must have a value for each point, column and basis function.")
        model = _core.Model(self._models.instruction_set, factor=self._models.factor(factor))
        job = Job(model, task_for(spread_out), self.n_threads, extra_out=spread_out)
        tile = self._models.tile_of_A(A.shape[1], A.shape[2])
        job.launch(Routine.GIVEN_A, len(A), tile, A=np.ascontiguousarray(A))

    def of_basis(self, rule: Rule, component: Component, batch: Batch) -> Array:
        if driver := self._driver(rule, component):
            return driver.of_weights(batch, None, self.n_threads)
        return super().of_basis(rule, component, batch)

    def of_weights(self, rule: Rule, component: Component, batch: Batch, weights: Array) -> Array:
        if weights.ndim != 2 or len(weights) != component.basis.size:
            raise ValueError("weights must have one row for each basis function.")
        if driver := self._driver(rule, component):
            return driver.of_weights(batch, weights, self.n_threads)
        return super().of_weights(rule, component, batch, weights)

    def _fill(self, rule: Rule, component: Component, batch: Batch, out: Moments) -> None:
        if driver := self._driver(rule, component):
            driver.fill(batch, out, self.n_threads)
        else:
            super()._fill(rule, component, batch, out)

    def seconds_for_a_pair(self, rule: Rule, component: Component, M: int) -> float:
        return sum(self._seconds_for_a_pair(rule, component, M))

    def seconds_for_a_summed_pair(
        self, rule: Rule, component: Component, M: int, is_shared: bool
    ) -> float:
        driver = self._driver(rule, component) if is_shared else None
        if driver and (seconds := driver.seconds_for_a_summed_pair(M)) is not None:
            return seconds
        return super().seconds_for_a_summed_pair(rule, component, M, is_shared)

    def summed_prior(
        self, rule: Rule, component: Component, batch: Batch, weights: Array, bar: Progress
    ) -> Array:
        driver = self._driver(rule, component) if len(batch.baselines) == 1 else None
        if not driver or driver.seconds_for_a_summed_pair(batch.n_baselines) is None:
            return super().summed_prior(rule, component, batch, weights, bar)
        found = driver.summed_prior(batch, weights, self.n_threads)
        bar.advance(len(batch))
        return found

    def gains_from_tol(self, rule: Rule, component: Component) -> bool:
        driver = self._driver(rule, component)
        return driver is not None and driver.gains_from_tol()

    def _seconds_for_a_pair(self, rule: Rule, component: Component, M: int) -> tuple[float, float]:
        if driver := self._driver(rule, component):
            return driver.seconds_for_a_pair(M)
        return 0.0, rule.seconds_for_a_pair(component, M)

    def warn_if_pairs_are_slow(self, rule: Rule, components: list[Component], batch: Batch) -> None:
        each = [self._seconds_for_a_pair(rule, c, batch.n_baselines) for c in components]
        in_c, in_numpy = np.sum(each, axis=0) * len(batch) * (len(batch) + 1) / 2
        if in_numpy > _SLOW_IN_NUMPY:
            why = f"runs in NumPy for {rule.title} on this kernel"
        elif in_c / self.n_threads > _SLOW_IN_C:
            why = "pairs every path with every other"
        else:
            return
        seconds = float(f"{in_numpy + in_c / self.n_threads:.1g}")
        warn(
            f"The prior covariance between {len(batch):,} points {why}, and may take "
            f"{seconds:,.0f} s. That grows with the square of the points and of the background's "
            "rows. For a sum over the points, explainer.average takes linear time.",
            SlowPathWarning,
        )

    def _add_joint_prior(
        self, rule: Rule, component: Component, batch: Batch, rows_out: Array
    ) -> None:
        if driver := self._driver(rule, component):
            driver.add_joint_prior(batch, rows_out, self.n_threads)
        else:
            rule.add_joint_prior(component, batch, rows_out)
