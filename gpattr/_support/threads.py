"""Thread counts: how many to use, and holding BLAS to one."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401  (the controller sees only libraries already loaded)
from threadpoolctl import ThreadpoolController

#: SciPy's OpenBLAS has buffers for 64 concurrent callers.
MAX_THREADS = 64

#: Linux's flag for a process that was forked and has not called exec since.
_PF_FORKNOEXEC = 0x40

_CONTAINER_QUOTAS = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


def default_thread_count() -> int:
    """`OMP_NUM_THREADS` if set; else the CPUs that affinity and the container's quota allow."""
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdigit() and int(requested) > 0:
        return min(int(requested), MAX_THREADS)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, _container_cpus())


@cache
def _container_cpus() -> int:
    for paths in _CONTAINER_QUOTAS:
        if all(os.access(path, os.R_OK) for path in paths):
            quota, period = " ".join(Path(path).read_text() for path in paths).split()
            if quota.isdigit():
                return min(math.ceil(int(quota) / int(period)), MAX_THREADS)
    return MAX_THREADS


@cache
def blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def blas_thread_count() -> int:
    """The default count, within any limit that has been set on BLAS."""
    allowed = [library.num_threads for library in blas_controller().lib_controllers]
    return min([default_thread_count(), *allowed])


def _disown_blas_limit() -> None:
    """From 3.8, threadpoolctl ignores every thread but the first that set OpenBLAS's limit.

    Here one thread may set the limit and another lift it, so no thread is left as its owner.
    """
    for library in blas_controller().lib_controllers:
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread(force=True)


class _BlasLimit:
    """The process-wide limit of BLAS to one thread, and the Python threads that need it."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        #: For each Python thread that needs the limit, how many threads call BLAS on its behalf.
        self.callers: dict[int, int] = {}
        #: The thread counts to restore, while the limit is set.
        self._original: Any = None

    def reserve(self, n_callers: int | None) -> None:
        """Set this thread's number of callers, once BLAS has room for them. None withdraws it."""
        thread = threading.get_ident()
        with self.changed:
            if thread in self.callers:
                # Two threads that each kept their earlier share while waiting could deadlock.
                self.callers[thread] = 0
                self.changed.notify_all()
            if n_callers is None:
                self.callers.pop(thread, None)
            else:
                self.changed.wait_for(lambda: sum(self.callers.values()) + n_callers <= MAX_THREADS)
                self.callers[thread] = n_callers
            self.apply()

    def apply(self) -> None:
        """Set the limit if some thread needs it, and lift it if none does."""
        is_set = self._original is not None
        if is_set == bool(self.callers):
            return
        _disown_blas_limit()
        try:
            if is_set:
                self._original.restore_original_limits()
                self._original = None
            else:
                # Recorded before they change, so that Ctrl-C in between cannot lose the counts.
                self._original = blas_controller().limit()
                for library in blas_controller().lib_controllers:
                    library.set_num_threads(1)
        finally:
            _disown_blas_limit()


def _was_forked_before_import() -> bool:
    """Whether Linux says that this process was forked and has run no new program since."""
    if not os.access("/proc/self/stat", os.R_OK):
        return False
    flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    return bool(flags & _PF_FORKNOEXEC)


_limit = _BlasLimit()
_is_forked = _was_forked_before_import()


def _after_fork() -> None:
    global _limit, _is_forked
    inherited, _limit = _limit, _BlasLimit()
    _is_forked = True
    # The threads that needed the limit do not exist here, so none would lift it.
    inherited.callers.clear()
    inherited.apply()


os.register_at_fork(
    before=lambda: _limit.changed.acquire(),
    after_in_parent=lambda: _limit.changed.release(),
    after_in_child=_after_fork,
)


def is_forked_child() -> bool:
    return _is_forked


@contextmanager
def single_threaded_blas(n_callers: int = 1) -> Iterator[None]:
    """Hold BLAS to one thread while `n_callers` threads call it. It may be nested.

    The limit is process-wide, so the first block to start sets it and the last to end lifts it.
    A block waits until the callers of all blocks together are no more than `MAX_THREADS`.
    """
    limit = _limit
    outer = limit.callers.get(threading.get_ident())
    if outer is not None and outer >= n_callers:
        yield
        return
    try:
        limit.reserve(min(n_callers, MAX_THREADS))
        yield
    finally:
        # A process that was forked inside this block has started afresh.
        if limit is _limit:
            limit.reserve(outer)
