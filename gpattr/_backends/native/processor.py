"""The instruction sets and the threads that the C core runs on."""

import os

from gpattr._backends.native import _core
from gpattr._support.checks import one_of
from gpattr._support.threads import default_thread_count, is_forked_child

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
    if os.environ.get("OMP_NUM_THREADS") != _REQUESTED_AT_IMPORT:
        return default_thread_count()
    return min(default_thread_count(), _core.max_threads())


def why_one_thread() -> str | None:
    if not _core.HAS_OPENMP:
        return "gpattr was built without OpenMP"
    return "OpenMP would hang in this forked process" if is_forked_child() else None
