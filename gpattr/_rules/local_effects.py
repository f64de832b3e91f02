"""Accumulated local effects (Apley and Zhu), which move each row only within its own bin."""

import numpy as np

from gpattr._posterior import Component, Encoding, Moments
from gpattr._rules.rule import Batch, Rule
from gpattr._support.memory import blocks
from gpattr._support.types import Array


class LocalEffects(Rule):
    """L F = W F(rows), with a column for each edge. It reads nothing of its batch's one point.

    A bin's local effect is the mean over its rows of F at its upper edge, less F at its lower.
    Those add up from the first edge, and the curve is then shifted to have mean 0 over the rows.
    """

    method, title = "accumulated_local_effects", "Accumulated local effects"
    needs_speed = False

    def __init__(
        self,
        encoding: Encoding,
        feature: int,
        edges: tuple[Array, Array],
        background: tuple[Array, Array],
        shares: Array,
    ) -> None:
        """`edges` and `background` each hold the feature's values, and then encoded rows."""
        super().__init__(encoding)
        (edge_values, encoded_edges), (values, rows) = edges, background
        self.n_columns = n_edges = len(edge_values)
        members, masses = _bins(edge_values, values, shares)
        bins, chosen = np.nonzero(members)
        self._rows = np.vstack([rows[chosen]] * 2)
        self._rows[:, encoding.spans[feature]] = encoded_edges[np.r_[bins + 1, bins]]
        accumulated = (np.arange(n_edges)[:, None] > bins) * members[bins, chosen]
        accumulated -= masses @ (accumulated[1:] + accumulated[:-1]) / 2
        self._weights = np.hstack([accumulated, -accumulated])

    def values_in_A(self, component: Component, n_baselines: int) -> int:
        return self.n_columns * component.basis.size

    def of_basis(self, component: Component, batch: Batch) -> Array:
        Z, A = component.to_inputs(self._rows), np.zeros((self.n_columns, component.basis.size))
        for rows in blocks(len(Z), component.basis.size):
            A += self._weights[:, rows] @ component.basis(Z[rows])
        return component.scale * np.array([A] * len(batch))

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        mean_out += (
            component.scale * self._weights @ component.mean(component.to_inputs(self._rows))
        )

    def add_prior(self, component: Component, batch: Batch, out: Moments) -> None:
        assert out.spread is not None
        B = self._prior(component)
        out.spread[...] += B if out.spread.ndim == 3 else B.diagonal()

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        rows_out += self._prior(component)[:, None]

    def _prior(self, component: Component) -> Array:
        Z, W, B = component.to_inputs(self._rows), self._weights, np.zeros((self.n_columns,) * 2)
        if (prior := component.prior) is not None:
            for rows in blocks(len(Z), len(Z)):
                B += W[:, rows] @ (prior._gram(Z[rows], Z) @ W.T)
        return component.scale**2 * B


def _bins(edges: Array, values: Array, shares: Array) -> tuple[Array, Array]:
    """Each bin's weights for the rows (bins, M), and its share of them all.

    A bin holds its upper edge, and the first its lower too. An empty bin borrows the nearest rows.
    """
    lower, upper = edges[:-1, None], edges[1:, None]
    is_inside = (values > lower) & (values <= upper)
    is_inside[0] |= values == edges[0]
    masses = is_inside @ shares
    distances = np.nan_to_num(np.maximum(lower - values, values - upper), nan=np.inf)
    is_nearest = distances == distances.min(axis=1, keepdims=True)
    members = np.where(masses[:, None] > 0, is_inside, is_nearest) * shares
    masses = masses if masses.any() else np.ones(len(masses))
    return members / members.sum(axis=1, keepdims=True), masses / masses.sum()
