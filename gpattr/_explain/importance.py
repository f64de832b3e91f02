"""Importance: the statistic of function draws that averages absolute attributions."""

from dataclasses import replace

import numpy as np

from gpattr._explain.statistic import average_over_points
from gpattr._explain.stream import PointStream
from gpattr._results.importance import Importance
from gpattr._support.types import Array


def measure_importance(
    points: PointStream, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> Importance:
    of_mean, draws, n_points = average_over_points(_absolute, points, n_draws, rng, progress)
    labels = replace(points.request.labels, n_outside=points.n_outside)
    return Importance(labels, of_mean, draws, n_points)


def _absolute(attributions: Array) -> Array:
    return np.abs(attributions, out=attributions)
