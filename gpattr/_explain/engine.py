"""Attributions of a whole posterior, all outputs and mixture components, for one slab of points."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpattr._backends import Backend, Moments, make_backend
from gpattr._inputs.groups import Grouping
from gpattr._posterior import Posterior
from gpattr._rules.integrated_gradients.paths import Paths, Readout
from gpattr._support.types import Array, Uncertainty


class Part(NamedTuple):
    """One component of one output, ready to run."""

    share: float
    backend: Backend
    readout: Readout

    def paths(self, starts: Array, ends: Array) -> Paths:
        return Paths.of(self.backend.component, starts, ends, self.readout)


class Engine:
    """Methods take encoded `starts` (1 or P, M, E) and `ends` (P, E)."""

    def __init__(
        self, posterior: Posterior, grouping: Grouping, backend: str, tol: float | None = None
    ) -> None:
        """`tol` is the share of each std that single precision may use up."""
        self.posterior, self.grouping, self.backend, self.tol = posterior, grouping, backend, tol
        self.n_columns = len(grouping.members)
        columns = grouping.column_of_feature[posterior.encoding.owners]
        self.outputs = [
            [
                Part(share, make_backend(backend, c, tol), Readout.of(c, columns, self.n_columns))
                for share, c in zip(output.shares, output.components, strict=True)
            ]
            for output in posterior.outputs
        ]

    def __reduce__(self) -> tuple[type, tuple[Posterior, Grouping, str, float | None]]:
        # Native plans belong to one machine's instruction set, so they are made again.
        return Engine, (self.posterior, self.grouping, self.backend, self.tol)

    def batch_unit(self, n_legs: int, level: Uncertainty) -> int:
        backends = (part.backend for parts in self.outputs for part in parts)
        return math.lcm(*(b.batch_unit(self.n_columns, n_legs, level) for b in backends))

    def values_per_point(self, n_legs: int, level: Uncertainty) -> int:
        """The size of the largest temporary array that a point brings to a slab."""
        entries = max(len(part.readout.gains) for parts in self.outputs for part in parts)
        width = max(self.posterior.encoding.width, self.n_columns, entries)
        return n_legs * width + (self.n_columns**2 if level == "covariance" else 0)

    def components(
        self,
        output: int,
        starts: Array,
        ends: Array,
        level: Uncertainty,
        n_threads: int,
        first_mean_out: Array | None = None,
    ) -> Iterator[tuple[float, Moments]]:
        for part in self.outputs[output]:
            with np.errstate(over="ignore", invalid="ignore"):
                paths = part.paths(starts, ends)
                moments = part.backend.moments(paths, level, n_threads, first_mean_out)
            yield part.share, moments
            first_mean_out = None

    def moments(
        self,
        output: int,
        starts: Array,
        ends: Array,
        level: Uncertainty,
        n_threads: int,
        mean_out: Array | None = None,
    ) -> Moments:
        """The mixture's: the mean of the covariances plus the covariance of the means.

        The mean may be `mean_out` itself.
        """
        components = self.components(output, starts, ends, level, n_threads, mean_out)
        seen, (mean, spread) = next(components)
        # A running mean keeps memory flat and avoids the cancellation of E[m²] - E[m]².
        for share, component in components:
            seen += share
            weight, gap = share / seen, component.mean - mean
            mean += weight * gap
            if spread is not None and component.spread is not None:
                between = gap * gap if spread.ndim == 2 else gap[:, :, None] * gap[:, None]
                spread *= 1 - weight
                spread += weight * (component.spread + (1 - weight) * between)
        return Moments(mean, spread)
