"""How far from its training rows a model's answers still rest on them."""

from typing import Any

import numpy as np

from gpattr._background.centres import rows_at_centres
from gpattr._inputs.table import Table
from gpattr._inputs.training import column_ranges
from gpattr._posterior import Posterior
from gpattr._support.cache import Cache
from gpattr._support.types import Array

_reaches = Cache()


def points_for(posterior: Posterior, X: Any) -> Table:
    """The rows that a model is asked about, which know whether they lie outside its reach."""
    return Table(X, posterior.encoding, "X", posterior.takes_gaps, _known_reach(posterior))


def grid_for(posterior: Posterior, position: int, grid: Table) -> Table:
    """The same for a table of one feature's values."""
    reach, span = _known_reach(posterior), posterior.encoding.spans[position]
    table = Table(
        grid.values(), grid.encoding, "grid", reach=None if reach is None else reach[:, span]
    )
    table.check()
    return table


def _known_reach(posterior: Posterior) -> Array | None:
    return _reaches.get(posterior, None, lambda: _reach_of(posterior))


def _reach_of(posterior: Posterior) -> Array | None:
    """(2, E): each number's range, with as much again on either side. None if it is not known."""
    encoding = posterior.encoding
    if (ends := posterior.training_range) is None:
        if (known := rows_at_centres(posterior) or posterior.training_sample) is None:
            return None
        ends = column_ranges(known.rows)
        for feature, span in zip(encoding.features, encoding.spans, strict=True):
            if feature.accepts_gaps and (is_present := known.rows[:, span.stop - 1] < 0.5).any():
                ends[:, span] = column_ranges(known.rows[is_present, span])  # A gap holds 0.
    # A constant column has only its own size to go by.
    margins = np.where(ends[1] > ends[0], ends[1] - ends[0], np.maximum(np.abs(ends[0]), 1))
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        # Indicators cannot be far.
        margins[span.start + (0 if feature.levels else len(feature.all_warps)) : span.stop] = 1e308
    with np.errstate(over="ignore"):
        # Finite ends keep an infinite value from passing for one that is within them.
        return np.clip(ends + [[-1], [1]] * margins, -1e308, 1e308)
