"""Sharing a table's batches between threads, with all the work that surrounds the C core.

The core's own threads suit slow points. Quick ones would leave them waiting while one thread
encodes, checks and sums, so then each worker takes whole batches from start to end.
"""

import math
import time
from collections.abc import Callable, Iterator

from gpattr._backends.backend import Backend
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.workers import Workers

#: A worker's batch is long beside Python's part in it, and short enough for Ctrl-C.
_LEAST_SECONDS, _MOST_SECONDS = 0.004, 0.2
#: With fewer points for each worker, the work around the core is too little to matter.
_LEAST_POINTS = 2048
#: Values in one temporary array of a worker (8 MB), and in those of all workers together.
_OWN_VALUES, _ALL_VALUES = 2**20, 2**23


def fill_batches(
    fill: Callable[[Backend, slice], None],
    n_points: int,
    sizes: tuple[list[int], int],
    backend: Backend,
    workers: Workers,
    bar: Progress,
) -> None:
    """Call `fill` on all rows. `sizes` are the last two arguments of `Backend.batches`."""
    (tiles, values), n = sizes, workers.n_threads
    tile, done, pace = math.lcm(*tiles), 0, 0.0
    for rows in backend.batches(n_points, tiles, values):
        began = time.perf_counter()
        fill(backend, rows)
        done, pace = rows.stop, (time.perf_counter() - began) * n / (rows.stop - rows.start)
        bar.advance(rows.stop - rows.start)
        # The first batch's time is mostly that of preparing the model.
        is_quick = rows.start > 0 and tile * pace < _MOST_SECONDS / 20
        if n > 1 and is_quick and (n_points - done) / n > max(_LEAST_POINTS, _LEAST_SECONDS / pace):
            break
    else:
        return

    def shrinking(start: int) -> Iterator[slice]:
        """In rounds of one for each worker, which shorten so that the workers finish together."""
        most = min(_OWN_VALUES, _ALL_VALUES // n) // max(1, values)
        while start < n_points:
            size = (n_points - start) / n
            size *= 0.75 if size * pace > 4 * _LEAST_SECONDS else 1
            size = tile * math.ceil(max(1, min(size, most, _MOST_SECONDS / pace)) / tile)
            for first in range(start, min(start + n * size, n_points), size):
                yield slice(first, min(first + size, n_points))
            start += n * size

    alone = backend.with_threads(1)

    def timed(rows: slice) -> tuple[int, float]:
        began = time.perf_counter()
        fill(alone, rows)
        return rows.stop - rows.start, time.perf_counter() - began

    # Held here, the limit is not set and lifted again for each batch.
    with single_threaded_blas(0):
        for count, seconds in workers.map(timed, shrinking(done)):
            pace = seconds / count
            bar.advance(count)
