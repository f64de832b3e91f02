"""Climbing by Newton steps in a trust region, inside a box.

It needs a tenth of L-BFGS's evaluations where the curvature is known well, which is with many
rows. `TrustRegion` takes the steps, and each subclass is one way to estimate that curvature.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from gpattr._models.fitting.ascent import Objective
from gpattr._models.fitting.coordinates import Coordinates
from gpattr._support.types import Array


class Quadratic(NamedTuple):
    """The objective near a position: value + gradient·step - ½ stepᵀ curvature step."""

    value: float
    gradient: Array
    curvature: Array


class TrustRegion(ABC):
    """The best position so far, and the quadratic model of the objective there."""

    max_steps: int
    #: The radius is the most that a step may move an entry. Below the least, the climb gives up.
    first_radius: float
    most_radius: float
    least_radius: float
    #: As shares of the expected gain: above the first the radius grows, and up to the second it
    #: shrinks.
    good_gain: float
    poor_gain: float

    def __init__(self, position: Array, here: Quadratic) -> None:
        self.position, self.here = position, here

    def climb(self, low: Array, high: Array, tolerance: float) -> bool:
        """Move up. Returns whether it converged, with less than `tolerance` left to gain."""
        radius, gain = self.first_radius, np.inf
        for _ in range(self.max_steps):
            _, gradient, curvature = self.here
            step = _newton_step(gradient, curvature, *self._step_limits(low, high, radius))
            expected = float(step @ (gradient - curvature @ step / 2))
            if self._has_converged(expected, gain, radius, tolerance):
                return True
            step, gain = self._try(step)
            if gain > self.good_gain * expected:
                radius = min(2 * radius, self.most_radius)
            elif gain <= self.poor_gain * expected:
                radius = min(radius, np.abs(step).max()) / 3
            if radius < self.least_radius:
                break
        return False

    def _step_limits(self, low: Array, high: Array, radius: float) -> tuple[Array, Array]:
        return np.maximum(low - self.position, -radius), np.minimum(high - self.position, radius)

    @abstractmethod
    def _has_converged(self, expected: float, gain: float, radius: float, tolerance: float) -> bool:
        """`expected` is the gain that the next step promises, and `gain` is the last step's."""

    @abstractmethod
    def _try(self, step: Array) -> tuple[Array, float]:
        """Move if that is a gain, and update the model. Returns the step tried and its gain."""


class FisherScoring(TrustRegion):
    """In the logarithms of the hyperparameters, with the Fisher information as the curvature.

    Far out, the likelihood is quadratic in 1/ℓ² and not in log ℓ. So a step that shortens ℓ is
    measured in 1/ℓ², and one step can bring an irrelevant feature back to the crossover.
    """

    max_steps = 40
    first_radius, most_radius, least_radius = 1.0, 2.0, 0.01
    good_gain, poor_gain = 1 / 3, 0.0

    def __init__(
        self,
        position: Array,
        here: Quadratic,
        model_at: Callable[[Array, float], Quadratic | None],
        coordinates: Coordinates,
    ) -> None:
        """`model_at(position, value)` is None unless the objective there is above that value."""
        super().__init__(position, here)
        self._model_at, self._coordinates = model_at, coordinates
        self._information = here.curvature
        #: The latest steps near the peak, each with the fall in the gradient along it.
        self._secants: list[tuple[Array, Array]] = []

    def _step_limits(self, low: Array, high: Array, radius: float) -> tuple[Array, Array]:
        down, up = super()._step_limits(low, high, radius)
        lengths = self._coordinates.lengths
        lowest = np.minimum(down[lengths], self._coordinates.crossover - self.position[lengths])
        down[lengths] = -np.expm1(-2 * lowest) / 2
        return down, up

    def _has_converged(self, expected: float, gain: float, radius: float, tolerance: float) -> bool:
        return expected < tolerance * min(radius, 1)

    def _try(self, step: Array) -> tuple[Array, float]:
        lengths = self._coordinates.lengths
        shorter = lengths[step[lengths] < 0]
        step[shorter] = -np.log1p(-2 * step[shorter]) / 2
        there = self._model_at(self.position + step, self.here.value)
        if there is None:
            self.here, self._secants = self.here._replace(curvature=self._information), []
            return step, -np.inf

        gain = there.value - self.here.value
        # An irrelevant feature's slope shrinks with 1/ℓ², which says nothing of its curvature here.
        is_local = np.abs(step) < self.first_radius
        secant = step * is_local, (self.here.gradient - there.gradient) * is_local
        # A small gain means that the peak is near, so the last four secants show its curvature.
        self._secants = [*self._secants[-3:], secant] if gain < 1 else []
        # They end the crawl or the zigzag along a direction that the information misjudges.
        curvature = self._information = there.curvature
        for move, fall in self._secants:
            if fall @ move > 0.05 * (curvature @ move @ move) > 0:
                curvature = _bfgs_update(curvature, move, fall)
        self.position, self.here = self.position + step, there._replace(curvature=curvature)
        return step, gain


class QuasiNewton(TrustRegion):
    """From a given curvature, which BFGS updates keep up to date."""

    max_steps = 30
    first_radius, most_radius, least_radius = 0.5, 1.0, 0.0
    good_gain = poor_gain = 1 / 4

    def __init__(self, position: Array, curvature: Array, objective: Objective) -> None:
        super().__init__(position, Quadratic(*objective(position), curvature))
        self._objective = objective

    def _has_converged(self, expected: float, gain: float, radius: float, tolerance: float) -> bool:
        # The curvature may be overstated, so the last step must have gained little too.
        return expected < tolerance and (gain < 5 * tolerance or expected < tolerance / 20)

    def _try(self, step: Array) -> tuple[Array, float]:
        value, gradient = self._objective(self.position + step)
        gain, curvature = value - self.here.value, self.here.curvature
        if value > -np.inf:
            fall, expected_fall = self.here.gradient - gradient, curvature @ step
            found, expected = step @ fall, step @ expected_fall
            if found < 0.2 * expected:  # Powell's damping keeps the curvature positive definite.
                fall = expected_fall + 0.8 * expected / (expected - found) * (fall - expected_fall)
            curvature = _bfgs_update(curvature, step, fall)
        if gain > 0:
            self.position, self.here = self.position + step, Quadratic(value, gradient, curvature)
        else:
            self.here = self.here._replace(curvature=curvature)
        return step, gain


def _bfgs_update(curvature: Array, step: Array, fall: Array) -> Array:
    """The curvature, corrected so that the gradient falls by `fall` along `step`."""
    expected = curvature @ step
    removed = np.outer(expected, expected) / (step @ expected)
    return curvature + np.outer(fall, fall) / (step @ fall) - removed


def _newton_step(gradient: Array, curvature: Array, down: Array, up: Array) -> Array:
    """The peak of the quadratic model between `down` and `up`."""
    free = (curvature.diagonal() > 1e-200) & (up > down)
    # Without curvature, as for a constant target, the peak is at the edge.
    step = np.select([gradient > 0, gradient < 0], [up, down])
    if free.any():
        unit = 1 / np.sqrt(curvature.diagonal()[free])
        values, vectors = np.linalg.eigh(curvature[np.ix_(free, free)] * unit * unit[:, None])
        root = np.sqrt(np.maximum(values, 1e-8))
        target = vectors.T @ (gradient[free] * unit) / root
        bounds = down[free] / unit, up[free] / unit
        step[free] = unit * lsq_linear(root[:, None] * vectors.T, target, bounds, method="bvls").x
    return np.clip(step, down, up)
