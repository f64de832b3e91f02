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
from gpattr._posterior import Basis, Component, FourierBasis, KernelBasis
from gpattr._support.memory import BLOCK_VALUES, blocks
from gpattr._support.types import Array
from gpattr.kernels import Constant, Kernel
from gpattr.kernels._protocol import DotProduct, Product, Waves, is_polynomial

#: One point's A for this many frequencies stays in the second-level cache.
FREQUENCIES_PER_PASS = 512
#: Thinning keeps a function with at least this probability, which bounds its weight.
_LEAST_CHANCE = 1e-3
#: For a product with polynomials of each total degree, the `angle` of `_times_waves`. The kernel is
#: off by its square. Each degree doubles the waves, which then cancel more, so 3 is the highest.
_SMALL_ANGLES = (0.0, 1e-4, 1e-3, 1e-2)


class Functionals(Protocol):
    def of_basis(self, component: Component) -> Array:
        """L φ for each of the component's basis functions, (G, N). It reads every point."""

    def trials(self, component: Component) -> Array:
        """Cheap stand-ins (T, G, N) for that, whose mean square is about the most it could be."""


class Estimate(NamedTuple):
    value: Array
    squared_error: Array


class _Summand(NamedTuple):
    """The product of a stationary kernel and of any polynomials."""

    stationary: Kernel
    polynomials: list[DotProduct]

    @property
    def degree(self) -> int:
        return sum(factor._degree for factor in self.polynomials)

    def draw(self, count: int, basis: Basis, rng: np.random.Generator) -> Waves:
        frequencies, weights = self.stationary._weighted_frequencies(count, basis.n_inputs, rng)
        waves = Waves(frequencies[:, None], np.ones((count, 1), complex), weights)
        angle = _SMALL_ANGLES[self.degree]
        for factor in self.polynomials:
            waves = factor._times_waves(waves, angle, basis.centres, basis.origin, rng)
        return waves


def _summands_of(term: Kernel, n_inputs: int) -> list[_Summand]:
    """Those that add up to the term. There are none if a part of it cannot be drawn as waves."""
    if term._has_spectrum(n_inputs):
        return [_Summand(term, [])]
    found = []
    for factors in term._multiplied_out() or ():
        rest = tuple(factor for factor in factors if not is_polynomial(factor))
        summand = _Summand(Product(rest or (Constant(),)), list(filter(is_polynomial, factors)))
        if summand.degree >= len(_SMALL_ANGLES) or not summand.stationary._has_spectrum(n_inputs):
            return []
        found.append(summand)
    return found


class Residual:
    """An estimate of the variances of G functionals, which `refine` improves.

    `is_known` is False if the kernel has a term that has no spectrum and is no polynomial.
    """

    def __init__(
        self, component: Component, A: Array, functionals: Functionals, rng: np.random.Generator
    ) -> None:
        basis, factor = component.basis, component.factor
        assert factor is not None
        self._component, self._functionals, self._rng = component, functionals, rng
        self._centres = basis.centres
        self._spread = basis.centres.std(axis=0) if basis.size else np.ones(basis.n_inputs)
        V = A @ factor.matrix.T
        self._beta = beta = (V * (factor.signs < 0)) @ factor.matrix
        if (noise := component.observation.row_noise) is not None:
            self._exact = beta**2 @ noise
        else:
            K_beta = self._at_centres(basis)
            self._exact = ((2 * A - K_beta) * beta).sum(axis=1) + V**2 @ factor.signs

        self._summands: list[_Summand] = []
        self.is_known = True
        for term in basis.terms:
            if isinstance(term, Constant):
                level = on_basis(component, KernelBasis(term, np.zeros((1, basis.n_inputs))))
                self._exact += self._residual(level)[:, 0] ** 2 / (term.variance or 1)
            elif root := polynomial_root(term, component, rng):
                self._exact += ((self._residual(root.component) @ root.weights) ** 2).sum(axis=1)
            elif summands := _summands_of(term, basis.n_inputs):
                self._summands += summands
            else:
                self.is_known = False
        #: For each summand: the sums of its samples, and of their squares.
        self._sums = np.zeros((2, len(self._summands), len(A)))
        self._variances = np.maximum(self._exact, 0)
        self._count = self._n_rounds = 0

    @property
    def is_exact(self) -> bool:
        return self.is_known and not self._summands

    def refine(self, count: int) -> Estimate:
        """The variances (G,), after `count` more functions of each summand.

        Each round should double the sample.
        """
        self._count += count
        self._n_rounds += 1
        for summand, total, squares in zip(self._summands, *self._sums, strict=True):
            for part in blocks(count, self._centres.shape[1], 4 * BLOCK_VALUES):
                sample = summand.draw(part.stop - part.start, self._component.basis, self._rng)
                for some, waves in self._in_passes(self._thinned(sample)):
                    found = some.squares(self._residual(waves))
                    total += found.sum(axis=1)
                    squares += (found**2).sum(axis=1)
        mean, mean_square = self._sums / self._count
        self._variances = np.maximum(self._exact + mean.sum(axis=0), 0)
        return Estimate(self._variances, (mean_square - mean**2).sum(axis=0) / self._count)

    def _thinned(self, sample: Waves) -> Waves:
        """Russian roulette among the functions that could add little to any variance.

        Most lie far out in the tail or, on long paths, are not at right angles to them.
        """
        # Huge phases are slow to compute, so they are kept together.
        sample = sample.take(
            np.argsort(abs(sample.frequencies[:, 0]) @ self._spread, kind="stable")
        )
        # A function that may add this much is always kept.
        enough = self._variances[:, None] * 2.0**self._n_rounds
        found = []
        for some, waves in self._in_passes(sample):
            sizes = some.squares(self._functionals.trials(waves)).mean(axis=0)
            sizes += np.outer((self._beta**2).sum(axis=1), some.weights)
            found.append(np.divide(sizes, enough, out=1.0 * (sizes > 0), where=sizes < enough))
        chances = np.maximum(np.hstack(found).max(axis=0), _LEAST_CHANCE)
        kept = self._rng.random(len(chances)) < chances
        return sample._replace(weights=sample.weights / chances).take(kept)

    def _in_passes(self, sample: Waves) -> Iterator[tuple[Waves, Component]]:
        origin = self._component.basis.origin
        for part in blocks(len(sample.weights), sample.coefficients.shape[1], FREQUENCIES_PER_PASS):
            some = sample.take(part)
            basis = FourierBasis(some.frequencies.reshape(-1, len(origin)), origin)
            yield some, on_basis(self._component, basis)

    def _residual(self, other: Component) -> Array:
        """L φ - βᵀ φ(Z), for each of another basis's functions."""
        return self._functionals.of_basis(other) - self._at_centres(other.basis)

    def _at_centres(self, basis: Basis) -> Array:
        """βᵀ φ(Z)."""
        total = np.zeros((len(self._beta), basis.size))
        for rows in blocks(len(self._centres), basis.size):
            total += self._beta[:, rows] @ basis(self._centres[rows])
        return total
