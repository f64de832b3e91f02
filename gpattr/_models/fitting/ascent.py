"""Climbing to a local maximum inside a box, by L-BFGS."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from gpattr._support.types import Array

#: A value and its gradient. The value is -inf where there is none.
Objective = Callable[[Array], tuple[float, Array]]

MAX_ITERATIONS = 1000
#: The climb ends when this many iterations together gain less than the tolerance.
_PATIENCE = 3
#: The most that the first step moves a coordinate.
_FIRST_STEP = 0.2
#: L-BFGS can stall on a stale curvature estimate, so above this slope it starts afresh.
_STEEP = 0.1
_RESTARTS = 3


class Optimum(NamedTuple):
    position: Array
    value: float
    #: The gradient, with zeros where the box leaves no room to follow it.
    projected_gradient: Array

    @property
    def slope(self) -> float:
        return float(np.abs(self.projected_gradient).max())


def climb(objective: Objective, start: Array, low: Array, high: Array, tolerance: float) -> Optimum:
    """The best point seen on the way up from `start`. `tolerance` is in the objective's units."""
    best = Optimum(start, -np.inf, np.zeros_like(start))
    best_gradient = np.zeros_like(start)

    def evaluate(position: Array) -> tuple[float, Array]:
        nonlocal best, best_gradient
        if best.value > -np.inf and np.array_equal(position, best.position):
            return best.value, best_gradient
        value, gradient = objective(position)
        if value > best.value:
            room = np.where(gradient > 0, high - position, position - low) > 1e-9
            best = Optimum(position, value, gradient * room)
            best_gradient = gradient
        return value, gradient

    evaluate(start)
    for attempt in range(_RESTARTS):
        before = best
        if best.value == -np.inf or (attempt and best.slope < _STEEP):
            break
        _run_lbfgs(evaluate, best, low, high, tolerance)
        if best.value - before.value < tolerance:
            break
    return best


def _run_lbfgs(
    objective: Objective, start: Optimum, low: Array, high: Array, tolerance: float
) -> None:
    # In a box the first step is the whole gradient, which would jump to a flat corner and stay
    # there. In these units that step is short.
    unit = 1 / np.sqrt(max(1.0, start.slope / _FIRST_STEP))
    # Below this slope little is left to gain at a peak. A higher limit would stop on a plateau.
    least_slope = min(30 * tolerance, 0.03)
    losses = [0.0]

    def loss(step: Array) -> tuple[float, Array]:
        value, gradient = objective(start.position + unit * step)
        if value == -np.inf:
            # The line search cannot back away from infinity, but it can from a modest loss.
            return losses[-1] + 1 + abs(losses[-1]), np.zeros_like(step)
        return start.value - value, -unit * gradient

    def stop_when_stalled(intermediate_result: OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
        if len(losses) > _PATIENCE and losses[-1 - _PATIENCE] - losses[-1] < tolerance:
            raise StopIteration

    minimize(
        loss,
        np.zeros_like(start.position),
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([low - start.position, high - start.position]) / unit,
        callback=stop_when_stalled,
        options={"maxiter": MAX_ITERATIONS, "maxcor": 30, "ftol": 0, "gtol": least_slope * unit},
    )
