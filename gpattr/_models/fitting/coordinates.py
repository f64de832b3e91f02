"""The coordinates in which hyperparameters are searched."""

from dataclasses import dataclass

import numpy as np

from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Leaf


@dataclass(frozen=True)
class Coordinates:
    """Logarithms, but a length scale ℓ becomes u, with 1/ℓ² = sinh²u/crossover² + 1/longest².

    In log ℓ the likelihood is flat far out: a search crawls there for an irrelevant feature, and
    cannot come back for a weak one. Below the crossover u is -log ℓ plus a constant. Above it u is
    crossover/ℓ, so an irrelevant feature has an ordinary peak at u = 0.
    """

    lengths: Indices  # which entries are length scales
    crossover: Array  # log, for each length scale
    longest: Array  # log, for each length scale

    def from_logs(self, logs: Array) -> Array:
        point, length = logs.copy(), logs[self.lengths]
        excess = np.sqrt(np.maximum(-np.expm1(2 * (length - self.longest)), 0))
        point[self.lengths] = np.arcsinh(np.exp(self.crossover - length) * excess)
        return point

    def to_logs(self, point: Array) -> tuple[Array, Array]:
        """The logarithms, and the derivative of each in its own coordinate."""
        logs, slopes, u = point.copy(), np.ones_like(point), point[self.lengths]
        ratio = np.hypot(np.sinh(u), np.exp(self.crossover - self.longest))
        logs[self.lengths] = self.crossover - np.log(ratio)
        slopes[self.lengths] = -(np.sinh(u) / ratio) * (np.cosh(u) / ratio)
        return logs, slopes

    def box(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Bounds on the logarithms, as bounds on the coordinates. u may take either sign."""
        limit = self.from_logs(low)[self.lengths]
        low, high = low.copy(), high.copy()
        low[self.lengths], high[self.lengths] = -limit, limit
        return low, high


def per_feature_entries(kernel: Kernel) -> list[tuple[Leaf, dict[str, Indices]]]:
    """Each leaf, and where its length scales and any periods are among the kernel's parameters."""
    found, first = [], 0
    for leaf in kernel._leaves():
        if isinstance(leaf, Leaf):
            entries, start = {}, first + 1  # They follow the leaf's variance.
            for name in leaf._PER_FEATURE:
                entries[name] = start + np.arange(np.size(getattr(leaf, name)))
                start += len(entries[name])
            found.append((leaf, entries))
        first += len(leaf._parameters())
    return found
