"""Made-up rows that resemble a table, for a model that must hold none of its rows."""

import numpy as np
from scipy.spatial.distance import cdist

from gpattr._posterior import Encoding
from gpattr._support.types import Array, Indices

_NEIGHBOURS = 5


def blended(rows: Array, around: Indices, encoding: Encoding) -> Array:
    """The mean of the nearest few of the distinct `rows`, around each of these positions."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    stds = np.where(high > low, rows.std(axis=0), 1)
    scaled = (rows - low) / stds
    nearest = np.argsort(cdist(scaled[around], scaled), axis=1, kind="stable")[:, :_NEIGHBOURS]
    means = rows[nearest].mean(axis=1)

    # Averaging shrinks the table, so its numbers are spread out again.
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        if feature.levels is None and not feature.ignored:
            j, own = span.start, means[:, span.start]
            if own.std() > 1e-6 * (high[j] - low[j]) > 0:
                own = rows[:, j].mean() + (own - own.mean()) * stds[j] / own.std()
            means[:, j] = np.clip(own, low[j], high[j])
            means[:, span] = feature.completed(means[:, span], np.arange(feature.width) == 0)

    # On a grid, the mean of a row's neighbours can be that row.
    is_new = cdist((means - low) / stds, scaled).min(axis=1) > 1e-6
    return means[is_new] if is_new.any() else rows.mean(axis=0, keepdims=True)
