"""The check that every adapter ends with."""

from typing import Any

import numpy as np

from gpattr._support.errors import UnsupportedModelError


def require_match(what: str, rebuilt: Any, own: Any, tolerance: Any) -> None:
    """Refuse a model whose `what` at the probe points is not the rebuilt one. NaN fails."""
    gap = np.abs(np.asarray(rebuilt) - np.asarray(own))
    if not np.all(gap <= tolerance):
        raise UnsupportedModelError(
            f"The model does something that gpattr cannot see: rebuilt from its parts, its {what} "
            f"is off by {np.max(gap):.3g} at probe points. Look for a custom forward(), "
            "predict() or transform, and move it out of the model."
        )
