"""Triangular factorisations in place, on threads, and open to Ctrl-C."""

from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, qr

from gpattr._support._tiles import HAS_OPENMP, Factorisation, factorise
from gpattr._support.threads import blas_thread_count, is_forked_child, single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import interruptibly

#: Up to this size a matrix is one tile.
_ONE_CALL = 1024
#: LAPACK takes about a third of a second on a matrix of this size.
_SLOW = 3072
#: Small tiles give many threads a share. Large ones suit a large matrix, and BLAS's own threads.
_TILE, _LARGE_TILE = 192, 512


def lower_root(R: Array) -> Array:
    """A lower triangular matrix with the same RᵀR as the square R. It halves the work of R·A."""
    return qr(R[:, ::-1], mode="r")[0][::-1, ::-1]


def cholesky(G: Array) -> Array:
    """Overwrite G with its factor L, from its lower triangle. Raises LinAlgError."""
    failed_at, is_lost = _factorise(G, Factorisation.CHOLESKY), ~np.isfinite(G.diagonal())
    if failed_at or is_lost.any():
        row = failed_at - 1 if failed_at else is_lost.argmax()
        raise LinAlgError(f"not positive definite at row {row}")
    return G


def invert_lower(L: Array) -> Array:
    """Overwrite the lower triangular L with its inverse."""
    _factorise(L, Factorisation.INVERT_FACTOR)
    return L


def inverse_from_cholesky(L: Array) -> Array:
    """Overwrite the lower factor L of G with the whole of G⁻¹."""
    _factorise(L, Factorisation.INVERT_PRODUCT)
    return L


def _factorise(matrix: Array, factorisation: int) -> int:
    """Tiles share the work better than BLAS's threads, which spin while other work waits."""
    n, work = len(matrix), np.ascontiguousarray(matrix)
    run = interruptibly if n > _SLOW else lambda routine, *arguments: routine(*arguments)
    routine = partial(factorise, work, factorisation)
    if n <= _ONE_CALL:
        failed_at = routine(max(n, 1), 1)
    elif HAS_OPENMP and not is_forked_child():
        with single_threaded_blas(n_threads := blas_thread_count()):
            failed_at = run(routine, _TILE if n < 32 * _TILE else _LARGE_TILE, n_threads)
    else:
        failed_at = run(routine, _LARGE_TILE, 1)
    if work is not matrix:
        matrix[...] = work
    return failed_at
