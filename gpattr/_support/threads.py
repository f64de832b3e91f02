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


@contextmanager
def _changing_blas_limit() -> Iterator[None]:
    """From 3.8, threadpoolctl ignores every thread but the first that set OpenBLAS's limit.

    Here one thread may set the limit and another lift it, so ownership is dropped on both sides.
    """

    def disown() -> None:
        for library in blas_controller().lib_controllers:
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread(force=True)

    disown()
    try:
        yield
    finally:
        disown()


class _ProcessState:
    """What all Python threads share. A forked child starts it afresh."""

    def __init__(self, forked: bool) -> None:
        self.forked = forked
        self.changed = threading.Condition()
        #: For each Python thread that holds the limit, how many threads call BLAS for it.
        self.callers: dict[int, int] = {}
        self.blas_limit: Any = None

    def claim(self, n_callers: int | None) -> None:
        """Replace this thread's claim, once there is room. None withdraws it."""
        thread = threading.get_ident()
        with self.changed:
            if thread in self.callers:
                # Waiting with callers in hand could deadlock, and none of them is running.
                self.callers[thread] = 0
                self.changed.notify_all()
            if n_callers is None:
                self.callers.pop(thread, None)
            else:
                self.changed.wait_for(lambda: sum(self.callers.values()) + n_callers <= MAX_THREADS)
                self.callers[thread] = n_callers
            self.settle_limit()

    def settle_limit(self) -> None:
        if self.callers and self.blas_limit is None:
            with _changing_blas_limit():
                # Recorded before it is changed, so that Ctrl-C in between cannot lose the count.
                self.blas_limit = blas_controller().limit()
                for library in blas_controller().lib_controllers:
                    library.set_num_threads(1)
        elif not self.callers and self.blas_limit is not None:
            with _changing_blas_limit():
                self.blas_limit.restore_original_limits()
            self.blas_limit = None


def _was_forked_before_import() -> bool:
    """Whether Linux says that this process was forked and has run no new program since."""
    if not os.access("/proc/self/stat", os.R_OK):
        return False
    flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    return bool(flags & _PF_FORKNOEXEC)


_state = _ProcessState(forked=_was_forked_before_import())


def _after_fork() -> None:
    global _state
    inherited, _state = _state, _ProcessState(forked=True)
    # The threads that held the limit do not exist here, so none would lift it.
    inherited.callers.clear()
    inherited.settle_limit()


os.register_at_fork(
    before=lambda: _state.changed.acquire(),
    after_in_parent=lambda: _state.changed.release(),
    after_in_child=_after_fork,
)


def is_forked_child() -> bool:
    return _state.forked


@contextmanager
def single_threaded_blas(n_callers: int = 1) -> Iterator[None]:
    """Hold BLAS to one thread while `n_callers` threads call it. It may be nested.

    The limit is process-wide, so the first holder sets it and the last one lifts it.
    """
    state = _state
    outer = state.callers.get(threading.get_ident())
    try:
        state.claim(min(max(n_callers, outer or 0), MAX_THREADS))
        yield
    finally:
        if state is _state:
            state.claim(outer)
