"""Passes over the rows of a large table, a chunk for each thread."""

import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import reduce
from typing import TypeVar

import numpy as np

from gpattr._support.memory import blocks
from gpattr._support.progress import Progress
from gpattr._support.threads import blas_thread_count, single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers

_Result = TypeVar("_Result")

#: With more basis functions than this, chunks run one at a time, on BLAS's own threads.
_MOST_PARALLEL_WIDTH = 2048
#: Values in the temporaries of all threads together (320 MB).
_SCRATCH_VALUES = 4 * 10**7


class Chunks:
    """Runs a function on chunks of rows with `width` values each, within a `with` block.

    The chunks are the same for any number of threads and come back in order, so sums over them
    have the same bits.
    """

    def __init__(self, width: int, progress: Progress) -> None:
        self._progress = progress
        self._exits = ExitStack()
        self._holds_blas = width <= _MOST_PARALLEL_WIDTH
        # A thread keeps about six temporaries of a chunk's size.
        room = _SCRATCH_VALUES // (6 * _chunk_values(width))
        self._n_threads = min(blas_thread_count(), room) if self._holds_blas else 1
        self._workers = Workers(self._n_threads)

    def __enter__(self) -> "Chunks":
        self._exits.enter_context(self._progress)
        if self._holds_blas:
            self._exits.enter_context(single_threaded_blas(self._n_threads))
        self._exits.enter_context(self._workers)
        return self

    def __exit__(self, *failure: object) -> None:
        self._exits.__exit__(*failure)  # type: ignore[arg-type]

    def map(
        self, function: Callable[[slice], _Result], n_rows: int, width: int, counted: bool = True
    ) -> Iterator[_Result]:
        """`function(rows)` for each chunk. `counted` rows move the progress bar."""

        def run(rows: slice) -> tuple[int, _Result]:
            # An overflow leaves a value that is not finite, and callers refuse that.
            with np.errstate(over="ignore", invalid="ignore"):
                return rows.stop - rows.start, function(rows)

        for count, result in self._workers.map(run, blocks(n_rows, width, _chunk_values(width))):
            self._progress.advance(count if counted else 0)
            yield result

    def gram(self, matrix_of: Callable[[slice], Array], n_rows: int, width: int) -> Array:
        """ZᵀZ for a tall matrix Z, of which `matrix_of(rows)` forms one chunk."""

        def product(rows: slice) -> Array:
            Z = matrix_of(rows)
            return Z.T @ Z

        return reduce(operator.iadd, self.map(product, n_rows, width))


def _chunk_values(width: int) -> int:
    """Enough rows that adding a chunk's Gram matrix to the total costs little beside forming it."""
    return max(2**17, width * min(width, 1024))
