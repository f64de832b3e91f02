"""One output's posterior mean and functions drawn from its mixture, which any rule can read."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpattr._backends import Backend
from gpattr._explain.draws.expansion import Expansion
from gpattr._explain.draws.inducing import MOST_POINTS, InducingDraws
from gpattr._explain.draws.matheron import matheron_draws, weight_draws
from gpattr._explain.draws.waves import count_too_long
from gpattr._posterior import Component, Mixture, Posterior
from gpattr._rules import Batch, Rule
from gpattr._support.checks import positive_int, refusal
from gpattr._support.errors import Argument, ConvergenceWarning, Message, warn
from gpattr._support.memory import require_memory
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array

#: With more of a variance than this drawn point by point, intervals start to come out narrow.
_INDEPENDENT_SHARE = 0.3


class _ComponentDraws(NamedTuple):
    component: Component
    #: Among the mixture's draws.
    positions: np.ndarray
    #: From the component's mean. None if it has no draws.
    departures: Expansion | InducingDraws | None

    def answers(self, rule: Rule, backend: Backend, batch: Batch) -> tuple[Array, Array]:
        """For the component's mean (P, G, 1), and for the departures (P, G, draws)."""
        # Plain values take one pass. Attributions' means must round as the explainer's own do.
        if isinstance(self.departures, Expansion) and not rule.has_baseline:
            both = _with_mean(self.departures).answers(rule, backend, batch)
            rule.add_mean_function(self.component, batch, both[..., -1])
            return both[..., -1:], both[..., :-1]
        mean = backend.moments(rule, self.component, batch, "none").mean[..., None]
        if self.departures is None:
            return mean, mean[..., :0]
        return mean, self.departures.answers(rule, backend, batch)


class DrawnFunctions:
    """With `in_pairs`, each function is followed by its mirror image in its component's mean.

    The two share their work, and their errors partly cancel in an average over the draws.
    """

    def __init__(
        self,
        backend: Backend,
        mixture: Mixture,
        n_draws: int,
        rng: np.random.Generator,
        in_pairs: bool = False,
    ) -> None:
        self._shares, self._signs = mixture.shares, (1, -1) if in_pairs else (1,)
        self.n_draws, count = n_draws, -(-n_draws // len(self._signs))
        # Even steps give each component its share of the draws, to within one.
        steps = (rng.permutation(count) + rng.random()) / max(count, 1)
        chosen = np.searchsorted(np.cumsum(mixture.shares)[:-1], steps, side="right")
        self._parts = []
        # BLAS threads would change the rounding, and with it the pivots and so the draws. The
        # backend counts its own callers.
        with single_threaded_blas(0):
            for position, component in enumerate(mixture.components):
                own = np.flatnonzero(chosen == position)
                departures = _departures(backend, component, len(own), rng)
                self._parts.append(_ComponentDraws(component, own, departures))
        places = [
            len(self._signs) * part.positions + k
            for part in self._parts
            for k in range(len(self._signs))
        ]
        #: Takes the columns of `answers`, which come component by component, to a random order.
        self.order = np.r_[0, 1 + np.argsort(np.concatenate(places))[:n_draws]]
        self.n_columns = 1 + count * len(self._signs)

    @property
    def inducing(self) -> list[InducingDraws]:
        """These gain points as the batches come, so those must come one at a time."""
        return [own for *_, own in self._parts if isinstance(own, InducingDraws)]

    def answers(self, rule: Rule, backend: Backend, batch: Batch) -> Array:
        """(P, G, n_columns): for the posterior mean, and then for the draws."""
        answers, start = np.empty((len(batch), rule.n_columns, self.n_columns)), 1
        answers[..., 0] = 0
        for share, part in zip(self._shares, self._parts, strict=True):
            mean, departures = part.answers(rule, backend, batch)
            answers[..., :1] += share * mean
            for sign in self._signs:
                stop = start + len(part.positions)
                (np.add if sign > 0 else np.subtract)(mean, departures, answers[..., start:stop])
                start = stop
        return answers

    def count_too_long(self, batch: Batch) -> list[int]:
        """For each component, the points whose paths are too long for its draws."""
        each = (part.departures for part in self._parts)
        return [count_too_long(own, batch) if isinstance(own, Expansion) else 0 for own in each]


def count_of_draws(n_draws: int, posterior: Posterior, rule: Rule, values_per_draw: int) -> int:
    """`n_draws` once it is checked, or 0 for a model without variances."""
    if positive_int(n_draws, "n_draws") < 2:
        raise refusal("n_draws", "must be at least 2, or the draws have no spread.")
    if rule.why_no_variance(*posterior.components):
        return 0
    largest = max(component.basis.size for component in posterior.components)
    require_memory(
        int(n_draws) * (len(posterior.outputs) + 3) * (largest + values_per_draw + 2 * MOST_POINTS),
        f"Drawing {n_draws:,} functions",
        Message("Lower ", Argument("n_draws"), "."),
    )
    return int(n_draws)


def warn_if_unresolved(drawn: Iterable[DrawnFunctions], consequence: str) -> None:
    shares = (draws.independent_share for own in drawn for draws in own.inducing)
    if (share := max(shares, default=0.0)) > _INDEPENDENT_SHARE:
        warn(
            f"This model's functions are drawn at up to {MOST_POINTS:,} inducing points, which "
            f"miss {share:.0%} of a feature's variance. {consequence} Stationary built-in kernels "
            "have no such limit.",
            ConvergenceWarning,
        )


def _departures(
    backend: Backend, component: Component, count: int, rng: np.random.Generator
) -> Expansion | InducingDraws | None:
    if not count:
        return None
    if not component.has_prior:
        return weight_draws(component, count, rng)
    return matheron_draws(backend, component, count, rng) or InducingDraws(component, count, rng)


def _with_mean(draws: Expansion) -> Expansion:
    """The last series is on the component's own basis, so one more column there gives Aᵀα."""
    *others, last = draws.series
    others = [own._replace(draws=slice(*own.draws.indices(draws.n_draws))) for own in others]
    last = last._replace(weights=np.column_stack([last.weights, last.component.weights]))
    return replace(draws, series=[*others, last], n_draws=draws.n_draws + 1)
