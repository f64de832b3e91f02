"""Cutting a batch into slabs: that gives Ctrl-C, a progress bar and bounded memory."""

import sys
import time
from collections.abc import Iterator
from typing import Any

from gpattr._support.memory import BLOCK_VALUES

_SLAB_SECONDS = 0.1
#: Work shorter than this shows no bar, unless one was asked for.
_QUIET_SECONDS = 2.0


def slabs(
    n_points: int, unit: int, values_per_point: int, progress: bool | None
) -> Iterator[slice]:
    """Slices of about 0.1 s of the caller's work each, in multiples of `unit` points.

    `progress` of None shows a bar on long work when standard error is a terminal or a notebook.
    """
    most = max(1, BLOCK_VALUES // 4 // max(1, values_per_point) // unit)
    began = last = time.perf_counter()
    done, units, bar = 0, 1, None
    try:
        while done < n_points:
            if bar is None and (progress or (progress is None and last - began > _QUIET_SECONDS)):
                bar = _bar(n_points, done, always=bool(progress))
            rows = slice(done, min(done + units * unit, n_points))
            yield rows
            done, now = rows.stop, time.perf_counter()
            units = max(1, min(most, int(units * min(16, _SLAB_SECONDS / max(now - last, 1e-9)))))
            last = now
            if bar is not None:
                bar.update(rows.stop - rows.start)
    finally:
        if bar is not None:
            bar.close()


def _bar(total: int, done: int, always: bool) -> Any:
    from tqdm import tqdm

    hidden = False if always or "ipykernel" in sys.modules else None
    return tqdm(total=total, initial=done, unit=" points", unit_scale=True, disable=hidden)
