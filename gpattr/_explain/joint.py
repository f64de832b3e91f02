"""The attribution GP between points: its covariance, and draws from it."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from gpattr._explain.engine import Part
from gpattr._explain.request import Job
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


def covariance(job: Job) -> Array:
    P, G = len(job.table), job.engine.n_columns
    _require_room(job, 0)
    joint = np.zeros((len(job.engine.outputs), P * G, P * G))
    for parts, total in zip(job.engine.outputs, joint, strict=True):
        means = []
        for part, (mean, own) in zip(parts, _gaussians(job, parts), strict=True):
            total += part.share * own
            means.append(mean)
        shares = np.array([part.share for part in parts])
        gaps = np.sqrt(shares)[:, None] * (means - shares @ np.array(means))
        total += gaps.T @ gaps
    return _outputs_last(job, joint.reshape(len(joint), P, G, P, G))


def samples(job: Job, count: int, rng: np.random.Generator) -> Array:
    P, G = len(job.table), job.engine.n_columns
    _require_room(job, count)
    draws = np.empty((len(job.engine.outputs), count, P * G))
    for parts, own_draws in zip(job.engine.outputs, draws, strict=True):
        chosen = rng.choice(len(parts), size=count, p=[part.share for part in parts])
        used = np.unique(chosen)
        gaussians = _gaussians(job, [parts[position] for position in used])
        for position, (mean, own) in zip(used, gaussians, strict=True):
            root, mine = _root(own), chosen == position
            own_draws[mine] = mean + rng.standard_normal((mine.sum(), len(root))) @ root
    return _outputs_last(job, draws.reshape(len(draws), count, P, G))


def _gaussians(job: Job, parts: list[Part]) -> Iterator[tuple[Array, Array]]:
    """Each component's mean (P·G,) and covariance (P·G, P·G)."""
    starts, ends = job.baseline.starts(slice(None)), job.table.encode()
    for part in parts:
        paths = part.paths(starts, ends)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = part.backend.moments(paths, "none", job.threads).mean.ravel()
            joint = part.backend.joint_covariance(paths, job.threads).reshape(len(mean), len(mean))
        if not np.isfinite(joint).all():
            raise ValueError("The covariance overflows: a row of X is too far from the data.")
        yield mean, joint


def _root(covariance: Array) -> Array:
    """U with UᵀU = covariance, which is often singular. Scaling keeps small features' digits."""
    std = np.sqrt(covariance.diagonal())
    if not std.any():
        return np.zeros((0, len(std)))
    unit = np.where(std > 0, std, 1.0)
    upper, pivots, rank, _ = lapack.dpstrf(covariance / unit / unit[:, None], tol=1e-10)
    return np.triu(upper)[:rank, np.argsort(pivots)] * std


def _require_room(job: Job, n_samples: int) -> None:
    size, outputs = len(job.table) * job.engine.n_columns, len(job.engine.outputs)
    rank = max(component.basis.size for component in job.engine.posterior.components)
    require_memory(
        size * ((outputs + 3) * size + rank + (outputs + 2) * n_samples),
        f"The joint posterior of {len(job.table):,} points",
        'Use fewer points, or uncertainty="covariance" for each point on its own.',
    )


def _outputs_last(job: Job, values: Array) -> Array:
    return np.moveaxis(values, 0, -1) if job.engine.posterior.multi_output else values[0]
