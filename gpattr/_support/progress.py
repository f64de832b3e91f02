"""The progress bar."""

import sys
import time
from typing import Any

#: Work shorter than this shows no bar, unless one was asked for.
QUIET_SECONDS = 2.0


class Progress:
    """A bar for a `with` block. `total` may be an estimate, or None.

    If `shown` is None, it appears only in a terminal or a notebook, and only after
    `QUIET_SECONDS` unless `at_once` is set.
    """

    def __init__(
        self, shown: bool | None, total: int | None, unit: str = "points", at_once: bool = False
    ) -> None:
        self._shown, self._total, self._unit = shown, total, unit
        self.done = 0
        self._due = time.perf_counter() + (0 if shown or at_once else QUIET_SECONDS)
        # Made only when it is due, since tqdm starts a thread and costs more than a small call.
        self._bar: Any = None

    @property
    def is_visible(self) -> bool:
        return self._bar is not None and not self._bar.disable

    def __enter__(self) -> "Progress":
        self.advance(0)
        return self

    def advance(self, count: int = 1) -> None:
        self.done += count
        if self._bar is not None:
            self._bar.total = self._total and max(self._total, self.done)
            self._bar.update(count)
        elif self._is_due():
            from tqdm import tqdm

            self._bar = tqdm(
                total=self._total,
                initial=self.done,
                # With None, tqdm shows the bar only in a terminal.
                disable=False if self._shown or "ipykernel" in sys.modules else None,
                unit=f" {self._unit}",
                unit_scale=self._unit in ("points", "rows", "pairs"),
            )

    def _is_due(self) -> bool:
        is_allowed = self._shown is None or self._shown
        return is_allowed and self.done != self._total and time.perf_counter() >= self._due

    def __exit__(self, failure: object, *_: object) -> None:
        if self._bar is not None:
            self._bar.total = self._bar.total if failure else self.done
            self._bar.close()
