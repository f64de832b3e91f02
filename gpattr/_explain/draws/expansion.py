"""Random functions that are basis functions times weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpattr._backends import Backend
from gpattr._posterior import Basis, Component
from gpattr._rules import Batch, Rule
from gpattr._support.types import Array
from gpattr.kernels import Kernel


class Series(NamedTuple):
    """Σ_n φ_n(x) weights[n, s] in the component's basis, a summand of each draw s among `draws`."""

    component: Component
    weights: Array  # (N, draws)
    draws: slice = slice(None)


@dataclass(frozen=True)
class Expansion:
    """Draws of a component's departure from its posterior mean, each a sum of series."""

    series: Sequence[Series]
    n_draws: int
    #: The terms of the prior that were drawn as finitely many waves.
    approximated: Sequence[Kernel] = ()

    def answers(self, rule: Rule, backend: Backend, batch: Batch) -> Array:
        """(P, G, n_draws)."""
        total = np.zeros((len(batch), rule.n_columns, self.n_draws))
        for component, weights, draws in self.series:
            if len(weights):
                total[..., draws] += backend.of_weights(rule, component, batch, weights)
        return total


def on_basis(component: Component, basis: Basis) -> Component:
    """Other basis functions, behind the same input map and scale."""
    return Component(basis, np.zeros(basis.size), inputs=component.inputs, scale=component.scale)


def normal_draws(covariance: Array, count: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Draws (n, count) from a covariance that may be singular, and its lowest eigenvalue."""
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return root @ rng.standard_normal((len(values), count)), float(values.min(initial=np.inf))
