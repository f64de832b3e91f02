"""Titsias's collapsed bound on the marginal likelihood. docs/maths.md derives its gradient."""

import numpy as np
from scipy.linalg import solve_triangular

from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.low_rank import LowRank
from gpattr._posterior import Factor
from gpattr._support.linalg import cholesky, invert_lower, lower_root
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: The inducing values are taken to have noise of this share of their variance. The bound stays a
#: bound, and K_zz can be factored at hyperparameters other than those that Z was chosen for.
JITTER = 1e-11
#: The most that a rounding error may grow on its way into B, whose eigenvalues are at least 1.
_MOST_MAGNIFIED = 1e11


class SparseBound:
    """log N(target; Q + Σ) - ½ trace(Σ⁻¹(K - Q)), where Q = AAᵀ, A = K_xz L⁻ᵀ and LLᵀ = K_zz."""

    def __init__(
        self, Z: Array, chunks: Chunks, kernel: Kernel, noise: float | Array, data: Data
    ) -> None:
        self._Z, self._kernel, self._X = Z, kernel, data.X
        K = kernel._gram(Z, Z)
        variances = K.diagonal().copy()
        K.flat[:: len(Z) + 1] *= 1 + JITTER
        self._inverse_root = inverse_root = invert_lower(cholesky(K))

        signal = np.sum(prior_variances(kernel, data.X) / noise)
        # Whitening the Gram matrix in place of the rows saves a third of the time on many rows,
        # but squares the condition number.
        condition = np.max(inverse_root**2 @ variances)
        self._whitens_rows = len(data.X) < 4 * len(Z) or signal * condition > _MOST_MAGNIFIED
        column_blocks = list(blocks(len(Z), 1, 256)) if self._whitens_rows else []

        # This must not refer to `self`: in a cycle, each evaluation's matrices would outlive it.
        def features(X: Array) -> Array:
            A = kernel._gram(X, Z)
            # A L⁻ᵀ in place. It goes from the right, since a column needs only those before it.
            for part in reversed(column_blocks):
                A[:, part] = A[:, : part.stop] @ inverse_root[part, : part.stop].T
            return A

        whitening = None if self._whitens_rows else inverse_root
        self.model = LowRank(
            features, len(Z), noise, data, chunks, keep_rows=True, whitening=whitening
        )
        self._trace = signal - np.trace(self.model.gram)
        self.value = float(self.model.log_likelihood - self._trace / 2)

    @property
    def weights(self) -> Array:
        """The posterior mean is k(x, Z)·weights."""
        return self.model.weights @ self._inverse_root

    def factor(self) -> Factor:
        """R with RᵀR = L⁻ᵀ(I - B⁻¹)L⁻¹: what the data takes off the full prior."""
        # I - B⁻¹ would cancel where the data says little, so it comes from the spectrum of B - I.
        values, vectors = np.linalg.eigh(self.model.gram)
        values = np.maximum(values, 0)
        root = lower_root((vectors * np.sqrt(values / (1 + values))).T)
        return Factor(root @ self._inverse_root, -np.ones(len(root)), triangular=True)

    def held_out(self, data: Data, chunks: Chunks) -> tuple[Array, Array]:
        """Each row's error if it were left out, and the variance of that error."""
        model, weights = self.model, self.weights
        whitening = solve_triangular(model.L, self._inverse_root, lower=True).T

        def of_chunk(rows: slice) -> Array:
            K, variances = self._kernel._gram(data.X[rows], self._Z), model.noise_std[rows] ** 2
            errors = data.target[rows] - data.H[rows] @ model.coefficients - K @ weights
            A = K @ whitening
            # One less the row's leverage
            rest = np.maximum(1 - np.einsum("nm,nm->n", A, A) / variances, 1e-12)
            return np.array([errors, variances]) / rest

        errors, variances = np.hstack(list(chunks.map(of_chunk, len(data.X), len(self._Z))))
        return errors, variances

    def gradient(self) -> Array:
        """As `Likelihood.gradient`: weights on K_xz, on K's diagonal and on K_zz."""
        model, kernel, Z, inverse_root = self.model, self._kernel, self._Z, self._inverse_root
        explained, weights = np.eye(len(Z)) - model.covariance, self.weights
        gain = explained @ inverse_root
        gain = np.vstack([gain if self._whitens_rows else inverse_root.T @ gain, weights])

        def of_chunk(rows: slice, A: Array, residual: Array) -> Array:
            X, std = self._X[rows], model.noise_std[rows]
            W = np.column_stack([A, residual]) @ gain
            W /= std[:, None]
            return _slopes(kernel, X, Z, W) + _diagonal_slopes(kernel, X, -0.5 / std**2)

        slopes, noise_slope = model.slopes(of_chunk)
        W = inverse_root.T @ ((model.gram - explained) @ inverse_root)
        W += np.outer(weights, weights)
        W.flat[:: len(Z) + 1] *= 1 + JITTER
        slopes -= _slopes(kernel, Z, Z, W) / 2
        return np.append(slopes, noise_slope + self._trace / 2 if model.is_noise_fitted else 0.0)


def prior_variances(kernel: Kernel, X: Array) -> Array:
    """k(x, x) for each row of a large table."""
    return np.concatenate([kernel._diagonal(X[rows]) for rows in blocks(*X.shape)])


def missed_variances(kernel: Kernel, X: Array, Z: Array, chunks: Chunks) -> Array:
    """The diagonal of K - Q: the variance of f at each row, given its values at Z."""
    K = kernel._gram(Z, Z)
    K.flat[:: len(Z) + 1] *= 1 + JITTER
    whitening = invert_lower(cholesky(K)).T

    def of_chunk(rows: slice) -> Array:
        A = kernel._gram(X[rows], Z) @ whitening
        return kernel._diagonal(X[rows]) - np.einsum("nm,nm->n", A, A)

    return np.concatenate(list(chunks.map(of_chunk, len(X), len(Z))))


def _slopes(kernel: Kernel, X: Array, Y: Array, W: Array) -> Array:
    strips = blocks(len(X), len(Y), max(2**16, 16 * len(Y)))
    return np.sum([kernel._sensitivity(X[rows], Y, W[rows]).sum(axis=0) for rows in strips], axis=0)


def _diagonal_slopes(kernel: Kernel, X: Array, weights: Array) -> Array:
    if kernel._stationary:
        return _slopes(kernel, X[:1], X[:1], np.full((1, 1), weights.sum()))
    parts = blocks(len(X), 1, 64)
    return np.sum([_slopes(kernel, X[r], X[r], np.diag(weights[r])) for r in parts], axis=0)
