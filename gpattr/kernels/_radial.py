"""Kernels that depend only on the distance r, in length scales.

Each gives three functions of r², for variance 1: k, ψ = -k'(r)/r and χ = -ψ'(r)/r.
With d = (x - y)/ℓ, the gradient in x is -ψ d and the mixed second derivative is ψ I - χ d dᵀ.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from gpattr._support.checks import is_number, positive_float
from gpattr._support.types import Array
from gpattr.kernels._base import Range
from gpattr.kernels._jet import Jet, Pairs, outer, to_inputs
from gpattr.kernels._leaf import Leaf


@dataclass(frozen=True, eq=False, repr=False)
class Radial(Leaf):
    lengthscale: Any = 1.0
    variance: float = 1.0

    @abstractmethod
    def _k(self, r2: Array) -> Array: ...

    @abstractmethod
    def _psi(self, r2: Array) -> Array: ...

    @abstractmethod
    def _chi(self, r2: Array) -> Array: ...

    @abstractmethod
    def _fall(self, r2: Array) -> Array:
        """1 - k, without cancellation at small r."""

    @property
    def _width(self) -> float:
        """The distance, in length scales, over which the kernel's peak changes."""
        return 1.0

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
        n_inputs = pairs.gap.shape[-1]
        scale = self._scale(n_inputs)
        d = self._select(pairs.gap) * scale
        r2 = np.einsum("...i,...i->...", d, d)
        parts = [self.variance * self._k(r2)]
        if order >= 1:
            psi = self.variance * self._psi(r2)[..., None]
            parts.append(-psi * d)
        if order == 2:
            chi = self.variance * self._chi(r2)[..., None]
            parts += [psi * d, psi[..., None] * np.eye(len(scale)) - outer(chi * d, d)]
        return to_inputs(Jet(*parts), scale, self._active_dims(n_inputs), n_inputs, order)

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
        return []


class SquaredExponential(Radial):
    """k = variance · exp(-r²/2).

    Parameters
    ----------
    lengthscale : float, (D,) array or dict
        One length scale, or one for each feature. A dict by name also sets `features`.
    variance : float
    features : list of positions or names, optional
        The features that the kernel acts on. The default is all.
    """

    def _k(self, r2: Array) -> Array:
        return np.exp(-0.5 * r2)

    _psi = _chi = _k

    def _psi_given_k(self, r2: Array, k: Array) -> Array:
        return k

    def _fall(self, r2: Array) -> Array:
        return -np.expm1(-0.5 * r2)


@dataclass(frozen=True, eq=False, repr=False)
class Matern(Radial):
    """The Matérn kernel of smoothness `nu`. Other arguments are as in `SquaredExponential`.

    `nu` of 0.5, 1.5 and 2.5 runs natively; others from 0.5 to 20 run in NumPy.
    With `nu` of 1 or less, attributions have a mean but no variance.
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


@dataclass(frozen=True, eq=False, repr=False)
class RationalQuadratic(Radial):
    """k = variance · (1 + r²/2α)^-α. Other arguments are as in `SquaredExponential`."""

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
