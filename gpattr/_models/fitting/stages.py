"""Climbing an approximate likelihood on ever more rows, so that few steps need all of them."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from gpattr._models.fitting.ascent import Optimum
from gpattr._models.fitting.scoring import newton_step
from gpattr._models.fitting.search import NO_VALUE, Search
from gpattr._support.types import Array

Stage = Literal["coarse", "middle", "last"]
#: From a search on some rows, a position and a stage: the same search with an approximate
#: likelihood that suits that position.
Approximation = Callable[[Search, Array, Stage], Search]

_FIRST_ROWS, _GROWTH = 2500, 5
#: A subset's peak is this far below another subset's by chance, so less is not worth a step.
_ON_A_SUBSET = 3.0
#: If a length scale has shrunk by more than this, a stage is approximated and climbed again.
_STILL_SUITED, _MAX_ROUNDS = 0.5, 5
_MAX_STEPS = 30
_DIFFERENCE = 0.02


def stage_sizes(n_rows: int, least: int) -> list[int]:
    """The rows of each stage after the coarse one: at least one middle stage, then the last."""
    sizes = [n_rows]
    while sizes[0] // _GROWTH >= max(least, _FIRST_ROWS):
        sizes.insert(0, sizes[0] // _GROWTH)
    return sizes if len(sizes) > 1 else 2 * sizes


def climb_in_stages(
    search: Search,
    starts: list[Array],
    approximate: Approximation,
    sizes: list[int],
) -> tuple[Search, Optimum]:
    """The last stage, which has all rows, and its optimum. `starts` suit an exact GP."""
    order = np.random.default_rng(0).permutation(len(search.data.X))

    def on(n_rows: int) -> Search:
        return search if n_rows >= len(order) else search.on(np.sort(order[:n_rows]))

    n_rows = min(len(order), _FIRST_ROWS)
    stage, position = _best_start(on(n_rows), _smoothed(search, starts), approximate, "coarse")
    optimum = stage.climb(position, _tolerance(n_rows))
    if optimum.value == -np.inf:
        return approximate(search, position, "middle"), optimum
    curvature = _curvature(stage, optimum.position)
    # The coarse model may have taken detail for noise that the full one can follow.
    rivals = list(
        {id(s): s for s in (min(starts, key=lambda start: start[-1]), starts[-1])}.values()
    )
    for index, size in enumerate(sizes, 1):
        name: Stage = "last" if index == len(sizes) else "middle"
        position, curvature = _awake(search, optimum.position, size), curvature * size / n_rows
        tolerance = _tolerance(size) if name == "last" else max(_tolerance(size), _ON_A_SUBSET)
        for _ in range(_MAX_ROUNDS):
            stage, start = _best_start(on(size), [position, *rivals], approximate, name)
            optimum, curvature = _refine(stage, start, curvature, max(tolerance, stage.resolution))
            position, rivals, n_rows = optimum.position, [], size
            moved = np.subtract(*map(search.coordinates.from_logs, (position, start)))
            if moved[search.coordinates.lengths].max(initial=0) < _STILL_SUITED:
                break
    return stage, optimum


def _tolerance(n_rows: int) -> float:
    """A gain too small to pursue. On many rows, it moves the predictive std by 0.01%."""
    return max(0.01, 1e-4 * n_rows)


def _smoothed(search: Search, starts: list[Array]) -> list[Array]:
    """What few basis functions cannot follow is noise to them, so each start gets such variants."""
    variants = []
    for start in starts:
        variants.append(start)
        for factor in 1, 3, 10:
            variant = start.copy()
            variant[search.coordinates.lengths] += np.log(factor)
            variant[-1] = max(start[-1], search.centre[-1] + np.log(3))
            variants.append(np.clip(variant, search.low, search.high))
    return variants


def _best_start(
    search: Search, starts: list[Array], approximate: Approximation, name: Stage
) -> tuple[Search, Array]:
    if len(starts) > 1:
        found = []
        for start in starts:
            try:
                stage = approximate(search, start, name)
                found.append((stage.value(start), stage, start))
            except NO_VALUE:
                continue
        if found:
            return max(found, key=lambda entry: entry[0])[1:]
    return approximate(search, starts[0], name), starts[0]


def _awake(search: Search, position: Array, n_rows: int) -> Array:
    """An idle feature has no slope, so it restarts where this many rows could show its effect."""
    coordinates, position = search.coordinates, position.copy()
    longest = coordinates.crossover + np.log(max(1, np.sqrt(n_rows) / 5))
    position[coordinates.lengths] = np.minimum(position[coordinates.lengths], longest)
    return np.clip(position, search.low, search.high)


def _curvature(search: Search, position: Array) -> Array:
    """The negated Hessian in the search's coordinates, by differences, made positive definite."""
    point, is_free = search.coordinates.from_logs(position), search.high > search.low
    gradient, hessian = search.objective(point)[1], np.eye(len(point))
    for j in np.flatnonzero(is_free):
        value, moved = search.objective(point + _DIFFERENCE * np.eye(len(point))[j])
        if value > -np.inf:
            hessian[j] = is_free * (gradient - moved) / _DIFFERENCE
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    return (vectors * np.maximum(np.abs(values), 0.1)) @ vectors.T


def _refine(
    search: Search, position: Array, curvature: Array, tolerance: float
) -> tuple[Optimum, Array]:
    """Quasi-Newton steps in a trust region, from a curvature that an earlier stage has learnt."""
    coordinates, objective = search.coordinates, search.objective
    low, high = coordinates.box(search.low, search.high)
    point, radius, gain = coordinates.from_logs(position), 0.5, np.inf
    value, gradient = objective(point)
    unsettled = gradient
    for _ in range(_MAX_STEPS if value > -np.inf else 0):
        down, up = np.maximum(low - point, -radius), np.minimum(high - point, radius)
        step = newton_step(gradient, curvature, down, up)
        expected = step @ (gradient - curvature @ step / 2)
        # The curvature may be overstated, so the last step must have gained little too.
        if expected < tolerance and (gain < 5 * tolerance or expected < tolerance / 20):
            unsettled = np.zeros_like(gradient)
            break
        there, slope = objective(point + step)
        if there > -np.inf:
            curvature = _updated(curvature, step, gradient - slope)
        gain = there - value
        if gain > 0:
            point, value, gradient, unsettled = point + step, there, slope, slope
        radius = min(2 * radius, 1.0) if gain > expected / 4 else np.abs(step).max() / 3
    return Optimum(coordinates.to_logs(point)[0], value, unsettled), curvature


def _updated(curvature: Array, step: Array, change: Array) -> Array:
    """The BFGS update, with Powell's damping to keep it positive definite."""
    expected = curvature @ step
    along, found = step @ expected, step @ change
    if found < 0.2 * along:
        change = expected + 0.8 * along / (along - found) * (change - expected)
    removed = np.outer(expected, expected) / along
    return curvature + np.outer(change, change) / (step @ change) - removed
