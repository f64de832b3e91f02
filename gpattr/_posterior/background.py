"""The weighted rows that a model is explained against by default."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpattr._posterior.c_order import COrdered
from gpattr._support.types import Array

TRAINING_TABLE = "training table"


@dataclass(frozen=True, eq=False)
class Background(COrdered):
    rows: Array  # (M, E), encoded
    weights: Array  # (M,), positive and summing to 1
    #: What the rows summarise: the training table, or a stand-in such as "inducing points".
    stands_for: str = TRAINING_TABLE

    @classmethod
    def of(cls, rows: Array, stands_for: str = TRAINING_TABLE) -> "Background":
        """With equal weights."""
        return cls(rows, np.full(len(rows), 1 / len(rows)), stands_for)


def pooled(backgrounds: list[Background | None]) -> Background | None:
    """The rows of all those that are not None, with the same total weight for each."""
    found = [background for background in backgrounds if background is not None]
    if not found:
        return None
    return Background(
        np.vstack([background.rows for background in found]),
        np.concatenate([background.weights for background in found]) / len(found),
        " and ".join(dict.fromkeys(background.stands_for for background in found)),
    )


class DeferredBackground:
    """A background chosen on first use, so that a model which never needs it does not pay."""

    def __init__(self, choose: Callable[[], Background | None]) -> None:
        self._choose: Callable[[], Background | None] | None = choose
        self._chosen: Background | None = None

    def get(self) -> Background | None:
        # Threads that arrive together all choose the same rows, so this needs no lock.
        if (choose := self._choose) is not None:
            self._chosen = choose()
            self._choose = None  # That frees the training rows.
        return self._chosen
