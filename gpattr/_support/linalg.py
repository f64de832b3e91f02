"""Triangular factorisations in place, in steps short enough for Ctrl-C to get through."""

from itertools import pairwise

import numpy as np
from scipy.linalg import LinAlgError, lapack, qr, solve_triangular

from gpattr._support.types import Array

#: LAPACK takes about a third of a second on a matrix of this size.
_ONE_CALL = 3072
_TILE = 768


def _tiles(n: int) -> list[slice]:
    edges = [*range(0, n, n if n <= _ONE_CALL else _TILE), n]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def lower_root(R: Array) -> Array:
    """A lower triangular matrix with the same RᵀR as the square R. It halves the work of R·A."""
    return qr(R[:, ::-1], mode="r")[0][::-1, ::-1]


def cholesky(G: Array) -> Array:
    """Overwrite the C-ordered G with its factor L, from its lower triangle. Raises LinAlgError."""
    tiles = _tiles(len(G))
    for index, j in enumerate(tiles):
        done = slice(0, j.start)
        if index:
            G[j, j] -= G[j, done] @ G[j, done].T
        # LAPACK is column-major: it sees the transpose, and makes the upper factor.
        upper, failed_at = lapack.dpotrf(G[j, j].T, lower=False, overwrite_a=True)
        if failed_at or not np.isfinite(upper.diagonal()).all():
            raise LinAlgError(f"not positive definite at row {j.start + max(failed_at - 1, 0)}")
        G[j, j] = upper.T
        G[j, j.stop :] = 0
        for i in tiles[index + 1 :]:
            rest = G[i, j] - G[i, done] @ G[j, done].T
            G[i, j] = solve_triangular(upper, rest.T, trans="T", check_finite=False).T
    return G


def invert_lower(L: Array) -> Array:
    """Overwrite the C-ordered lower triangular L with its inverse."""
    tiles = _tiles(len(L))
    for index, i in enumerate(tiles):
        L[i, i] = lapack.dtrtri(L[i, i].T, lower=False, overwrite_c=True)[0].T
        for j in tiles[:index]:
            between = slice(j.start, i.start)
            L[i, j] = -L[i, i] @ (L[i, between] @ L[between, j])
    return L


def inverse_from_cholesky(L: Array) -> Array:
    """Overwrite the C-ordered lower factor L of G with the whole of G⁻¹."""
    tiles = _tiles(len(L))
    if len(tiles) == 1:
        L = lapack.dpotri(L.T, lower=False, overwrite_c=True)[0].T
    else:
        R = invert_lower(L)
        for index, i in enumerate(tiles):
            for j in tiles[: index + 1]:
                L[i, j] = R[i.start :, i].T @ R[i.start :, j]
    for start in range(0, len(L), 128):
        i = slice(start, start + 128)
        L[:start, i] = L[i, :start].T
        L[i, i] = np.tril(L[i, i]) + np.tril(L[i, i], -1).T
    return L
