"""Slopes at a point, in the units of the user's own features."""

from dataclasses import replace

import numpy as np

from gpattr._posterior import Component, Moments
from gpattr._rules.paths import Paths
from gpattr._rules.rule import Batch
from gpattr._rules.slopes import SlopeRule
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Pairs


class Gradient(SlopeRule):
    """L_i F = ∂F/∂x_i. Where there is no slope, as for a category, the column is 0."""

    method, title = "gradient", "Slopes"
    has_baseline, needs_rates = False, True

    def paths(self, component: Component, batch: Batch) -> Paths:
        """Only their ends count. The start is a place among the data from which to measure."""
        basis = component.basis
        # An outlier cannot drag a median away from the other rows.
        start = self._cache.get(basis, "middle", lambda: np.median(basis.landmarks, axis=0))
        # The readout multiplies each slope by an encoded step, so the rates stand in for steps.
        rates = np.ones(batch.points.shape) if batch.rates is None else np.nan_to_num(batch.rates)
        zeros = np.zeros((1, 1, rates.shape[1]))
        ends = component.to_inputs(batch.points)
        return Paths(start[None, None], ends, zeros, rates, self.readout(component), np.ones(1))

    def of_basis(self, component: Component, batch: Batch) -> Array:
        paths = self.paths(component, batch)
        return paths.read(component.basis.slopes(paths.ends))

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        if not component.mean.is_constant:
            paths = self.paths(component, batch)
            mean_out += paths.read(component.mean.slope_at(paths.ends))

    def add_prior(
        self, component: Component, batch: Batch, out: Moments, terms: list[Kernel] | None = None
    ) -> None:
        assert out.spread is not None
        for term in self.prior_terms(component) if terms is None else terms:
            # A stationary kernel has the same B at every point, so one point serves them all.
            is_constant = term._stationary and batch.rates is None
            for rows in blocks(len(batch), 0 if is_constant else self.width(component) ** 2):
                points = batch[rows][:1] if is_constant else batch[rows]
                B = self._between(term, component, points, points)
                out.spread[rows] += B if out.spread.ndim == 3 else np.einsum("pii->pi", B)

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        for p, row in enumerate(rows_out, len(batch) - len(rows_out)):
            for term in self.prior_terms(component):
                row += self._between(term, component, batch[p : p + 1], batch).swapaxes(0, 1)

    def _between(self, term: Kernel, component: Component, first: Batch, second: Batch) -> Array:
        """B = C (∂_k ∂'_l k) Cᵀ, (P, G, G)."""
        left, right = self.paths(component, first), self.paths(component, second)
        H = term._jet(Pairs.of(left.ends, right.ends), 2).dxy
        # One first point may be paired with many second ones.
        rates = np.broadcast_to(left.encoded_ends, right.encoded_ends.shape)
        return replace(right, encoded_ends=rates).read(right.read(H.swapaxes(1, 2)).swapaxes(1, 2))
