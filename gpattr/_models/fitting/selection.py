"""Forward selection of inducing points: each is the candidate that raises the bound the most.

With G = K_cx Σ⁻¹ K_xc for the candidates c, the bound needs only K = K_cc, P = K + G and
b = K_cx Σ⁻¹ target. K and P are factored together, a column at a time. If a candidate has k, p, b
and g left on their diagonals, twice its gain is b²/p - log(p/k) + g/k: fit, complexity and trace.
"""

import numpy as np

from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import least_squares
from gpattr._models.fitting.pivots import draw_pivots, weighted_sample
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel

#: G has the square of the condition number. So if a candidate has less than this share of its
#: variance left, its gain is all rounding error.
_LEAST_SHARE = 1e-6
#: Candidates are judged on at most this many rows for each point.
_ROWS_PER_POINT = 100


def choose_inducing_points(
    kernel: Kernel,
    noise: float | Array,
    data: Data,
    count: int,
    rng: np.random.Generator,
    chunks: Chunks,
    negligible_trace: float = 0.0,
) -> tuple[Array, float]:
    """As `draw_pivots`, but the best `count` of twice as many, with the trace that all leave."""
    candidates, trace = draw_pivots(kernel, noise, data.X, 2 * count, rng, chunks, negligible_trace)
    if len(candidates) <= count:
        return candidates, trace
    noise = np.broadcast_to(noise, len(data.X))
    if len(noise) > _ROWS_PER_POINT * count:
        rows = weighted_sample(1 / noise, _ROWS_PER_POINT * count, rng)
        noise, data = noise[rows], data.take(rows)
    return candidates[select(kernel, noise, data, candidates, count, chunks)], trace


def select(
    kernel: Kernel, noise: float | Array, data: Data, candidates: Array, count: int, chunks: Chunks
) -> Indices:
    """The positions of `count` candidates, the most useful first."""
    size = len(candidates)
    std = np.broadcast_to(np.sqrt(noise), len(data.X))
    target = data.target - data.H @ least_squares(data.H, data.target)

    def scaled_rows(rows: slice) -> Array:
        Z = np.column_stack([kernel._gram(data.X[rows], candidates), target[rows]])
        Z /= std[rows, None]
        return Z

    moments = chunks.gram(scaled_rows, len(data.X), size)
    K = kernel._gram(candidates, candidates)
    G, b = moments[:-1, :-1], moments[-1, :-1].copy()
    k, g = K.diagonal().copy(), G.diagonal().copy()
    p = k + g
    # K ≈ UᵀU and P ≈ VᵀV. What is left of G is G - UᵀW - WᵀU.
    U, V, W = np.empty((3, count, size))
    chosen: list[int] = []
    is_eligible = np.ones(size, dtype=bool)
    for t in range(count):
        is_eligible &= (k > _LEAST_SHARE * K.diagonal()) & (p > k / 2)
        c = np.flatnonzero(is_eligible)
        if not len(c):
            break
        gains = b[c] ** 2 / p[c] - np.log(p[c] / k[c]) + g[c] / k[c]
        j = int(c[gains.argmax()])
        chosen.append(j)
        known_k, known_g = np.stack([U[:t, j], W[:t, j]]) @ U[:t]
        U[t] = (K[j] - known_k) / np.sqrt(k[j])
        V[t] = (K[j] + G[j] - V[:t, j] @ V[:t]) / np.sqrt(p[j])
        W[t] = (G[j] - known_g - U[:t, j] @ W[:t]) / np.sqrt(k[j]) - g[j] / k[j] / 2 * U[t]
        b -= V[t] * (b[j] / np.sqrt(p[j]))
        k, p, g = k - U[t] ** 2, p - V[t] ** 2, g - 2 * U[t] * W[t]
    # Candidates whose gain was lost to rounding still carry information, so they fill the rest.
    return np.r_[chosen, np.setdiff1d(np.arange(size), chosen)][:count].astype(np.intp)
