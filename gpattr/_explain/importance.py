"""Averaging absolute attributions over points, for the posterior mean and for every draw."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpattr._backends import Backend
from gpattr._explain.draws.expansion import Expansion
from gpattr._explain.draws.inducing import MOST_POINTS, InducingDraws
from gpattr._explain.draws.matheron import matheron_draws, weight_draws
from gpattr._explain.draws.waves import LONGEST_PATH, count_too_long
from gpattr._explain.stream import PointStream
from gpattr._posterior import Component, Mixture
from gpattr._results.importance import Importance
from gpattr._results.notes import note_on
from gpattr._rules import Batch, Rule
from gpattr._support.errors import Argument, ConvergenceWarning, Message, overflow_error, warn
from gpattr._support.memory import require_memory
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers

#: Values in the attributions of one batch of points for all draws (8 MB). Workers take a quarter.
_BATCH_VALUES = 2**20
#: With more of a variance than this drawn point by point, intervals start to come out narrow.
_INDEPENDENT_SHARE = 0.3


@dataclass
class _Member:
    """A mixture's component, and those of the draws that come from it."""

    component: Component
    share: float
    positions: np.ndarray
    departures: Expansion | InducingDraws | None


def measure_importance(
    points: PointStream, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> Importance:
    posterior, rule, backend = points.request.posterior, points.request.rule, points.request.backend
    # Counted now, since with some builds holding BLAS to one thread limits OpenMP too.
    backend = backend.with_threads(backend.n_threads)
    G, why_no_variance = rule.n_columns, rule.why_no_variance(*posterior.components)
    n_draws = 0 if why_no_variance else n_draws
    largest = max(component.basis.size for component in posterior.components)
    require_memory(
        n_draws * (len(posterior.outputs) + 3) * (largest + G + 2 * MOST_POINTS),
        f"Drawing {n_draws:,} functions",
        Message("Lower ", Argument("n_draws"), "."),
    )
    # BLAS threads would change the rounding, and with it the pivots and so the draws. The
    # backend counts its own callers.
    with single_threaded_blas(0):
        outputs = [list(_members(backend, mixture, n_draws, rng)) for mixture in posterior.outputs]

    of_mean, draws = np.zeros((len(outputs), G)), np.zeros((len(outputs), n_draws, G))
    members = [member for own in outputs for member in own]
    # Inducing points are added as the batches come, so those must come one at a time.
    in_turn = any(isinstance(member.departures, InducingDraws) for member in members)
    # Counting the basis too keeps a batch of a large model short enough for Ctrl-C.
    per_point = G * n_draws + largest + max(map(rule.width, posterior.components))
    size = min(1024, _BATCH_VALUES // (1 if in_turn else 4) // per_point)
    size = max(1, size // points.request.baseline.n_baselines)
    n_workers, n_too_long = backend.n_workers(rule, posterior.components), np.zeros(len(members))
    if in_turn or (points.n_points or math.inf) < 2 * size * n_workers:
        n_workers = 1
    measure = partial(
        _measure, outputs, n_draws, rule, backend.with_threads(1) if n_workers > 1 else backend
    )
    with Progress(progress, points.n_points) as bar, Workers(n_workers) as workers:
        for count, sums in workers.map(measure, points.batches(size)):
            with np.errstate(over="ignore", invalid="ignore"):
                for total, part in zip((of_mean, draws, n_too_long), sums, strict=True):
                    total += part
            if not (np.isfinite(of_mean).all() and np.isfinite(draws).all()):
                raise overflow_error(f"one of rows {bar.done} to {bar.done + count - 1}")
            bar.advance(count)
    _warn_if_unresolved(members, int(n_too_long.max()), bar.done)
    inputs, groups = points.request.table.names, rule.grouping.members
    notes = [note_on(posterior, k, inputs, groups) if n_draws else "" for k in range(len(outputs))]
    of_mean, draws = (posterior.outputs_last(total / bar.done) for total in (of_mean, draws))
    names = rule.column_names(inputs)
    described = posterior.link.units, why_no_variance, notes, rule.method, posterior.output_names
    return Importance(
        names, of_mean, draws, bar.done, *described, points.request.baseline.description
    )


def _members(
    backend: Backend, mixture: Mixture, n_draws: int, rng: np.random.Generator
) -> Iterator[_Member]:
    # Even steps give each component its share of the draws, to within one.
    steps = (rng.permutation(n_draws) + rng.random()) / max(n_draws, 1)
    chosen = np.searchsorted(np.cumsum(mixture.shares)[:-1], steps, side="right")
    for position, component in enumerate(mixture.components):
        own = np.flatnonzero(chosen == position)
        departures: Expansion | InducingDraws | None = None
        if len(own) and component.has_prior:
            arguments = component, len(own), rng
            departures = matheron_draws(backend, *arguments) or InducingDraws(*arguments)
        elif len(own):
            departures = weight_draws(component, len(own), rng)
        yield _Member(component, mixture.shares[position], own, departures)


def _measure(
    outputs: list[list[_Member]], n_draws: int, rule: Rule, backend: Backend, batch: Batch
) -> tuple[int, list[Array]]:
    """The points; and the sums for the mean, those for each draw, and each member's long paths."""
    G, n_too_long = rule.n_columns, []
    of_mean, draws = np.zeros((len(outputs), G)), np.zeros((len(outputs), n_draws, G))
    with single_threaded_blas(0), np.errstate(over="ignore", invalid="ignore"):
        for output, members in enumerate(outputs):
            mixture_mean = np.zeros((len(batch), G))
            for member in members:
                mean = backend.moments(rule, member.component, batch, "none").mean
                mixture_mean += member.share * mean
                if (departures := member.departures) is not None:
                    values = departures.answers(rule, backend, batch)
                    values += mean[:, :, None]
                    draws[output, member.positions] = np.abs(values, out=values).sum(axis=0).T
                if isinstance(departures, Expansion) and rule.follows_paths and G > 1:
                    n_too_long.append(count_too_long(departures, batch))
                else:
                    n_too_long.append(0)
            of_mean[output] = np.abs(mixture_mean).sum(axis=0)
    return len(batch), [of_mean, draws, np.array(n_too_long)]


def _warn_if_unresolved(members: list[_Member], n_too_long: int, n_points: int) -> None:
    if n_too_long > n_points / 20:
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
