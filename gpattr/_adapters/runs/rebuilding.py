"""A run's surrogate as a posterior on the run's own parameters and metrics.

No library's transforms are repeated here. Each parameter is moved alone, and the library says what
that does to its surrogate's columns: a block for each level, or a line in the number or in its
logarithm.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpattr._adapters.probing import require_match
from gpattr._adapters.runs.run import Parameter, Run, spread_over
from gpattr._background import for_rows
from gpattr._inputs.table import Table
from gpattr._posterior import (
    AffineMap,
    Background,
    Component,
    DeferredBackground,
    Encoding,
    Feature,
    Logarithm,
    Posterior,
    Transformed,
    Trials,
    Warp,
)
from gpattr._posterior.background import SEARCH_SPACE
from gpattr._posterior.marginals import evaluate
from gpattr._posterior.observation import IDENTITY
from gpattr._posterior.quantities import own_prediction
from gpattr._support.checks import is_number
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

#: Where a range is tried.
_TRIED = np.array([0, 0.137, 0.419, 0.772, 1])
#: The points that stand for the search space, the fewest that will do, and those that check it.
_SAMPLE, _LEAST_SAMPLE, _CHECKED = 2048, 64, 32


class _Reading(NamedTuple):
    """How the surrogate reads one parameter: its encoded columns are `block` @ ours + `offset`."""

    feature: Feature
    block: Array
    offset: Array


def rebuild(run: Run) -> Posterior:
    if all(parameter.is_fixed for parameter in run.parameters):
        raise UnsupportedModelError("Every parameter of the run is fixed, so nothing varies.")
    names = [parameter.name for parameter in run.parameters]
    X, start = run.trials[names], run.trials[names].iloc[:1]
    tried = [_tried_values(parameter) for parameter in run.parameters]
    moved = [_with(start, name, values) for name, values in zip(names, tried, strict=True)]
    columns = np.asarray(run.columns(pd.concat([start, *moved], ignore_index=True)), dtype=float)
    inner = run.surrogate(columns)
    blocks = np.split(columns[1:], np.cumsum(list(map(len, tried)))[:-1])
    each = zip(run.parameters, tried, blocks, strict=True)
    readings = [_read(inner.encoding, columns[0], *own) for own in each]
    encoding = Encoding(tuple(reading.feature for reading in readings), named=True)

    posterior = _on_parameters(run, inner, encoding, readings, _encoded(inner.encoding, columns[0]))
    if run.predict is not None:
        points = pd.concat([spread_over(run.parameters, _CHECKED), X[:_CHECKED]], ignore_index=True)
        _require_same_predictions(posterior, points.fillna(start.iloc[0].to_dict()), run)
    encoded = Table(X, encoding, "The trials").encode()
    posterior = replace(
        posterior,
        training_mean=_typical(encoded, encoding),
        training_range=_ranges(run, encoding, encoded),
        trials=Trials(X.copy(), run.trials[list(run.metrics)].copy(), run.origin, not run.predict),
    )
    posterior = for_rows(posterior, encoded, stands_for="trials")
    return replace(posterior, sample=DeferredBackground(lambda: _space(run, encoding, encoded)))


def _tried_values(parameter: Parameter) -> np.ndarray:
    if parameter.is_fixed:
        return np.zeros(0)
    if parameter.bounds is None:
        return np.fromiter(parameter.values, dtype=object)
    return np.unique(parameter.at(_TRIED))


def _with(row: pd.DataFrame, name: str, values: np.ndarray) -> pd.DataFrame:
    rows = row.iloc[[0] * len(values)].copy()
    if len(values):
        rows[name] = pd.Series(values, rows.index).infer_objects().to_numpy()
    return rows


def _encoded(inner: Encoding, columns: Array) -> Array:
    return Table(columns, inner, "The surrogate's columns").encode()


def _read(
    inner: Encoding, start: Array, parameter: Parameter, values: np.ndarray, columns: Array
) -> _Reading:
    """`columns` are the surrogate's at each of `values`, and `start` those of the first trial."""
    name, is_moved = parameter.name, (columns != start).any(axis=0)
    if not is_moved.any():
        return _Reading(
            Feature(name, ignored=True), np.zeros((inner.width, 0)), np.zeros(inner.width)
        )
    column = int(is_moved.argmax())
    is_number_there = is_moved.sum() == 1 and inner.features[column].levels is None
    if is_number_there and not parameter.is_category and all(map(is_number, values)):
        for warp, slope, level in _lines(parameter, values.astype(float), columns[:, column]):
            return _as_number(name, inner, column, warp, slope, level)
    if parameter.bounds is not None:
        raise UnsupportedModelError(
            f"The run transforms its parameter {name!r} in a way that gpattr does not know. It "
            "follows linear and logarithmic scales."
        )
    is_own = is_moved[inner.owners]
    block = (_encoded(inner, columns) * is_own).T
    return _Reading(Feature(name, tuple(parameter.values)), block, np.zeros(inner.width))


def _lines(parameter: Parameter, x: Array, z: Array) -> Iterator[tuple[Warp, float, float]]:
    """Each warp for which z = slope · warp(x) + level. Two values fit any, so order matters."""
    plain, log = Warp().then("round") if parameter.is_rounded else Warp(), Warp().then("log")
    for warp in (log, plain) if parameter.is_log else (plain, log):
        w = warp(x)
        with np.errstate(all="ignore"):
            slope = (z[-1] - z[0]) / (w[-1] - w[0])
            if np.abs(z - z[0] - slope * (w - w[0])).max() <= 1e-6 * np.ptp(z):
                yield warp, float(slope), float(z[0] - slope * w[0])


def _as_number(
    name: str, inner: Encoding, column: int, warp: Warp, slope: float, level: float
) -> _Reading:
    """A warp of the surrogate's own follows the library's. A plain column takes the line."""
    scaled, theirs = warp.then("affine", 0, slope, level), inner.features[column].all_warps
    ours = [Warp(scaled.steps + own.steps) if own.steps else warp for own in theirs]
    feature = Feature.number(name, tuple(dict.fromkeys(ours)))
    block, offset = np.zeros((inner.width, feature.width)), np.zeros(inner.width)
    for row, (own, whole) in enumerate(zip(theirs, ours, strict=True), inner.spans[column].start):
        block[row, feature.all_warps.index(whole)] = 1 if own.steps else slope
        offset[row] = 0 if own.steps else level
    return _Reading(feature, block, offset)


def _on_parameters(
    run: Run, inner: Posterior, encoding: Encoding, readings: list[_Reading], start: Array
) -> Posterior:
    if len(inner.outputs) != len(run.metrics):
        raise UnsupportedModelError(
            f"The run's surrogate has {len(inner.outputs)} outputs for {len(run.metrics)} metrics, "
            "as one that shares data between tasks has. That is not supported."
        )
    matrix = np.hstack([reading.block for reading in readings])
    # A column that no parameter moves keeps the value that it has in every trial.
    offset = np.where(matrix.any(axis=1), sum(reading.offset for reading in readings), start[0])
    # A number is measured from its first trial, which keeps the digits of a large one.
    is_number = np.array([not feature.levels for feature in encoding.features])[encoding.owners]
    origin = Table(run.trials[encoding.names][:1], encoding).encode()[0] * is_number
    plain = AffineMap(np.eye(inner.encoding.width), np.zeros(len(offset)), np.zeros(len(offset)))
    maps: dict[object, AffineMap] = {}

    def moved(component: Component, metric: str) -> Component:
        if (before := component.inputs or plain) not in maps:
            maps[before] = AffineMap(
                before.matrix @ matrix, origin, before(matrix @ origin + offset)
            )
        is_log = isinstance(component.observation.link, Logarithm)
        scale, shift = run.scales.get(metric, 1.0), run.shifts.get(metric, 0.0)
        if is_log and run.counts_noise and (noise := component.observation.noise):
            shift += component.scale**2 * noise.variance / 2
        return replace(
            component.observed(
                link=run.links.get(metric, Transformed("log") if is_log else IDENTITY)
            ),
            inputs=maps[before],
            scale=scale * component.scale,
            shift=scale * component.shift + shift,
        )

    outputs = tuple(
        replace(mixture, components=tuple(moved(part, metric) for part in mixture.components))
        for mixture, metric in zip(inner.outputs, run.metrics, strict=True)
    )
    # Only what does not name the surrogate's own columns carries over.
    found = inner.diagnostics and replace(inner.diagnostics, idle=(), collinear=())
    return Posterior(outputs, encoding, None, len(outputs) > 1, found, tuple(run.metrics))


def _require_same_predictions(posterior: Posterior, points: pd.DataFrame, run: Run) -> None:
    assert run.predict is not None
    encoded, own = (
        Table(points, posterior.encoding).encode(),
        np.asarray(run.predict(points), float),
    )
    quantity = own_prediction(posterior)
    for k, (metric, mixture) in enumerate(zip(run.metrics, posterior.outputs, strict=True)):
        ours = (
            evaluate(quantity, posterior, k, encoded).value
            if quantity
            else mixture.predict(encoded)
        )
        # This allows for a model in float32.
        tolerance = 1e-4 * np.ptp(own[:, k]) + 1e-6 * np.abs(own[:, k]).max()
        advice = "The run may transform that metric in a way that gpattr does not know."
        require_match(f"prediction of {metric!r}", ours, own[:, k], tolerance, advice)


def _typical(encoded: Array, encoding: Encoding) -> Array:
    """Each number's mean on its own scale, and each category's commonest level."""
    parts = []
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        mean = encoded[:, span].mean(axis=0)
        if feature.levels:
            parts.append(np.arange(len(mean)) == mean.argmax())
        elif not feature.ignored:
            parts.append(feature.blend(feature.value_of(mean)))
    return np.concatenate(parts, dtype=float)


def _ranges(run: Run, encoding: Encoding, trials: Array) -> Array:
    """Those of the search space, and of any trials that lie beyond it."""
    places = np.linspace(0, 1, 2 * max(len(p.values) for p in run.parameters) + 2)
    space = pd.DataFrame({parameter.name: parameter.at(places) for parameter in run.parameters})
    rows = np.vstack([Table(space, encoding).encode(), trials])
    return np.stack([rows.min(axis=0), rows.max(axis=0)])


def _space(run: Run, encoding: Encoding, trials: Array) -> Background:
    """If the constraints leave too little of the space to be found at random, the trials serve."""
    points = run.feasible(_SAMPLE) if run.feasible else spread_over(run.parameters, _SAMPLE)
    if run.feasible and len(points) < min(_LEAST_SAMPLE, len(trials)):
        return Background.of(trials, "trials")
    return Background.of(Table(points[:_SAMPLE], encoding).encode(), SEARCH_SPACE)
