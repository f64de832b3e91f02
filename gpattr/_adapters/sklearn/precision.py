"""Finding which steps were fitted in float32, where that changes their results by a jump.

Few steps record their dtype, so it is inferred from the numbers that later steps have stored.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gpattr._adapters.sklearn.estimators import Estimator
from gpattr._adapters.sklearn.history import shows_rounding
from gpattr._adapters.sklearn.parts import unsupported
from gpattr._adapters.sklearn.tracing import AffineForm, Trace, UnknownDtype
from gpattr._adapters.sklearn.wrappers import final_estimators
from gpattr._posterior import Warp
from gpattr._support.types import Array

#: A column, and what the model keeps of it: its training values, or their mean.
Kept = tuple[AffineForm, Any]


def trace_in_fitted_dtypes(model: Any, names: list[str]) -> tuple[Trace, list[Estimator]]:
    """The model's estimators and the way to them, with each step in the dtype of its fit."""
    trace = Trace(names)
    found = final_estimators(model, trace.start(), trace)
    centres = list(_centres(found))
    means = [record for records in trace.means.values() for record in records]
    read = [form for estimator in found for form in estimator.inputs]
    used = {feature for form in read + trace.mixed_forms for feature in form.features}
    float32_steps = {
        id(unknown.step)
        for unknown in trace.unknown_dtypes
        if unknown.features & used and _is_float32(unknown, centres, means, trace)
    }
    if float32_steps:
        trace = Trace(names, float32_steps=float32_steps)
        found = final_estimators(model, trace.start(), trace)
    for form, values in _centres(found):
        if shows_rounding(values):
            trace.note_dtype(form, np.float32)
    return trace, found


def _centres(found: list[Estimator]) -> Iterator[Kept]:
    for estimator in found:
        yield from zip(estimator.inputs, estimator.first.basis.centres.T, strict=False)


def _is_float32(
    unknown: UnknownDtype, centres: list[Kept], means: list[Kept], trace: Trace
) -> bool:
    if not unknown.results:  # A Normalizer, whose outputs show their dtype if they are kept.
        later = (kept for form, kept in centres + means if form.features & unknown.features)
        return any(map(shows_rounding, later))
    # Count how many of the step's results at its two ends turn up in the rows, in each dtype.
    matches = np.zeros(2)
    for results, values in _downstream(unknown, centres):
        is_close = np.isclose(results[:, [0, -1], None], values, 0, 1e-4 * np.ptp(results))
        matches += is_close.any(axis=2).sum(axis=1)
    if matches[0] != matches[1]:
        return matches[1] > matches[0]
    if any(shows_rounding(kept) for _, kept in _downstream(unknown, centres + means)):
        return True
    for results, mean in _downstream(unknown, means):
        gaps = np.abs(results.mean(axis=1) - mean) / np.ptp(results)
        # The mean over n knots is that of the rows: exactly if there are n rows, or else to 1/n.
        error = 1e-7 if min(gaps) < 1e-7 else 1 / results.shape[1]
        if min(gaps) < error < max(gaps):
            return gaps[1] < gaps[0]
    raise unsupported(
        unknown.step,
        "with output_distribution='normal', its result at a repeated least or greatest value of "
        f"{trace.names[min(unknown.features)]!r} depends on whether X is float32, and the model "
        "does not show which it was fitted on",
        "Put a MinMaxScaler ahead of it, and refit.",
    )


def _downstream(unknown: UnknownDtype, kept: Iterable[Kept]) -> Iterator[tuple[Array, Any]]:
    """For each later column made of the step's results: those, carried there, and what is kept."""
    for form, values in kept:
        steps = form.history.warp.steps
        for place, step in enumerate(steps):
            if id(step) in unknown.results:
                yield Warp(steps[place + 1 :])(unknown.results[id(step)]), values
