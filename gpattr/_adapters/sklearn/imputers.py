"""Imputers, which are affine in a value and the indicator of its absence."""

from typing import Any

import numpy as np
from sklearn.impute import KNNImputer

from gpattr._adapters.sklearn.history import History
from gpattr._adapters.sklearn.parts import unsupported
from gpattr._adapters.sklearn.tracing import AffineForm, Case, Column, RawColumn, Trace, is_nan
from gpattr._support.checks import is_missing


def simple_imputer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    outputs: list[Column] = []
    for column, statistic in zip(columns, step.statistics_, strict=True):
        if is_nan(statistic) and not step.keep_empty_features:
            continue
        # A float32 or integer column is filled with the statistic rounded to its type.
        fill = np.array([statistic], object).astype(getattr(step, "_fill_dtype", object)).item()
        filled = _filled(step, column, fill)
        if isinstance(filled, RawColumn) and (rounded := _rounded_marker(step)) is not None:
            filled = RawColumn(filled.feature, (*filled.fills, (rounded, fill)))
            # Probe rows may be float64, in which only the marker itself matches.
            trace.stored_levels.setdefault(filled.feature, {})[rounded] = step.missing_values
        if step.strategy == "mean" and is_nan(step.missing_values):
            trace.note_means([trace.as_number(filled, statistic)], [statistic])
        outputs.append(filled)
    if not is_missing(step.missing_values):
        trace.reject_gaps(columns)
    if step.add_indicator:
        outputs += missing_indicator(step.indicator_, columns, trace)
    return outputs


def _rounded_marker(step: Any) -> float | None:
    """What a marker such as -999.9 is in a float32 column, if that is another number."""
    marker = step.missing_values
    if not isinstance(marker, float) or step._fit_dtype.kind != "f":
        return None
    held = np.array([marker], step._fit_dtype)
    return held.item() if (held == marker).all() and held.item() != marker else None


def _filled(step: Any, column: Column, fill: Any) -> Column:
    if isinstance(column, RawColumn):
        return RawColumn(column.feature, (*column.fills, (step.missing_values, fill)))
    marker = step.missing_values
    if is_missing(marker):
        if marker is None or len(column.features) > 1:
            return column
        gaps = [symbol for symbol, weight in column.terms.items() if is_nan(weight)]
    elif len(column.features) > 1 or column.value_cases:
        raise _unsupported_marker(step)
    else:
        gaps = [symbol for symbol in column.terms if column.value_for(symbol) == marker]
    terms = column.terms | dict.fromkeys(gaps, fill - column.constant)
    # A marker that is a number replaces a code, so the history starts again.
    history = column.history.filled(fill) if is_missing(marker) else History()
    return AffineForm(terms, column.constant, history)


def missing_indicator(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    if step.error_on_new:
        trace.reject_gaps(c for place, c in enumerate(columns) if place not in step.features_)
    return [_indicator(step, columns[place], trace) for place in step.features_]


def _indicator(step: Any, column: Column, trace: Trace) -> AffineForm:
    marker = step.missing_values
    if isinstance(column, AffineForm):
        if marker is None or not is_missing(marker):
            raise _unsupported_marker(step)
        return AffineForm(
            {symbol: 1.0 for symbol, weight in column.terms.items() if is_nan(weight)}
        )
    if not is_missing(marker):
        raise trace.marker_error(column.feature, marker)
    still_missing = is_missing(column.value_for(None if marker is None else np.nan))
    return AffineForm({(column.feature, Case.MISSING): 1.0} if still_missing else {})


def _unsupported_marker(step: Any) -> Exception:
    why = f"it has missing_values={step.missing_values!r} on a column that is used as a number"
    return unsupported(step, why, "Mark missing values with NaN, and refit.")


def model_based_imputer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    """KNNImputer and IterativeImputer leave complete rows alone. Other rows are refused."""
    if not is_nan(step.missing_values):
        raise _unsupported_marker(step)
    trace.reject_gaps(columns)
    forms = trace.as_numbers(columns)
    kept = step._valid_mask if isinstance(step, KNNImputer) else ~step._is_empty_feature
    if step.keep_empty_features and not kept.all():
        why = "it keeps a column that was empty in training"
        raise unsupported(step, why, "Drop that column, and refit.")
    outputs: list[Column] = [form for form, keep in zip(forms, kept, strict=True) if keep]
    if step.add_indicator:  # In a complete row, every indicator of a gap is 0.
        outputs += [AffineForm({}) for _ in step.indicator_.features_]
    return outputs
