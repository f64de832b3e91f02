"""The posterior variance of a few functionals L, without their prior B.

The data term cancels most of B, so an estimate of B would not do. But for any β, with the centres
Z, their Gram matrix K and a prior draw g,

    B + data term = E (L g - βᵀ g(Z))² + [2 βᵀA - βᵀKβ + data term].

The bracket is exact. With the β of Matheron's update the rest is no larger than the variance, and
it is a mean of squares over the kernel's spectrum, which a sample estimates.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gpattr._explain.draws.expansion import on_basis
from gpattr._explain.draws.matheron import polynomial_root
from gpattr._explain.draws.spectrum import Sample, Spectrum, spectra_of
from gpattr._posterior import Basis, Component, KernelBasis
from gpattr._support.memory import BLOCK_VALUES, blocks
from gpattr._support.types import Array
from gpattr.kernels import Constant
from gpattr.kernels._protocol import simple_terms

#: One point's A for this many frequencies stays in the second-level cache.
FREQUENCIES_PER_PASS = 512
_LEAST_CHANCE = 1e-3


class Functionals(Protocol):
    def of_basis(self, component: Component) -> Array:
        """L φ for each of the component's basis functions, (G, N). It reads every point."""

    def trials(self, component: Component) -> Array:
        """Cheap stand-ins (T, G, N) for that, whose mean square is about the most it could be."""


class Estimate(NamedTuple):
    value: Array
    squared_error: Array


class Residual:
    """`is_known` is False if the kernel has a term that has no spectrum and is no polynomial."""

    def __init__(
        self, component: Component, A: Array, functionals: Functionals, rng: np.random.Generator
    ) -> None:
        basis, factor = component.basis, component.factor
        assert isinstance(basis, KernelBasis) and factor is not None
        self._component, self._functionals, self._rng = component, functionals, rng
        self._centres, V = basis.centres, A @ factor.matrix.T
        self._spread = basis.centres.std(axis=0) if basis.size else np.ones(basis.n_inputs)
        self._origin = basis.centres.sum(axis=0) / max(1, basis.size)
        self._beta = beta = (V * (factor.signs < 0)) @ factor.matrix
        if (noise := component.observation.row_noise) is not None:
            self._exact = beta**2 @ noise
        else:
            K_beta = self._at_centres(basis)
            self._exact = ((2 * A - K_beta) * beta).sum(axis=1) + V**2 @ factor.signs

        self._spectra: list[Spectrum] = []
        self.is_known = True
        for term in simple_terms(basis.kernel, basis.n_inputs):
            if isinstance(term, Constant):
                level = on_basis(component, KernelBasis(term, np.zeros((1, basis.n_inputs))))
                self._exact += self._left(level)[:, 0] ** 2 / (term.variance or 1)
            elif root := polynomial_root(term, component, rng):
                self._exact += ((self._left(root.component) @ root.weights) ** 2).sum(axis=1)
            elif spectra := spectra_of(term, basis.n_inputs):
                self._spectra += spectra
            else:
                self.is_known = False
        #: For each spectrum: the sums of its samples, and of their squares.
        self._sums, self._count = np.zeros((2, len(self._spectra), len(A))), 0
        self._variances, self._n_rounds = np.maximum(self._exact, 0), 0

    @property
    def is_exact(self) -> bool:
        return self.is_known and not self._spectra

    def refine(self, count: int) -> Estimate:
        """The variances (G,), after `count` more functions of each spectrum.

        Each round should double the sample.
        """
        self._count, self._n_rounds = self._count + count, self._n_rounds + 1
        for spectrum, total, squares in zip(self._spectra, *self._sums, strict=True):
            for part in blocks(count, self._centres.shape[1], 4 * BLOCK_VALUES):
                size = part.stop - part.start
                sample = spectrum.sample(size, self._centres, self._origin, self._rng)
                for some, waves in self._in_passes(self._thinned(sample)):
                    found = some.squares(self._left(waves))
                    total += found.sum(axis=1)
                    squares += (found**2).sum(axis=1)
        mean, mean_square = self._sums / self._count
        self._variances = np.maximum(self._exact + mean.sum(axis=0), 0)
        return Estimate(self._variances, (mean_square - mean**2).sum(axis=0) / self._count)

    def _thinned(self, sample: Sample) -> Sample:
        """Russian roulette among the functions that could add little to any variance.

        Most lie far out in the tail or, on long paths, are not at right angles to them.
        """
        # Huge phases are slow to compute, so they are kept together.
        sample = sample.take(
            np.argsort(abs(sample.frequencies[:, 0]) @ self._spread, kind="stable")
        )
        little, found = self._variances[:, None] * 2.0**self._n_rounds, []
        for some, waves in self._in_passes(sample):
            sizes = some.squares(self._functionals.trials(waves)).mean(axis=0)
            sizes += np.outer((self._beta**2).sum(axis=1), some.weights)
            found.append(np.divide(sizes, little, out=1.0 * (sizes > 0), where=sizes < little))
        chances = np.maximum(np.hstack(found).max(axis=0), _LEAST_CHANCE)
        kept = self._rng.random(len(chances)) < chances
        return sample._replace(weights=sample.weights / chances).take(kept)

    def _in_passes(self, sample: Sample) -> Iterator[tuple[Sample, Component]]:
        for part in blocks(len(sample.weights), sample.coefficients.shape[1], FREQUENCIES_PER_PASS):
            some = sample.take(part)
            yield some, on_basis(self._component, some.basis(self._origin))

    def _left(self, other: Component) -> Array:
        """L φ - βᵀ φ(Z), for each of another basis's functions."""
        return self._functionals.of_basis(other) - self._at_centres(other.basis)

    def _at_centres(self, basis: Basis) -> Array:
        total = np.zeros((len(self._beta), basis.size))
        for rows in blocks(len(self._centres), basis.size):
            total += self._beta[:, rows] @ basis(self._centres[rows])
        return total
