"""QuantileTransformer, which jumps at a value that training rows share.

The model's own steps take that value exactly to the jump, where a miss by one bit changes the
result by half the jump. So each jump becomes a narrow plateau, which covers whatever gpattr's
arithmetic makes of such a value.
"""

from typing import Any

import numpy as np
from scipy import special

from gpattr._adapters.sklearn.history import History, is_exact_in, one_column
from gpattr._adapters.sklearn.parts import dense, unsupported
from gpattr._adapters.sklearn.tied_values import (
    TiedKnots,
    TieSources,
    require_no_projected_ties,
    sources_of,
    ties_among,
)
from gpattr._adapters.sklearn.tracing import AffineForm, Trace, UnknownDtype
from gpattr._posterior.warps import Warp, snapping_distance
from gpattr._support.types import Array, Indices

#: Results that differ by more than this do so by a jump, and not by rounding.
_JUMP = 1e-4


def quantile_warps(step: Any, forms: list[AffineForm], trace: Trace) -> list[Warp]:
    if not np.isfinite(step.quantiles_).all():
        raise unsupported(step, "a column was empty in training", "Drop that column, and refit.")
    kind = "normal_quantile" if step.output_distribution == "normal" else "quantile"
    knots, shares = dense(step.quantiles_.T), dense(step.references_)
    ties = [ties_among(column, shares) for column in knots]
    may_be_float32 = is_exact_in(knots[:, [0, -1]], np.float32) and not any(
        np.float64 in form.history.recorded_dtypes for form in forms
    )
    dtype = np.float32 if id(step) in trace.float32_steps else np.float64
    warps, unknown = [], UnknownDtype(step)
    for place, (form, column, tied) in enumerate(zip(forms, knots, ties, strict=True)):
        plain = Warp().then(kind, *column, *shares)
        require_no_projected_ties(step, column, form.history)
        # With a normal output the ends are as steep as jumps.
        jumps = np.flatnonzero((tied.last > tied.first) | (kind == "normal_quantile"))
        if not len(jumps):
            warps.append(plain)
            continue
        found = sources_of(step, form, tied, jumps, trace)
        own = one_column(step, place)
        results = dense(own(found.own.astype(dtype)))
        misses = [np.abs(plain(edge) - results) > 1e-6 for edge in (found.low, found.high)]
        missed = jumps[np.logical_or(*misses)[jumps]]
        heights = special.ndtr(results) if kind == "normal_quantile" else results
        table = _with_plateaus(column, shares, tied, found, missed, heights)
        warps.append(Warp().then(kind, *table.ravel()))
        if is_unknown := may_be_float32 and _depends_on_dtype(own, found.own):
            unknown.features.update(form.features)
            both = [own(column), own(column.astype(np.float32))]
            unknown.results[id(warps[-1].steps[0])] = dense(both)
        own_dtype = dtype if is_unknown and not form.history.steps else found.dtype
        trace.note_jumps(form, _probes(found, form.history), own_dtype)
    if unknown.results:
        trace.unknown_dtypes.append(unknown)
    return warps


def _probes(found: TieSources, history: History) -> Array:
    """Values to check: the ties, and others far from any, since float32 is coarse beside one."""
    starts = np.unique(found.starts[history.takes(found.starts) & (abs(found.starts) < 1e30)])
    if found.dtype is np.float64:
        return starts
    between = np.ravel(starts[:-1] + np.diff(starts) * [[0.27], [0.61]])
    return np.r_[starts, between] if found.dtype or not history.steps else between


def _depends_on_dtype(own: Any, values: Array) -> bool:
    """scikit-learn tests for an end with x ± 1e-7, which in float32 is x itself from 2 on."""
    ends = values[[0, -1]]
    return bool(np.abs(own(ends.astype(np.float32)) - own(ends)).max() > _JUMP)


def _with_plateaus(
    knots: Array, shares: Array, ties: TiedKnots, found: TieSources, missed: Indices, heights: Array
) -> Array:
    """The knots and their shares, where each tie in `missed` gives the model's own result."""
    # A plateau's edges are repeated knots too, and must not snap the values inside it.
    counts = np.ones(len(knots), dtype=int)
    for tie in missed:
        counts[ties.first[tie] : ties.last[tie] + 1] = 0
        counts[ties.first[tie]] = 4
    room = 4 * snapping_distance(ties.values, np.repeat(knots, counts))
    pieces: list[Any] = []
    done = 0
    for tie in missed:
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
    return np.maximum.accumulate(table, axis=1) if len(missed) else table
