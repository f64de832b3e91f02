"""Integrated Gradients as a `Rule`. The other modules here do its integrals."""

from collections.abc import Sequence

import numpy as np

from gpattr._inputs.groups import Grouping
from gpattr._posterior import Component, DerivedMean, FourierBasis, Moments
from gpattr._rules.integrated_gradients import gradients, prior
from gpattr._rules.integrated_gradients.derived import derived_gradients
from gpattr._rules.paths import Paths
from gpattr._rules.rule import Batch, Rule
from gpattr._rules.slopes import SlopeRule
from gpattr._support.memory import blocks
from gpattr._support.types import Array


class IntegratedGradients(SlopeRule):
    """L_i F = (x - b)_i ∫₀¹ ∂_i F(b + t(x - b)) dt, averaged over the baselines b."""

    method, title = "integrated_gradients", "Integrated Gradients"
    follows_paths = is_complete = True

    def summed(self, columns: Sequence[int]) -> Rule:
        inside = np.isin(self.grouping.column_of_feature, columns)
        sides = (tuple(np.flatnonzero(side).tolist()) for side in (inside, ~inside))
        return IntegratedGradients(self.encoding, Grouping(("sum", "rest"), tuple(sides)))

    def paths(self, component: Component, batch: Batch) -> Paths:
        starts, ends = component.to_inputs(batch.baselines), component.to_inputs(batch.points)
        return Paths(
            starts, ends, batch.baselines, batch.points, self.readout(component), batch.shares
        )

    def of_basis(self, component: Component, batch: Batch) -> Array:
        basis, M = component.basis, batch.n_baselines
        if basis.is_derived:
            return basis.integrated(self, batch)
        paths = self.paths(component, batch)
        A = np.zeros((len(batch), self.n_columns, basis.size))
        size = self.values_in_A(component, M)
        for rows in blocks(len(batch), size):
            # With a large background, even one point is too much to hold at once.
            for baselines in blocks(M, size // M):
                part = paths[rows].from_baselines(baselines)
                mean_gradients = gradients.basis_gradients(basis, *part.flat())
                A[rows] += part.read(mean_gradients)
        return A

    def of_weights(self, component: Component, batch: Batch) -> Array:
        basis = component.basis
        if not isinstance(basis, FourierBasis):
            return super().of_weights(component, batch)
        # Summing over the waves before multiplying by their frequencies avoids forming A.
        paths = self.paths(component, batch)
        mean = np.empty((len(batch), self.n_columns))
        weighted_frequencies = component.weights[:, None] * np.vstack([basis.frequencies] * 2)
        for rows in blocks(len(batch), batch.n_baselines * basis.size, 2**15):
            slopes = gradients.fourier_slopes(basis, *paths[rows].flat())
            mean[rows] = paths[rows].read(slopes @ weighted_frequencies)
        return mean

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        mean = component.mean
        if mean.is_constant:
            return
        paths = self.paths(component, batch)
        if isinstance(mean, DerivedMean):
            mean_out += paths.read(derived_gradients(mean, *paths.flat()))
        else:
            mean_out += paths.read(gradients.mean_function_gradients(mean, *paths.flat()))

    def add_prior(self, component: Component, batch: Batch, out: Moments) -> None:
        for term in self.prior_terms(component):
            prior.add_at_each_point(term, self.paths(component, batch), out)

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        for term in self.prior_terms(component):
            prior.add_between_points(term, self.paths(component, batch), rows_out)

    def seconds_for_a_pair(self, component: Component, n_baselines: int) -> float:
        terms, K = self.prior_terms(component), component.basis.n_inputs
        return sum(prior.seconds_for_a_pair(term, n_baselines, K) for term in terms)
