"""A kernel's value and derivatives at pairs of points, and their calculus."""

from typing import NamedTuple

import numpy as np

from gpattr._support.types import Array


class Pairs(NamedTuple):
    """Arguments (x, y) of a kernel: arrays (..., D) that broadcast.

    `gap` is x - y. It is passed too because for time stamps it has more digits than x has.
    """

    x: Array
    y: Array
    gap: Array

    @classmethod
    def of(cls, x: Array, y: Array) -> "Pairs":
        return cls(x, y, x - y)


class Jet(NamedTuple):
    """k (...), then as far as asked: ∂k/∂x (..., D), ∂k/∂y (..., D), ∂²k/∂x∂y (..., D, D).

    A jet of order 0 has the value alone, order 1 adds `dx`, and order 2 adds the rest.
    """

    value: Array
    dx: Array = np.empty(0)
    dy: Array = np.empty(0)
    dxy: Array = np.empty(0)


def outer(a: Array, b: Array) -> Array:
    return a[..., :, None] * b[..., None, :]


def add(f: Jet, g: Jet) -> Jet:
    return Jet(*(a + b for a, b in zip(f, g, strict=True)))


def multiply(f: Jet, g: Jet, order: int) -> Jet:
    parts = [f.value * g.value]
    u, v = f.value[..., None], g.value[..., None]
    if order >= 1:
        parts.append(f.dx * v + u * g.dx)
    if order == 2:
        parts.append(f.dy * v + u * g.dy)
        parts.append(
            f.dxy * v[..., None] + u[..., None] * g.dxy + outer(f.dx, g.dy) + outer(g.dx, f.dy)
        )
    return Jet(*parts)


def power(f: Jet, exponent: float, order: int) -> Jet:
    parts = [f.value**exponent]
    if order >= 1:
        slope = exponent * safe_power(f.value, exponent - 1)[..., None]
        parts.append(slope * f.dx)
    if order == 2:
        bend = exponent * (exponent - 1) * safe_power(f.value, exponent - 2)[..., None]
        parts += [slope * f.dy, slope[..., None] * f.dxy + outer(bend * f.dx, f.dy)]
    return Jet(*parts)


def safe_power(base: Array, exponent: float) -> Array:
    """base**exponent, but 0 where a negative power meets a base that has underflowed."""
    if exponent >= 0:
        return base**exponent
    return np.power(base, exponent, out=np.zeros_like(base), where=np.abs(base) > 1e-150)
