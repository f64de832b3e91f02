"""The marginal likelihood as a surface to climb."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import LinAlgError

from gpattr._models.fitting.ascent import Optimum, climb
from gpattr._models.fitting.coordinates import Coordinates
from gpattr._models.fitting.likelihood import Data, Likelihood, blas_threads_for
from gpattr._models.fitting.scoring import Derivatives, score
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel

#: With more hyperparameters than this, a scoring step itself grows costly.
_MOST_SCORED = 128
#: The Gram matrix cannot be factored here, or a custom kernel overflows. If that is so at every
#: start, conditioning on the first raises the error again.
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
    #: The data's own scale, the same without outliers, and the positions to climb from.
    centre: Array
    bulk: Array
    starts: list[Array]
    likelihood: Callable[[Kernel, float | Array, Data], Evaluation] = Likelihood
    #: A gain that is too small to pursue, beside the error of an approximate likelihood.
    resolution: float = 0.0

    def settings(self, position: Array) -> tuple[Kernel, float | Array]:
        values = np.exp(position)
        noise = float(values[-1]) if self.row_noise is None else self.row_noise
        return self.kernel._with_parameters(values[:-1]), noise

    def on(self, rows: Indices) -> "Search":
        noise = None if self.row_noise is None else self.row_noise[rows]
        return dataclasses.replace(self, row_noise=noise, data=self.data.take(rows))

    def value(self, position: Array) -> float:
        try:
            with blas_threads_for(len(self.data.X)), np.errstate(over="ignore", invalid="ignore"):
                value = self.likelihood(*self.settings(position), self.data).value
        except NO_VALUE:
            return -np.inf
        return value if np.isfinite(value) else -np.inf

    def climb(self, start: Array, tolerance: float) -> Optimum:
        point = self.coordinates.from_logs(np.clip(start, self.low, self.high))
        box = self.coordinates.box(self.low, self.high)
        with blas_threads_for(len(self.data.X)):
            optimum = climb(self.objective, point, *box, tolerance)
        position, slopes = self.coordinates.to_logs(optimum.position)
        return Optimum(
            position, optimum.value, optimum.projected_gradient / np.maximum(np.abs(slopes), 1)
        )

    def score(self, start: Array, tolerance: float) -> Optimum:
        """As `climb`, but by scoring for as long as that works. For the exact likelihood only."""
        position, value = np.clip(start, self.low, self.high), None
        if len(start) <= _MOST_SCORED:
            with blas_threads_for(len(self.data.X)):
                position, value = score(
                    self._derivatives, position, self.low, self.high, self.coordinates, tolerance
                )
        if value is None:
            return self.climb(position, tolerance)
        return Optimum(position, value, np.zeros_like(position))

    def _derivatives(self, position: Array, to_beat: float) -> Derivatives | None:
        with suppress(*NO_VALUE), np.errstate(over="ignore", invalid="ignore"):
            likelihood = Likelihood(*self.settings(position), self.data)
            if likelihood.value > to_beat:
                found = Derivatives(
                    likelihood.value, likelihood.gradient(), likelihood.information()
                )
                return found if all(np.isfinite(part).all() for part in found) else None
        return None

    def value_and_gradient(self, position: Array) -> tuple[float, Array]:
        with suppress(*NO_VALUE), np.errstate(over="ignore", invalid="ignore"):
            likelihood = self.likelihood(*self.settings(position), self.data)
            gradient = likelihood.gradient()
            if np.isfinite(likelihood.value + gradient.sum()):
                return likelihood.value, gradient
        return -np.inf, np.zeros_like(position)

    def objective(self, point: Array) -> tuple[float, Array]:
        """The same in the search's coordinates."""
        position, slopes = self.coordinates.to_logs(point)
        value, gradient = self.value_and_gradient(position)
        return value, gradient * slopes
