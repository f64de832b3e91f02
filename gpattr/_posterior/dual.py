"""Dual numbers: values that carry their slopes through a formula."""

from dataclasses import dataclass

import numpy as np

from gpattr._support.types import Array


@dataclass(frozen=True, eq=False)
class Dual:
    """Values at P points, and their slopes in E inputs. With E = 0 the slopes cost nothing."""

    value: Array  # (..., P)
    slope: Array  # (..., P, E)

    # Keeps `np.float64(2) * dual` from being read as array arithmetic.
    __array_ufunc__ = None

    def through(self, value: Array, derivative: Array | float) -> "Dual":
        """A function of this, given that function's value and derivative here."""
        return Dual(value, np.asarray(derivative)[..., None] * self.slope)

    def __add__(self, other: "Dual | Array | float") -> "Dual":
        if isinstance(other, Dual):
            return Dual(self.value + other.value, self.slope + other.slope)
        return Dual(self.value + other, self.slope)

    def __mul__(self, other: "Dual | float") -> "Dual":
        if isinstance(other, Dual):
            slope = self.slope * other.value[..., None] + self.value[..., None] * other.slope
            return Dual(self.value * other.value, slope)
        return Dual(self.value * other, self.slope * other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Dual | Array | float") -> "Dual":
        return self + other * -1.0

    def __truediv__(self, other: "Dual") -> "Dual":
        ratio = self.value / other.value
        return Dual(ratio, (self.slope - ratio[..., None] * other.slope) / other.value[..., None])

    def at_least(self, floor: float) -> "Dual":
        return self.through(np.maximum(self.value, floor), np.where(self.value > floor, 1.0, 0.0))

    def sqrt(self) -> "Dual":
        """At 0 there is a kink, and the slopes on its two sides average to 0."""
        root = np.sqrt(self.value)
        return self.through(root, np.divide(0.5, root, out=np.zeros_like(root), where=root > 0))

    def exp(self) -> "Dual":
        growth = np.exp(self.value)
        return self.through(growth, growth)

    def log(self) -> "Dual":
        return self.through(np.log(self.value), 1 / self.value)

    def average(self, shares: Array) -> "Dual":
        """The weighted mean over the first axis."""
        return Dual(shares @ self.value, np.tensordot(shares, self.slope, 1))
