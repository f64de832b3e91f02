"""Sets of basis functions φ_n(x)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from gpattr._posterior.c_order import COrdered
from gpattr._support.types import Array
from gpattr.kernels import Constant, Kernel
from gpattr.kernels._protocol import Pairs

#: Below this a phase's rounding error is under 1e-12. Above it, phases are carried in two floats.
PLAIN_PHASE_LIMIT = 2.0**12


@dataclass(frozen=True, eq=False)
class Basis(COrdered, ABC):
    """N functions of K inputs.

    What one kind of basis lacks, such as centres, frequencies or terms, is empty. A subclass writes
    `= field()` on a field that is also named here, or the property would be taken for its default.
    """

    #: Whether every function is linear in the inputs, so that its slopes are the same everywhere.
    is_linear: ClassVar[bool] = False
    #: Whether its functions are made from those of another model, and have weights of 0.
    is_derived: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, Any]:
        # Cached properties stay out of a pickle.
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @property
    @abstractmethod
    def size(self) -> int:
        """N."""

    @property
    def n_inputs(self) -> int:
        """K."""
        return len(self.origin)

    @abstractmethod
    def __call__(self, X: Array) -> Array:
        """φ_n at (P, K) rows, (P, N)."""

    @abstractmethod
    def slopes(self, X: Array) -> Array:
        """∂φ_n/∂x_k at (P, K) rows, (P, K, N)."""

    @property
    def sources(self) -> list[Any]:
        """The components that a derived basis is made from."""
        return []

    def integrated(self, rule: Any, batch: Any) -> Array:
        """A derived basis's A, for a rule that follows paths."""
        raise NotImplementedError

    # Unlike plain properties, these four can be replaced by a subclass's fields.
    @cached_property
    def kernel(self) -> Kernel | None:
        return None

    @cached_property
    def centres(self) -> Array:
        return np.empty((0, self.n_inputs))

    @cached_property
    def frequencies(self) -> Array:
        return np.empty((0, self.n_inputs))

    @cached_property
    def origin(self) -> Array:
        """A place in the middle of the data, (K,)."""
        return self.centres.mean(axis=0) if len(self.centres) else np.zeros(self.n_inputs)

    @property
    def landmarks(self) -> Array:
        """At least one row that lies among the data: the centres, or else the origin."""
        return self.centres if len(self.centres) else self.origin[None]

    @cached_property
    def terms(self) -> list[Kernel]:
        """Simplified kernels whose sum is `kernel`."""
        return [] if self.kernel is None else self.kernel._simple_terms(self.n_inputs)

    @cached_property
    def varying_terms(self) -> list[Kernel]:
        """The terms that are not constants, and so have slopes."""
        return [term for term in self.terms if not isinstance(term, Constant)]


@dataclass(frozen=True, eq=False)
class KernelBasis(Basis):
    """φ_n(x) = k(x, centres[n]). The kernel's features must be positions, not names."""

    kernel: Kernel = field()
    centres: Array = field()  # (N, K)

    @property
    def size(self) -> int:
        return len(self.centres)

    @property
    def n_inputs(self) -> int:
        return self.centres.shape[1]

    def __call__(self, X: Array) -> Array:
        return self.kernel._gram(X, self.centres)

    def slopes(self, X: Array) -> Array:
        slopes, pairs = np.zeros((*X.shape, self.size)), Pairs.of(X[:, None], self.centres[None])
        for term in self.varying_terms:
            slopes += term._jet(pairs, 1).dx.swapaxes(1, 2)
        return slopes


@dataclass(frozen=True, eq=False)
class FourierBasis(Basis):
    """sin θ_m for each of the M frequencies, then cos θ_m, with θ_m = v_m·(x - origin)."""

    frequencies: Array = field()  # (M, K)
    origin: Array = field()  # (K,)

    @property
    def size(self) -> int:
        return 2 * len(self.frequencies)

    def __call__(self, X: Array) -> Array:
        sine, cosine, _ = self.waves(X, self.origin)
        return np.hstack([sine, cosine])

    def slopes(self, X: Array) -> Array:
        sine, cosine, _ = self.waves(X, self.origin)
        return np.hstack([cosine, -sine])[:, None] * np.hstack([self.frequencies.T] * 2)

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
class LinearBasis(Basis):
    """x_i - origin_i for each input, then the constant 1."""

    origin: Array = field()  # (K,)

    is_linear = True

    @property
    def size(self) -> int:
        return len(self.origin) + 1

    def __call__(self, X: Array) -> Array:
        return np.column_stack([X - self.origin, np.ones(len(X))])

    def slopes(self, X: Array) -> Array:
        return np.broadcast_to(np.eye(self.n_inputs, self.size), (*X.shape, self.size))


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
