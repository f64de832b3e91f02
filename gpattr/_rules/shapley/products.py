"""Kernels that are a product over the players, or a mixture of such products."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from gpattr._rules.shapley import owen, tables
from gpattr._rules.shapley.game import Columns, Game, Move
from gpattr._rules.shapley.quadrature import STEEPEST, nodes_needed
from gpattr._rules.shapley.tables import Sides
from gpattr._support.memory import BLOCK_VALUES, blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import (
    DotProduct,
    GaussianMixture,
    Leaf,
    Pairs,
    SineOfDistance,
    is_polynomial,
)


@dataclass(frozen=True, eq=False)
class ProductGame(Game):
    """`variance` times all the factors below, each leaf taken with variance 1."""

    players: Indices
    player_of_input: Indices
    centres: Array
    variance: float
    #: Squared exponentials and periodic factors: exp(-rate·s), where s is a sum over the inputs.
    exponentials: tuple[Leaf, ...]
    #: Radial kernels, such as Matérn, that are mixtures of squared exponentials.
    mixtures: tuple[Leaf, ...]
    #: At most one. (Σ s_j)ⁿ is n! times the coefficient of λⁿ in Π exp(λ s_j).
    polynomials: tuple[DotProduct, ...]
    #: Any other kernels that one player alone moves, with that player. These keep their variance.
    own: tuple[tuple[int, Kernel], ...]

    def of_basis(self, active: Indices, columns: Columns, move: Move) -> Array:
        N = len(self.centres)
        A = np.zeros((len(columns.first), N))
        for start, share in zip(move.starts, move.shares, strict=True):
            for rows in blocks(N, self._values_in_a_pair(active, columns)):
                centres = self.centres[rows]
                ends = [np.broadcast_to(z, centres.shape) for z in (start, move.end)]
                sides = Sides(ends, [centres])
                for weights, table, n_nodes in self._products(active, sides):
                    found = owen.integrate(table, columns, n_nodes)
                    A[:, rows] += share * weights @ found.reshape(len(A), len(weights), -1)
        return A

    def prior(
        self, active: Indices, columns: Columns, move: Move, other: Move, full: bool
    ) -> Array:
        count, n_pairs = len(columns.first), len(move.starts) * len(other.starts)
        B = np.zeros((count, count) if full else count)
        size = 3 * self._values_in_a_pair(active, columns) + (len(active) ** 2 if full else 0)
        for pairs in blocks(n_pairs, size):
            own, others = np.divmod(np.arange(pairs.start, pairs.stop), len(other.starts))
            first = np.broadcast_arrays(move.starts[own], move.end)
            second = np.broadcast_arrays(other.starts[others], other.end)
            shares = move.shares[own] * other.shares[others]
            for weights, table, n_nodes in self._products(active, Sides(first, second)):
                if full:
                    found = owen.integrate_covariance(table, n_nodes)[:count, :count]
                else:
                    found = owen.integrate(table, columns, n_nodes)
                B += found.reshape(*B.shape, len(weights), -1) @ shares @ weights
        return B

    def seconds_for_a_prior(self, n_pairs: int) -> float:
        n_terms = 60 ** len(self.mixtures)
        return 1e-3 + 1e-7 * n_pairs * n_terms * len(self.players) ** 3

    @property
    def _degree(self) -> int:
        return sum(leaf._degree for leaf in self.polynomials)

    def _values_in_a_pair(self, active: Indices, columns: Columns) -> int:
        factors = 3 * (len(active) + 1) * (self._degree + 1)
        return max(factors, len(columns.first), self.centres.shape[1])

    def _products(self, active: Indices, sides: Sides) -> Iterator[tuple[Array, Array, int]]:
        """For some terms of the mixture: their weights, their factors, and the nodes they need."""
        # Each active player has a factor, and one more holds the inputs that do not move.
        slot = np.where(
            np.isin(self.player_of_input, active),
            np.searchsorted(active, self.player_of_input),
            len(active),
        )
        fixed = np.zeros((3, 2 * len(sides.second) - 1, len(active) + 1, 1, len(sides.first[0])))
        for leaf in self.exponentials:
            fixed -= rate_of(leaf) * _statistic(leaf, sides, slot, fixed.shape)
        rest = self._other_factors(active, sides, slot, fixed.shape)
        distances = [_statistic(leaf, sides, slot, fixed.shape) for leaf in self.mixtures]
        terms = [
            _terms(leaf._mixture, r2) for leaf, r2 in zip(self.mixtures, distances, strict=True)
        ]
        counts = [len(rates) for rates, _ in terms]
        size = max(fixed.size * (self._degree + 1), len(active) ** 2 * fixed.shape[-1])
        for block in blocks(math.prod(counts), size, BLOCK_VALUES // 4):
            chosen = np.unravel_index(np.arange(block.start, block.stop), [*counts, 1])
            exponent, weights = fixed, np.full(len(chosen[0]), self.variance)
            for (rates, shares), r2, which in zip(terms, distances, chosen, strict=False):
                exponent, weights = exponent - rates[which, None] * r2, weights * shares[which]
            factors = tables.exp(exponent)
            series = np.array(
                [factors] if rest is None else [tables.times(factors, r) for r in rest]
            )
            steps = np.abs([*exponent[2, :2], *exponent[:2, 2:].reshape(-1, *exponent.shape[2:])])
            spread = np.minimum(steps.max(axis=0), STEEPEST).sum(axis=0).max()
            n_nodes = nodes_needed(len(active), spread) + self._degree + len(self.own)
            table = np.moveaxis(series, 3, 0).reshape(
                len(active) + 1, len(series), -1, len(weights) * fixed.shape[-1]
            )
            n_nodes = min(n_nodes, (len(active) + 1) // 2)  # So many are exact.
            yield weights * math.factorial(self._degree), table, n_nodes

    def _other_factors(
        self, active: Indices, sides: Sides, slot: Indices, shape: tuple[int, ...]
    ) -> list[Array] | None:
        """For each order, the table of the factors that are not exponentials."""
        if not (self.own or self.polynomials):
            return None
        series = [np.zeros(shape)]
        series[0][:2, :2] = 1
        for player, kernel in self.own:
            j = np.searchsorted(active, player) if player in active else len(active)
            series[0][:, :, j, 0] = tables.times(series[0][:, :, j, 0], _table(kernel, sides))
        for leaf in self.polynomials:
            products = _statistic(leaf, sides, slot, shape)
            products[:2, :2, -1] += leaf.offset
            for order in range(1, self._degree + 1):
                series.append(tables.times(series[-1], products) / order)
        return series


def rate_of(leaf: Leaf) -> float:
    """The rate of one of `ProductGame.exponentials`."""
    return 2 / leaf.smoothness**2 if isinstance(leaf, SineOfDistance) else 0.5


def _statistic(leaf: Leaf, sides: Sides, slot: Indices, shape: tuple[int, ...]) -> Array:
    """Each player's part of the sum that the leaf is a function of."""
    summand = tables.squared_sine if leaf._is_periodic else tables.squared_distance
    summand = tables.dot_product if is_polynomial(leaf) else summand
    total = np.zeros(shape)
    for k, scale in zip(leaf._active_dims(len(slot)), leaf._scale(len(slot)), strict=True):
        total[:, :, slot[k], 0] += summand(sides.of_input(k), scale)
    return total


def _terms(mixture: GaussianMixture | None, r2: Array) -> tuple[Array, Array]:
    """The rates and weights of the mixture's terms that matter at the distances in this table."""
    assert mixture is not None
    values = r2[:2, :2]
    changes = np.abs([r2[2, 0], r2[-1, -1], r2[0, -1]])
    least = min(part.min(initial=1, where=part > 0) for part in (values, changes))
    return mixture.between(least, values.max(axis=(0, 1)).sum(axis=0).max())


def _table(kernel: Kernel, sides: Sides) -> Array:
    """The table of a factor that one player alone moves."""
    if kernel._mixture is None and not is_polynomial(kernel):
        return tables.differenced(lambda u, v: kernel._jet(Pairs.of(u, v), 0).value, sides)
    (leaf,) = kernel._varying_leaves()
    L, K = sides.first[0].shape
    total = _statistic(leaf, sides, np.zeros(K, np.intp), (3, 2 * len(sides.second) - 1, 1, 1, L))
    if is_polynomial(leaf):
        total[:2, :2] += leaf.offset
        return leaf.variance * reduce(tables.times, [total[:, :, 0, 0]] * leaf._degree)
    terms = zip(*_terms(leaf._mixture, total), strict=True)
    return leaf.variance * reduce(
        np.add, (w * tables.exp(-rate * total[:, :, 0, 0]) for rate, w in terms)
    )
