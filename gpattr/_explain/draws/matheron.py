"""Posterior draws as prior draws, less what the data explains of them (Matheron's update).

Split the factor's rows by sign into R₋ and R₊. For a prior draw g and the centres Z,

    g(x) - φ(x)ᵀR₋ᵀ (R₋ g(Z) + η) + φ(x)ᵀR₊ᵀ ζ,      η ~ N(0, I - R₋ K R₋ᵀ),   ζ ~ N(0, I)

has the component's covariance. For an exact GP, η is R times the observation noise.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from gpattr._backends import Backend
from gpattr._explain.draws.expansion import Expansion, Series, normal_draws, on_basis
from gpattr._explain.draws.waves import wave_series
from gpattr._posterior import Basis, Component, Factor, KernelBasis
from gpattr._support.linalg import pivoted_cholesky
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array
from gpattr.kernels import Constant, Kernel, Linear
from gpattr.kernels._protocol import Sum, is_polynomial

#: A polynomial prior is drawn exactly if it has no more monomials than this.
_MOST_MONOMIALS = 1200
#: A covariance with an eigenvalue below this is not indefinite through rounding alone.
_INDEFINITE = -1e-6


def weight_draws(component: Component, n_draws: int, rng: np.random.Generator) -> Expansion:
    """Draws of a component with no prior kernel, whose weights are all that is uncertain."""
    factor = component.factor
    assert factor is not None
    R, signs = factor.matrix, factor.signs
    if (signs > 0).all():
        weights = R.T @ rng.standard_normal((len(R), n_draws))
    else:
        weights, _ = normal_draws((R.T * signs) @ R, n_draws, rng)
    return Expansion([Series(component, weights)], n_draws)


def matheron_draws(
    backend: Backend, component: Component, n_draws: int, rng: np.random.Generator
) -> Expansion | None:
    """Draws of a component with a prior, or None if its kernel or factor does not allow it."""
    basis, factor, kernel = component.basis, component.factor, component.prior
    assert kernel is not None and factor is not None
    K, Z = basis.n_inputs, basis.centres
    # Constants, and a linear kernel's offset, are drawn as one below.
    terms = [replace(t, offset=0.0) if isinstance(t, Linear) else t for t in basis.varying_terms]
    stationary: list[Kernel] = []
    prior: list[Series] = []
    for term in terms:
        if term._has_spectrum(K):
            stationary.append(term)
        elif root := polynomial_root(term, component, rng):
            normal = rng.standard_normal((len(root.weights), n_draws))
            prior.append(Series(root.component, root.weights @ normal))
        else:
            return None

    R = _rows_of_sign(factor, -1)
    if (noise := component.observation.row_noise) is not None:
        eta = R @ (np.sqrt(noise)[:, None] * rng.standard_normal((len(Z), n_draws)))
    else:
        require_memory(5 * len(R) ** 2, "Drawing functions from this model", "Use fewer centres.")
        eta, lowest = normal_draws(np.eye(len(R)) - _whitened_gram(basis, R), n_draws, rng)
        if lowest < _INDEFINITE and len(R) < len(factor.signs):
            return None
    if stationary:
        prior += wave_series(Sum(tuple(stationary)), backend, component, R, n_draws, rng)

    constant = kernel._peak_variance(K) - sum(t._peak_variance(K) for t in terms)
    levels = math.sqrt(max(constant, 0)) * rng.standard_normal((1, n_draws))
    if constant > 0:
        one = on_basis(component, KernelBasis(Constant(), np.zeros((1, K))))
        prior.insert(0, Series(one, levels))
    g = np.zeros((len(Z), n_draws))
    for part, weights, draws in prior:
        for rows in blocks(len(Z), len(weights)):
            g[rows, draws] += part.basis(Z[rows]) @ weights
    added = _rows_of_sign(factor, +1)
    update = added.T @ rng.standard_normal((len(added), n_draws)) - R.T @ (R @ g + eta)
    return Expansion([*prior, Series(component, update)], n_draws, stationary)


def _rows_of_sign(factor: Factor, sign: int) -> Array:
    chosen = factor.signs == sign
    return factor.matrix if chosen.all() else factor.matrix[chosen]


def _whitened_gram(basis: Basis, R: Array) -> Array:
    """R K Rᵀ."""
    half = np.empty(R.shape[::-1])
    for rows in blocks(basis.size, basis.size):
        half[rows] = basis(basis.centres[rows]) @ R.T
    return R @ half


def polynomial_root(term: Kernel, component: Component, rng: np.random.Generator) -> Series | None:
    """Functions whose sum, with standard normal weights, is exactly a draw from the prior.

    A polynomial is fixed by its values at as many points as it has terms.
    """
    if not is_polynomial(term):
        return None
    n_inputs = component.basis.n_inputs
    columns, degree = term._active_dims(n_inputs), term._degree
    dimension = len(columns) + 1 if term.offset > 0 else len(columns)
    rank = math.comb(dimension + degree - 1, degree)
    if rank > _MOST_MONOMIALS:
        return None
    # Uniform directions in the space (x/ℓ, √offset) give all monomials values of similar size.
    directions = rng.standard_normal((2 * rank + 10, dimension))
    if term.offset > 0:
        directions = directions[:, 1:] / (np.abs(directions[:, :1]) + 0.1) * math.sqrt(term.offset)
    points = np.zeros((len(directions), n_inputs))
    points[:, columns] = directions / term._scale(n_inputs)
    gram = term._gram(points, points)
    lower, order = pivoted_cholesky(gram, np.sqrt(gram.diagonal()), 1e-11)
    if lower.shape[1] < rank:
        return None
    weights = solve_triangular(lower[:rank, :rank], np.eye(rank), trans="T", lower=True)
    return Series(on_basis(component, KernelBasis(term, points[order[:rank]])), weights)
