"""Comparing a rebuilt model with the user's own on made-up rows, as every adapter does."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

LOOK_FOR_CUSTOM_CODE = (
    "Look for a custom forward(), predict() or transform, and move it out of the model."
)

#: Warning filters and libraries' settings are process-wide. Two threads that changed them at once
#: would each restore the other's values.
_GLOBAL_SETTINGS = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """One thread at a time, without warnings: they would be about rows that the user never sees."""
    with _GLOBAL_SETTINGS, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


@contextmanager
def running(what: str) -> Iterator[None]:
    """Run the model's own code, which may raise anything, and refuse the model if it does."""
    try:
        yield
    except (UnsupportedModelError, MemoryError):
        raise
    except Exception as error:
        raise UnsupportedModelError(
            f"{what} failed while gpattr was checking the model ({type(error).__name__}: {error}). "
            "Check that the model can predict from one table or tensor of float64 rows."
        ) from error


def points_near(rows: Array, distances: Array) -> tuple[Array, Array]:
    """For each distance, in stds of `rows`: a point about that far from some row, and that row."""
    rng = np.random.default_rng(0)
    spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)
    starts = rows[rng.integers(len(rows), size=len(distances))]
    return starts + distances[:, None] * spread * rng.normal(size=starts.shape), starts


def require_match(
    what: str, rebuilt: Array, own: Array, tolerance: Any, advice: str = LOOK_FOR_CUSTOM_CODE
) -> None:
    """Refuse a model whose own `what`, such as its mean, is not the rebuilt one. NaN fails."""
    gap = np.abs(rebuilt - own)
    if not np.all(gap <= tolerance):
        raise UnsupportedModelError(
            f"gpattr rebuilt the model from its parts, but its {what} is off by {np.max(gap):.3g} "
            f"on rows made up to check it. {advice}"
        )
