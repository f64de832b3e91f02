"""Triangular factorisations.

LAPACK works in column order, so it sees the transpose of our matrices. Its upper triangle is then
our lower one, and it needs no copy.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy.linalg import LinAlgError, cython_lapack, lapack, qr

from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices

#: LAPACK leaves our upper triangle alone. Filling it this many rows at a time needs no copy.
_STRIP = 64
_ABOVE_DIAGONAL = ~np.tri(_STRIP, dtype=bool)


def lower_root(R: Array) -> Array:
    """A lower triangular matrix with the same RᵀR as the square R. It halves the work of R·A."""
    return qr(R[:, ::-1], mode="r")[0][::-1, ::-1]


def cholesky(G: Array) -> Array:
    """The factor L, from the lower triangle of G, which it may overwrite. Raises LinAlgError."""
    L, failed_at = _overwrite(G, "dpotrf", b"U")
    is_finite = np.isfinite(L.diagonal())
    if failed_at or not is_finite.all():
        row = failed_at - 1 if failed_at else is_finite.argmin()
        raise LinAlgError(f"not positive definite at row {row}")
    for rows, is_above in _strips(len(L)):
        L[rows, rows][is_above] = 0
        L[rows, rows.stop :] = 0
    return L


def invert_lower(L: Array) -> Array:
    """The inverse of the lower triangular L, which it may overwrite."""
    return _overwrite(L, "dtrtri", b"U", b"N")[0]


def inverse_from_cholesky(L: Array) -> Array:
    """The whole of G⁻¹, from the lower factor L of G, which it may overwrite."""
    # These are the two halves of dpotri. Ctrl-C can take effect between them.
    inverse = _overwrite(invert_lower(L), "dlauum", b"U")[0]
    for rows, is_above in _strips(len(L)):
        np.copyto(inverse[rows, rows], inverse[rows, rows].T, where=is_above)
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


def _strips(n: int) -> Iterator[tuple[slice, np.ndarray]]:
    """A few rows at a time, with a mask of what lies above the diagonal in their square block."""
    for rows in blocks(n, 1, _STRIP):
        size = rows.stop - rows.start
        yield rows, _ABOVE_DIAGONAL[:size, :size]


def _overwrite(matrix: Array, routine: str, *options: bytes) -> tuple[Array, int]:
    """The result and the status of LAPACK's `routine(*options, n, matrix, lda, info)`."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"Only a square matrix can be factored; got shape {matrix.shape}.")
    if matrix.dtype != np.float64 or not matrix.flags.carray:
        matrix = np.array(matrix, np.float64, order="C")
    n, info = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int(0)
    pointers = *options, n, matrix.ctypes.data, n, ctypes.byref(info)
    if len(matrix):
        _without_gil(routine, len(pointers))(*pointers)
    return matrix, info.value


@cache
def _without_gil(routine: str, n_arguments: int) -> Callable[..., None]:
    """A routine of SciPy's LAPACK, called through ctypes.

    The wrappers in `scipy.linalg.lapack` hold the GIL, so that fits on several Python threads
    would take turns, and a large one would freeze every other thread for seconds.
    """
    capsule, api = cython_lapack.__pyx_capi__[routine], ctypes.pythonapi
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = get_name(("PyCapsule_GetName", api))(capsule)
    address = get_address(("PyCapsule_GetPointer", api))(capsule, name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
