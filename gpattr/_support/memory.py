"""How much memory there is, and cutting work into pieces that fit."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gpattr._support.errors import Message, TooLargeError

#: Float64 values in one temporary array (4 MB). Formulas keep a dozen of these alive.
BLOCK_VALUES = 2**19

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def memory_limit() -> int:
    """Bytes of physical memory, or the container's limit if that is lower."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    texts = [Path(path).read_text() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK)]
    return min(limits + [int(text) for text in texts if text.strip().isdigit()])


def require_memory(n_values: int, what: str, remedy: str) -> None:
    """Refuse `n_values` float64 values that cannot fit, before they are allocated."""
    if 8 * n_values > memory_limit():
        needs = f"{what} needs {8 * n_values / 1e9:,.1f} GB of memory"
        has = f", and this machine has {memory_limit() / 1e9:,.1f} GB. "
        raise TooLargeError(Message(needs, has, remedy))


def blocks(n_rows: int, values_per_row: int, budget: int = BLOCK_VALUES) -> Iterator[slice]:
    """Consecutive slices of `n_rows` rows, each with about `budget` values."""
    step = max(1, budget // max(1, values_per_row))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
