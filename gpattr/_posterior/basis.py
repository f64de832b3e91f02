"""Sets of basis functions φ_n(x)."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpattr._posterior.c_order import COrdered
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: Below this a phase's rounding error is under 1e-12. Above it, phases are carried in two floats.
PLAIN_PHASE_LIMIT = 2.0**12


@dataclass(frozen=True, eq=False)
class KernelBasis(COrdered):
    """φ_n(x) = k(x, centres[n]). The kernel's features must be positions, not names."""

    kernel: Kernel
    centres: Array  # (N, K)

    @property
    def size(self) -> int:
        return len(self.centres)

    @property
    def n_inputs(self) -> int:
        return self.centres.shape[1]

    def __call__(self, X: Array) -> Array:
        return self.kernel._gram(X, self.centres)


@dataclass(frozen=True, eq=False)
class FourierBasis(COrdered):
    """sin θ_m for each of the M frequencies, then cos θ_m, with θ_m = v_m·(x - origin)."""

    frequencies: Array  # (M, K)
    origin: Array  # (K,)

    @property
    def size(self) -> int:
        return 2 * len(self.frequencies)

    @property
    def n_inputs(self) -> int:
        return len(self.origin)

    def __call__(self, X: Array) -> Array:
        sine, cosine, _ = self.waves(X, self.origin)
        return np.hstack([sine, cosine])

    def waves(self, X: Array, origin: Array, factor: float = 1.0) -> tuple[Array, Array, Array]:
        """sin θ, cos θ and θ (P, M) for θ = factor · v·(x - origin), however large θ is."""
        V, gap = factor * self.frequencies, X - origin
        theta = gap @ V.T
        sine, cosine = np.sin(theta), np.cos(theta)
        huge = np.abs(gap) @ np.abs(V).max(axis=0, initial=0) > PLAIN_PHASE_LIMIT
        if huge.any():
            high, low = _exact_phases(*_two_sum(X, -origin), V, huge)
            sine[huge] = np.sin(high) * np.cos(low) + np.cos(high) * np.sin(low)
            cosine[huge] = np.cos(high) * np.cos(low) - np.sin(high) * np.sin(low)
            theta[huge] = high + low
        return sine, cosine, theta


@dataclass(frozen=True, eq=False)
class LinearBasis(COrdered):
    """x_i - origin_i for each input, then the constant 1."""

    origin: Array  # (K,)

    @property
    def size(self) -> int:
        return len(self.origin) + 1

    @property
    def n_inputs(self) -> int:
        return len(self.origin)

    def __call__(self, X: Array) -> Array:
        return np.column_stack([X - self.origin, np.ones(len(X))])


Basis: TypeAlias = KernelBasis | FourierBasis | LinearBasis


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b as a float and its rounding error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Array) -> tuple[Array, Array]:
    """Two floats of 26 bits that sum to a, so that products of halves are exact (Veltkamp)."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _exact_phases(gap: Array, gap_error: Array, V: Array, rows: np.ndarray) -> tuple[Array, Array]:
    high, low = np.zeros((rows.sum(), len(V))), gap_error[rows] @ V.T
    for x, v in zip(gap[rows].T, V.T, strict=True):
        for x_half in _halves(x):
            for v_half in _halves(v):
                high, error = _two_sum(high, np.outer(x_half, v_half))
                low += error
    return high, low
