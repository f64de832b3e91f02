"""One call into the C core."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from gpattr._backends.native import _core
from gpattr._backends.native._core import Status, Task
from gpattr._backends.native.processor import why_one_thread
from gpattr._support.errors import SlowPathWarning, warn
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import interruptibly

#: Roughly the multiply-adds that take a tenth of a second. A longer tile is open to Ctrl-C.
_LONG_WORK = 2**26
_WITHOUT_BLAS = Task.MEANS, Task.BASIS


@dataclass(slots=True)
class Job:
    """A model, what is asked of it and where the answers go. The arrays are as in gpattr.h."""

    model: _core.Model
    task: int
    n_threads: int
    mean_out: Array | None = None
    extra_out: Array | None = None
    weight_sets: Array | None = None

    def launch(self, routine: int, n_points: int, tile: int, work: int = 0, **batch: Any) -> int:
        """Run a routine that does about `work` multiply-adds a point, and return `Status` flags."""
        n_threads = self.n_threads
        if n_threads > 1 and n_points > tile and (reason := why_one_thread()):
            warn(f"Running on one thread: {reason}. Pass n_threads=1 to accept.", SlowPathWarning)
            n_threads = 1
        batch["mean_out"], batch["extra_out"] = self.mean_out, self.extra_out
        batch["weight_sets"] = self.weight_sets
        run = partial(self.model.run, routine, self.task, n_points, tile, n_threads, **batch)
        with nullcontext() if self.task in _WITHOUT_BLAS else single_threaded_blas(n_threads):
            status = interruptibly(run) if min(tile, n_points) * work > _LONG_WORK else run()
        if status & Status.NO_MEMORY:
            raise MemoryError("There is no memory for a thread's scratch space. Use fewer threads.")
        if status & Status.UNCONVERGED:
            raise ValueError(
                "Quadrature cannot converge on a path from the baseline to a row of X: it crosses "
                "thousands of the kernel's periods or millions of its length scales. Check X for "
                "outliers, or choose a nearer baseline."
            )
        return status


def task_for(spread: Array) -> int:
    return Task.VARIANCES if spread.ndim == 2 else Task.COVARIANCES
