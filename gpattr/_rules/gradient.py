"""Slopes at a point, in the units of the user's own features."""

from dataclasses import replace

import numpy as np

from gpattr._posterior import Basis, Component, FourierBasis, KernelBasis, LinearMean, Moments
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
    has_baseline = False

    def paths(self, component: Component, batch: Batch) -> Paths:
        """Only their ends count. The start is a place among the data from which to measure."""
        start = self._cache.get(component.basis, "middle", lambda: _middle(component.basis))
        rates = np.ones(batch.points.shape) if batch.rates is None else np.nan_to_num(batch.rates)
        ends, zeros = component.to_inputs(batch.points), np.zeros((1, 1, rates.shape[1]))
        return Paths(start, ends, zeros, rates, self.readout(component), np.ones(1))

    def of_basis(self, component: Component, batch: Batch) -> Array:
        paths, basis = self.paths(component, batch), component.basis
        Z, shape = paths.ends, (len(batch), basis.n_inputs, basis.size)
        if isinstance(basis, FourierBasis):
            sine, cosine, _ = basis.waves(Z, basis.origin)
            slopes = np.hstack([cosine, -sine])[:, None] * np.hstack([basis.frequencies.T] * 2)
        elif isinstance(basis, KernelBasis):
            slopes, pairs = np.zeros(shape), Pairs.of(Z[:, None], basis.centres[None])
            for term in self.terms(basis):
                slopes += term._jet(pairs, 1).dx.swapaxes(1, 2)
        else:
            slopes = np.broadcast_to(np.eye(*shape[1:]), shape)
        return paths.read(slopes)

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        if not isinstance(component.mean, LinearMean) or component.mean.slope is not None:
            paths = self.paths(component, batch)
            mean_out += paths.read(component.mean.slope_at(paths.ends))

    def add_prior(
        self, component: Component, batch: Batch, out: Moments, terms: list[Kernel] | None = None
    ) -> None:
        assert out.spread is not None
        for term in self.prior_terms(component) if terms is None else terms:
            # A stationary kernel's is the same at every point.
            is_constant = term._stationary and batch.rates is None
            for rows in blocks(len(batch), self.width(component) ** 2 * (not is_constant)):
                points = batch[rows][:1] if is_constant else batch[rows]
                B = self._between(term, component, points, points)
                out.spread[rows] += B if out.spread.ndim == 3 else np.einsum("pii->pi", B)

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        for p, row in enumerate(rows_out, len(batch) - len(rows_out)):
            for term in self.prior_terms(component):
                row += self._between(term, component, batch[p : p + 1], batch).swapaxes(0, 1)

    def _between(self, term: Kernel, component: Component, first: Batch, second: Batch) -> Array:
        """B = C (∂_k ∂'_l k) Cᵀ, (P, G, G)."""
        paths = self.paths(component, second)
        H = term._jet(Pairs.of(component.to_inputs(first.points), paths.ends), 2).dxy
        first_paths = self.paths(component, first)
        own = np.broadcast_to(first_paths.encoded_ends, paths.encoded_ends.shape)
        return replace(paths, encoded_ends=own).read(paths.read(H.swapaxes(1, 2)).swapaxes(1, 2))


def _middle(basis: Basis) -> Array:
    if not isinstance(basis, KernelBasis):
        return basis.origin[None, None]
    # An outlier cannot drag a median away from the other rows.
    centres = basis.centres if basis.size else np.zeros((1, basis.n_inputs))
    return np.median(centres, axis=0)[None, None]
