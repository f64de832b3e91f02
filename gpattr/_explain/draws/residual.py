"""The posterior variance of a few functionals L, without their prior B.

The data term cancels most of B, so an estimate of B would not do. But for any β, with the centres
Z, their Gram matrix K and a prior draw g,

    B + data term = E (L g - βᵀ g(Z))² + [2 βᵀA - βᵀKβ + data term].

The bracket is exact. With the β of Matheron's update the rest is no larger than the variance, and
for a stationary kernel it is a mean of squares over the frequencies, which a sample estimates.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpattr._explain.draws.expansion import on_basis
from gpattr._explain.draws.matheron import polynomial_root
from gpattr._posterior import Component, FourierBasis, KernelBasis
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.kernels import Constant, Kernel
from gpattr.kernels._protocol import has_spectrum, simple_terms, weighted_frequencies

#: One point's A for this many frequencies stays in the second-level cache.
FREQUENCIES_PER_PASS = 512
#: L on each of a component's basis functions, (G, N).
Functionals = Callable[[Component], Array]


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
        self._beta = beta = (V * (factor.signs < 0)) @ factor.matrix
        if component.noise is not None:
            self._exact = beta**2 @ component.noise
        else:
            K_beta = self._at_centres(basis, basis.size)
            self._exact = ((2 * A - K_beta) * beta).sum(axis=1) + V**2 @ factor.signs

        self._stationary: list[Kernel] = []
        self.is_known = True
        for term in simple_terms(basis.kernel, basis.n_inputs):
            if isinstance(term, Constant):
                level = on_basis(component, KernelBasis(term, np.zeros((1, basis.n_inputs))))
                self._exact += self._left(level)[:, 0] ** 2 / (term.variance or 1)
            elif has_spectrum(term, basis.n_inputs):
                self._stationary.append(term)
            elif root := polynomial_root(term, component, rng):
                self._exact += ((self._left(root.component) @ root.weights) ** 2).sum(axis=1)
            else:
                self.is_known = False
        #: For each term: the sums of its samples, and of their squares.
        self._sums, self._count = np.zeros((2, len(self._stationary), len(A))), 0

    @property
    def is_exact(self) -> bool:
        return self.is_known and not self._stationary

    def refine(self, count: int) -> Estimate:
        """The variances (G,), after `count` more frequencies of each term."""
        origin = (
            self._centres.mean(axis=0) if len(self._centres) else np.zeros(self._centres.shape[1])
        )
        for term, total, squares in zip(self._stationary, *self._sums, strict=True):
            frequencies, weights = weighted_frequencies(term, count, len(origin), self._rng)
            for part in blocks(count, 1, FREQUENCIES_PER_PASS):
                waves = on_basis(self._component, FourierBasis(frequencies[part], origin))
                sines, cosines = np.hsplit(self._left(waves), 2)
                samples = weights[part] * (sines**2 + cosines**2)
                total += samples.sum(axis=1)
                squares += (samples**2).sum(axis=1)
        self._count += count
        mean, mean_square = self._sums / self._count
        error = (mean_square - mean**2).sum(axis=0) / self._count
        return Estimate(np.maximum(self._exact + mean.sum(axis=0), 0), error)

    def _left(self, other: Component) -> Array:
        """L φ - βᵀ φ(Z), for each of another basis's functions."""
        return self._functionals(other) - self._at_centres(other.basis, other.basis.size)

    def _at_centres(self, basis: Callable[[Array], Array], size: int) -> Array:
        total = np.zeros((len(self._beta), size))
        for rows in blocks(len(self._centres), size):
            total += self._beta[:, rows] @ basis(self._centres[rows])
        return total
