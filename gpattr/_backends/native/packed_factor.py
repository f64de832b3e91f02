"""The covariance factor R, laid out for the C core's product."""

from typing import Any, NamedTuple

import numpy as np

from gpattr._backends.native import _core
from gpattr._posterior import Factor
from gpattr._support.memory import require_memory
from gpattr._support.types import Array

#: Up to this many basis functions the core's own product beats BLAS. Past it, BLAS's blocking for
#: the caches wins, and a second copy of R would be large.
MOST_PACKED = 2048
_VECTOR_BYTES = {"avx512": 64, "avx2": 32}


class PackedFactor(NamedTuple):
    values: Array
    shape: tuple[int, ...]
    signs: Array
    triangular: bool
    packed: bool
    single_values: np.ndarray | None = None
    row_squares: np.ndarray | None = None
    row_norm: float = 1.0
    tol: float = 0.0


def uses_panels(n_basis: int, instruction_set: str) -> bool:
    return instruction_set in _VECTOR_BYTES and n_basis <= MOST_PACKED


def pack_factor(factor: Factor, instruction_set: str, tol: float | None) -> PackedFactor:
    """With `tol`, a copy in single precision is added."""
    R = factor.matrix
    if len(factor.signs) != len(R) or (factor.triangular and len(R) != R.shape[1]):
        raise ValueError("The model's covariance does not match its basis functions.")
    packed = uses_panels(R.shape[1], instruction_set) and R.size > 0

    def laid_out(matrix: np.ndarray) -> np.ndarray:
        if not packed:
            return matrix.reshape(-1)
        height = _core.PANEL_VECTORS * _VECTOR_BYTES[instruction_set] // matrix.itemsize
        panels = []
        for row in range(0, len(matrix), height):
            part = matrix[row : row + height, : row + height if factor.triangular else None]
            panels.append(np.pad(part, ((0, height - len(part)), (0, 0))).T.ravel())
        return aligned(np.concatenate(panels))

    double = PackedFactor(laid_out(R), R.shape, factor.signs, factor.triangular, packed)
    if tol is None:
        return double
    require_memory(R.size * 3 // 2, "The model with a single-precision copy", "Leave tol out.")
    squares = np.einsum("rn,rn->r", R, R)
    row_norm = float(np.sqrt(squares.max()))
    single = np.divide(R, row_norm, out=np.empty(R.shape, np.float32), casting="same_kind")
    return double._replace(
        single_values=laid_out(single),
        row_squares=(squares / squares.max()).astype(np.float32),
        row_norm=row_norm,
        tol=tol,
    )


def aligned(values: np.ndarray) -> Any:
    """A C-ordered copy that starts on a cache line."""
    buffer = np.empty(values.size + 16, values.dtype)
    skip = -buffer.ctypes.data % 64 // values.itemsize
    copy = buffer[skip : skip + values.size].reshape(values.shape)
    copy[...] = values
    return copy
