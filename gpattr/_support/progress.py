"""The progress bar."""

import sys
import time
from typing import Any

#: Work shorter than this shows no bar, unless one was asked for.
QUIET_SECONDS = 2.0


class Progress:
    """If `shown` is None, a bar appears in a terminal or a notebook: on long work, or `at_once`.

    `total` may be an estimate, or None.
    """

    def __init__(
        self, shown: bool | None, total: int | None, unit: str = "points", at_once: bool = False
    ) -> None:
        self._shown, self._total, self._unit, self.done = shown, total, unit, 0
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
        elif (self._shown or self._shown is None) and self.done != self._total:
            self._open_if_due()

    def _open_if_due(self) -> None:
        if time.perf_counter() >= self._due:
            from tqdm import tqdm

            hidden = False if self._shown or "ipykernel" in sys.modules else None
            units = {
                "unit": f" {self._unit}",
                "unit_scale": self._unit in ("points", "rows", "pairs"),
            }
            self._bar = tqdm(total=self._total, initial=self.done, disable=hidden, **units)

    def __exit__(self, failure: object, *_: object) -> None:
        if self._bar is not None:
            self._bar.total = self._bar.total if failure else self.done
            self._bar.close()
