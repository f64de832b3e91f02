"""Kernels that depend only on the distance r, in length scales.

Each gives three functions of r², for variance 1: k, ψ = -k'(r)/r and χ = -ψ'(r)/r.
With d = (x - y)/ℓ, the gradient in x is -ψ d and the mixed second derivative is ψ I - χ d dᵀ.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
from numpy.random import Generator
from scipy import special
from scipy.spatial.distance import cdist

from gpattr._support.checks import is_number, positive_float
from gpattr._support.types import Array
from gpattr.kernels._base import Kernel, Range
from gpattr.kernels._jet import Jet, Pairs, outer
from gpattr.kernels._leaf import Leaf
from gpattr.kernels._mixture import GaussianMixture, gamma_mixture, short_gamma_mixture
from gpattr.kernels._spectrum import TILT, spread_directions, tail_probabilities


@dataclass(frozen=True, eq=False, repr=False)
class Radial(Leaf):
    """A subclass needs `_k`, `_psi`, `_chi` and `_fall` to be fitted and explained.

    With `stored_as` it can be saved, with `_radii` it has random features and quick draws of whole
    functions, and with `_mixture` its Shapley values are not enumerated.
    """

    lengthscale: Any = 1.0
    variance: float = 1.0

    _has_one_peak = True

    @abstractmethod
    def _k(self, r2: Array) -> Array: ...

    @abstractmethod
    def _psi(self, r2: Array) -> Array: ...

    @abstractmethod
    def _chi(self, r2: Array) -> Array: ...

    @abstractmethod
    def _fall(self, r2: Array) -> Array:
        """1 - k, without cancellation at small r."""

    def _radii(self, dimension: int, draw_tail: Callable[[], Array]) -> Array:
        """The spectrum: lengths |v| of frequencies in this dimension, for a length scale of 1.

        Each call of `draw_tail` gives a new tail probability for every frequency. Return the
        lengths that are exceeded with those probabilities.
        """
        raise NotImplementedError

    @property
    def _stationary(self) -> bool:
        return True

    def _distance2(self, X: Array, Y: Array) -> Array:
        # cdist subtracts before it weights, which keeps the digits of time stamps.
        weights = self._scale(X.shape[1]) ** 2
        return cdist(self._select(X), self._select(Y), "sqeuclidean", w=weights)

    def _matrix(self, X: Array, Y: Array) -> Array:
        return self.variance * self._k(self._distance2(X, Y))

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        d = self._in_lengthscales(pairs.gap)
        r2 = np.einsum("...i,...i->...", d, d)
        parts = [self.variance * self._k(r2)]
        if order >= 1:
            psi = self.variance * self._psi(r2)[..., None]
            parts.append(-psi * d)
        if order == 2:
            chi = self.variance * self._chi(r2)[..., None]
            parts += [psi * d, psi[..., None] * np.eye(d.shape[-1]) - outer(chi * d, d)]
        return self._in_inputs(pairs.gap.shape[-1], *parts)

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        r2 = self._distance2(X, Y)
        k = self._k(r2)
        V = W * self._psi_given_k(r2, k)
        V[r2 == 0] = 0
        # ∂k/∂log ℓ_i = ψ d_i². Centred, the expanded square is exact enough for a gradient.
        # The centre is a median, which an outlier cannot drag away from the other rows.
        centre, scale = np.sort(self._select(X), axis=0)[len(X) // 2], self._scale(X.shape[1])
        x, y = (self._select(X) - centre) * scale, (self._select(Y) - centre) * scale
        lengths = V.sum(axis=1, keepdims=True) * x**2 + V @ y**2 - 2 * x * (V @ y)
        parts = [np.einsum("nm,nm->n", W, k), self._pooled("lengthscale", lengths)]
        return self.variance * np.column_stack(parts + self._shape_sensitivity(r2, k, W))

    def _psi_given_k(self, r2: Array, k: Array) -> Array:
        """ψ, for kernels that get it from k without another exponential."""
        return self._psi(r2)

    def _shape_sensitivity(self, r2: Array, k: Array, W: Array) -> list[Array]:
        """For each fitted field after the length scales, its column of `_sensitivity`."""
        return []

    def _has_spectrum(self, n_inputs: int) -> bool:
        return type(self)._radii is not Radial._radii

    def _frequencies(self, count: int, n_inputs: int, rng: Generator) -> Array:
        columns, frequencies = self._active_dims(n_inputs), np.zeros((count, n_inputs))
        unit = self._unit_frequencies(count, len(columns), rng)
        if unit is None:
            return super()._frequencies(count, n_inputs, rng)
        frequencies[:, columns] = unit * self._scale(n_inputs)
        return frequencies

    def _unit_frequencies(self, count: int, dimension: int, rng: Generator) -> Array | None:
        """Independent draws for a length scale of 1, or None if there is no spectrum.

        Where a subclass has a direct sampler, seeded models depend on its use of `rng`.
        """
        if type(self)._radii is Radial._radii:
            return None
        normal = rng.standard_normal((count, dimension))
        radii = self._radii(dimension, lambda: 1 - rng.random(count))
        return normal * (radii / np.linalg.norm(normal, axis=1))[:, None]

    def _weighted_frequencies(
        self, count: int, n_inputs: int, rng: Generator, tilt: float = TILT
    ) -> tuple[Array, Array]:
        columns, weights = self._active_dims(n_inputs), np.ones(count)

        def draw_tail() -> Array:
            tail, own_weights = tail_probabilities(count, rng, tilt)
            weights[:] *= own_weights
            return tail

        radii = self._radii(len(columns), draw_tail)
        directions, frequencies = np.empty((count, len(columns))), np.zeros((count, n_inputs))
        directions[np.argsort(radii, kind="stable")] = spread_directions(count, len(columns), rng)
        frequencies[:, columns] = radii[:, None] * directions * self._scale(n_inputs)
        return frequencies, self.variance * weights


def has_one_peak(kernel: Kernel) -> TypeGuard[Radial]:
    """`_has_one_peak`, in the form that tells a type checker that the kernel is radial."""
    return kernel._has_one_peak


class SquaredExponential(Radial, stored_as="squared_exponential"):
    """k = variance · exp(-r²/2), where r is the distance in length scales.

    Parameters
    ----------
    lengthscale : float, (D,) array or dict
        One length scale, or one for each feature. A dict by name also sets `features`.
    variance : float
    features : list of positions or names, optional
        The features that the kernel acts on. The default is all.
    """

    _is_gaussian = True

    def _k(self, r2: Array) -> Array:
        return np.exp(-0.5 * r2)

    _psi = _chi = _k

    def _psi_given_k(self, r2: Array, k: Array) -> Array:
        return k

    def _fall(self, r2: Array) -> Array:
        return -np.expm1(-0.5 * r2)

    def _radii(self, dimension: int, draw_tail: Callable[[], Array]) -> Array:
        return np.sqrt(2 * special.gammainccinv(dimension / 2, draw_tail()))

    def _unit_frequencies(self, count: int, dimension: int, rng: Generator) -> Array:
        return rng.standard_normal((count, dimension))

    def _raised(self, exponent: float) -> Kernel:
        lengthscale = self.lengthscale / np.sqrt(exponent)
        return replace(self, lengthscale=lengthscale, variance=self.variance**exponent)

    def _times(self, others: list[Leaf], n_inputs: int) -> Kernel:
        """The product with other squared exponentials, whose values of 1/ℓ² add."""
        precision = np.zeros(n_inputs)
        for factor in self, *others:
            precision[factor._active_dims(n_inputs)] += factor._scale(n_inputs) ** 2
        used = np.flatnonzero(precision)
        variance = float(np.prod([factor.variance for factor in (self, *others)]))
        return SquaredExponential(precision[used] ** -0.5, variance, features=list(used))


@dataclass(frozen=True, eq=False, repr=False)
class Matern(Radial, stored_as="matern"):
    """The Matérn kernel, whose functions are rougher than the squared exponential's.

    Parameters
    ----------
    lengthscale : float, (D,) array or dict
        As in `SquaredExponential`.
    variance : float
    nu : float
        The smoothness, from 0.5 to 20. For 0.5, 1.5 and 2.5, Integrated Gradients runs natively,
        and otherwise in NumPy. With 1 or less it gives a mean but no variance.
    features : list of positions or names, optional
        As in `SquaredExponential`.
    """

    nu: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_number(self.nu) or not 0.5 <= self.nu <= 20:
            raise ValueError(
                f"nu must lie between 0.5 and 20; got {self.nu!r}. "
                "For a smoother kernel use SquaredExponential."
            )
        self._set(nu=float(self.nu))

    @property
    def _why_not_smooth(self) -> str | None:
        if self.nu > 1:
            return None
        return (
            f"a Matérn kernel with nu={self.nu:g} is not twice differentiable, so its "
            "attributions have a mean but no finite variance. Use nu=1.5 or nu=2.5"
        )

    def _argument(self, r2: Array) -> Array:
        # The floor keeps 1/s and its powers finite where they multiply an exact zero.
        return np.maximum(np.sqrt(2 * self.nu * r2), 1e-100)

    def _bessel(self, s: Array, lowered: int) -> Array:
        """k, ψ or χ for `lowered` of 0, 1 or 2: (2ν)^j 2^(1-ν)/Γ(ν) · s^(ν-j) K_(ν-j)(s)."""
        order = self.nu - lowered
        s = np.clip(s, 1e-12 if order > 1 else 1e-100, 1e3)
        factor = (2 * self.nu) ** lowered * 2 ** (1 - self.nu) / special.gamma(self.nu)
        return factor * s**order * special.kve(order, s) * np.exp(-s)

    def _k(self, r2: Array) -> Array:
        s = self._argument(r2)
        if self.nu == 2.5:
            return (1 + s * (1 + s / 3)) * np.exp(-s)
        if self.nu == 1.5:
            return (1 + s) * np.exp(-s)
        return np.exp(-s) if self.nu == 0.5 else self._bessel(s, 0)

    def _psi(self, r2: Array) -> Array:
        s = self._argument(r2)
        if self.nu == 2.5:
            return 5 / 3 * (1 + s) * np.exp(-s)
        if self.nu == 1.5:
            return 3 * np.exp(-s)
        return np.exp(-s) / s if self.nu == 0.5 else self._bessel(s, 1)

    def _chi(self, r2: Array) -> Array:
        s = self._argument(r2)
        if self.nu == 2.5:
            return 25 / 3 * np.exp(-s)
        return 9 * np.exp(-s) / s if self.nu == 1.5 else self._bessel(s, 2)

    def _fall(self, r2: Array) -> Array:
        s = self._argument(r2)
        if self.nu == 2.5:
            return special.gammainc(3, s) + s * s / 6 * np.exp(-s)
        if self.nu == 1.5:
            return special.gammainc(2, s)
        # 1 - k = r² ∫ ψ(t r) t dt; t = v⁴ smooths the fractional power of t at zero.
        v, weights = special.roots_sh_legendre(24)
        near = sum(4 * w * t**7 * self._psi(r2 * t**8) for t, w in zip(v, weights, strict=True))
        return np.where(s < 1, r2 * near, 1 - self._k(r2))

    @property
    def _mixture(self) -> GaussianMixture:
        return gamma_mixture(self.nu, -1)

    @property
    def _short_mixture(self) -> tuple[Array, Array]:
        return short_gamma_mixture(self.nu, -1)

    def _radii(self, dimension: int, draw_tail: Callable[[], Array]) -> Array:
        # 2ν/(2ν + |v|²) is Beta(ν, dimension/2).
        beta = special.betaincinv(self.nu, dimension / 2, draw_tail())
        return np.sqrt(2 * self.nu * (1 / beta - 1))

    def _unit_frequencies(self, count: int, dimension: int, rng: Generator) -> Array:
        normal = rng.standard_normal((count, dimension))
        return normal / np.sqrt(rng.gamma(self.nu, 1 / self.nu, size=(count, 1)))


@dataclass(frozen=True, eq=False, repr=False)
class RationalQuadratic(Radial, stored_as="rational_quadratic"):
    """k = variance · (1 + r²/2α)^-α, a mixture of squared exponentials of many length scales.

    Parameters
    ----------
    lengthscale : float, (D,) array or dict
        As in `SquaredExponential`.
    variance : float
    alpha : float
        A small one mixes a wide range of length scales. A fit moves it.
    features : list of positions or names, optional
        As in `SquaredExponential`.
    """

    alpha: float = 1.0

    _FITTED = ("variance", "lengthscale", "alpha")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(alpha=positive_float(self.alpha, "alpha"))

    @property
    def _width(self) -> float:
        return float(np.sqrt(self.alpha / (self.alpha + 1)))

    def _log_base(self, r2: Array) -> Array:
        return np.log1p(r2 / (2 * self.alpha))

    def _k(self, r2: Array) -> Array:
        return np.exp(-self.alpha * self._log_base(r2))

    def _psi(self, r2: Array) -> Array:
        return np.exp(-(self.alpha + 1) * self._log_base(r2))

    def _psi_given_k(self, r2: Array, k: Array) -> Array:
        return k / (1 + r2 / (2 * self.alpha))

    def _chi(self, r2: Array) -> Array:
        return (1 + 1 / self.alpha) * np.exp(-(self.alpha + 2) * self._log_base(r2))

    def _fall(self, r2: Array) -> Array:
        return -np.expm1(-self.alpha * self._log_base(r2))

    def _range(self, X: Array, variance: float) -> Range:
        return Range.join([super()._range(X, variance), Range.around(1.0, 1e3, 1e5)])

    def _shape_sensitivity(self, r2: Array, k: Array, W: Array) -> list[Array]:
        slope = self.alpha * (r2 / (2 * self.alpha + r2) - self._log_base(r2))
        return [np.einsum("nm,nm->n", W, k * slope)]

    def _raised(self, exponent: float) -> Kernel:
        lengthscale, variance = self.lengthscale / np.sqrt(exponent), self.variance**exponent
        return replace(
            self, lengthscale=lengthscale, variance=variance, alpha=self.alpha * exponent
        )

    @property
    def _mixture(self) -> GaussianMixture:
        return gamma_mixture(self.alpha, 1, self._width)

    @property
    def _short_mixture(self) -> tuple[Array, Array]:
        return short_gamma_mixture(self.alpha, 1)

    def _radii(self, dimension: int, draw_tail: Callable[[], Array]) -> Array:
        # This is a squared exponential whose 1/ℓ² is a gamma variable.
        squares = 2 * special.gammainccinv(dimension / 2, draw_tail())
        return np.sqrt(squares * (special.gammainccinv(self.alpha, draw_tail()) / self.alpha))

    def _unit_frequencies(self, count: int, dimension: int, rng: Generator) -> Array:
        normal = rng.standard_normal((count, dimension))
        return normal * np.sqrt(rng.gamma(self.alpha, 1 / self.alpha, size=(count, 1)))
