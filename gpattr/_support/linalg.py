"""Triangular factorisations.

LAPACK works in column order, so it sees the transpose of our matrices. Its upper triangle is then
our lower one, and it needs no copy.
"""

import numpy as np
from scipy.linalg import LinAlgError, lapack, qr

from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices


def lower_root(R: Array) -> Array:
    """A lower triangular matrix with the same RᵀR as the square R. It halves the work of R·A."""
    return qr(R[:, ::-1], mode="r")[0][::-1, ::-1]


def cholesky(G: Array) -> Array:
    """The factor L, from the lower triangle of G, which it may overwrite. Raises LinAlgError."""
    upper, failed_at = lapack.dpotrf(G.T, overwrite_a=True)
    is_lost = ~np.isfinite(upper.diagonal())
    if failed_at or is_lost.any():
        row = failed_at - 1 if failed_at else is_lost.argmax()
        raise LinAlgError(f"not positive definite at row {row}")
    return upper.T


def invert_lower(L: Array) -> Array:
    """The inverse of the lower triangular L, which it may overwrite."""
    return lapack.dtrtri(L.T, overwrite_c=True)[0].T if len(L) else L


def inverse_from_cholesky(L: Array) -> Array:
    """The whole of G⁻¹, from the lower factor L of G, which it may overwrite."""
    inverse = lapack.dpotri(L.T, overwrite_c=True)[0].T if len(L) else L
    # LAPACK fills one triangle. Mirroring it a strip at a time needs no second matrix.
    for rows in blocks(len(L), 1, 64):
        inverse[rows, rows] += np.tril(inverse[rows, rows], -1).T
        inverse[rows, rows.stop :] = inverse[rows.stop :, rows].T
    return inverse


def pivoted_cholesky(G: Array, scale: Array, tol: float) -> tuple[Array, Indices]:
    """L (n, r) and the order of its rows, with G[order][:, order] ≈ LLᵀ. G may be singular.

    Row i is measured in units of scale[i], so that small rows keep their digits. It stops when
    no row has more than `tol` of its variance left, in those units.
    """
    scaled = G / scale / scale[:, None]
    lower, pivots, rank, _ = lapack.dpstrf(scaled, tol=tol, lower=True)
    # LAPACK takes its first pivot whatever the tolerance.
    rank = rank if scaled.diagonal().max() > tol else 0
    order = pivots.astype(np.intp) - 1
    return np.tril(lower[:, :rank]) * scale[order, None], order
