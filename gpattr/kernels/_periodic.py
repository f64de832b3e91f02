"""Periodic kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from gpattr._support.checks import positive_float
from gpattr._support.types import Array
from gpattr.kernels._base import Kernel, Product, Range
from gpattr.kernels._jet import Jet, Pairs
from gpattr.kernels._leaf import Leaf
from gpattr.kernels._radial import Radial

#: The number of harmonics grows as the inverse of the smoothness, so below this there are too many.
_LEAST_SMOOTHNESS = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class SineOfDistance(Radial, stored_as="sine_of_distance"):
    """k = variance · exp(-2 sin²(r)/smoothness²), so its length scale is the period over π.

    On one feature this is a factor of `Periodic`. On several it is not positive definite.
    """

    smoothness: float = 1.0

    _has_one_peak = False
    _is_periodic = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(smoothness=positive_float(self.smoothness, "smoothness"))

    @property
    def _width(self) -> float:
        return min(1.0, self.smoothness) / 2

    def _exponent(self, r2: Array) -> Array:
        return -2 * (np.sin(np.sqrt(r2)) / self.smoothness) ** 2

    def _k(self, r2: Array) -> Array:
        return np.exp(self._exponent(r2))

    def _fall(self, r2: Array) -> Array:
        return -np.expm1(self._exponent(r2))

    def _psi_over_k(self, r2: Array) -> Array:
        return 4 / self.smoothness**2 * np.sinc(2 * np.sqrt(r2) / np.pi)

    def _psi(self, r2: Array) -> Array:
        return self._k(r2) * self._psi_over_k(r2)

    def _chi(self, r2: Array) -> Array:
        v = np.maximum(2 * np.sqrt(r2), 1e-100)
        curvature = 16 / self.smoothness**2 * special.spherical_jn(1, v) / v
        return self._k(r2) * (self._psi_over_k(r2) ** 2 + curvature)

    def _has_spectrum(self, n_inputs: int) -> bool:
        return len(self._active_dims(n_inputs)) == 1 and self.smoothness >= _LEAST_SMOOTHNESS

    def _radii(self, dimension: int, draw_tail: Callable[[], Array]) -> Array:
        # Harmonic ±n has the frequency 2n and the weight exp(-c) I_n(c).
        c = self.smoothness**-2
        masses = 2 * special.ive(np.arange(int(10 * np.sqrt(c)) + 30, 0, -1), c)
        harmonics = len(masses) - np.searchsorted(np.cumsum(masses), draw_tail())
        return 2 * harmonics.astype(np.float64)

    def _unit_frequencies(self, count: int, dimension: int, rng: Generator) -> Array | None:
        if dimension > 1:
            return None
        # Those weights are the distribution of a difference of two Poisson variables.
        counts = rng.poisson(0.5 / self.smoothness**2, size=(2, count, 1))
        return 2.0 * (counts[0] - counts[1])


@dataclass(frozen=True, eq=False, repr=False)
class Periodic(Leaf, stored_as="periodic"):
    """k = variance · exp(-2 Σ sin²(π (x_i - y_i)/period_i)/lengthscale_i²).

    Parameters
    ----------
    lengthscale : float or (D,) array
        Without units: 1 gives a gentle wave, and 0.1 a sharp one.
    variance : float
    period : float or (D,) array
        A fit refines the period but does not search for it: start near the true one.
    features : list of positions or names, optional
        As in `SquaredExponential`.
    """

    lengthscale: Any = 1.0
    variance: float = 1.0
    period: Any = 1.0

    _FITTED = ("variance", "lengthscale", "period")
    _PER_FEATURE = ("lengthscale", "period")

    @property
    def _stationary(self) -> bool:
        return True

    def _simplified(self, n_inputs: int) -> Kernel:
        """The same kernel as a product of radial kernels, one for each feature."""
        settings = np.broadcast(self._active_dims(n_inputs), self.period, self.lengthscale)
        first, *rest = (
            SineOfDistance(period / np.pi, smoothness=lengthscale, features=[column])
            for column, period, lengthscale in settings
        )
        return Product((first._scaled(self.variance), *rest))

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        return self._simplified(pairs.gap.shape[-1])._jet(pairs, order)

    def _frequencies(self, count: int, n_inputs: int, rng: Generator) -> Array:
        return self._simplified(n_inputs)._frequencies(count, n_inputs, rng)

    def _range(self, X: Array, variance: float) -> Range:
        smoothness = Range.around(np.ones(np.size(self.lengthscale)), 30, 1e3)
        period = Range.around(self.period, 1e2, 1e2)
        return Range.join([Range.around(variance, 1e6, 1e6), smoothness, period])

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        angle = np.pi * (self._select(X)[:, None] - self._select(Y)[None]) / self.period
        terms = 2 * (np.sin(angle) / self.lengthscale) ** 2
        V = W * self.variance * np.exp(-terms.sum(axis=-1))
        lengths = 2 * (V[:, None] @ terms)[:, 0]
        periods = 2 * (V[:, None] @ (np.sin(2 * angle) * angle))[:, 0] / np.square(self.lengthscale)
        return np.column_stack(
            [V.sum(axis=1), self._pooled("lengthscale", lengths), self._pooled("period", periods)]
        )
