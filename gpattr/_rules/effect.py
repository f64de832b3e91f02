"""Partial dependence: the model's average when one feature is set to a value."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpattr._posterior import Component, Encoding, Moments
from gpattr._rules.rule import Batch, Rule
from gpattr._support.memory import blocks
from gpattr._support.types import Array


class PartialDependence(Rule):
    """L F is the mean of F(b with the feature at v) over the baselines b, less F(b) if `relative`.

    A point of a batch is one value v: the feature's own encoded columns.
    """

    method, title = "partial_dependence", "Partial dependence"
    needs_speed = False

    def __init__(self, encoding: Encoding, feature: int, relative: bool) -> None:
        super().__init__(encoding)
        self.n_columns = 1
        self._span, self._relative = encoding.spans[feature], relative

    def values_in_A(self, component: Component, n_baselines: int) -> int:
        return component.basis.size

    def of_basis(self, component: Component, batch: Batch) -> Array:
        A = self._apply(component, batch, component.basis, component.basis.size)
        return component.scale * A[:, None]

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        level = 0.0 if self._relative else component.shift
        mean_out[:, 0] += level + component.scale * self._apply(component, batch, component.mean)

    def add_prior(self, component: Component, batch: Batch, out: Moments) -> None:
        for p in range(len(batch)):
            out.variances[p] += self._between(component, batch[p : p + 1], batch[p : p + 1])

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        for p, row in enumerate(rows_out, len(batch) - len(rows_out)):
            row[0, :, 0] += self._between(component, batch[p : p + 1], batch)

    def _between(self, component: Component, first: Batch, others: Batch) -> Array | float:
        """B between one point and others: the rule applied to each argument of k in turn."""
        if (prior := component.prior) is None:
            return 0.0

        def with_first(Z: Array) -> Array:
            return self._apply(component, first, partial(prior._gram, Y=Z), len(Z))[0]

        return component.scale**2 * self._apply(component, others, with_first, first.n_baselines)

    def _apply(
        self, component: Component, batch: Batch, function: Callable[[Array], Array], size: int = 1
    ) -> Array:
        """The rule on a function of the inputs that has `size` values a row, for each point."""
        (baselines,), shares = batch.baselines, batch.shares

        def average(encoded: Array) -> Array:
            parts = blocks(len(encoded), size)
            sums = [shares[rows] @ function(component.to_inputs(encoded[rows])) for rows in parts]
            return np.sum(sums, axis=0)

        found = []
        for value in batch.points:
            moved = baselines.copy()
            moved[:, self._span] = value
            found.append(average(moved))
        return np.array(found) - (average(baselines) if self._relative else 0)
