"""Encoders of categories. Each is a table of its levels, read from its own `transform`."""

from typing import Any

import numpy as np
from sklearn.preprocessing import OneHotEncoder

from gpattr._adapters.sklearn.parts import as_frame, dense, sklearn_class, unsupported
from gpattr._adapters.sklearn.tracing import AffineForm, Case, Column, RawColumn, Trace, is_nan
from gpattr._support.checks import is_missing, is_number
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


def category_encoder(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    outputs: list[Column] = []
    for column, stored, table in zip(columns, step.categories_, _tables(step), strict=True):
        known = _plain(stored)
        outputs += encode_levels(step, column, known, table, trace)
        feature, _ = _values_seen(step, column, known, trace)
        if stored.dtype.kind in "mM":
            others = {Case.OTHER: unknown_level(stored), Case.MISSING: stored.dtype.type("NaT")}
            trace.stored_levels[feature] = dict(zip(known, stored, strict=True)) | others
        elif gaps := [v for v in known if type(v).__name__ == "NaTType"]:
            trace.stored_levels[feature] = {Case.MISSING: gaps[0]}
        are_numbers = all(is_number(v) and not isinstance(v, bool) for v in known if v is not None)
        are_labels = stored.dtype.kind in "OUS" and not are_numbers
        # NaN and None differ only to an imputer, or to an encoder that takes one for unknown.
        if (
            are_labels
            and isinstance(column, RawColumn)
            and (column.fills or len(table) > len(known))
        ):
            trace.tells_gaps_apart.add(feature)
    return outputs


def encode_levels(
    step: Any, column: Column, known: list[Any], table: Array, trace: Trace
) -> list[AffineForm]:
    """`table` has a row of codes for each `known` level, and may have one more for any other."""
    feature, values = _values_seen(step, column, known, trace)
    places = {_key(level): place for place, level in enumerate(known)}
    forms = [AffineForm({}) for _ in range(table.shape[1])]
    for case, value in values.items():
        place = places.get(_key(value), len(known))
        if place == len(table):
            trace.rejected.add((feature, case))
            continue
        for output in np.flatnonzero(table[place]):
            forms[output].terms[feature, case] = table[place, output]
    return forms


def _plain(levels: np.ndarray) -> list[Any]:
    """The levels as Python values, except for times that would lose their nanoseconds."""
    if levels.dtype.kind not in "mM":
        return levels.tolist()
    pairs = zip(levels, levels.astype(f"{levels.dtype.kind}8[us]"), strict=True)
    return [
        coarse.item() if np.isnat(level) or coarse == level else level for level, coarse in pairs
    ]


def _key(level: Any) -> Any:
    """NaN is not equal to itself, so it cannot be looked up."""
    return Case.MISSING if level is not None and is_missing(level) else level


def unknown_level(levels: Any) -> Any:
    """A value that is none of `levels`, and of their type if they are numbers."""
    present = [level for level in levels if not is_missing(level)]
    if present and isinstance(present[0], np.timedelta64):
        return max(present) + 1
    if present and all(map(is_number, present)):
        return 2 * max(abs(level + 0) for level in present) + 1
    return "?" + max(map(str, present), key=len, default="")


def _tables(step: Any) -> list[Array]:
    """For each column, the code of each level, and last that of an unknown one if it has one."""
    sizes = [len(known) for known in step.categories_]
    what = f"The table of an encoder with {sum(sizes):,} levels"
    one_hot = sklearn_class(step) is OneHotEncoder
    require_memory(2 * max(sizes) * (sum(sizes) if one_hot else len(sizes)), what, "Merge levels.")
    # Row i holds each column's i-th level; a column that has run out holds an unknown one.
    n_unknown = 0 if getattr(step, "handle_unknown", None) == "error" else 1
    rows = np.empty((max(sizes) + n_unknown, len(sizes)), dtype=object)
    for place, known in enumerate(step.categories_):
        rows[:, place] = unknown_level(known) if n_unknown else known[0]
        rows[: len(known), place] = list(known)
    codes = dense(step.transform(as_frame(dict(enumerate(rows.T)))))
    widths = step._n_features_outs if one_hot else [codes.shape[1] // len(sizes)] * len(sizes)
    blocks = np.split(codes, np.cumsum(widths)[:-1], axis=1)
    return [block[: size + n_unknown] for block, size in zip(blocks, sizes, strict=True)]


def _values_seen(step: Any, column: Column, known: Any, trace: Trace) -> tuple[int, dict[Any, Any]]:
    """The feature behind `column`, and what reaches the encoder in each of its cases."""
    if isinstance(column, RawColumn):
        return column.feature, _raw_values(step, column, known, trace)
    if not column.terms:
        why = "one of its columns is constant after an earlier step"
        raise unsupported(step, why, "Drop that column, and refit.")
    feature, *others = column.features
    if others or feature not in trace.levels or column.value_cases:
        why = f"it encodes a number that an earlier step computed from {trace.names[feature]!r}"
        raise unsupported(step, why, "Encode the column before any arithmetic, and refit.")
    cases = [*trace.levels[feature], Case.MISSING, Case.OTHER]
    return feature, {case: column.value_for((feature, case)) for case in cases}


def _raw_values(step: Any, column: RawColumn, known: Any, trace: Trace) -> dict[Any, Any]:
    feature = column.feature
    markers = [marker for marker, _ in column.fills]
    levels = list(dict.fromkeys(v for v in known + markers if not is_missing(v)))
    if set(trace.levels.setdefault(feature, levels)) != set(levels):
        why = f"another encoder has other levels for column {trace.names[feature]!r}"
        raise unsupported(step, why, "Give both the same categories, and refit.")
    if any(value is None for value in known + markers):
        trace.gap_is_none.add(feature)
        if any(map(is_nan, known)):
            # The encoder tells None from NaN, and a table's missing value is both.
            trace.rejected.add((feature, Case.MISSING))
    gap = None if feature in trace.gap_is_none else np.nan
    values = {level: column.value_for(level) for level in levels}
    return values | {Case.MISSING: column.value_for(gap), Case.OTHER: Case.OTHER}
