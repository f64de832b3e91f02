"""Posterior draws for any kernel, from inducing points that are added as the paths need them.

Pivoted Cholesky of the posterior covariance gives functions ψ_j whose weights are independent
standard normals. Whenever they leave part of a batch's variance out, more are added along its
paths. What remains is drawn for each point on its own, so each point's distribution stays exact.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from gpattr._backends import Backend
from gpattr._explain.draws.expansion import on_basis
from gpattr._posterior import Component, KernelBasis
from gpattr._rules import Batch, Rule
from gpattr._support.linalg import pivoted_cholesky
from gpattr._support.memory import blocks
from gpattr._support.types import Array

MOST_POINTS = 1536
_POINTS_PER_STAGE, _CANDIDATES = 192, 640
#: More points are added while a column has more than this share of its variance left out.
_TOLERANCE = 0.01
#: Noise on the inducing values, as shares of the posterior and of the prior variance. It keeps
#: the factorisation stable although the stages come in no order of size.
_NUGGETS = 1e-7, 1e-13


class _Stage(NamedTuple):
    """ψ(x) = lower⁻¹ (k(points, x) + coupling · [Rφ(x), the earlier ψ(x)])."""

    component: Component
    coupling: Array
    lower: Array

    def extend(self, known: Array, own: Array) -> Array:
        """Append ψ to `known`. This is linear, so rows may be values or attributions."""
        psi = solve_triangular(
            self.lower, (own + known @ self.coupling.T).T, lower=True, check_finite=False
        )
        return np.hstack([known, psi.T])


class InducingDraws:
    """Draws of a component's departure from its posterior mean."""

    def __init__(
        self,
        component: Component,
        n_draws: int,
        rng: np.random.Generator,
        tolerance: float = _TOLERANCE,
    ) -> None:
        assert component.prior is not None and component.factor is not None
        self._component, self._basis = component, component.basis
        self._kernel, self._factor = component.prior, component.factor
        self._rng, self.n_draws, self._tolerance = rng, n_draws, tolerance
        self._stages: list[_Stage] = []
        self._weights = np.empty((0, n_draws))
        #: For each column, summed over points: all the variance, and that drawn point by point.
        self._variances: Array = np.zeros((2, 1))

    @property
    def independent_share(self) -> float:
        """The largest share of a column's variance whose correlation between points was lost."""
        whole, left = self._variances
        return float(_share(left, whole).max())

    @property
    def left_out(self) -> Array:
        """For each column, that variance summed over the points."""
        return self._variances[1]

    def answers(self, rule: Rule, backend: Backend, batch: Batch) -> Array:
        """(P, G, n_draws)."""
        G = rule.n_columns
        draws = np.empty((len(batch), G, self.n_draws))
        for rows in blocks(len(batch), G * (self._basis.size + MOST_POINTS), 2**21):
            draws[rows] = self._block(rule, backend, batch[rows])
        return draws

    def _block(self, rule: Rule, backend: Backend, batch: Batch) -> Array:
        P, G, rank = len(batch), rule.n_columns, len(self._factor.signs)

        def attribute(component: Component) -> Array:
            return backend.of_basis(rule, component, batch).reshape(P * G, -1)

        covariance = backend.moments(rule, self._component, batch, "covariance").spread
        assert covariance is not None
        if not np.isfinite(covariance).all():
            return np.full((P, G, self.n_draws), np.nan)
        known = attribute(self._component) @ self._factor.matrix.T
        for stage in self._stages:
            known = stage.extend(known, attribute(stage.component))
        whole = np.einsum("pii->pi", covariance)
        while True:
            psi = known[:, rank:].reshape(P, G, len(self._weights))
            left = np.maximum(whole - np.einsum("pgr,pgr->pg", psi, psi), 0)
            missing = _share(left, whole.sum(axis=0))
            if missing.sum(axis=0).max() <= self._tolerance or not self._grow(rule, batch, missing):
                break
            known = self._stages[-1].extend(known, attribute(self._stages[-1].component))
        self._variances = self._variances + np.stack([whole.sum(axis=0), left.sum(axis=0)])

        # In units of each std, so that a column of little variance keeps its digits.
        std = np.sqrt(whole)[:, :, None]
        rest = _share(covariance - psi @ psi.swapaxes(1, 2), std * std.swapaxes(1, 2))
        values, vectors = np.linalg.eigh(rest)
        root = std * vectors * np.sqrt(np.clip(values, 0, G))[:, None]
        joint = (known[:, rank:] @ self._weights).reshape(P, G, self.n_draws)
        return joint + root @ self._rng.standard_normal((P, G, self.n_draws))

    def _grow(self, rule: Rule, batch: Batch, missing: Array) -> bool:
        """Add a stage for these paths, unless there is no room or nothing more to resolve."""
        room = min(_POINTS_PER_STAGE, MOST_POINTS - len(self._weights))
        if not room:
            return False
        points = self._candidates(rule, batch, missing.sum(axis=1))
        known = self._basis(points) @ self._factor.matrix.T
        prior = self._kernel._gram(points, points)
        posterior_variance = np.maximum(prior.diagonal() + known**2 @ self._factor.signs, 0)
        for stage in self._stages:
            known = stage.extend(known, stage.component.basis(points))
        coupling = known * np.r_[self._factor.signs, -np.ones(len(self._weights))]
        unit = np.sqrt(_NUGGETS[0] * posterior_variance + _NUGGETS[1] * prior.diagonal()) + 1e-150
        left = prior + coupling @ known.T + np.diag(unit**2)
        # A point is worth adding while its variance is over ten times its nugget.
        lower, order = pivoted_cholesky(left, unit, 10.0)
        if not (count := min(lower.shape[1], room)):
            return False
        chosen = order[:count]
        component = on_basis(self._component, KernelBasis(self._kernel, points[chosen]))
        self._stages.append(_Stage(component, coupling[chosen], lower[:count, :count]))
        self._weights = np.vstack([self._weights, self._rng.standard_normal((count, self.n_draws))])
        return True

    def _candidates(self, rule: Rule, batch: Batch, need: Array) -> Array:
        """Places where the rule reads F, mostly for the points whose `need` is greatest.

        Those inside a path are moved a little to one side, so that they also fix the slopes.
        """
        rng, M, to_inputs = self._rng, batch.n_baselines, self._component.to_inputs
        paths = rng.choice(len(batch) * M, _CANDIDATES, p=np.repeat(need / need.sum(), M) / M)
        baselines = batch.baselines.reshape(-1, batch.points.shape[1])
        starts, ends = baselines[paths % len(baselines)], batch.points[paths // M]
        t = rule.places(_CANDIDATES, rng)
        distance = np.sqrt(np.mean((to_inputs(ends) - to_inputs(starts)) ** 2, axis=0))
        distance = distance * 10 ** rng.uniform(-2, -0.5, (_CANDIDATES, 1))
        is_between = ((t > 0) & (t < 1)).any(axis=1, keepdims=True)
        aside = distance * rng.standard_normal(distance.shape) * is_between
        return to_inputs(starts + t * (ends - starts)) + aside


def _share(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
