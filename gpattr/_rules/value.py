"""The model's own value, which is what `predict` asks for."""

from gpattr._inputs.groups import Grouping
from gpattr._posterior import Component, Encoding, Moments
from gpattr._rules.rule import Batch, Rule
from gpattr._support.types import Array


class Value(Rule):
    """L F = F(x)."""

    method, title = "value", "Predictions"
    has_baseline = needs_speed = False

    def __init__(self, encoding: Encoding, grouping: Grouping | None = None) -> None:
        super().__init__(encoding, grouping)
        self.n_columns = 1

    def values_in_A(self, component: Component, n_baselines: int) -> int:
        return component.basis.size

    def of_basis(self, component: Component, batch: Batch) -> Array:
        return component.scale * component.basis(component.to_inputs(batch.points))[:, None]

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        values = component.mean(component.to_inputs(batch.points))
        mean_out[:, 0] += component.shift + component.scale * values

    def add_prior(self, component: Component, batch: Batch, out: Moments) -> None:
        if component.prior is not None:
            k = component.prior._diagonal(component.to_inputs(batch.points))
            out.variances[:, 0] += component.scale**2 * k

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        if component.prior is not None:
            Z = component.to_inputs(batch.points)
            k = component.prior._gram(Z[len(Z) - len(rows_out) :], Z)
            rows_out[:, 0, :, 0] += component.scale**2 * k
