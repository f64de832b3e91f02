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
        self.free_threads = MAX_THREADS
        self.blas_holders: set[object] = set()
        self.blas_limit: Any = None


_state = _ProcessState(forked=False)


def _after_fork() -> None:
    global _state
    inherited, _state = _state, _ProcessState(forked=True)
    # The threads that held the limit do not exist here, so none would lift it.
    if inherited.blas_limit is not None:
        with _changing_blas_limit():
            inherited.blas_limit.restore_original_limits()


os.register_at_fork(after_in_child=_after_fork)


def is_forked_child() -> bool:
    return _state.forked


@contextmanager
def single_threaded_blas(n_callers: int = 1) -> Iterator[None]:
    """Hold BLAS to one thread while `n_callers` threads call it.

    The limit is process-wide, so the first holder sets it and the last one lifts it.
    """
    state, token = _state, object()
    try:
        with state.changed:
            state.changed.wait_for(lambda: state.free_threads >= n_callers)
            state.free_threads -= n_callers
            state.blas_holders.add(token)
            if state.blas_limit is None:
                with _changing_blas_limit():
                    state.blas_limit = blas_controller().limit(limits=1)
        yield
    finally:
        with state.changed:
            if token in state.blas_holders:
                state.blas_holders.remove(token)
                state.free_threads += n_callers
            if not state.blas_holders and state.blas_limit is not None:
                with _changing_blas_limit():
                    state.blas_limit.restore_original_limits()
                state.blas_limit = None
            state.changed.notify_all()
