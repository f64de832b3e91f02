"""The instruction sets and the threads that the C core runs on."""

import os
from collections.abc import Callable
from contextlib import nullcontext

from gpattr._backends.native import _core
from gpattr._backends.native._core import Status, Task
from gpattr._support.checks import one_of
from gpattr._support.errors import SlowPathWarning, warn
from gpattr._support.threads import default_thread_count, is_forked_child, single_threaded_blas
from gpattr._support.types import Array

#: Fastest first.
INSTRUCTION_SETS = ("avx512", "avx2", "portable")
_REQUESTED_AT_IMPORT = os.environ.get("OMP_NUM_THREADS")


def available_instruction_sets() -> list[str]:
    return [name for name in INSTRUCTION_SETS if _core.can_run(name)]


def active_instruction_set() -> str:
    """The best that the processor has, unless GPATTR_ISA forces one."""
    available = available_instruction_sets()
    name = os.environ.get("GPATTR_ISA", "").strip().lower() or available[0]
    one_of(name, "On this processor, GPATTR_ISA", tuple(available))
    return name


def openmp_thread_count() -> int:
    """The default count, within any limit that threadpoolctl has set."""
    # OpenMP reads the variable only once, so a later value is not among its limits.
    is_current = os.environ.get("OMP_NUM_THREADS") == _REQUESTED_AT_IMPORT
    return (
        min(default_thread_count(), _core.max_threads()) if is_current else default_thread_count()
    )


def why_one_thread() -> str | None:
    if not _core.HAS_OPENMP:
        return "gpattr was built without OpenMP"
    return "OpenMP would hang in this forked process" if is_forked_child() else None


def task_for(spread: Array | None) -> int:
    return Task.MEANS if spread is None else (Task.VARIANCES, Task.COVARIANCES)[spread.ndim - 2]


def launch(routine: Callable[..., int], task: int, n_points: int, tile: int, n_threads: int) -> int:
    """Call `routine(task, tile, n_threads)` in the C core, and return its `Status` flags."""
    if n_threads > 1 and n_points > tile and (reason := why_one_thread()):
        warn(f"Running on one thread: {reason}. Pass n_threads=1 to accept.", SlowPathWarning)
        n_threads = 1
    with nullcontext() if task in (Task.MEANS, Task.BASIS) else single_threaded_blas(n_threads):
        status = routine(task, tile, n_threads)
    if status & Status.NO_MEMORY:
        raise MemoryError("There is no memory for a thread's scratch space. Use fewer threads.")
    return status
