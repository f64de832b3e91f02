"""A kernel as a mean over random functions: k(x, y) = E[weight · Re f(x) conj f(y)].

For a stationary kernel f is one wave. A dot product multiplies it by a random linear function g,
for which sin(ε g)/ε stands in, so that f is still a sum of waves.
"""

from typing import NamedTuple

import numpy as np

from gpattr._posterior import FourierBasis
from gpattr._support.types import Array
from gpattr.kernels import Constant, Kernel, Linear, Polynomial
from gpattr.kernels._protocol import Product, has_spectrum, multiplied_out, weighted_frequencies

#: Each degree doubles the waves, which then cancel by 1/ε more.
_HIGHEST_DEGREE = 3
#: For each degree, ε g among the data. The kernel is then off by its square.
_SMALL_ANGLES = (0.0, 1e-4, 1e-3, 1e-2)


class Sample(NamedTuple):
    """F functions Σ_s coefficients[s] · exp(i frequencies[s]·(x - origin))."""

    frequencies: Array  # (F, S, K)
    coefficients: np.ndarray  # (F, S)
    weights: Array  # (F,)

    def take(self, which: slice | np.ndarray) -> "Sample":
        return Sample(*(values[which] for values in self))

    def basis(self, origin: Array) -> FourierBasis:
        return FourierBasis(self.frequencies.reshape(-1, len(origin)), origin)

    def squares(self, on_basis: Array) -> Array:
        """weight · |L f|², (..., F), from a functional L of each function in `basis`."""
        sines, cosines = np.split(on_basis, 2, axis=-1)
        waves = (cosines + 1j * sines).reshape(*on_basis.shape[:-1], *self.coefficients.shape)
        return self.weights * np.abs((waves * self.coefficients).sum(axis=-1)) ** 2


class Spectrum(NamedTuple):
    """The product of a stationary kernel and of dot products."""

    stationary: Kernel
    dots: list[Linear | Polynomial]

    def sample(self, count: int, centres: Array, origin: Array, rng: np.random.Generator) -> Sample:
        """The weights are scaled so that |f| is about 1 among the centres."""
        K, degrees = len(origin), [getattr(dot, "degree", 1) for dot in self.dots]
        frequencies, weights = weighted_frequencies(self.stationary, count, K, rng)
        frequencies, coefficients = frequencies[:, None], np.ones((count, 1), complex)
        angle = _SMALL_ANGLES[sum(degrees)]
        for dot, degree in zip(self.dots, degrees, strict=True):
            columns, scale = dot._active_dims(K), dot._scale(K)
            size2 = (
                dot.offset + ((centres[:, columns] * scale) ** 2).sum(axis=1).max(initial=0) or 1
            )
            weights, epsilon = weights * dot.variance * size2**degree, angle / np.sqrt(size2)
            for _ in range(degree):
                slopes = np.zeros((count, 1, K))
                slopes[:, 0, columns] = epsilon * scale * rng.standard_normal((count, len(columns)))
                level = epsilon * np.sqrt(dot.offset) * rng.standard_normal((count, 1))
                turn = np.exp(1j * (level + slopes @ origin))
                frequencies = np.hstack([frequencies + slopes, frequencies - slopes])
                coefficients = np.hstack([coefficients * turn, -coefficients / turn]) / (2j * angle)
        return Sample(frequencies, coefficients, weights)


def spectra_of(term: Kernel, n_inputs: int) -> list[Spectrum] | None:
    """Those that sum to one of `simple_terms`, or None if it has a part with no spectrum."""
    if has_spectrum(term, n_inputs):
        return [Spectrum(term, [])]
    found = []
    for factors in multiplied_out(term) or ():
        dots = [factor for factor in factors if isinstance(factor, (Linear, Polynomial))]
        rest = [factor for factor in factors if factor not in dots]
        stationary = Product(tuple(rest)) if rest else Constant()
        degree = sum(getattr(dot, "degree", 1) for dot in dots)
        if degree > _HIGHEST_DEGREE or not has_spectrum(stationary, n_inputs):
            return None
        found.append(Spectrum(stationary, dots))
    return found or None
