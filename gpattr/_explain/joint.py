"""The attribution GP between points: its covariance, and draws from it."""

from functools import partial
from typing import NamedTuple, cast

import numpy as np

from gpattr._backends.executor import Executor
from gpattr._backends.fillings import Filled
from gpattr._posterior import Component, Moments, mixture_moments
from gpattr._rules import Batch
from gpattr._support.errors import overflow_error
from gpattr._support.linalg import pivoted_cholesky
from gpattr._support.memory import require_memory
from gpattr._support.progress import Progress
from gpattr._support.types import Array

#: Between two rows, a few of their fillings are enough, and the cost grows with the square.
_FILLINGS = 4


class _Points(NamedTuple):
    batch: Batch
    #: If it has gaps: all their fillings, for each row's own moments, and a few, for pairs of rows.
    filled: Filled | None
    few: Filled | None


def covariance(executor: Executor, progress: bool | None = False) -> Array:
    P, G, posterior = len(executor.table), executor.rule.n_columns, executor.posterior
    points, bar = _start(executor, 0, progress)
    joint = np.empty((len(posterior.outputs), P * G, P * G))
    with bar:
        outputs = executor.by_output(partial(_gaussian, executor, points, bar))
        for own, (shares, gaussians) in zip(joint, outputs, strict=True):
            own[...] = mixture_moments(shares, gaussians).spread
    return posterior.outputs_last(joint.reshape(len(joint), P, G, P, G))


def samples(
    executor: Executor, count: int, rng: np.random.Generator, progress: bool | None
) -> Array:
    P, G, posterior = len(executor.table), executor.rule.n_columns, executor.posterior
    points, bar = _start(executor, count, progress)

    def draw(component: Component, n_draws: int) -> Array:
        mean, joint = _gaussian(executor, points, bar, component)
        root = _root(cast(Array, joint))
        return mean + rng.standard_normal((n_draws, len(root))) @ root

    draws = np.empty((len(posterior.outputs), count, P * G))
    with bar:
        for own, mixture in zip(draws, posterior.outputs, strict=True):
            chosen = rng.choice(len(mixture.shares), size=count, p=mixture.shares)
            for position, n_draws in zip(*np.unique(chosen, return_counts=True), strict=True):
                own[chosen == position] = draw(mixture.components[position], n_draws)
    return posterior.outputs_last(draws.reshape(len(draws), count, P, G))


def _start(executor: Executor, n_samples: int, progress: bool | None) -> tuple[_Points, Progress]:
    """All the points as one batch, and a bar that counts their pairs."""
    executor.table.check()
    has_gaps = executor.table.has_gaps
    few = Filled.of(executor.posterior, executor.batch(), _FILLINGS) if has_gaps else None
    P, components = len(few.batch if few else executor.table), executor.posterior.components
    size, n_outputs = P * executor.rule.n_columns, len(executor.posterior.outputs)
    rank = max(component.basis.size for component in components)
    require_memory(
        size * ((n_outputs + 3) * size + rank + (n_outputs + 2) * n_samples),
        f"The joint posterior of {P:,} points"
        + (", counting those tried for gaps," if few else ""),
        'Use fewer points, or uncertainty="covariance" for each point on its own.',
    )
    executor.table.report_unknown_levels()
    executor.table.report_outside()
    batch = executor.batch()
    executor.backend.warn_if_pairs_are_slow(executor.rule, components, batch)
    points = _Points(batch, Filled.of(executor.posterior, batch), few)
    return points, Progress(progress, len(components) * P * (P + 1) // 2, "pairs")


def _gaussian(executor: Executor, points: _Points, bar: Progress, component: Component) -> Moments:
    """The mean (P·G,) and the covariance (P·G, P·G)."""
    rule, backend, (batch, filled, few) = executor.rule, executor.backend, points
    with np.errstate(over="ignore", invalid="ignore"):
        if filled and few:
            mean, own = filled.moments(backend.moments(rule, component, filled.batch, "covariance"))
            joint = backend.joint_covariance(rule, component, few.batch, bar)
            joint = few.covariance(
                joint.reshape((len(few.batch), -1, len(few.batch), mean.shape[1])), cast(Array, own)
            )
        else:
            mean = backend.moments(rule, component, batch, "none").mean
            joint = backend.joint_covariance(rule, component, batch, bar)
    if not np.isfinite(joint).all():
        raise overflow_error()
    return Moments(mean.ravel(), joint.reshape(mean.size, mean.size))


def _root(covariance: Array) -> Array:
    """U with UᵀU = covariance, which is often singular."""
    std = np.sqrt(covariance.diagonal())
    if not std.any():
        return np.zeros((0, len(std)))
    lower, order = pivoted_cholesky(covariance, np.where(std > 0, std, 1.0), 1e-10)
    return np.where(std > 0, lower[np.argsort(order)].T, 0.0)
