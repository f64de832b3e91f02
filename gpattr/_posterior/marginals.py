"""A model's own mean and variance at each point, with their slopes, and a quantity of those."""

from typing import Protocol

import numpy as np

from gpattr._posterior.dual import Dual
from gpattr._posterior.posterior import Component, Posterior
from gpattr._posterior.quantities import Marginals, Quantity
from gpattr._support.types import Array
from gpattr.kernels._protocol import Pairs


class Bases(Protocol):
    """A backend's way to read a component's basis at its inputs Z, (P, K)."""

    def values(self, component: Component, Z: Array) -> Array:
        """(P, N)."""

    def slopes(self, component: Component, Z: Array, weights: Array) -> Array:
        """For S sets of weights at each point (P, N, S), the slopes of each sum, (P, K, S)."""


def evaluate(
    quantity: Quantity,
    posterior: Posterior,
    output: int,
    encoded: Array,
    bases: Bases | None = None,
    with_slopes: bool = False,
) -> Dual:
    """The quantity at (P, E) encoded rows. Slopes need `bases`, and else have no columns."""
    marginals = {}
    for k in quantity.reads(output, len(posterior.outputs)):
        mixture = posterior.outputs[k]
        parts = (_moments(c, encoded, quantity, bases, with_slopes) for c in mixture.components)
        values, slopes = map(np.array, zip(*parts, strict=True))
        mean, variance = (Dual(values[..., j], slopes[..., j]) for j in range(2))
        marginals[k] = Marginals(mixture.shares, mean, variance.at_least(0))
    return quantity.of(marginals, output)


def _moments(
    component: Component, encoded: Array, quantity: Quantity, bases: Bases | None, with_slopes: bool
) -> tuple[Array, Array]:
    """F's mean and variance (P, 2), and their slopes (P, E or 0, 2).

    With β = Rᵀ diag(s) R φ, the data term is φᵀβ, and its slope is 2 (∂φ)ᵀβ.
    """
    prior = component.prior if quantity.needs_variance else None
    Z = component.to_inputs(encoded)
    phi = bases.values(component, Z) if bases else component.basis(Z)
    values, beta = np.zeros((len(Z), 2)), None
    values[:, 0] = component.mean(Z) + phi @ component.weights
    if quantity.needs_variance:
        factor, nugget = component.factor, component.observation.nugget
        assert factor is not None and nugget is not None
        V = phi @ factor.matrix.T
        values[:, 1] = V**2 @ factor.signs + (0 if prior is None else prior._diagonal(Z)) + nugget
        beta = (V * factor.signs) @ factor.matrix if with_slopes else None
    scales = np.array([component.scale, component.scale**2])
    values = values * scales + [component.shift, 0]
    if not (bases and with_slopes):
        return values, np.empty((len(Z), 0, 2))

    weights = np.empty((*phi.shape, 2))
    weights[..., 0] = component.weights
    weights[..., 1] = 0 if beta is None else 2 * beta
    slopes = bases.slopes(component, Z, weights)
    slopes[..., 0] += component.mean.slope_at(Z)
    if prior is not None and not prior._stationary:
        slopes[..., 1] += 2 * prior._jet(Pairs.of(Z, Z), 1).dx
    slopes *= scales
    return values, slopes if component.inputs is None else component.inputs.matrix.T @ slopes
