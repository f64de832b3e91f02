"""A weighted sum of points' attributions, with the covariance between the points."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._backends.fillings import Filled
from gpattr._explain.draws.inducing import InducingDraws
from gpattr._explain.draws.residual import FREQUENCIES_PER_PASS, Residual
from gpattr._explain.request import Request
from gpattr._inputs.baselines import OwnBaselines, require_same_order
from gpattr._inputs.table import Table
from gpattr._posterior import Component, Encoding, Moments
from gpattr._posterior.moments import check_rounding
from gpattr._results.average import Average
from gpattr._rules import Batch
from gpattr._support.checks import as_floats
from gpattr._support.errors import (
    Argument,
    ConvergenceWarning,
    Message,
    SlowPathWarning,
    UnsupportedModelError,
    overflow_error,
    warn,
)
from gpattr._support.memory import blocks
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array

#: The prior between every pair of points is summed if that takes at most this many seconds more
#: than a sample would. In that time a sample gets through about this many paths times columns.
_EXACT_SECONDS, _SAMPLED_IN_THAT_TIME = 0.5, 8000
#: Frequencies for all of a mixture's components: the first sample, and the most in all.
_FIRST_SAMPLE, _MOST_SAMPLED = 4096, 2**19
_TRIAL_PATHS = 32
#: For the progress bar: the passes over the points that a sample takes.
_USUAL_PASSES = 12
#: Standard errors of a variance. At the first, 10% of the std is five of them.
_GOAL, _WORST = 0.04, 0.08
#: Past this many seconds, summing the pairs of a kernel without a spectrum is refused.
_MOST_SECONDS = 3600
#: For a kernel without a spectrum: draws that give the std to 1.6%, and the share of each
#: point's variance that may be drawn as if it were independent of the other points'.
_DRAWS, _LEFT_OUT = 2048, 1e-4
#: The share of the cohort's own variance that those draws may miss.
_MOST_MISSED = 0.1


def read_weights(weights: Any, table: Table) -> Array:
    if not len(table):
        raise ValueError("X has no rows, and an average is over them. Pass some.")
    if weights is None:
        return np.full(len(table), 1 / len(table))
    values = as_floats(weights, "weights")
    if values.shape != (len(table),):
        raise ValueError(
            f"weights must hold one number for each of X's {len(table):,} rows; got shape "
            f"{values.shape}."
        )
    require_same_order(weights, "weights", table)
    return values


def measure_average(
    request: Request, weights: Array, rng: np.random.Generator, progress: bool | None
) -> Average:
    for table in request.tables:
        table.check()
    request.table.report_unknown_levels()
    request.table.report_outside()
    # Rows without weight are how one picks a cohort out of a table.
    kept = np.flatnonzero(weights) if weights.any() else np.zeros(1, np.intp)
    counted = request if len(kept) == len(weights) else request.take(kept)
    complete, shares, of_gaps = _without_gaps(counted, weights[kept])
    cohort = _Cohort(complete.with_fixed_threads(), shares, rng, progress)
    with cohort.bar, single_threaded_blas(0), np.errstate(over="ignore", invalid="ignore"):
        parts, base_value = cohort.moments(), cohort.base_value()
    for part, variances in zip(parts, of_gaps, strict=False):
        part.variances[...] += variances
        cohort.is_exact = False
    is_mean = bool(np.isclose(weights.sum(), 1))
    labels = replace(request.labels, n_outside=int(request.table.is_outside[kept].sum()))
    return Average(labels, parts, base_value, len(weights), cohort.is_exact, is_mean)


def _without_gaps(request: Request, weights: Array) -> tuple[Request, Array, list[Array]]:
    """Each gap's fillings share their row's weight. Each output also gets variances (C, G) to add.

    Those are the rows' own whole variances, which is a little more than their gaps alone add.
    """
    if not (filled := request.table.has_gaps and Filled.of(request.posterior, request.batch())):
        return request, weights, []
    owners, with_gaps = (
        np.arange(len(weights)).repeat(filled.counts),
        np.flatnonzero(filled.counts > 1),
    )
    table = Table(filled.batch.points, Encoding.numeric(request.table.encoding.width))
    complete = replace(request, table=table, baseline=request.baseline.take(owners))
    own = request.take(with_gaps).all_unmixed("variance") if request.uncertainty != "none" else []
    return (
        complete,
        (weights / filled.counts)[owners],
        [weights[with_gaps] ** 2 @ part.variances for part in own],
    )


class _Cohort:
    """Points with weights. Its answer for any basis takes one pass over them."""

    def __init__(
        self, request: Request, weights: Array, rng: np.random.Generator, progress: bool | None
    ) -> None:
        self._request, self._rule, self._backend = request, request.rule, request.backend
        self._weights, self._rng = weights, rng
        self.is_exact = self._sums_pairs = True
        components, passes = request.posterior.components, 1
        if request.uncertainty != "none":
            seconds = sum(map(self._seconds_for_pairs, components))
            size = len(weights) * request.baseline.n_baselines * self._rule.n_columns
            allowed = _EXACT_SECONDS * (1 + size / _SAMPLED_IN_THAT_TIME)
            self._sums_pairs = len(weights) == 1 or seconds <= allowed
            passes += len(components) + (len(components) if self._sums_pairs else _USUAL_PASSES)
        self.bar = Progress(progress, len(weights) * passes)

    def base_value(self) -> Array:
        posterior = self._request.posterior
        if not isinstance(self._request.baseline, OwnBaselines):
            return self._weights.sum() * self._request.base_value
        parts = (w @ posterior.predict(batch.baselines[:, 0]) for w, batch in self._pass())
        return np.sum(list(parts), axis=0)

    def moments(self) -> list[Moments]:
        """For each output, its components' means and variances, (C, G)."""
        request = self._request
        means = [np.zeros((len(m.shares), self._rule.n_columns)) for m in request.posterior.outputs]
        for weights, batch in self._pass():
            for total, found in zip(means, request.unmixed(batch, "none"), strict=True):
                total += weights @ found.mean
                _require_finite(total)
        if request.uncertainty == "none":
            return [Moments(mean, None) for mean in means]
        return [
            Moments(mean, _require_finite(_refined(shares, mean, list(variances))))
            for mean, (shares, variances) in zip(
                means, request.by_output(self._variance), strict=True
            )
        ]

    def _pass(self) -> Iterator[tuple[Array, Batch]]:
        """Batches of one size, so that sums come in one order."""
        request = self._request
        size = max(c.basis.size for c in request.posterior.components) + FREQUENCIES_PER_PASS
        values = request.baseline.n_baselines * size * self._rule.n_columns
        for rows in blocks(len(self._weights), 1, max(64, 2**24 // values)):
            yield self._weights[rows], request.batch(rows)
            self.bar.advance(rows.stop - rows.start)

    def of_basis(self, component: Component) -> Array:
        total = np.zeros((self._rule.n_columns, component.basis.size))
        for weights, batch in self._pass():
            total += self._backend.summed_basis(self._rule, component, batch, weights)
        return total

    def trials(self, component: Component) -> Array:
        """As if the points' terms never cancelled."""
        A = self._backend.of_basis(self._rule, component, self._trial_points)
        return np.abs(self._weights).sum() * A

    @cached_property
    def _trial_points(self) -> Batch:
        """A few points, each as likely as its weight is large."""
        sizes, M = np.cumsum(np.abs(self._weights)), self._request.baseline.n_baselines
        count = min(max(2, _TRIAL_PATHS // M), len(sizes))
        steps = (np.arange(count) + self._rng.random()) / count
        return self._request.take(np.searchsorted(sizes[:-1], steps * sizes[-1])).batch()

    def _variance(self, component: Component) -> Array | Residual:
        """(G,), or what estimates that from a sample of the kernel's spectrum."""
        A = self.of_basis(component)
        if self._sums_pairs or not component.has_prior:
            return self._over_pairs(component, A)
        residual = Residual(component, A, self, self._rng)
        if residual.is_known:
            self.is_exact &= residual.is_exact
            return residual
        if (drawn := self._from_draws(component)) is not None:
            self.is_exact = False
            return drawn
        self._announce_pairs(component)
        return self._over_pairs(component, A)

    def _over_pairs(self, component: Component, A: Array) -> Array:
        factor, weights = component.factor, self._weights
        assert factor is not None
        data_term = (A @ factor.matrix.T) ** 2 @ factor.signs
        variance = data_term.copy()
        if component.has_prior:
            batch = self._request.batch()
            variance += self._backend.summed_prior(self._rule, component, batch, weights, self.bar)
        check_rounding(variance, data_term)
        return np.maximum(variance, 0)

    def _from_draws(self, component: Component) -> Array | None:
        """None if the inducing points miss so much that it could matter."""
        draws = InducingDraws(component, _DRAWS, self._rng, _LEFT_OUT)
        total = np.zeros((self._rule.n_columns, _DRAWS))
        for weights, batch in self._pass():
            for rows in blocks(len(batch), total.size, 2**21):
                answers = draws.answers(self._rule, self._backend, batch[rows])
                total += np.tensordot(weights[rows], answers, 1)
                if draws.independent_share > _MOST_MISSED:
                    return None
        # By Cauchy-Schwarz, what they miss adds at most this, however it is correlated.
        variance, missed = np.mean(total**2, axis=1), (self._weights**2).sum() * draws.left_out
        return None if (missed > _MOST_MISSED * variance).any() else variance

    def _seconds_for_pairs(self, component: Component) -> float:
        P, baseline = len(self._weights), self._request.baseline
        M, is_shared = baseline.n_baselines, not isinstance(baseline, OwnBaselines)
        each = self._backend.seconds_for_a_summed_pair(self._rule, component, M, is_shared)
        return each * P * (P + 1) / 2

    def _announce_pairs(self, component: Component) -> None:
        P, seconds = len(self._weights), self._seconds_for_pairs(component)
        finding = (
            f"gpattr knows no spectrum for this kernel, and inducing points cannot resolve it on "
            f"these rows. So the std of their average needs every pair of the {P:,}, which may "
            f"take {float(f'{seconds:.1g}'):,.0f} s. Average fewer rows, or pass "
        )
        message = Message(finding, Argument('uncertainty="none"'), " for the mean alone.")
        if seconds > _MOST_SECONDS:
            raise UnsupportedModelError(message)
        warn(message, SlowPathWarning)


def _refined(shares: Array, means: Array, found: list[Array | Residual]) -> Array:
    """The components' variances (C, G), sampled until their mixture's is known well enough."""
    sampled = {k: own for k, own in enumerate(found) if isinstance(own, Residual)}
    variances, errors = np.zeros((2, *means.shape))
    for k in set(range(len(found))) - set(sampled):
        variances[k] = found[k]
    between = shares @ (means - shares @ means) ** 2
    done, count = 0, max(256, _FIRST_SAMPLE // len(means))
    while sampled:
        for k, residual in sampled.items():
            variances[k], errors[k] = residual.refine(count)
        # The components' errors average out in the mixture. Every round doubles the sample.
        error, total = np.sqrt(np.abs(shares**2 @ errors)), shares @ variances + between
        count = done = done + count
        if not (error > _GOAL * total).any() or done * len(sampled) >= _MOST_SAMPLED:
            if (error > _WORST * total).any():
                warn(
                    f"The std of this average is known only to about "
                    f"{np.nanmax(error / total):.0%}, because the paths span many length "
                    "scales. Its mean is exact. Choose a nearer baseline, or fewer points.",
                    ConvergenceWarning,
                )
            break
    return variances


def _require_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise overflow_error()
    return values
