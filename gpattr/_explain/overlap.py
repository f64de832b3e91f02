"""Telling whether a table holds rows that a model was fitted to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gpattr._background.centres import training_rows
from gpattr._posterior import Posterior
from gpattr._posterior.diagnostics import sample_of
from gpattr._support.types import Array

#: Rows this many standard deviations apart are equal, even after rounding to float32.
_EQUAL = 1e-5
#: A file may hold training rows with fewer digits. As shares of the usual gap between centres:
#: one new row is seldom as near to a centre as the first, nor are most of them as the second.
_ONE_ROW, _MOST_ROWS = 0.01, 0.15


class Overlap(NamedTuple):
    #: For each row, whether the model is known to have been fitted to its features.
    is_seen: NDArray[np.bool_]
    #: Whether the model keeps all its training rows, so that the other rows are surely new.
    is_complete: bool
    #: Whether most of the table is training rows, or most training rows are in the table.
    is_training_table: bool


def find_overlap(posterior: Posterior, encoded: Array) -> Overlap:
    is_seen, is_training_table = np.zeros(len(encoded), bool), False
    has_gap = np.isnan(encoded).any(axis=1)
    if has_gap.any():
        # A fit keeps such a row with its gaps filled, so nothing shows whether it has seen it.
        known = find_overlap(posterior, encoded[~has_gap]) if not has_gap.all() else None
        is_seen[~has_gap] = known.is_seen if known else False
        is_new = known is not None and known.is_complete and not is_seen.any()
        return Overlap(is_seen, is_new, known is not None and known.is_training_table)
    for component in posterior.components:
        if len(centres := np.unique(component.basis.centres, axis=0)):
            is_centre, is_mostly = _match(centres, component.to_inputs(encoded))
            is_seen, is_training_table = is_seen | is_centre, is_training_table or is_mostly
    is_complete = training_rows(posterior) is not None
    if not is_complete and posterior.training_mean is not None:
        gaps = np.abs(encoded.mean(axis=0) - posterior.training_mean)
        is_training_table |= (gaps <= 1e-9 * np.abs(encoded).max(axis=0)).all()
    return Overlap(is_seen, is_complete, bool(is_training_table))


def _match(centres: Array, points: Array) -> tuple[NDArray[np.bool_], bool]:
    """Which points are centres, and whether either set is mostly in the other."""
    origin, scale = centres[0], np.where(np.ptp(centres, axis=0) > 0, centres.std(axis=0), 1)
    tree = KDTree((centres - origin) / scale)
    gap = np.median(tree.query(sample_of(tree.data, 200), k=[2])[0]) if len(centres) > 1 else 0
    reach = max(_MOST_ROWS * gap, _EQUAL)
    distances, nearest = tree.query((points - origin) / scale, distance_upper_bound=reach)
    share_found = len(set(nearest[distances < _EQUAL])) / len(centres)
    is_mostly = max(np.mean(distances < reach), share_found) >= 0.5
    return distances < max(_ONE_ROW * gap, _EQUAL), is_mostly
