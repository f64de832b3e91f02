"""Noticing that the user has edited a table too large to copy."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gpattr._support.memory import blocks
from gpattr._support.types import Array

_PERIOD = 2**16


class Checksums:
    """A checksum for each block of rows. Making it also checks every value."""

    def __init__(self, encode: Callable[[slice], Array], n_rows: int, width: int) -> None:
        self._blocks = list(blocks(n_rows, width))
        self._sums = [_checksum(encode(rows)) for rows in self._blocks]

    def match(self, encode: Callable[[slice], Array], rows: Any = slice(None)) -> bool:
        """Whether the blocks that hold `rows`, a slice or positions, are as they were."""
        size = self._blocks[0].stop
        if isinstance(rows, slice):
            taken = range(self._blocks[-1].stop)[rows]
            ends = sorted(row // size for row in (*taken[:1], *taken[-1:]))
            touched = list(range(ends[0], ends[1] + 1)) if ends else []
        else:
            touched = np.unique(rows // size).tolist()
        try:
            return all(_checksum(encode(self._blocks[n])) == self._sums[n] for n in touched)
        except ValueError:
            return False


def _checksum(encoded: Array) -> bytes:
    # Random weights notice reordered rows too, at a tenth of the cost of a hash.
    flat = encoded.reshape(-1)
    pieces = (flat[part] for part in blocks(len(flat), 1, _PERIOD))
    return np.array([np.einsum("i,i", p, _weights()[: len(p)]) for p in pieces]).tobytes()


@cache
def _weights() -> Array:
    return np.random.default_rng(0).uniform(0.5, 1, _PERIOD) / _PERIOD
