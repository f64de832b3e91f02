"""Averaging absolute attributions over points, for the posterior mean and for every draw."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpattr._explain.draws.expansion import Expansion
from gpattr._explain.draws.inducing import MOST_POINTS, InducingDraws
from gpattr._explain.draws.matheron import matheron_draws, weight_draws
from gpattr._explain.draws.waves import LONGEST_PATH, count_too_long
from gpattr._explain.engine import Engine, Part
from gpattr._explain.stream import Points
from gpattr._results.importance import Importance
from gpattr._support.errors import ConvergenceWarning, warn
from gpattr._support.memory import require_memory
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array

#: Values in the attributions of one chunk of points for all draws (8 MB).
_CHUNK_VALUES = 2**20
#: With more of a variance than this drawn point by point, intervals start to come out narrow.
_INDEPENDENT_SHARE = 0.3


@dataclass
class _Member:
    """A mixture's component, and those of the draws that come from it."""

    part: Part
    positions: np.ndarray
    departures: Expansion | InducingDraws | None
    n_too_long: int = 0


def measure_importance(points: Points, n_draws: int, rng: np.random.Generator) -> Importance:
    engine, threads = points.job.engine, points.job.threads
    posterior, G = engine.posterior, engine.n_columns
    n_draws = 0 if posterior.why_no_variance else n_draws
    largest = max(component.basis.size for component in posterior.components)
    require_memory(
        n_draws * (len(engine.outputs) + 3) * (largest + G + 2 * MOST_POINTS),
        f"Drawing {n_draws:,} functions",
        "Lower n_draws.",
    )
    # BLAS threads would change the rounding, and with it the pivots and so the draws. The
    # backends inside count their own callers.
    with single_threaded_blas(0):
        outputs = [list(_members(engine, parts, n_draws, rng)) for parts in engine.outputs]

    of_mean, draws = np.zeros((G, len(outputs))), np.zeros((n_draws, G, len(outputs)))
    # Counting the basis too keeps a chunk of a large model short enough for Ctrl-C.
    per_point = G * n_draws + largest + engine.values_per_point(1, "none")
    size = min(1024, _CHUNK_VALUES // per_point) // points.job.baseline.n_legs
    for starts, ends in points.chunks(max(1, size)):
        for output, members in enumerate(outputs):
            with single_threaded_blas(0), np.errstate(over="ignore", invalid="ignore"):
                _add(members, starts, ends, threads, of_mean[:, output], draws[..., output])
        if not (np.isfinite(of_mean).all() and np.isfinite(draws).all()):
            raise ValueError(
                f"The attributions overflow among rows {points.count - len(ends)} to "
                f"{points.count - 1} of X: one of them or its baseline is too far from the data "
                "for double precision. Look for a placeholder value such as 1e300."
            )
    _warn_if_unresolved([member for members in outputs for member in members], points.count)

    which = (...,) if posterior.multi_output else (..., 0)
    return Importance(
        engine.grouping.names(points.names),
        of_mean[which] / points.count,
        draws[which] / points.count,
        points.count,
        posterior.units,
        posterior.why_no_variance,
    )


def _members(
    engine: Engine, parts: list[Part], n_draws: int, rng: np.random.Generator
) -> Iterator[_Member]:
    # Even steps give each component its share of the draws, to within one.
    steps = (rng.permutation(n_draws) + rng.random()) / max(n_draws, 1)
    chosen = np.searchsorted(np.cumsum([part.share for part in parts])[:-1], steps, side="right")
    for position, part in enumerate(parts):
        own = np.flatnonzero(chosen == position)
        departures: Expansion | InducingDraws | None = None
        if len(own) and part.backend.component.has_prior:
            arguments = part.backend, engine.backend, len(own), rng
            departures = matheron_draws(*arguments) or InducingDraws(*arguments)
        elif len(own):
            departures = weight_draws(part.backend, len(own), rng)
        yield _Member(part, own, departures)


def _add(
    members: list[_Member],
    starts: Array,
    ends: Array,
    threads: int,
    of_mean_out: Array,
    draws_out: Array,
) -> None:
    mixture_mean = np.zeros((len(ends), len(of_mean_out)))
    for member in members:
        part, departures = member.part, member.departures
        paths = part.paths(starts, ends)
        mean = part.backend.moments(paths, "none", threads).mean
        mixture_mean += part.share * mean
        if departures is not None:
            values = departures.attributions(paths, threads)
            values += mean[:, :, None]
            draws_out[member.positions] += np.abs(values, out=values).sum(axis=0).T
        if isinstance(departures, Expansion) and mean.shape[1] > 1:
            member.n_too_long += count_too_long(part.backend, paths)
    of_mean_out += np.abs(mixture_mean).sum(axis=0)


def _warn_if_unresolved(members: list[_Member], n_points: int) -> None:
    if (n_too_long := max(member.n_too_long for member in members)) > n_points / 20:
        warn(
            f"{n_too_long:,} of the {n_points:,} points lie over {LONGEST_PATH} length scales from "
            "the baseline. The drawn functions are coarse on such paths, so only of_mean is "
            "exact. Check the kernel's length scales, or choose a nearer baseline.",
            ConvergenceWarning,
        )
    inducing = [m.departures for m in members if isinstance(m.departures, InducingDraws)]
    share = max((draws.independent_share for draws in inducing), default=0.0)
    if n_points > 1 and share > _INDEPENDENT_SHARE:
        warn(
            f"This model's functions are drawn at up to {MOST_POINTS:,} inducing points, which "
            f"miss {share:.0%} of a feature's variance. The mean importances are right, but their "
            "intervals may be too narrow. Stationary built-in kernels have no such limit.",
            ConvergenceWarning,
        )
