from enum import IntEnum

from gpattr._support.types import Array

HAS_OPENMP: bool

Factorisation = IntEnum("Factorisation", "CHOLESKY INVERT_FACTOR INVERT_PRODUCT")

def factorise(
    matrix: Array, factorisation: int, tile: int, n_threads: int, cancelled: bytearray = ...
) -> int: ...
