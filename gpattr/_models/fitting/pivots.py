"""Drawing candidates for inducing points by randomly pivoted Cholesky factorisation.

Each row is drawn with a probability proportional to its term in the bound's trace: the variance
that the rows chosen so far leave it, over its noise.
"""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.sparse_bound import JITTER, prior_variances
from gpattr._support.linalg import cholesky
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel

#: Values in the factor of the candidate rows (160 MB).
_FACTOR_VALUES = 2 * 10**7
#: Rows that are proposed together, so that the factor grows by matrix products.
_PROPOSALS = 128


def draw_pivots(
    kernel: Kernel,
    noise: float | Array,
    X: Array,
    count: int,
    rng: np.random.Generator,
    chunks: Chunks,
    negligible_trace: float = 0.0,
) -> tuple[Array, float]:
    """`count` rows of X, or fewer if the trace that they leave is negligible, and that trace."""
    noise = np.broadcast_to(noise, len(X))
    diagonal = prior_variances(kernel, X)
    if not np.isfinite(diagonal / noise).all() or diagonal.min() < 0 or not diagonal.any():
        raise np.linalg.LinAlgError("not positive definite on its diagonal")
    n_rows, n_candidates = len(X), max(_FACTOR_VALUES // count, 4 * count)
    if n_rows > n_candidates:
        pool = weighted_sample(diagonal / noise, n_candidates, rng)
        X, noise, diagonal = X[pool], noise[pool], diagonal[pool]

    # K ≈ UUᵀ, and `residual` is the diagonal of what is left.
    U = np.empty((len(X), min(count, len(X))))
    residual = diagonal.copy()
    pivots = np.empty(0, dtype=np.intp)

    def add_columns(new: Indices, whiten: Array, rows: slice) -> None:
        known = U[rows, :rank] @ U[new, :rank].T
        columns = (kernel._gram(X[rows], X[new]) - known) @ whiten
        U[rows, rank : rank + len(new)] = columns
        residual[rows] -= np.einsum("nm,nm->n", columns, columns)

    while (rank := len(pivots)) < U.shape[1]:
        weights = np.where(residual > 4 * JITTER * diagonal, residual / noise, 0)
        if rank and weights.sum() * n_rows / len(X) <= negligible_trace:
            break
        proposed = rng.choice(len(X), _PROPOSALS, p=weights / weights.sum())
        block = kernel._gram(X[proposed], X[proposed]) - U[proposed, :rank] @ U[proposed, :rank].T
        accepted = _accepted(block, JITTER * diagonal[proposed], rng)[: U.shape[1] - rank]
        if not len(accepted):
            residual[proposed] = 0
            continue
        new = proposed[accepted]
        root = cholesky(block[np.ix_(accepted, accepted)] + JITTER * np.diag(diagonal[new]))
        whiten = solve_triangular(root, np.eye(len(new)), lower=True).T
        list(chunks.map(partial(add_columns, new, whiten), len(X), _PROPOSALS, counted=False))
        residual[new] = 0
        pivots = np.r_[pivots, new]
    return X[pivots], float(np.sum(residual / noise) * n_rows / len(X))


def weighted_sample(weights: Array, count: int, rng: np.random.Generator) -> Indices:
    """`count` positions without replacement: the least of exponential draws at these rates."""
    with np.errstate(divide="ignore"):
        waits = rng.exponential(size=len(weights)) / weights
    return np.sort(np.argpartition(waits, count)[:count])


def _accepted(block: Array, jitter: Array, rng: np.random.Generator) -> Indices:
    """Rejection sampling: a proposal passes with the share of its residual that is still left."""
    left = block + np.diag(jitter)
    needed = np.maximum(rng.random(len(left)) * left.diagonal(), 3 * jitter)
    accepted = []
    for i in range(len(left)):
        if left[i, i] > needed[i]:
            accepted.append(i)
            left[i + 1 :, i + 1 :] -= np.outer(left[i + 1 :, i], left[i + 1 :, i] / left[i, i])
    return np.array(accepted, dtype=np.intp)
