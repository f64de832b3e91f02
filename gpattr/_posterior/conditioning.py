"""A prior and data, or a prior and a variational distribution, as weights and a factor.

Each takes the Cholesky factor L, since whoever fitted the model has chosen its jitter.
"""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from gpattr._posterior.basis import KernelBasis
from gpattr._posterior.means import Mean
from gpattr._posterior.observation import Observation
from gpattr._posterior.posterior import Component, Factor
from gpattr._support.linalg import cholesky, invert_lower
from gpattr._support.memory import blocks
from gpattr._support.types import Array


def exact(basis: KernelBasis, mean: Mean, L: Array, y: Array, noise: Array) -> Component:
    """Condition on y at the centres. Overwrites L, where LLᵀ = K + diag(noise)."""
    weights = cho_solve((L.T, False), y - mean(basis.centres), check_finite=False)
    factor, observation = Factor.of_exact_gp(L), Observation(row_noise=noise)
    return Component(basis, weights, factor, has_prior=True, mean=mean, observation=observation)


def sparse(
    basis: KernelBasis,
    mean: Mean,
    L: Array,
    data: tuple[Array, Array, Array],
    *,
    corrected: bool,
    has_prior: bool,
) -> Component:
    """Condition on `data`, (X, y, noise), through inducing points with K_zz = LLᵀ.

    With Q = K_xz K_zz⁻¹ K_zx, the rows' prior is Q + diag(K - Q) if `corrected`, else Q. That
    diagonal has no derivative. With `has_prior`, new points keep all of K - Q instead, which gives
    the same variance at every point and is the covariance of Titsias (2009).
    """
    X, y, noise = data
    precision, projected = np.eye(basis.size), np.zeros(basis.size)
    for rows in blocks(len(X), basis.size):
        A = solve_triangular(L, basis(X[rows]).T, lower=True)
        unexplained = np.maximum(basis.kernel._diagonal(X[rows]) - (A**2).sum(axis=0), 0)
        weighted = A / (noise[rows] + unexplained if corrected else noise[rows])
        precision += weighted @ A.T
        projected += weighted @ (y[rows] - mean(X[rows]))
    R = invert_lower(cholesky(precision))
    return _whitened(basis, mean, L, R.T @ (R @ projected), R.T @ R, has_prior=has_prior)


def variational(
    basis: KernelBasis, mean: Mean, L: Array, m: Array, S: Array, *, whitened: bool
) -> Component:
    """The inducing values, or their whitened form, are N(m, S), and K_zz = LLᵀ."""
    if not whitened:
        m = solve_triangular(L, m - mean(basis.centres), lower=True)
        S = solve_triangular(L, solve_triangular(L, S, lower=True).T, lower=True)
    return _whitened(basis, mean, L, m, S, has_prior=True)


def _whitened(
    basis: KernelBasis, mean: Mean, L: Array, m: Array, S: Array, *, has_prior: bool
) -> Component:
    """With a = L⁻¹k(x), the mean is aᵀm and the covariance k + aᵀ(S - I)a, or aᵀSa alone."""
    values, vectors = np.linalg.eigh(S - np.eye(len(S)) if has_prior else S)
    R = solve_triangular(L, vectors * np.sqrt(np.abs(values)), lower=True, trans="T").T
    factor = Factor(R, np.where(has_prior & (values < 0), -1.0, 1.0))
    weights = solve_triangular(L, m, lower=True, trans="T")
    return Component(basis, weights, factor, has_prior=has_prior, mean=mean)
