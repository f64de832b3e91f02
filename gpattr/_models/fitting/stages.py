"""Climbing an approximate likelihood on ever more rows, so that few steps need all of them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import numpy as np

from gpattr._models.fitting.ascent import Optimum
from gpattr._models.fitting.search import NO_VALUE, Search
from gpattr._models.fitting.trust_region import QuasiNewton
from gpattr._support.types import Array

Stage = Literal["coarse", "middle", "last"]
#: From a search on some rows, a position and a stage: the same search with an approximate
#: likelihood that suits that position.
Approximation = Callable[[Search, Array, Stage], Search]

#: The rows of the coarse stage, and the factor by which they grow from one stage to the next.
_FIRST_ROWS, _GROWTH = 2500, 5
#: The peaks of two subsets differ by about this much by chance, so less is not worth a step.
_SUBSET_TOLERANCE = 3.0
#: If the log of a length scale has fallen by more than this, the approximation no longer suits
#: it. The stage is then approximated and climbed again, up to `_MAX_ROUNDS` times.
_MOST_SHRINKAGE, _MAX_ROUNDS = 0.5, 5
_FINITE_DIFFERENCE = 0.02


def stage_sizes(n_rows: int, least: int) -> list[int]:
    """The rows of each stage after the coarse one: at least one middle stage, then the last."""
    sizes = [n_rows]
    while sizes[0] // _GROWTH >= max(least, _FIRST_ROWS):
        sizes.insert(0, sizes[0] // _GROWTH)
    return sizes if len(sizes) > 1 else [n_rows, n_rows]


def climb_in_stages(
    search: Search, starts: list[Array], approximate: Approximation, sizes: list[int]
) -> tuple[Search, Optimum]:
    """The last stage, which has all rows, and its optimum. `starts` suit an exact GP."""
    order = np.random.default_rng(0).permutation(len(search.data.X))

    def subset(n_rows: int) -> Search:
        return search if n_rows >= len(order) else search.take(np.sort(order[:n_rows]))

    n_rows = min(len(order), _FIRST_ROWS)
    stage, start = _best_start(subset(n_rows), _smoothed(search, starts), approximate, "coarse")
    optimum = stage.climb(start, _tolerance(n_rows))
    if optimum.value == -np.inf:
        return approximate(search, start, "middle"), optimum
    curvature = _curvature(stage, optimum.position)

    # The coarse model may have taken detail for noise that the full one can follow. So the start
    # with the least noise, and the last one, compete with its optimum once more.
    least_noise = min(starts, key=lambda start: start[-1])
    other_starts = [least_noise] if least_noise is starts[-1] else [least_noise, starts[-1]]
    for index, size in enumerate(sizes, 1):
        name: Stage = "last" if index == len(sizes) else "middle"
        tolerance = _tolerance(size) if name == "last" else max(_tolerance(size), _SUBSET_TOLERANCE)
        position = _with_lengthscales_capped(search, optimum.position, size)
        curvature = curvature * size / n_rows
        n_rows = size
        for _ in range(_MAX_ROUNDS):
            stage, start = _best_start(subset(size), [position, *other_starts], approximate, name)
            optimum, curvature = _refine(stage, start, curvature, tolerance)
            position, other_starts = optimum.position, []
            moved = search.coordinates.from_logs(position) - search.coordinates.from_logs(start)
            if moved[search.coordinates.lengths].max(initial=0) < _MOST_SHRINKAGE:
                break
    return stage, optimum


def _tolerance(n_rows: int) -> float:
    """A gain too small to pursue. On many rows, it moves the predictive std by 0.01%."""
    return max(0.01, 1e-4 * n_rows)


def _smoothed(search: Search, starts: list[Array]) -> list[Array]:
    """Each start, and three smoother and noisier variants of it.

    The coarse stage has few basis functions, and what they cannot follow is noise to them.
    """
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
    """The start at which its own approximation is highest, and that approximation."""
    found = []
    if len(starts) > 1:
        for start in starts:
            with suppress(*NO_VALUE):
                stage = approximate(search, start, name)
                found.append((stage.value(start), stage, start))
    if not found:  # There is only one start, or all have failed and this raises the error.
        return approximate(search, starts[0], name), starts[0]
    return max(found, key=lambda entry: entry[0])[1:]


def _with_lengthscales_capped(search: Search, position: Array, n_rows: int) -> Array:
    """A very long length scale has no slope, so it restarts where these rows could show one."""
    coordinates, position = search.coordinates, position.copy()
    longest = coordinates.crossover + np.log(max(1, np.sqrt(n_rows) / 5))
    position[coordinates.lengths] = np.minimum(position[coordinates.lengths], longest)
    return np.clip(position, search.low, search.high)


def _curvature(search: Search, position: Array) -> Array:
    """The negated Hessian in the search's coordinates, by differences, made positive definite."""
    point = search.coordinates.from_logs(position)
    is_free = search.high > search.low
    gradient = search.objective(point)[1]
    hessian = np.eye(len(point))
    for j in np.flatnonzero(is_free):
        value, moved = search.objective(point + _FINITE_DIFFERENCE * np.eye(len(point))[j])
        if value > -np.inf:
            hessian[j] = is_free * (gradient - moved) / _FINITE_DIFFERENCE
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    return (vectors * np.maximum(np.abs(values), 0.1)) @ vectors.T


def _refine(
    search: Search, position: Array, curvature: Array, tolerance: float
) -> tuple[Optimum, Array]:
    """Climb from the curvature of an earlier stage. Returns it too, updated for the next."""
    coordinates = search.coordinates
    region = QuasiNewton(coordinates.from_logs(position), curvature, search.objective)
    box = coordinates.box(search.low, search.high)
    tolerance = max(tolerance, search.likelihood_error)
    has_converged = region.here.value > -np.inf and region.climb(*box, tolerance)
    value, gradient, curvature = region.here
    slope_left = np.zeros_like(gradient) if has_converged else gradient
    return Optimum(coordinates.to_logs(region.position)[0], value, slope_left), curvature
