"""QuantileTransformer, which jumps at a value that training rows share.

The model's own steps take that value exactly to the jump, where a miss by one bit changes the
result by half the jump. So each jump becomes a narrow plateau, over all that they take there.
"""

from typing import Any

import numpy as np
from scipy import special

from gpattr._adapters.sklearn.parts import dense, unsupported
from gpattr._adapters.sklearn.routes import Route, fits, one_column
from gpattr._adapters.sklearn.ties import (
    Arrivals,
    Ties,
    arrivals,
    require_no_projected_ties,
    ties_among,
)
from gpattr._adapters.sklearn.tracing import Form, Trace, Undecided
from gpattr._posterior.warps import Warp, snapping_distance
from gpattr._support.types import Array, Indices

#: Results that differ by more than this do so by a jump, and not by rounding.
_JUMP = 1e-4


def quantile_warps(step: Any, forms: list[Form], trace: Trace) -> list[Warp]:
    if not np.isfinite(step.quantiles_).all():
        raise unsupported(step, "a column was empty in training", "Drop that column, and refit.")
    kind = "normal_quantile" if step.output_distribution == "normal" else "quantile"
    knots, shares = dense(step.quantiles_.T), dense(step.references_)
    ties = [ties_among(column, shares) for column in knots]
    may_be_float32 = fits(knots[:, [0, -1]], np.float32) and not any(
        np.float64 in form.route.recorded for form in forms
    )
    dtype = np.float32 if id(step) in trace.float32_steps else np.float64
    warps, question = [], Undecided(step)
    for place, (form, column, tied) in enumerate(zip(forms, knots, ties, strict=True)):
        plain = Warp().then(kind, *column, *shares)
        require_no_projected_ties(step, column, form.route)
        # With a normal output the ends are as steep as jumps.
        jumps = np.flatnonzero((tied.last > tied.first) | (kind == "normal_quantile"))
        if not len(jumps):
            warps.append(plain)
            continue
        found, own = arrivals(step, form, tied, jumps, trace), one_column(step, place)
        results = dense(own(found.own.astype(dtype)))
        misses = [np.abs(plain(edge) - results) > 1e-6 for edge in (found.low, found.high)]
        moved = jumps[np.logical_or(*misses)[jumps]]
        heights = special.ndtr(results) if kind == "normal_quantile" else results
        table = _with_plateaus(column, shares, tied, found, moved, heights)
        warps.append(Warp().then(kind, *table.ravel()))
        if is_open := may_be_float32 and _depends_on_dtype(own, found.own):
            question.features.update(form.features)
            both = [own(column), own(column.astype(np.float32))]
            question.results[id(warps[-1].steps[0])] = dense(both)
        own_dtype = dtype if is_open and not form.route.steps else found.dtype
        trace.note_jumps(form, _probes(found, form.route), own_dtype)
    if question.results:
        trace.undecided.append(question)
    return warps


def _probes(found: Arrivals, route: Route) -> Array:
    """The ties, and values well between them: near an end a float32's normal quantile is coarse."""
    starts = np.unique(found.starts[route.takes(found.starts) & (abs(found.starts) < 1e30)])
    if found.dtype is np.float64:
        return starts
    between = np.ravel(starts[:-1] + np.diff(starts) * [[0.27], [0.61]])
    return np.r_[starts, between] if found.dtype or not route.steps else between


def _depends_on_dtype(own: Any, values: Array) -> bool:
    """scikit-learn knows an end by x ± 1e-7, which in float32 is x itself from 2 on."""
    ends = values[[0, -1]]
    return bool(np.abs(own(ends.astype(np.float32)) - own(ends)).max() > _JUMP)


def _with_plateaus(
    knots: Array,
    shares: Array,
    ties: Ties,
    found: Arrivals,
    moved: Indices,
    heights: Array,
) -> Array:
    """The knots and their shares, where each tie in `moved` gives the model's own result."""
    # A plateau's edges are repeated knots too, and its inside must be out of their reach.
    counts = np.ones(len(knots), dtype=int)
    for tie in moved:
        counts[ties.first[tie] : ties.last[tie] + 1] = 0
        counts[ties.first[tie]] = 4
    room = 4 * snapping_distance(ties.values, np.repeat(knots, counts))
    pieces: list[Any] = []
    done = 0
    for tie in moved:
        first, last = ties.first[tie], ties.last[tie]
        low, high = found.low[tie] - room[tie], found.high[tie] + room[tie]
        height = np.clip(heights[tie], shares[first], shares[last])
        plateau = [[low, low, high, high], [shares[first], height, height, shares[last]]]
        pieces += [[np.minimum(knots[done:first], low), shares[done:first]], plateau]
        if height > 0 and not first:
            # The warp is 0 within 1e-7 of its first knot, and 1 within that of its last.
            pieces.insert(0, [[low - 1e-6 * (1 + abs(low))], [0.0]])
        if height < 1 and last == len(knots) - 1:
            pieces.append([[high + 1e-6 * (1 + abs(high))], [1.0]])
        done = last + 1
    table = np.hstack([*pieces, [knots[done:], shares[done:]]])
    return np.maximum.accumulate(table, axis=1) if len(moved) else table
