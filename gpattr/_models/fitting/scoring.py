"""Climbing by Fisher scoring: Newton steps on an estimate of the curvature, inside a box.

It needs a tenth of L-BFGS's evaluations where the estimate is good, which is with many rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from gpattr._models.fitting.coordinates import Coordinates
from gpattr._support.types import Array

MAX_STEPS = 40
#: How far a step may move a logarithm at first, at most, and before the climb gives up.
_FIRST_RADIUS, _MOST_RADIUS, _LEAST_RADIUS = 1.0, 2.0, 0.01
#: A step that gains less than this is near the peak, so its change of gradient shows the curvature.
_NEAR, _STEPS_REMEMBERED = 1.0, 4


class Derivatives(NamedTuple):
    value: float
    gradient: Array
    information: Array


def score(
    derivatives: Callable[[Array, float], Derivatives | None],
    start: Array,
    low: Array,
    high: Array,
    coordinates: Coordinates,
    tolerance: float,
) -> tuple[Array, float | None]:
    """The best logarithms, and their value if less than `tolerance` is left to gain there.

    `derivatives(position, value)` is None unless the position beats that value.
    """
    position, radius, lengths = start, _FIRST_RADIUS, coordinates.lengths
    secants: list[tuple[Array, Array]] = []
    if (here := derivatives(position, -np.inf)) is None:
        return position, None
    for _ in range(MAX_STEPS):
        curvature = _corrected(here.information, secants[-_STEPS_REMEMBERED:])
        down, up = np.maximum(low - position, -radius), np.minimum(high - position, radius)
        # Far out, the likelihood is quadratic in 1/ℓ². Shortening is reckoned in that, so that one
        # step can bring an idle feature back to the crossover.
        lowest = np.minimum(down[lengths], coordinates.crossover - position[lengths])
        down[lengths] = -np.expm1(-2 * lowest) / 2
        step = newton_step(here.gradient, curvature, down, up)
        expected = step @ (here.gradient - curvature @ step / 2)
        if expected < tolerance * min(radius, 1):
            return position, here.value
        shorter = lengths[step[lengths] < 0]
        step[shorter] = -np.log1p(-2 * step[shorter]) / 2

        if (there := derivatives(position + step, here.value)) is None:
            radius, secants = min(radius, np.abs(step).max()) / 3, []
            if radius < _LEAST_RADIUS:
                break
            continue
        gain = there.value - here.value
        if gain > expected / 3:
            radius = min(2 * radius, _MOST_RADIUS)
        # An idle feature's slope shrinks with 1/ℓ², which says nothing of its curvature here.
        is_local = np.abs(step) < _FIRST_RADIUS
        secants.append((step * is_local, (here.gradient - there.gradient) * is_local))
        position, here, secants = position + step, there, secants if gain < _NEAR else []
    return position, None


def _corrected(information: Array, secants: list[tuple[Array, Array]]) -> Array:
    """BFGS updates, which end the crawl or the zigzag along a direction that is misjudged."""
    curvature = information.copy()
    for step, change in secants:
        expected = curvature @ step
        if change @ step > 0.05 * (expected @ step) > 0:
            curvature += np.outer(change, change) / (change @ step)
            curvature -= np.outer(expected, expected) / (expected @ step)
    return curvature


def newton_step(gradient: Array, curvature: Array, down: Array, up: Array) -> Array:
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
