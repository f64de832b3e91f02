"""Gauss-Legendre rules on [0, 1] for Owen's integral, with as few nodes as a bound allows.

The integrand is a product of n factors that are linear in t, so ⌈n/2⌉ nodes are exact. If each
factor's slope is at most v_j times its size, then on the ellipse of parameter ρ the product grows
by at most exp(S(ρ + 1/ρ)/4), with the spread S = Σ v_j. The error falls as that over ρ^(2·nodes).
"""

from functools import cache

import numpy as np
from scipy.special import roots_legendre

from gpattr._support.types import Array

_TOLERANCE = 1e-13
#: The slope of q + t(p - q) over its middle value is 2·tanh(log(p/q)/2).
STEEPEST = 2.0


def node_counts(n_players: int) -> list[int]:
    """Every count up to 16, and then even ones a fifth apart, until one is exact."""
    counts = [1]
    while 2 * counts[-1] < n_players or counts[-1] % 2:
        last = counts[-1]
        counts.append(last + 1 if last < 16 else min(last + last // 10 * 2, n_players // 4 * 2 + 2))
    return counts


@cache
def widest_spread(count: int) -> float:
    """The largest S that this many nodes serve."""
    rho = 1 + np.geomspace(1e-2, 1e16, 400)
    decay = (2 * count - 2) * np.log(rho) + np.log(rho**2 - 1) - np.log(32 / 15 / _TOLERANCE)
    return float(np.max(4 * decay / (rho + 1 / rho)))


def nodes_needed(n_players: int, spread: float) -> int:
    counts = node_counts(n_players)
    return next(n for n in counts if 2 * n >= n_players or widest_spread(n) >= spread)


@cache
def centred_rule(count: int) -> tuple[Array, Array]:
    """The nodes t - ½, ascending and symmetric, and their weights."""
    nodes, weights = roots_legendre(count)
    return nodes / 2, weights / 2
