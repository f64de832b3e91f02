"""Telling which steps were fitted in float32. Few record it, so later steps must show it."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gpattr._adapters.sklearn.parts import unsupported
from gpattr._adapters.sklearn.routes import shows_rounding
from gpattr._adapters.sklearn.tracing import Form, Trace, Undecided
from gpattr._adapters.sklearn.wrappers import Head, heads
from gpattr._posterior import KernelBasis, Warp
from gpattr._support.types import Array

#: A column, and what the model keeps of it: its training values, or their mean.
Kept = tuple[Form, Any]


def traced(model: Any, names: list[str]) -> tuple[Trace, list[Head]]:
    """The model's estimators and the way to them, with each step in the dtype of its fit."""
    trace = Trace(names)
    found = heads(model, trace.start(), trace)
    centres = list(_centres(found))
    means = [record for records in trace.means.values() for record in records]
    read = [form for head in found for form in head.inputs]
    read += [form for *_, forms in trace.stages for form in forms]
    used = {feature for form in read for feature in form.features}
    narrow = {
        id(question.step)
        for question in trace.undecided
        if question.features & used and _is_float32(question, centres, means, trace)
    }
    if narrow:
        trace = Trace(names, float32_steps=narrow)
        found = heads(model, trace.start(), trace)
    for form, values in _centres(found):
        if shows_rounding(values):
            trace.note_dtype(form, np.float32)
    return trace, found


def _centres(found: list[Head]) -> Iterator[Kept]:
    for head in found:
        if isinstance(basis := head.reading.components[0].basis, KernelBasis):
            yield from zip(head.inputs, basis.centres.T, strict=False)


def _is_float32(question: Undecided, centres: list[Kept], means: list[Kept], trace: Trace) -> bool:
    if not question.results:
        later = (kept for form, kept in centres + means if form.features & question.features)
        return any(map(shows_rounding, later))
    wide, narrow = sum(
        (
            np.isclose(results[:, [0, -1], None], values, 0, 1e-4 * np.ptp(results)).any(axis=2)
            for results, values in _downstream(question, centres)
        ),
        np.zeros((2, 2)),
    ).sum(axis=1)
    if wide != narrow:
        return narrow > wide
    if any(shows_rounding(kept) for _, kept in _downstream(question, centres + means)):
        return True
    for results, mean in _downstream(question, means):
        wide, narrow = np.abs(results.mean(axis=1) - mean) / np.ptp(results)
        # The n knots stand for the rows: exactly if there are as many, or else to one in n.
        error = 1e-7 if min(wide, narrow) < 1e-7 else 1 / results.shape[1]
        if min(wide, narrow) < error < max(wide, narrow):
            return narrow < wide
    raise unsupported(
        question.step,
        "with output_distribution='normal', its result at a repeated least or greatest value of "
        f"{trace.names[min(question.features)]!r} depends on whether X is float32, and the model "
        "does not show which it was fitted on",
        "Put a MinMaxScaler ahead of it, and refit.",
    )


def _downstream(question: Undecided, kept: Iterable[Kept]) -> Iterator[tuple[Array, Any]]:
    """For each column that comes from the step, what its results become, and what is kept."""
    for form, values in kept:
        steps = form.route.warp.steps
        for place, step in enumerate(steps):
            if id(step) in question.results:
                yield Warp(steps[place + 1 :])(question.results[id(step)]), values
