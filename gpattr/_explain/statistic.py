"""A statistic of function draws: draw whole functions, apply a rule, and average over points."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from gpattr._backends import Backend
from gpattr._backends.executor import Executor
from gpattr._explain.draws.expansion import Expansion
from gpattr._explain.draws.inducing import MOST_POINTS, InducingDraws
from gpattr._explain.draws.matheron import matheron_draws, weight_draws
from gpattr._explain.draws.waves import LONGEST_PATH, count_too_long
from gpattr._explain.stream import PointStream
from gpattr._posterior import Component, Mixture
from gpattr._rules import Batch
from gpattr._support.errors import Argument, ConvergenceWarning, Message, overflow_error, warn
from gpattr._support.memory import require_memory
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers

#: Maps a rule's answers for S functions, (P, G, S), to each point's terms, (P, terms, S). It may
#: overwrite the answers.
Statistic: TypeAlias = Callable[[Array], Array]

#: Values in the answers for one batch of points and all draws (8 MB). Workers take a quarter.
_BATCH_VALUES = 2**20
#: With more of a variance than this drawn point by point, intervals start to come out narrow.
_INDEPENDENT_SHARE = 0.3


class _ComponentDraws(NamedTuple):
    """Those of a mixture's draws that come from one component."""

    positions: np.ndarray
    #: From the component's mean. None if it has no draws.
    departures: Expansion | InducingDraws | None


class _Sums(NamedTuple):
    """Over one batch."""

    n_points: int
    #: (outputs, 1 + draws, terms): for the posterior mean, and then for each draw.
    terms: Array
    #: For each component, the points whose paths are too long for its draws.
    n_too_long: list[int]


def average_over_points(
    statistic: Statistic,
    points: PointStream,
    n_draws: int,
    rng: np.random.Generator,
    progress: bool | None,
) -> tuple[Array, Array, int]:
    """The averages for the posterior mean and for each draw, and the number of points.

    They are (outputs, terms) and (outputs, draws, terms). A model without variances has no draws.
    """
    request = points.request.with_fixed_threads()
    posterior, rule, backend = request.posterior, request.rule, request.backend
    if rule.why_no_variance(*posterior.components):
        n_draws = 0
    largest = max(component.basis.size for component in posterior.components)
    require_memory(
        n_draws * (len(posterior.outputs) + 3) * (largest + rule.n_columns + 2 * MOST_POINTS),
        f"Drawing {n_draws:,} functions",
        Message("Lower ", Argument("n_draws"), "."),
    )
    # BLAS threads would change the rounding, and with it the pivots and so the draws. The
    # backend counts its own callers.
    with single_threaded_blas(0):
        drawn = [list(_draw(backend, mixture, n_draws, rng)) for mixture in posterior.outputs]
    inducing = [
        d.departures for own in drawn for d in own if isinstance(d.departures, InducingDraws)
    ]

    # Counting the basis too keeps a batch of a large model short enough for Ctrl-C.
    per_point = rule.n_columns * n_draws + largest + max(map(rule.width, posterior.components))
    size = min(1024, _BATCH_VALUES // (1 if inducing else 4) // per_point)
    size = max(1, size // request.baseline.n_baselines)
    n_workers = backend.n_workers(rule, posterior.components)
    # Inducing points are added as the batches come, so those must come one at a time.
    if inducing or (points.n_points or math.inf) < 2 * size * n_workers:
        n_workers = 1
    if n_workers > 1:
        request = replace(request, backend=backend.with_threads(1))
    sum_batch = partial(_sum_batch, statistic, request, drawn, n_draws)

    total, n_too_long = np.zeros(()), np.zeros(len(posterior.components), dtype=int)
    with Progress(progress, points.n_points) as bar, Workers(n_workers) as workers:
        for sums in workers.map(sum_batch, points.batches(size)):
            with np.errstate(over="ignore", invalid="ignore"):
                total = total + sums.terms
            if not np.isfinite(total).all():
                raise overflow_error(f"one of rows {bar.done} to {bar.done + sums.n_points - 1}")
            n_too_long += sums.n_too_long
            bar.advance(sums.n_points)
    _warn_if_unresolved(inducing, int(n_too_long.max()), bar.done)
    return total[:, 0] / bar.done, total[:, 1:] / bar.done, bar.done


def _draw(
    backend: Backend, mixture: Mixture, n_draws: int, rng: np.random.Generator
) -> Iterator[_ComponentDraws]:
    # Even steps give each component its share of the draws, to within one.
    steps = (rng.permutation(n_draws) + rng.random()) / max(n_draws, 1)
    chosen = np.searchsorted(np.cumsum(mixture.shares)[:-1], steps, side="right")
    for position, component in enumerate(mixture.components):
        own = np.flatnonzero(chosen == position)
        yield _ComponentDraws(own, _departures(backend, component, len(own), rng))


def _departures(
    backend: Backend, component: Component, count: int, rng: np.random.Generator
) -> Expansion | InducingDraws | None:
    if not count:
        return None
    if not component.has_prior:
        return weight_draws(component, count, rng)
    return matheron_draws(backend, component, count, rng) or InducingDraws(component, count, rng)


def _sum_batch(
    statistic: Statistic,
    executor: Executor,
    drawn: list[list[_ComponentDraws]],
    n_draws: int,
    batch: Batch,
) -> _Sums:
    rule, backend, terms, n_too_long = executor.rule, executor.backend, [], []

    def mean_of(component: Component) -> Array:
        return backend.moments(rule, component, batch, "none").mean[:, :, None]

    def summed(answers: Array) -> Array:
        return statistic(answers).sum(axis=0).T

    with single_threaded_blas(0), np.errstate(over="ignore", invalid="ignore"):
        for (shares, each), components in zip(executor.by_output(mean_of), drawn, strict=True):
            means = list(each)
            of_mean = summed(np.tensordot(shares, means, 1))
            terms.append(np.repeat(of_mean, 1 + n_draws, axis=0))
            for mean, (positions, departures) in zip(means, components, strict=True):
                if departures is not None:
                    answers = departures.answers(rule, backend, batch)
                    answers += mean
                    terms[-1][1 + positions] = summed(answers)
                # A single column is the whole change in F, however coarse the slopes are.
                if isinstance(departures, Expansion) and rule.follows_paths and rule.n_columns > 1:
                    n_too_long.append(count_too_long(departures, batch))
                else:
                    n_too_long.append(0)
    return _Sums(len(batch), np.array(terms), n_too_long)


def _warn_if_unresolved(inducing: list[InducingDraws], n_too_long: int, n_points: int) -> None:
    if n_too_long > n_points / 20:
        warn(
            f"{n_too_long:,} of the {n_points:,} points lie over {LONGEST_PATH} length scales from "
            "the baseline. The drawn functions are coarse on such paths, so only of_mean is "
            "exact. Check the kernel's length scales, or choose a nearer baseline.",
            ConvergenceWarning,
        )
    share = max((draws.independent_share for draws in inducing), default=0.0)
    if n_points > 1 and share > _INDEPENDENT_SHARE:
        warn(
            f"This model's functions are drawn at up to {MOST_POINTS:,} inducing points, which "
            f"miss {share:.0%} of a feature's variance. The means are right, but their "
            "intervals may be too narrow. Stationary built-in kernels have no such limit.",
            ConvergenceWarning,
        )
