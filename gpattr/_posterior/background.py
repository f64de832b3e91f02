"""Weighted rows that stand for a training table: a default background, or a larger sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpattr._posterior.c_order import COrdered
from gpattr._support.types import Array

TRAINING_TABLE, SEARCH_SPACE = "training table", "search space"


@dataclass(frozen=True, eq=False)
class Background(COrdered):
    rows: Array  # (M, E), encoded
    weights: Array  # (M,), positive and summing to 1
    #: What the rows summarise: the training table, or a stand-in such as "inducing points".
    stands_for: str = TRAINING_TABLE
    #: How many rows of that they are worth as evidence, or 0 if that is not known.
    n_rows: int = 0

    @classmethod
    def of(cls, rows: Array, stands_for: str = TRAINING_TABLE) -> "Background":
        """With equal weights."""
        return cls(rows, np.full(len(rows), 1 / len(rows)), stands_for, len(rows))

    def thinned(self, count: int, keys: Array | None = None) -> "Background":
        """At most `count` rows, at even steps through the weights, in the order of `keys`."""
        if len(self.rows) <= count:
            return self
        order = np.arange(len(self.rows)) if keys is None else np.argsort(keys, kind="stable")
        steps = np.searchsorted(np.cumsum(self.weights[order]), (np.arange(count) + 0.5) / count)
        positions, counts = np.unique(order[steps], return_counts=True)
        n_rows = min(self.n_rows, count)
        return Background(self.rows[positions], counts / count, self.stands_for, n_rows)


def pooled(backgrounds: list[Background | None]) -> Background | None:
    """The rows of all those that are not None, with the same total weight for each."""
    found = [background for background in backgrounds if background is not None]
    if not found:
        return None
    return Background(
        np.vstack([background.rows for background in found]),
        np.concatenate([background.weights for background in found]) / len(found),
        " and ".join(dict.fromkeys(background.stands_for for background in found)),
        # They are most often the same table again.
        max(background.n_rows for background in found),
    )


class DeferredBackground:
    """Rows that are chosen on first use, so that a model which never needs them does not pay."""

    def __init__(self, choose: Callable[[], Background | None]) -> None:
        self._choose: Callable[[], Background | None] | None = choose
        self._chosen: Background | None = None

    def get(self) -> Background | None:
        # Threads that arrive together all choose the same rows, so this needs no lock.
        if (choose := self._choose) is not None:
            self._chosen = choose()
            self._choose = None  # That frees the training rows.
        return self._chosen


def chosen(held: Background | DeferredBackground | None) -> Background | None:
    return held.get() if isinstance(held, DeferredBackground) else held
