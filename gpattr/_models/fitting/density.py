"""The posterior density of an exact GP's hyperparameters. docs/maths.md has the priors."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpattr._models.fitting.likelihood import Likelihood, blas_threads_for
from gpattr._models.fitting.search import NO_VALUE, Search
from gpattr._models.fitting.trust_region import Quadratic
from gpattr._support.progress import Progress
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: For a kernel that the user gives, the priors' standard deviations in the logarithms.
_KERNEL_STD, _NOISE_STD = 1.5, 2.5
#: The most that a step of a climb moves a logarithm.
_MOST_STEP = 2.5


class Peak(NamedTuple):
    position: Array
    value: float
    #: An estimate of the negated Hessian that is positive definite.
    precision: Array


class HyperparameterPosterior:
    """A `Density` in the logarithms. The last is of the noise's excess over its floor.

    The prior is normal, about the search's `robust_centre`.
    """

    def __init__(
        self,
        search: Search,
        prior_covariance: Array | None = None,
        ceilings: Array | float = np.inf,
    ) -> None:
        if prior_covariance is None:
            stds = np.append(np.full(len(search.low) - 1, _KERNEL_STD), _NOISE_STD)
            prior_covariance = np.diag(stds**2)
        self.search, self._ceilings = search, ceilings
        self.exchangeable = search.coordinates.lengths
        self.prior_mean = search.robust_centre
        self.prior_std = np.sqrt(prior_covariance.diagonal())
        self.prior_precision: Array = np.linalg.inv(prior_covariance).astype(np.float64)

    def bounded(self, position: Array) -> Array:
        """The search's position: the noise has its floor added, and ceilings level it off.

        A hard bound would not do: for a y without noise, the chains would stick to it.
        """
        bounded = -np.logaddexp(-position, -self._ceilings)
        bounded[-1] = np.logaddexp(position[-1], self.search.low[-1])
        return bounded

    def settings(self, position: Array) -> tuple[Kernel, float | Array]:
        return self.search.settings(self.bounded(position))

    def value(self, position: Array) -> float:
        return self.search.value(self.bounded(position)) + self._log_prior(position)

    def value_and_gradient(self, position: Array) -> tuple[float, Array]:
        value, gradient = self.search.value_and_gradient(self.bounded(position))
        return value + self._log_prior(position), self._gradient(position, gradient)

    def quadratic(self, position: Array, to_beat: float = -np.inf) -> Quadratic | None:
        """The density near a position, or None unless it is above `to_beat` there."""
        bounded, search = self.bounded(position), self.search
        with suppress(*NO_VALUE), np.errstate(over="ignore", invalid="ignore"):
            likelihood = Likelihood(*search.settings(bounded), search.data)
            if (value := likelihood.value + self._log_prior(position)) > to_beat:
                slopes = np.exp(-np.abs(position - bounded))
                values, vectors = np.linalg.eigh(
                    likelihood.information() * np.outer(slopes, slopes)
                )
                curvature = (vectors * np.maximum(values, 0)) @ vectors.T + self.prior_precision
                found = Quadratic(value, self._gradient(position, likelihood.gradient()), curvature)
                return found if all(np.isfinite(part).all() for part in found) else None
        return None

    def climb(self, start: Array, tolerance: float, max_steps: int, progress: Progress) -> Peak:
        """By Fisher scoring, damped towards the prior's metric as in Levenberg and Marquardt."""
        with blas_threads_for(len(self.search.data.X)):
            position, here, damping = start, self.quadratic(start), 0.0
            if here is None:
                return Peak(start, -np.inf, self.prior_precision)
            for _ in range(max_steps):
                progress.advance()
                step = np.linalg.solve(
                    here.curvature + damping * self.prior_precision, here.gradient
                )
                if step @ here.gradient / 2 < tolerance:
                    break
                step *= min(1, _MOST_STEP / np.abs(step).max())
                expected = step @ (here.gradient - here.curvature @ step / 2)
                there = self.quadratic(position + step, here.value)
                is_good = there is not None and there.value - here.value > expected / 3
                damping = damping / 4 if is_good else 4 * damping + 1
                if there is not None:
                    position, here = position + step, there
        return Peak(position, here.value, here.curvature)

    def _gradient(self, position: Array, of_likelihood: Array) -> Array:
        slopes = np.exp(-np.abs(position - self.bounded(position)))
        return of_likelihood * slopes + self.prior_precision @ (self.prior_mean - position)

    def _log_prior(self, position: Array) -> float:
        offset = position - self.prior_mean
        return -0.5 * float(offset @ self.prior_precision @ offset)
