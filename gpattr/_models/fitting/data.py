"""Training rows as the likelihoods take them."""

from typing import NamedTuple

import numpy as np

from gpattr._support.types import Array, Indices


class Data(NamedTuple):
    """target = H·coefficients + f(X) + noise."""

    X: Array  # (N, K)
    target: Array  # (N,), y less the known part of the mean
    H: Array  # (N, q)
    #: (N,), each row's noise variance as a multiple of the model's. None stands for all 1.
    noise_factors: Array | None = None
    #: (N,), a variance that is known, and comes on top of that.
    extra_noise: Array | None = None
    #: (N, 3), from `new_sites`, if some rows are censored. `censoring.propagate` writes to it.
    sites: Array | None = None

    def take(self, rows: Indices) -> "Data":
        taken = Data(*(None if values is None else values[rows] for values in self))  # type: ignore[arg-type]
        return taken if taken.sides.any() else taken._replace(sites=None)

    @property
    def sides(self) -> Array:
        """For each row: 1 if its y is at least the target, -1 if at most, and else 0."""
        return np.zeros(len(self.X)) if self.sites is None else self.sites[:, 0]

    def row_noise(self, noise: float | Array) -> Array:
        """Without the extra noise."""
        return noise * (np.ones(len(self.X)) if self.noise_factors is None else self.noise_factors)

    def total_noise(self, noise: float | Array) -> Array:
        return self.row_noise(noise) + (0 if self.extra_noise is None else self.extra_noise)

    def with_sites(self, rows: Indices, offsets: Array, site_noise: Array) -> "Data":
        """The Gaussian rows that stand for these censored ones."""
        target, extra = self.target.copy(), self.total_noise(0.0)
        target[rows] += offsets
        extra[rows] += site_noise
        return self._replace(target=target, extra_noise=extra, sites=None)


def new_sites(sides: Array | None) -> Array | None:
    """Each row's side, and room for its site's offset from the target and for its noise."""
    if sides is None or not sides.any():
        return None
    return np.column_stack([sides, np.full((len(sides), 2), np.nan)])
