"""The points to average over: one table, or a stream of batches."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpattr._explain.request import Job
from gpattr._explain.slabs import slabs
from gpattr._inputs.baselines import OwnBaselines
from gpattr._support.types import Array


class Points:
    """Reads each batch once. `job_of` matches a batch to the model and the baseline."""

    def __init__(self, X: Any, job_of: Callable[[Any], Job], progress: bool | None) -> None:
        self._streamed, self._job_of, self._progress = isinstance(X, Iterator), job_of, progress
        self._jobs = self._checked_jobs(X if self._streamed else iter([X]))
        job = next(self._jobs, None)
        if job is None:
            raise ValueError("X has no rows, and an importance is an average over them. Pass some.")
        #: The batch that is being read.
        self.job = job
        self.names = self.job.table.names
        #: The rows handed out so far.
        self.count = 0

    def chunks(self, size: int) -> Iterator[tuple[Array, Array]]:
        """Encoded starts and ends, `size` rows at a time wherever the batches were cut.

        Sums and random numbers then come in one order, so a seed gives the same bits.
        """
        if not self._streamed:
            for slab in slabs(len(self.job.table), size, 1, self._progress):
                for start in range(slab.start, slab.stop, size):
                    rows = slice(start, min(start + size, slab.stop))
                    self.count = rows.stop
                    yield self.job.baseline.starts(rows), self.job.table.encode(rows)
            return
        from tqdm import tqdm

        starts = self.job.baseline.starts(slice(None))
        hidden = None if self._progress is None else not self._progress
        with tqdm(
            unit=" points", unit_scale=True, disable=hidden, delay=2 * (hidden is None)
        ) as bar:
            for ends in self._streamed_rows(size):
                self.count += len(ends)
                yield starts, ends
                bar.update(len(ends))

    def _streamed_rows(self, size: int) -> Iterator[Array]:
        held = np.empty((0, self.job.table.encoding.width))
        while True:
            table = self.job.table
            for start in range(-len(held), len(table), size):
                held = np.vstack([held, table.encode(slice(max(start, 0), start + size))])
                if len(held) == size:
                    yield held
                    held = held[:0]
            if (job := next(self._jobs, None)) is None:
                break
            if job.table.names != self.names:
                raise ValueError(
                    f"X's batches have different columns: {self.names}, then {job.table.names}."
                )
            self.job = job
        if len(held):
            yield held

    def _checked_jobs(self, batches: Iterator[Any]) -> Iterator[Job]:
        """The batches that have rows."""
        for position, batch in enumerate(batches):
            try:
                job = self._job_of(batch)
                job.table.check()
            except ValueError as error:
                if not self._streamed:
                    raise
                raise ValueError(f"In batch {position} of X: {error}") from error
            if self._streamed and isinstance(job.baseline, OwnBaselines):
                raise ValueError(
                    "A baseline for each point needs X as one table, not as batches. "
                    "Pass one baseline, or a background."
                )
            if len(job.table):
                yield job
