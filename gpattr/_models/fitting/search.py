"""The marginal likelihood as a function of the hyperparameters, and the ways to climb it."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgError

from gpattr._models.fitting.ascent import Optimum, climb
from gpattr._models.fitting.coordinates import Coordinates
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import Likelihood, blas_threads_for
from gpattr._models.fitting.trust_region import FisherScoring, Quadratic
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel

#: With more hyperparameters than this, a step of Fisher scoring itself grows costly.
_MOST_SCORED = 128
#: What is raised where the Gram matrix cannot be factored, or a custom kernel overflows. A search
#: avoids such positions. If it finds no other, conditioning the model raises the error again.
NO_VALUE = (LinAlgError, ValueError)


class Evaluation(Protocol):
    """A log likelihood, exact or not, whose gradient is computed only if it is asked for."""

    value: float

    def gradient(self) -> Array: ...


@dataclass(frozen=True)
class Search:
    """The likelihood as a function of a position: log kernel parameters, then log noise."""

    kernel: Kernel
    #: If set, the noise is this, and a position's last entry has no effect.
    row_noise: Array | None
    data: Data
    low: Array
    high: Array
    coordinates: Coordinates
    #: The position that the data's own scale suggests, and the same for X without its outliers.
    centre: Array
    robust_centre: Array
    starts: list[Array]
    #: Another model replaces this with its own likelihood, or with a bound on it.
    likelihood: Callable[[Kernel, float | Array, Data], Evaluation] = Likelihood
    #: How far off that likelihood may be. A smaller gain is not worth a step.
    likelihood_error: float = 0.0

    def settings(self, position: Array) -> tuple[Kernel, float | Array]:
        values = np.exp(position)
        noise = float(values[-1]) if self.row_noise is None else self.row_noise
        return self.kernel._with_parameters(values[:-1]), noise

    def take(self, rows: Indices) -> "Search":
        noise = None if self.row_noise is None else self.row_noise[rows]
        return dataclasses.replace(self, row_noise=noise, data=self.data.take(rows))

    def value(self, position: Array) -> float:
        """The log likelihood, or -inf where there is none."""
        try:
            with blas_threads_for(len(self.data.X)), np.errstate(over="ignore", invalid="ignore"):
                value = self.likelihood(*self.settings(position), self.data).value
        except NO_VALUE:
            return -np.inf
        return value if np.isfinite(value) else -np.inf

    def value_and_gradient(self, position: Array) -> tuple[float, Array]:
        with suppress(*NO_VALUE), np.errstate(over="ignore", invalid="ignore"):
            likelihood = self.likelihood(*self.settings(position), self.data)
            gradient = likelihood.gradient()
            if np.isfinite(likelihood.value + gradient.sum()):
                return likelihood.value, gradient
        return -np.inf, np.zeros_like(position)

    def objective(self, point: Array) -> tuple[float, Array]:
        """`value_and_gradient` in the search's `coordinates`."""
        position, slopes = self.coordinates.to_logs(point)
        value, gradient = self.value_and_gradient(position)
        return value, gradient * slopes

    def climb(self, start: Array, tolerance: float) -> Optimum:
        """By L-BFGS, until less than `tolerance` in log likelihood is left to gain."""
        point = self.coordinates.from_logs(np.clip(start, self.low, self.high))
        box = self.coordinates.box(self.low, self.high)
        with blas_threads_for(len(self.data.X)):
            optimum = climb(self.objective, point, *box, tolerance)
        position, slopes = self.coordinates.to_logs(optimum.position)
        gradient = optimum.projected_gradient / np.maximum(np.abs(slopes), 1)
        return Optimum(position, optimum.value, gradient)

    def climb_by_scoring(self, start: Array, tolerance: float) -> Optimum:
        """By Fisher scoring, and then by L-BFGS if that stalls. For the exact likelihood only."""
        start = np.clip(start, self.low, self.high)
        with blas_threads_for(len(self.data.X)):
            here = self._quadratic(start, -np.inf) if len(start) <= _MOST_SCORED else None
            if here is None:
                return self.climb(start, tolerance)
            scoring = FisherScoring(start, here, self._quadratic, self.coordinates)
            if scoring.climb(self.low, self.high, tolerance):
                return Optimum(scoring.position, scoring.here.value, np.zeros_like(start))
            return self.climb(scoring.position, tolerance)

    def _quadratic(self, position: Array, to_beat: float) -> Quadratic | None:
        with suppress(*NO_VALUE), np.errstate(over="ignore", invalid="ignore"):
            likelihood = Likelihood(*self.settings(position), self.data)
            if likelihood.value > to_beat:
                found = Quadratic(likelihood.value, likelihood.gradient(), likelihood.information())
                return found if all(np.isfinite(part).all() for part in found) else None
        return None
