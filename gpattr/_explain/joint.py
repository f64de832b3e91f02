"""The attribution GP between points: its covariance, and draws from it."""

from typing import cast

import numpy as np

from gpattr._explain.request import Request
from gpattr._posterior import Component, Moments, mixture_moments
from gpattr._rules import Batch
from gpattr._support.errors import overflow_error
from gpattr._support.linalg import pivoted_cholesky
from gpattr._support.memory import require_memory
from gpattr._support.progress import Progress
from gpattr._support.types import Array


def covariance(request: Request, progress: bool | None = False) -> Array:
    P, G, outputs = len(request.table), request.rule.n_columns, request.posterior.outputs
    _require_room(request, 0)
    request.table.report_unknown_levels()
    batch, joint = request.batch(), np.empty((len(outputs), P * G, P * G))
    with _bar(request, batch, progress) as bar:
        for mixture, own in zip(outputs, joint, strict=True):
            gaussians = (_gaussian(request, part, batch, bar) for part in mixture.components)
            own[...] = mixture_moments(mixture.shares, gaussians).spread
    return request.posterior.outputs_last(joint.reshape(len(outputs), P, G, P, G))


def samples(request: Request, count: int, rng: np.random.Generator, progress: bool | None) -> Array:
    P, G, outputs = len(request.table), request.rule.n_columns, request.posterior.outputs
    _require_room(request, count)
    request.table.report_unknown_levels()
    batch, draws = request.batch(), np.empty((len(outputs), count, P * G))
    with _bar(request, batch, progress) as bar:
        for mixture, own_draws in zip(outputs, draws, strict=True):
            chosen = rng.choice(len(mixture.shares), size=count, p=mixture.shares)
            for position in np.unique(chosen):
                mean, joint = _gaussian(request, mixture.components[position], batch, bar)
                root, mine = _root(cast(Array, joint)), chosen == position
                own_draws[mine] = mean + rng.standard_normal((mine.sum(), len(root))) @ root
    return request.posterior.outputs_last(draws.reshape(len(outputs), count, P, G))


def _bar(request: Request, batch: Batch, progress: bool | None) -> Progress:
    components = request.posterior.components
    request.backend.warn_if_pairs_are_slow(request.rule, components, batch)
    return Progress(progress, len(components) * len(batch) * (len(batch) + 1) // 2, "pairs")


def _gaussian(request: Request, component: Component, batch: Batch, bar: Progress) -> Moments:
    """The mean (P·G,) and the covariance (P·G, P·G)."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean = request.backend.moments(request.rule, component, batch, "none").mean.ravel()
        joint = request.backend.joint_covariance(request.rule, component, batch, bar)
    if not np.isfinite(joint).all():
        raise overflow_error()
    return Moments(mean, joint)


def _root(covariance: Array) -> Array:
    """U with UᵀU = covariance, which is often singular. Scaling keeps small features' digits."""
    std = np.sqrt(covariance.diagonal())
    if not std.any():
        return np.zeros((0, len(std)))
    lower, order = pivoted_cholesky(covariance, np.where(std > 0, std, 1.0), 1e-10)
    return lower[np.argsort(order)].T * (std > 0)


def _require_room(request: Request, n_samples: int) -> None:
    size, outputs = len(request.table) * request.rule.n_columns, len(request.posterior.outputs)
    rank = max(component.basis.size for component in request.posterior.components)
    require_memory(
        size * ((outputs + 3) * size + rank + (outputs + 2) * n_samples),
        f"The joint posterior of {len(request.table):,} points",
        'Use fewer points, or uncertainty="covariance" for each point on its own.',
    )
