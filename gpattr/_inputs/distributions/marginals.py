"""One feature's distribution, as a function of uniform numbers that gives its encoded columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from gpattr._posterior import Feature
from gpattr._support.types import Array, Indices

#: A continuous distribution's cells. They narrow towards the ends, where its tails are.
FINE_EDGES: Array = np.sin(np.linspace(0, np.pi / 2, 2049)) ** 2


@dataclass(frozen=True, eq=False)
class Marginal:
    """The interval from 0 to 1 is cut into cells, and each cell stands for one value."""

    edges: Array  # (cells + 1,)
    rows: Array  # (cells, width), encoded

    @classmethod
    def of(cls, rows: Array, masses: np.ndarray) -> "Marginal":
        totals = np.cumsum(masses)
        return Marginal(np.r_[0, totals / totals[-1]], rows)

    @property
    def masses(self) -> Array:
        return np.diff(self.edges)

    @property
    def scores(self) -> Array:
        """The mean, in each cell, of the standard normal number that its uniform one stands for."""
        return -np.diff(np.exp(-0.5 * ndtri(self.edges) ** 2)) / np.sqrt(2 * np.pi) / self.masses

    @property
    def latents(self) -> list["Marginal"]:
        """The cells of each uniform number that it reads. A constant reads none."""
        return [self] if len(self.rows) > 1 else []

    def cells_of(self, uniform: Array) -> Indices:
        return np.searchsorted(self.edges[1:-1], uniform)

    def at(self, uniform: Array) -> Array:
        """(P, latents) -> (P, width), or one row if it is constant."""
        return self.rows[self.cells_of(uniform[:, 0])] if self.latents else self.rows

    def uniform_of(self, rows: Array) -> Array:
        """(P, latents): the middle of the cell whose value is nearest to each encoded row."""
        return middles(self.edges)[self._tree.query(rows)[1], None]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.rows)


@dataclass(frozen=True, eq=False)
class Continuous(Marginal):
    """Its `rows` are the values at the cells' middles, and `at` is exact between those."""

    quantiles: Callable[[Array], Array]

    def at(self, uniform: Array) -> Array:
        # The rows have been checked to lie where the model is defined, so go no further out.
        return self.quantiles(np.clip(uniform[:, 0], *middles(self.edges)[[0, -1]]))


class Folded(Marginal):
    """It reads a distance from the median and a side, so the distance alone can be dependent.

    That lets a copula join x to x², or a sine to its cosine.
    """

    @property
    def latents(self) -> list[Marginal]:
        edges = np.unique(np.r_[0, np.abs(2 * self.edges - 1).round(12)])
        upper = self.rows[self.cells_of((1 + middles(edges)) / 2)]
        return [Marginal(edges, upper), Marginal.of(self.rows[[0, -1]], np.ones(2))]

    def at(self, uniform: Array) -> Array:
        distance, side = uniform.T
        return self.rows[self.cells_of((1 + np.where(side > 0.5, distance, -distance)) / 2)]

    def uniform_of(self, rows: Array) -> Array:
        signed = 2 * super().uniform_of(rows) - 1
        return np.hstack(
            [np.maximum(np.abs(signed), self.masses.min() / 2), 0.25 + (signed > 0) / 2]
        )


def middles(edges: Array) -> Array:
    return (edges[1:] + edges[:-1]) / 2


def marginal_of_rows(feature: Feature, rows: Array, weights: Array) -> tuple[Marginal, Indices]:
    """The distribution of a feature's encoded rows, and each row's cell."""
    if feature.ignored:
        return Marginal.of(rows[:1], np.ones(1)), np.zeros(len(rows), dtype=np.intp)
    distinct, cells = np.unique(rows, axis=0, return_inverse=True)
    keys = distinct.argmax(axis=1) if feature.levels else values_of(feature, distinct)
    order, cells = np.argsort(keys, kind="stable"), cells.ravel()
    return reordered(Marginal.of(distinct, np.bincount(cells, weights)), cells, order)


def reordered(marginal: Marginal, cells: Indices, order: Indices) -> tuple[Marginal, Indices]:
    return Marginal.of(marginal.rows[order], marginal.masses[order]), np.argsort(order)[cells]


def values_of(feature: Feature, rows: Array) -> Array:
    """A number's values in the user's units, from its encoded rows. A gap is NaN."""
    is_gap = rows[:, -1] > 0.5 if feature.accepts_gaps else False
    return np.where(is_gap, np.nan, feature.all_warps[0].inverse(rows[:, 0]))
