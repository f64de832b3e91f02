"""The rule itself, and all that it may assume."""

from collections.abc import Sequence

import numpy as np

from gpattr._inputs.groups import Grouping
from gpattr._posterior import (
    Basis,
    Component,
    Encoding,
    FourierBasis,
    KernelBasis,
    LinearMean,
    Moments,
)
from gpattr._rules.integrated_gradients import gradients, prior
from gpattr._rules.integrated_gradients.paths import Paths, Readout
from gpattr._rules.rule import Batch, Rule
from gpattr._support.cache import Cache
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.kernels import Constant, Kernel
from gpattr.kernels._protocol import simple_terms


class IntegratedGradients(Rule):
    """L_i F = (x - b)_i ∫₀¹ ∂_i F(b + t(x - b)) dt, averaged over the baselines b."""

    method, title = "integrated_gradients", "Integrated Gradients"
    follows_paths = is_complete = True

    def __init__(self, encoding: Encoding, grouping: Grouping | None = None) -> None:
        super().__init__(encoding, grouping)
        self._cache = Cache()

    def why_no_prior(self, leaf: Kernel) -> str | None:
        return leaf._why_not_smooth

    def terms(self, basis: Basis) -> list[Kernel]:
        """The terms of the basis's kernel, less constants, which have no gradient."""
        if not isinstance(basis, KernelBasis):
            return []
        terms = self._cache.get(basis, "terms", lambda: simple_terms(basis.kernel, basis.n_inputs))
        return [term for term in terms if not isinstance(term, Constant)]

    def prior_terms(self, component: Component) -> list[Kernel]:
        return self.terms(component.basis) if component.has_prior else []

    def readout(self, component: Component) -> Readout:
        """A group is the sum of its columns, and an input map passes through linearly."""

        def make() -> Readout:
            columns = self.grouping.column_of_feature[self.encoding.owners]
            return Readout.of(component, columns, self.n_columns)

        return self._cache.get(component, "readout", make)

    def summed(self, columns: Sequence[int]) -> Rule:
        inside = np.isin(self.grouping.column_of_feature, columns)
        sides = (tuple(np.flatnonzero(side).tolist()) for side in (inside, ~inside))
        return IntegratedGradients(self.encoding, Grouping(("sum", "rest"), tuple(sides)))

    def paths(self, component: Component, batch: Batch) -> Paths:
        starts, ends = component.to_inputs(batch.baselines), component.to_inputs(batch.points)
        return Paths(starts, ends, batch.baselines, batch.points, self.readout(component))

    def width(self, component: Component) -> int:
        return max(super().width(component), len(self.readout(component).gains))

    def of_basis(self, component: Component, batch: Batch) -> Array:
        basis, paths, M = component.basis, self.paths(component, batch), batch.n_baselines
        A = np.zeros((len(batch), self.n_columns, basis.size))
        size = self.values_in_A(component, batch.n_baselines)
        for rows in blocks(len(batch), size):
            # With a large background, even one point is too much to hold at once.
            for baselines in blocks(M, size // M):
                part = paths[rows].from_baselines(baselines)
                mean_gradients = gradients.basis_gradients(basis, self.terms(basis), *part.flat())
                A[rows] += part.read(mean_gradients) * (part.n_baselines / M)
        return A

    def of_weights(self, component: Component, batch: Batch) -> Array:
        basis = component.basis
        if not isinstance(basis, FourierBasis):
            return super().of_weights(component, batch)
        paths, mean = self.paths(component, batch), np.empty((len(batch), self.n_columns))
        weighted_frequencies = component.weights[:, None] * np.vstack([basis.frequencies] * 2)
        for rows in blocks(len(batch), batch.n_baselines * basis.size, 2**15):
            slopes = gradients.fourier_slopes(basis, *paths[rows].flat())
            mean[rows] = paths[rows].read(slopes @ weighted_frequencies)
        return mean

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        if not isinstance(component.mean, LinearMean) or component.mean.slope is not None:
            paths = self.paths(component, batch)
            mean_out += paths.read(gradients.mean_function_gradients(component.mean, *paths.flat()))

    def add_prior(self, component: Component, batch: Batch, out: Moments) -> None:
        for term in self.prior_terms(component):
            prior.add_at_each_point(term, self.paths(component, batch), out)

    def add_joint_prior(self, component: Component, batch: Batch, joint_out: Array) -> None:
        for term in self.prior_terms(component):
            prior.add_between_points(term, self.paths(component, batch), joint_out)
