"""Tables of values and differences, as owen.py takes them, with no cancellation for a short step.

Here a table is (3, 1 or 3, ...). Its first axis is the kernel's first argument, at the baseline,
at the point, and their difference. The second is the same for the other argument, or a centre.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpattr._support.types import Array


class Sides(NamedTuple):
    """The kernel's arguments (L, K): b and x, then b' and x', or a centre alone."""

    first: Sequence[Array]
    second: Sequence[Array]

    def of_input(self, k: int) -> "Sides":
        return Sides([x[:, k] for x in self.first], [y[:, k] for y in self.second])


def squared_distance(sides: Sides, scale: float) -> Array:
    """(u - v)², in length scales."""
    return _of_gaps(sides, scale, lambda gap: gap, lambda gaps: 1.0)


def squared_sine(sides: Sides, scale: float) -> Array:
    """sin²(u - v), in length scales."""
    return _of_gaps(sides, scale, np.sin, np.cos)


def _of_gaps(sides: Sides, scale: float, odd: Callable, even: Callable) -> Array:
    """The table of h(u - v)², where h is `odd` and its derivative is `even`.

    The identity and the sine both satisfy h(α)² - h(β)² = h(α - β)·h(α + β).
    """
    (b, x), second = sides
    gaps = np.array([[(u - v) * scale for v in second] for u in (b, x)])
    table = np.empty((3, 2 * len(second) - 1, len(b)))
    step = odd((x - b) * scale)
    table[:2, : len(second)] = odd(gaps) ** 2
    table[2, : len(second)] = step * odd(gaps[0] + gaps[1])
    if len(second) == 2:
        other_step = odd((second[1] - second[0]) * scale)
        table[:2, 2] = -other_step * odd(gaps[:, 0] + gaps[:, 1])
        table[2, 2] = -2 * step * other_step * even(gaps[0, 0] + gaps[1, 1])
    return table


def dot_product(sides: Sides, scale: float) -> Array:
    """u·v, in length scales."""
    first, second = (np.array([*side, *np.diff(side, axis=0)]) * scale for side in sides)
    return first[:, None] * second


def differenced(function: Callable[[Array, Array], Array], sides: Sides) -> Array:
    """The table of any function, by plain subtraction."""
    table = np.array([[function(u, v) for v in sides.second] for u in sides.first])
    for axis in 0, 1:
        table = np.concatenate([table, np.diff(table, axis=axis)], axis=axis)
    return table


def exp(E: Array) -> Array:
    """The table of exp(E), for an exponent that is never positive."""
    F = np.empty_like(E)
    F[:2, :2] = np.exp(E[:2, :2])
    F[2, :2] = _change(F[:2, :2], E[2, :2])
    if E.shape[1] == 3:
        F[:2, 2] = _change(F[:2, :2].swapaxes(0, 1), E[:2, 2])
        step, mixed = np.clip(E[2, 0], -1, 1), np.clip(E[2, 2], -1, 1)
        short = F[0, 1] * np.exp(step) * np.expm1(mixed) + F[0, 2] * np.expm1(step)
        # With a long step on one side, the other side's small differences subtract safely.
        is_first_smaller = np.abs(F[2, :2]).sum(axis=0) < np.abs(F[:2, 2]).sum(axis=0)
        long = np.where(is_first_smaller, F[2, 1] - F[2, 0], F[1, 2] - F[0, 2])
        F[2, 2] = np.where((np.abs(step) < 1) & (np.abs(mixed) < 1), short, long)
    return F


def _change(values: Array, exponent_change: Array) -> Array:
    """p - q from the larger of the two, so that nothing overflows."""
    return values.max(axis=0) * np.copysign(np.expm1(-np.abs(exponent_change)), exponent_change)


#: The terms of each entry of a product: Δ(fg) = Δf·g(x) + f(b)·Δg.
_PRODUCT_RULE = [(0, 0)], [(1, 1)], [(2, 1), (0, 2)]


def times(f: Array, g: Array) -> Array:
    return np.array(
        [
            [
                sum(f[a, c] * g[b, d] for a, b in rows for c, d in columns)
                for columns in _PRODUCT_RULE[: f.shape[1]]
            ]
            for rows in _PRODUCT_RULE
        ]
    )
