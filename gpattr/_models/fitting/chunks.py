"""Passes over the rows of a large table, a chunk for each thread."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TypeVar

import numpy as np

from gpattr._support.memory import blocks
from gpattr._support.progress import Progress
from gpattr._support.threads import blas_thread_count, single_threaded_blas
from gpattr._support.workers import Workers

_Result = TypeVar("_Result")

#: With more basis functions than this, one chunk's products keep BLAS's own threads busy.
_WIDEST_SHARED = 2048
#: Values in the temporaries of all threads together (320 MB).
_SCRATCH_VALUES = 4 * 10**7


class Chunks:
    """Runs a function on chunks of rows with `width` values each, within a `with` block.

    Chunks do not depend on the threads and come back in order, so neither do sums over them.
    """

    def __init__(self, width: int, progress: Progress) -> None:
        self._progress, self._exits = progress, ExitStack()
        self._holds_blas = width <= _WIDEST_SHARED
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
            self._progress.advance(count * counted)
            yield result


def _chunk_values(width: int) -> int:
    """Enough rows that adding a chunk's Gram matrix to the total costs little beside forming it."""
    return max(2**17, width * min(width, 1024))
