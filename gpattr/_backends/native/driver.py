"""What drives any rule's own loops in src_c/, which go from points to moments in one pass."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Status, Task
from gpattr._backends.native.prepared import PreparedModels
from gpattr._backends.native.processor import launch, task_for
from gpattr._posterior import Component, Encoding, KernelBasis, LinearMean, Moments
from gpattr._posterior.moments import check_rounding, warn_of_rounding
from gpattr._rules import Batch, Rule
from gpattr._support.cache import Cache
from gpattr._support.types import Array
from gpattr._support.workers import interruptibly

#: Roughly the multiply-adds that take a tenth of a second.
_LONG_WORK = 2**26
#: weight_sets, mean_out and extra_out, as in gpattr.h.
Arrays = tuple[Array | None, Array, Array | None]


class Driver(ABC):
    def __init__(self, models: PreparedModels, tol: float | None) -> None:
        self._models, self._tol, self._trials = models, tol, Cache()

    @abstractmethod
    def lacks(self, rule: Rule, component: Component) -> object | None:
        """A part of the component that has no loops in C, if there is one."""

    def serves(self, rule: Rule, component: Component) -> bool:
        """Whether it runs the component, or leaves it all to the rule's NumPy."""
        return self.lacks(rule, component) is None

    @abstractmethod
    def tile(self, rule: Rule, component: Component, M: int, with_A: bool) -> int: ...

    def _rest_of_prior(
        self, rule: Rule, component: Component, batch: Batch
    ) -> Callable[[Moments], None] | None:
        """What adds the part of B that C lacks, if there is one."""
        return None

    @abstractmethod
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
        """Returns `Status` flags."""

    def seconds_for_a_pair(self, rule: Rule, component: Component, M: int) -> tuple[float, float]:
        """Roughly what B between two points takes: in C, and in NumPy."""
        return 0.0, rule.seconds_for_a_pair(component, M)

    def add_joint_prior(
        self, rule: Rule, component: Component, batch: Batch, rows_out: Array, n_threads: int
    ) -> None:
        rule.add_joint_prior(component, batch, rows_out)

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
        if out.spread is None:
            model, add_rest = self._models.without_factor(component), None
        else:
            add_rest = self._rest_of_prior(rule, component, batch)
            # The core judges its rounding against the whole variance, so it must have all of it.
            single = self._tol is not None and add_rest is None
            single = single and self._trials.get(
                component, None, lambda: self._try(rule, component)
            )
            model = self._models.with_factor(component, self._tol if single else None)
        task = task_for(out.spread)
        status = self._run(model, task, rule, component, batch, (None, *out), n_threads)
        if add_rest is not None:
            data_term = out.variances.copy()
            add_rest(out)
            check_rounding(out.variances, data_term)
        elif status & Status.ROUNDED_AWAY:
            warn_of_rounding()

    def _try(self, rule: Rule, component: Component) -> bool:
        """Whether single precision mostly suffices, since a point that it fails is done twice."""
        basis, factor = component.basis, component.factor
        if factor is None or len(set(factor.signs)) != 1:
            return False
        if not isinstance(basis, KernelBasis):
            return True
        latent = replace(component.latent, mean=LinearMean())
        rule = type(rule)(Encoding.numeric(basis.n_inputs))
        model, failures = self._models.with_factor(latent, self._tol), 0
        for row in np.linspace(0, basis.size - 1, 8, dtype=int):
            batch = Batch(basis.centres[[row]], basis.centres.mean(axis=0)[None, None])
            arrays = None, np.empty((1, basis.n_inputs)), np.empty((1, basis.n_inputs))
            status = self._run(model, Task.VARIANCES, rule, latent, batch, arrays, 1)
            failures += bool(status & Status.USED_DOUBLE)
        return failures <= 2


def launch_for(
    work: int, routine: Callable[..., int], task: int, n_points: int, tile: int, n_threads: int
) -> int:
    """`launch`, for a routine that does about `work` multiply-adds for each point."""
    if min(tile, n_points) * work > _LONG_WORK:
        routine = partial(interruptibly, routine)
    return launch(routine, task, n_points, tile, n_threads)
