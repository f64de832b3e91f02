"""Kernels that are a function f of t = offset + Σ x_i y_i / ℓ_i²."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import numpy as np
from numpy.random import Generator

from gpattr._support.checks import as_floats, positive_int
from gpattr._support.types import Array
from gpattr.kernels._base import Kernel
from gpattr.kernels._jet import Jet, Pairs, outer
from gpattr.kernels._leaf import Leaf
from gpattr.kernels._spectrum import Waves


@dataclass(frozen=True, eq=False, repr=False)
class DotProduct(Leaf):
    offset: float = field(default=0.0, kw_only=True)

    _has_peak = False

    def __post_init__(self) -> None:
        super().__post_init__()
        offset = as_floats(self.offset, "offset")
        if offset.size != 1:
            raise ValueError(f"offset must be one number; got {offset.size}.")
        self._set(offset=offset.item())

    @property
    def _why_indefinite(self) -> str | None:
        if self.offset >= 0:
            return None
        return "a linear or polynomial kernel with a negative offset is not positive definite"

    @abstractmethod
    def _f(self, t: Array, derivative: int) -> Array:
        """f, f' or f'', for variance 1."""

    def _argument(self, X: Array, Y: Array) -> Array:
        return (self._select(X) * self._scale(X.shape[1]) ** 2) @ self._select(Y).T + self.offset

    def _matrix(self, X: Array, Y: Array) -> Array:
        return self.variance * self._f(self._argument(X, Y), 0)

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        x, y = self._in_lengthscales(pairs.x), self._in_lengthscales(pairs.y)
        t = np.einsum("...i,...i->...", x, y) + self.offset
        parts = [self.variance * self._f(t, 0)]
        if order >= 1:
            slope = self.variance * self._f(t, 1)[..., None]
            parts.append(slope * y)
        if order == 2:
            curvature = self.variance * self._f(t, 2)[..., None]
            parts += [slope * x, slope[..., None] * np.eye(x.shape[-1]) + outer(curvature * y, x)]
        return self._in_inputs(pairs.gap.shape[-1], *parts)

    def _spread(self, inputs: Array) -> Array:
        # These kernels measure from the origin, not from the data's mean.
        return np.sqrt(np.mean(inputs**2, axis=0))

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        t = self._argument(X, Y)
        products = self._select(X) * ((W * self._f(t, 1)) @ self._select(Y))
        lengths = self._pooled("lengthscale", -2 * products * self._scale(X.shape[1]) ** 2)
        return self.variance * np.column_stack([np.einsum("nm,nm->n", W, self._f(t, 0)), lengths])

    def _times_waves(
        self, waves: Waves, angle: float, centres: Array, origin: Array, rng: Generator
    ) -> Waves:
        """The random functions of another kernel times this one, which must be a polynomial.

        Each degree multiplies a function by a random linear one, g. sin(ε g)/ε stands in for g, so
        that the product is still a sum of waves. Among the centres, ε g is about `angle`, and the
        functions stay about 1 in size.
        """
        frequencies, coefficients, weights = waves
        count, K = len(weights), len(origin)
        columns, scale = self._active_dims(K), self._scale(K)
        size2 = self.offset + (self._in_lengthscales(centres) ** 2).sum(axis=1).max(initial=0) or 1
        epsilon = angle / np.sqrt(size2)
        for _ in range(self._degree):
            slopes = np.zeros((count, 1, K))
            slopes[:, 0, columns] = epsilon * scale * rng.standard_normal((count, len(columns)))
            level = epsilon * np.sqrt(self.offset) * rng.standard_normal((count, 1))
            turn = np.exp(1j * (level + slopes @ origin))
            frequencies = np.hstack([frequencies + slopes, frequencies - slopes])
            coefficients = np.hstack([coefficients * turn, -coefficients / turn]) / (2j * angle)
        return Waves(frequencies, coefficients, weights * self.variance * size2**self._degree)


def is_polynomial(kernel: Kernel) -> TypeGuard[DotProduct]:
    """Whether this is a `Linear` or a `Polynomial` leaf."""
    return kernel._degree > 0


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Polynomial(DotProduct, stored_as="polynomial"):
    """k = variance · (offset + Σ x_i y_i / lengthscale_i²)^degree.

    A fit moves `variance` and `lengthscale`, which between them cover every positive `offset`.

    Parameters
    ----------
    degree : int
    offset : float
        With a negative one the kernel is not a covariance, and attributions have means only.
    variance : float
    lengthscale : float, (D,) array or dict
        As in `SquaredExponential`.
    features : list of positions or names, optional
        As in `SquaredExponential`.
    """

    degree: int = 2

    # A generated constructor would put the inherited fields first.
    def __init__(
        self,
        degree: int = 2,
        offset: float = 1.0,
        variance: float = 1.0,
        *,
        lengthscale: Any = 1.0,
        features: Sequence[int | str] | None = None,
    ) -> None:
        self._set(degree=positive_int(degree, "degree"), offset=offset, variance=variance)
        self._set(lengthscale=lengthscale, features=features)
        self.__post_init__()

    @property
    def _degree(self) -> int:
        return self.degree

    def _f(self, t: Array, derivative: int) -> Array:
        factor = np.prod(self.degree - np.arange(derivative))
        return factor * t ** max(self.degree - derivative, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Linear(DotProduct, stored_as="linear"):
    """k = variance · (offset + Σ x_i y_i / lengthscale_i²).

    Parameters
    ----------
    variance : float
    offset : float
        A fit leaves it as it is.
    lengthscale : float, (D,) array or dict
        As in `SquaredExponential`.
    features : list of positions or names, optional
        As in `SquaredExponential`.
    """

    variance: float = 1.0

    @property
    def _degree(self) -> int:
        return 1

    def _raised(self, exponent: float) -> Kernel:
        if not exponent.is_integer():
            return super()._raised(exponent)
        same: dict[str, Any] = {"lengthscale": self.lengthscale, "features": self.features}
        return Polynomial(int(exponent), self.offset, self.variance**exponent, **same)

    def _f(self, t: Array, derivative: int) -> Array:
        return np.full_like(t, derivative == 1) if derivative else t


@dataclass(frozen=True, eq=False, repr=False)
class Sigmoid(DotProduct, stored_as="sigmoid"):
    """k = variance · tanh(offset + Σ x_i y_i / lengthscale_i²), as in support vector machines."""

    @property
    def _why_indefinite(self) -> str | None:
        return "a sigmoid kernel is not positive definite"

    def _f(self, t: Array, derivative: int) -> Any:
        if derivative == 0:
            return np.tanh(t)
        decay = np.exp(-2 * np.abs(t))
        slope = 4 * decay / (1 + decay) ** 2
        return slope if derivative == 1 else -2 * np.tanh(t) * slope
