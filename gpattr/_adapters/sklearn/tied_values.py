"""The values at which a quantile map jumps, and which of the user's values reach them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._adapters.sklearn.history import Dtypes, History, is_exact_in, shows_rounding
from gpattr._adapters.sklearn.parts import dense, unsupported
from gpattr._adapters.sklearn.tracing import AffineForm, Trace
from gpattr._support.types import Array, Indices


@dataclass(frozen=True)
class TiedKnots:
    """One column's runs of equal knots, and its two ends. Each is a value of a training row."""

    #: The positions of each run's first and last knot.
    first: Indices
    last: Indices
    values: Array
    #: The least and greatest knot of each run.
    low: Array
    high: Array


@dataclass(frozen=True)
class TieSources:
    """Which of the user's values the earlier steps take to each tie."""

    #: For each tie, one such value, or NaN.
    starts: Array
    #: What the model's own steps make of that.
    own: Array
    #: The least and greatest that gpattr's arithmetic makes of any such value.
    low: Array
    high: Array
    #: Their dtype. None if there are no steps, or the ties do not tell.
    dtype: Any


def ties_among(knots: Array, shares: Array) -> TiedKnots:
    # A percentile's position is rounded, so a run's outer knots may drift towards their neighbours.
    gaps = np.r_[0, np.abs(np.diff(knots)), 0]
    slack = 1e-12 * np.maximum(gaps[:-1], gaps[1:])
    is_apart = gaps[1:-1] > np.maximum(slack[:-1], slack[1:])
    first, last = np.flatnonzero(np.r_[True, is_apart]), np.flatnonzero(np.r_[is_apart, True])
    kept = (last > first) | (first == 0) | (last == len(knots) - 1)
    first, last = first[kept], last[kept]
    # A pair has no inner knot, so undo the drift. Positions went through percents and back.
    drift = np.maximum(first - shares[first] * 100 / 100 * (len(knots) - 1), 0) * gaps[first]
    is_pair = (last == first + 1) & (knots[first] != knots[last])
    values = np.where(is_pair, knots[first] + drift, knots[(first + last) // 2])
    low, high = np.minimum(knots[first], knots[last]), np.maximum(knots[first], knots[last])
    return TiedKnots(first, last, np.clip(values, low, high), low, high)


def sources_of(
    step: Any, form: AffineForm, ties: TiedKnots, jumps: Indices, trace: Trace
) -> TieSources:
    history = form.history
    if not np.ptp(ties.values) and _is_saturated(history, ties.values[0]):
        why = f"the steps before it round every value of {_name(form, trace)} to one number"
        raise unsupported(step, why, "Subtract an offset from that column, and refit.")
    attempts = (_in_dtypes(history, ties, dtypes) for dtypes in history.low_precisions())
    found = next(filter(None, attempts), None)
    is_rounded = found is not None
    if found is None:
        # Float32 numbers may also have passed every step in float64.
        all_float64 = (np.float64,) * len(history.steps)
        seems_float32 = bool(history.recorded_dtypes - {np.float64}) or shows_rounding(ties.values)
        if seems_float32 or history.is_mixed:
            is_rounded = _in_dtypes(history, ties, all_float64) is not None
        if seems_float32 and not is_rounded:
            raise unsupported(
                step,
                f"it jumps at values of {_name(form, trace)} that the steps before it round in "
                "float32, and those steps no longer lead there",
                "Fit the whole pipeline again, on X.astype('float64').",
            )
        found = _in_float64(history, ties)
    # Products of whole numbers are exact.
    is_inexact = is_rounded and shows_rounding(found.starts[jumps][~np.isnan(found.starts[jumps])])
    if history.projected_in is np.float32 or (history.is_mixed and is_inexact):
        raise _jumps_after_mixing(step, "Convert X from float32 to float64, and refit.")
    return found


def require_no_projected_ties(step: Any, knots: Array, history: History) -> None:
    """How a projection rounds a row depends on the other rows, so no value reliably hits a tie."""
    if history.projected_in is not None:
        rounding = np.finfo(history.projected_in).eps * np.abs(knots).max()
        if np.any(knots[3:] - knots[:-3] <= rounding):
            raise _jumps_after_mixing(step, "Place it ahead of that step, and refit.")


def _is_saturated(history: History, value: float) -> bool:
    """Whether every large number gives `value`, as under Box-Cox with a very negative power."""
    far = history.warp(np.array([1e10, 1e20]))
    return bool(np.all(np.abs(far - value) <= 1e-6 * (1 + abs(value))))


def _jumps_after_mixing(step: Any, remedy: str) -> Exception:
    why = (
        "it jumps at repeated or extreme values of columns that an earlier step has combined, so "
        "that step's rounding decides the model's predictions there"
    )
    return unsupported(step, why, remedy)


def _name(form: AffineForm, trace: Trace) -> str:
    return " and ".join(repr(trace.names[feature]) for feature in sorted(form.features)[:2])


def _in_dtypes(history: History, ties: TiedKnots, dtypes: Dtypes) -> TieSources | None:
    """None unless, in these dtypes, some float32 or float16 number reaches each of the ties."""
    start = np.float16 if np.float16 in dtypes else np.float32
    end = dtypes[-1] if dtypes else start
    if not is_exact_in(ties.values[[0, -1]], end):
        return None
    slack = 1e-13 * np.abs(ties.values)
    first, last = history.preimage(ties.low - slack, ties.high + slack, dtypes, start)
    own_gap = history.run(np.array([np.nan]), dtypes)
    is_hit = first <= last
    is_gap = (ties.low - slack <= own_gap) & (own_gap <= ties.high + slack)
    if not np.all(is_hit | is_gap):
        return None
    near = dense(start(_between(history.warp.inverse(ties.values), first, last)))
    is_whole = (first <= np.round(near)) & (np.round(near) <= last) & (abs(last - first) < 0.1)
    starts = np.where(is_hit, np.where(is_whole, np.round(near), near), np.nan)
    # Half way to the next numbers, so that 0.1 counts as the float32 that it rounds to.
    inner = np.array([first, last])
    outer = dense(np.nextafter(inner.astype(start), np.array([[-np.inf], [np.inf]], start)))
    edges = history.warp(np.vstack([inner, (inner + outer) / 2]))
    edges = np.vstack([np.where(is_hit, edges, np.nan), np.where(is_gap, history.gap, np.nan)])
    # The flat end of an earlier quantile map is reached in any dtype.
    tells_dtype = is_hit & (np.maximum(-first, last) < np.finfo(start).max)
    rounded = history.run(starts[tells_dtype], dtypes[: dtypes.count(start)])
    is_sure = start in history.recorded_dtypes or shows_rounding(rounded, start)
    if not is_sure and start is np.float16:
        return None
    if not is_sure:  # log10(0.001) is -3 in either dtype.
        edges = np.vstack([edges, ties.values])
    low, high = np.nanmin(edges, axis=0), np.nanmax(edges, axis=0)
    return TieSources(starts, history.run(starts, dtypes), low, high, start if is_sure else None)


def _in_float64(history: History, ties: TiedKnots) -> TieSources:
    if not history.steps:
        return TieSources(ties.values, ties.values, ties.values, ties.values, None)
    dtypes = (np.float64,) * len(history.steps)
    first, last = history.preimage(ties.values, ties.values, dtypes, np.float64)
    nearest = _between(history.warp.inverse(ties.values), first, last)
    starts = np.where(first <= last, nearest, np.nan)
    # The rebuilt model orders its arithmetic differently again, so leave room for that.
    room = 8 * np.spacing(np.abs([first, last])) * [[-1], [1]]
    edges = np.vstack([history.warp(np.array([first, last]) + room), ties.low, ties.high])
    low, high = np.nanmin(edges, axis=0), np.nanmax(edges, axis=0)
    return TieSources(starts, ties.values, low, high, np.float64)


def _between(values: Array, first: Array, last: Array) -> Array:
    """As `np.clip`, but a NaN becomes `first`."""
    return np.fmin(np.fmax(values, first), last)
