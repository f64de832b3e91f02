"""A prediction as the base value plus its attributions, unless that sum would lose its digits."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpattr._posterior import Mixture
from gpattr._support.cache import Cache
from gpattr._support.errors import RoundingWarning, warn
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array

#: A sum that is this many times smaller than one of its terms has lost four digits.
MOST_CANCELLATION = 1e4
_typical_sizes = Cache()


def typical_size(model: Mixture) -> float:
    """Cached, since nearly every large batch asks for it."""
    return _typical_sizes.get(model, None, single_threaded_blas()(model.typical_size))


def prediction_from_sums(
    model: Mixture, predict: Callable[[Array], Array], points: Array, base_value: Any, mean: Array
) -> Array:
    """`mean` has the attributions (P, G). Where they cancel, the model itself is asked."""
    # Several times faster than sum(axis=1) on short rows.
    prediction = base_value + np.einsum("pi->p", mean)
    limit = MOST_CANCELLATION * np.abs(prediction)
    # A bound for the whole batch clears nearly every row, far faster than each row's own.
    rows = np.flatnonzero(limit < max(mean.max(), -mean.min()))
    if not len(rows):
        return prediction
    # Some rows merely predict nearly zero, as a GP with a zero mean does far from its data.
    typical = typical_size(model)
    limit = np.maximum(limit[rows], MOST_CANCELLATION * typical)
    rows = rows[limit < np.abs(mean[rows]).max(axis=1)]
    if not len(rows):
        return prediction
    with single_threaded_blas():
        direct = predict(points[rows])
    if (np.abs(prediction[rows] - direct) > 1e-3 * (np.abs(direct) + typical)).any():
        warn(
            "Some attributions are so much larger than their prediction that rounding decides "
            "their sum. The prediction is right, and is not that sum. Choose a baseline nearer "
            "the data.",
            RoundingWarning,
        )
    prediction[rows] = direct
    return prediction
