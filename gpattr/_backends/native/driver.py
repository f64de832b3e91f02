"""What drives any rule's own loops in src_c/, which go from points to moments in one pass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from gpattr._backends.native._core import Status, Task
from gpattr._backends.native.launch import Job, task_for
from gpattr._backends.native.packed_basis import foreign_leaf
from gpattr._backends.native.prepared import PreparedModels
from gpattr._posterior import Component, Encoding, LinearMean, Moments
from gpattr._posterior.moments import check_rounding, warn_of_rounding
from gpattr._rules import Batch, Rule
from gpattr._support.types import Array

_Rule = TypeVar("_Rule", bound=Rule)
_Driver = TypeVar("_Driver", bound="Driver")


@dataclass
class Driver(ABC, Generic[_Rule]):
    """One rule on one component. It is made for each call, and `models` keeps what is costly."""

    rule: _Rule
    component: Component
    models: PreparedModels

    def lacks(self) -> object | None:
        """A part of the component that has no loops in C, if there is one."""
        return foreign_leaf(self.component.basis)

    def serves(self) -> bool:
        """Whether it runs the component, or leaves it all to the rule's NumPy."""
        return self.lacks() is None

    @abstractmethod
    def tile(self, M: int, with_A: bool) -> int:
        """How many points, with M baselines each, are worked on together."""

    @abstractmethod
    def run(self, job: Job, batch: Batch) -> int:
        """Fill the job's outputs, and return `Status` flags."""

    def _has_prior_in_numpy(self) -> bool:
        """Whether C lacks a part of B, which `_add_numpy_prior` adds."""
        return self.component.prior is not None

    def _add_numpy_prior(self, batch: Batch, out: Moments) -> None:
        self.rule.add_prior(self.component, batch, out)

    def seconds_for_a_pair(self, M: int) -> tuple[float, float]:
        """Roughly what B between two points takes: in C, and in NumPy."""
        return 0.0, self.rule.seconds_for_a_pair(self.component, M)

    def seconds_for_a_summed_pair(self, M: int) -> float | None:
        """The same in `summed_prior`, if it has that."""
        return None

    def summed_prior(self, batch: Batch, weights: Array, n_threads: int) -> Array:
        """As the backend's, for points that share their baselines."""
        raise NotImplementedError

    def add_joint_prior(self, batch: Batch, rows_out: Array, n_threads: int) -> None:
        self.rule.add_joint_prior(self.component, batch, rows_out)

    def of_weights(self, batch: Batch, weights: Array | None, n_threads: int) -> Array:
        """Aᵀ `weights`, or without them A itself."""
        mean = np.empty((len(batch), self.rule.n_columns))
        job = Job(self.models.without_factor(self.component), Task.BASIS, n_threads, mean)
        width = self.component.basis.size
        if weights is not None:
            job.task, job.weight_sets = Task.WEIGHTED, np.ascontiguousarray(weights)
            width = weights.shape[1]
        job.extra_out = np.empty((*mean.shape, width))
        if job.extra_out.size:
            self.run(job, batch)
        return job.extra_out

    def fill(self, batch: Batch, out: Moments, n_threads: int) -> None:
        models, component = self.models, self.component
        if out.spread is None:
            self.run(Job(models.without_factor(component), Task.MEANS, n_threads, out.mean), batch)
            return
        needs_numpy = self._has_prior_in_numpy()
        model = models.with_factor(component, self._has_single_product())
        status = self.run(Job(model, task_for(out.spread), n_threads, *out), batch)
        if needs_numpy:
            data_term = out.variances.copy()
            self._add_numpy_prior(batch, out)
            check_rounding(out.variances, data_term)
        elif status & Status.ROUNDED_AWAY:
            warn_of_rounding()

    def gains_from_tol(self) -> bool:
        """Whether its variances take less time under `tol`."""
        return self._has_single_product()

    def _has_single_product(self) -> bool:
        # The core judges its rounding against the whole variance, so it must have all of it.
        if self.models.tol is None or self._has_prior_in_numpy():
            return False
        key = type(self.rule), "single"
        return self.models.cache.get(self.component, key, self._suits_single)

    def _has_signs_alike(self) -> bool:
        factor = self.component.factor
        return factor is not None and len(set(factor.signs)) == 1

    def _on_own_inputs(self: _Driver) -> _Driver:
        """A driver for trials, whose points are the basis's inputs."""
        latent = replace(self.component.latent, mean=LinearMean())
        rule = type(self.rule)(Encoding.numeric(latent.basis.n_inputs))
        return type(self)(rule, latent, self.models)

    def _suits_single(self) -> bool:
        """Whether single precision mostly suffices, since a point that it fails is done twice."""
        basis = self.component.basis
        if not self._has_signs_alike():
            return False
        if basis.kernel is None:
            return True
        trial, out = self._on_own_inputs(), np.empty((2, 1, basis.n_inputs))
        job = Job(self.models.with_factor(trial.component, single=True), Task.VARIANCES, 1, *out)
        failures = 0
        for row in np.linspace(0, basis.size - 1, 8, dtype=int):
            batch = Batch(basis.centres[[row]], basis.origin[None, None])
            failures += bool(trial.run(job, batch) & Status.USED_DOUBLE)
        return failures <= 2
