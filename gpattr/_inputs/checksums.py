"""Noticing that the user has edited a table too large to copy."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from gpattr._support.types import Array
from gpattr._support.workers import Workers


class Checksums:
    """A checksum of the bytes of each block of rows. Making it also checks every value."""

    def __init__(
        self, encode: Callable[[slice], Array], blocks: list[slice], workers: Workers
    ) -> None:
        self._blocks = blocks
        self._sums = list(workers.map(lambda rows: zlib.crc32(encode(rows).data), blocks))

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
            return all(zlib.crc32(encode(self._blocks[n]).data) == self._sums[n] for n in touched)
        except ValueError:  # The edit has left a value that cannot be encoded.
            return False
