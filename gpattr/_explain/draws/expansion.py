"""Random functions that are basis functions times weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpattr._backends import Backend, make_backend
from gpattr._posterior import Basis, Component
from gpattr._rules.integrated_gradients.paths import Paths
from gpattr._support.types import Array


class Series(NamedTuple):
    """Σ_n φ_n(x) weights[n, s] in the backend's basis, a summand of each draw s among `draws`."""

    backend: Backend
    weights: Array  # (N, draws)
    draws: slice


@dataclass(frozen=True)
class Expansion:
    """Draws of a component's departure from its posterior mean, each a sum of series."""

    series: Sequence[Series]
    n_draws: int

    def attributions(self, paths: Paths, n_threads: int) -> Array:
        """(P, G, n_draws)."""
        total = np.zeros((len(paths), paths.readout.n_columns, self.n_draws))
        for backend, weights, draws in self.series:
            if len(weights):
                total[..., draws] += backend.weighted_attributions(paths, weights, n_threads)
        return total


def backend_for(basis: Basis, backend_name: str) -> Backend:
    """A backend for the attributions of the basis functions alone."""
    return make_backend(backend_name, Component(basis, np.zeros(basis.size)))


def normal_draws(covariance: Array, count: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Draws (n, count) from a covariance that may be singular, and its lowest eigenvalue."""
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return root @ rng.standard_normal((len(values), count)), float(values.min(initial=np.inf))
