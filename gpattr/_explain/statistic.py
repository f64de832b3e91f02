"""A statistic of function draws: draw whole functions, apply a rule, and average over points."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from gpattr._backends.executor import Executor
from gpattr._backends.fillings import Filled
from gpattr._explain.draws.functions import DrawnFunctions, count_of_draws, warn_if_unresolved
from gpattr._explain.draws.waves import LONGEST_PATH
from gpattr._explain.stream import PointStream
from gpattr._rules import Batch
from gpattr._support.errors import ConvergenceWarning, overflow_error, warn
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers

#: Maps a rule's answers for S functions, (P, G, S), to each point's terms, (P, terms, S). It may
#: overwrite the answers.
Statistic: TypeAlias = Callable[[Array], Array]

#: Values in the answers for one batch of points and all draws (8 MB). Workers take a quarter.
_BATCH_VALUES = 2**20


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
    n_draws = count_of_draws(n_draws, posterior, rule, rule.n_columns)
    drawn = [DrawnFunctions(backend, mixture, n_draws, rng) for mixture in posterior.outputs]
    has_inducing = any(functions.inducing for functions in drawn)

    # Counting the basis too keeps a batch of a large model short enough for Ctrl-C.
    largest = max(component.basis.size for component in posterior.components)
    per_point = rule.n_columns * n_draws + largest + max(map(rule.width, posterior.components))
    size = min(1024, _BATCH_VALUES // (1 if has_inducing else 4) // per_point)
    size = max(1, size // request.baseline.n_baselines)
    n_workers = backend.n_workers(rule, posterior.components)
    if has_inducing or (points.n_points or math.inf) < 2 * size * n_workers:
        n_workers = 1
    if n_workers > 1:
        request = replace(request, backend=backend.with_threads(1))
    sum_batch = partial(_sum_batch, statistic, request, drawn)

    total, n_too_long = np.zeros(()), np.zeros(len(posterior.components), dtype=int)
    with Progress(progress, points.n_points) as bar, Workers(n_workers) as workers:
        for sums in workers.map(sum_batch, points.batches(size)):
            with np.errstate(over="ignore", invalid="ignore"):
                total = total + sums.terms
            if not np.isfinite(total).all():
                raise overflow_error(f"one of rows {bar.done} to {bar.done + sums.n_points - 1}")
            n_too_long += sums.n_too_long
            bar.advance(sums.n_points)
    # A single column is the whole change in F, however coarse the slopes are.
    if rule.follows_paths and rule.n_columns > 1:
        _warn_if_too_long(int(n_too_long.max()), bar.done)
    if bar.done > 1:
        warn_if_unresolved(drawn, "The means are right, but their intervals may be too narrow.")
    return total[:, 0] / bar.done, total[:, 1:] / bar.done, bar.done


def _sum_batch(
    statistic: Statistic, executor: Executor, drawn: list[DrawnFunctions], batch: Batch
) -> _Sums:
    terms, n_too_long, filled = [], [], Filled.of(executor.posterior, batch)
    with single_threaded_blas(0), np.errstate(over="ignore", invalid="ignore"):
        for functions in drawn:
            answers = functions.answers(
                executor.rule, executor.backend, filled.batch if filled else batch
            )
            answers = filled.one_for_each_draw(answers) if filled else answers
            terms.append(statistic(answers).sum(axis=0).T[functions.order])
            n_too_long += functions.count_too_long(batch)
    return _Sums(len(batch), np.array(terms), n_too_long)


def _warn_if_too_long(n_too_long: int, n_points: int) -> None:
    if n_too_long > n_points / 20:
        warn(
            f"{n_too_long:,} of the {n_points:,} points lie over {LONGEST_PATH} length scales from "
            "the baseline. The drawn functions are coarse on such paths, so only of_mean is "
            "exact. Check the kernel's length scales, or choose a nearer baseline.",
            ConvergenceWarning,
        )
