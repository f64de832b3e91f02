"""Comparing the rebuilt model with the user's own, from the user's columns to the prediction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._adapters.probe import require_match
from gpattr._adapters.sklearn import probe_rows
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.estimators import Answer, Reading
from gpattr._adapters.sklearn.parts import dense, unsupported
from gpattr._adapters.sklearn.wrappers import Head
from gpattr._inputs.table import Table
from gpattr._posterior import Component, Logarithm
from gpattr._posterior.mixing import MixingMap
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

#: Of a result's range. It leaves room for steps that scikit-learn runs in float32.
_RELATIVE = 1e-5
#: Roundings allowed in a sum, of the size of its terms: those of a noiseless GP cancel by 1e9.
_ROUNDINGS = 64
#: scikit-learn's kernel values lose digits on uncentred inputs, and in RationalQuadratic with a
#: large alpha. That is forgiven until it shows in this share of the predictions' range.
_KERNEL_ERROR, _WORST_RELATIVE = 1e-6, 1e-3
#: Of an input's range: what steps in float32 may lose, as they do on time stamps.
_NARROW_ROUNDING = 5e-3


def check(model: Any, heads: Sequence[Head], encoded: EncodedColumns) -> None:
    """Refuse the model unless `heads`, whose components now hold their input maps, match it."""
    first, trace = 0, encoded.trace
    is_narrow = bool(set(trace.dtypes.values()) - {np.float64})
    # In float64, a model that was fitted in float32 misses its own jumps.
    misses_jumps = is_narrow and trace.has_jumps

    def own(function: Callable[[Any], Any], rows: Array) -> Any:
        # A new table each time, since a step with copy=False overwrites its input.
        with _running(model):
            return function(probe_rows.as_table(rows, encoded))

    for head in heads:
        reading, components = head.reading, head.reading.components
        near = probe_rows.near_the_data(components[0], encoded)
        probes = near, probe_rows.every_case(near, encoded), probe_rows.far_away(near, encoded)
        near, varied, far = (probe_rows.in_domain(rows, components[0]) for rows in probes)
        if not len(near):
            why = "its preprocessing has no value on the rows made up to check it"
            raise unsupported(model, why, "Apply it to X yourself, and explain the last step.")
        for rows in filter(len, () if misses_jumps else (near, varied, far)):
            _require_match("preprocessing", *_inputs(head, rows, own(head.transform, rows)))
        if is_narrow or trace.jumps:
            _check_as_fitted(model, head, np.vstack([near, varied]), encoded, is_narrow)

        rows = np.vstack([near, varied[:8]])
        answer = own(head.ask, rows)
        whole = own(getattr(model, reading.method), rows) if reading.method else None
        if misses_jumps:
            reading, rows = _without_inputs(reading, dense(own(head.transform, rows)))
        for output, mixture in enumerate(reading.outputs):
            rebuilt, component = mixture.predict(rows), mixture.components[0]
            tolerance = _mean_tolerance(component, rows, rebuilt, answer)
            _require_match("mean", rebuilt, answer.mean[:, output], tolerance)
            if component.factor is not None and answer.covariance is not None:
                _check_covariance(component, rows, answer, output)
            if whole is not None:
                predicted = dense(whole).reshape(len(rows), -1)[:, first + output]
                _check_prediction(head, rebuilt, predicted, tolerance)
        first += len(reading.outputs)


def _require_match(what: str, rebuilt: Array, own: Array, tolerance: Any) -> None:
    try:
        require_match(what, rebuilt, own, tolerance)
    except UnsupportedModelError as error:
        raise UnsupportedModelError(
            f"{error} If there is none, rounding errors dominate the model's own predictions: "
            "scale its inputs, raise its alpha, or keep fewer whitened PCA components."
        ) from None


@contextmanager
def _running(model: Any) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError) as error:
        why = f"it fails on the rows made up to check it ({error})"
        raise unsupported(model, why, "Check that its own predict works.") from error


def _check_as_fitted(
    model: Any, head: Head, rows: Array, encoded: EncodedColumns, is_narrow: bool
) -> None:
    """The estimator's inputs, in the dtypes of the training rows and wherever a step jumps."""
    for otherwise in (np.float64, np.float32) if is_narrow else (np.float64,):
        table = probe_rows.at_jumps(rows, encoded, otherwise)
        with _running(model):
            given = Table(table, encoded.encoding).encode()
            # One column's jumps, beside any value of the others, may leave a later step's domain.
            kept = probe_rows.is_in_domain(given, head.reading.components[0])
            rebuilt, own, tolerance = _inputs(head, given[kept], head.transform(table[kept]))
        if is_narrow:
            # A large offset excuses nothing here, since what it costs is the very question.
            tolerance = np.minimum(tolerance, _RELATIVE * np.abs(own).max())
            tolerance += _NARROW_ROUNDING * np.ptp(own, axis=0)
        if np.all((gaps := np.abs(rebuilt - own)) <= tolerance):
            return
    worst = np.argmax(np.nan_to_num(gaps - tolerance, nan=np.inf).max(axis=0))
    name = encoded.trace.names[min(head.inputs[worst].features, default=0)]
    raise unsupported(
        model,
        f"rounding decides what its preprocessing makes of {name!r}, by as much as "
        f"{gaps[:, worst].max():.3g} at probe points",
        "Subtract a large offset from that column, convert X to float64, and refit.",
    )


def _without_inputs(reading: Reading, Z: Array) -> tuple[Reading, Array]:
    """The estimator alone, and rows for it. A feature map's basis may read a further 1."""
    ones = np.ones((len(Z), reading.components[0].basis.n_inputs - Z.shape[1]))
    components = [replace(component, inputs=None) for component in reading.components]
    return replace(reading, components=components), np.hstack([Z, ones])


def _inputs(head: Head, rows: Array, own: Any) -> tuple[Array, Array, Array]:
    """The estimator's inputs as rebuilt and as its own, and how far they may differ."""
    inputs, real = head.reading.components[0].inputs, slice(len(head.inputs))
    if isinstance(inputs, MixingMap):
        rows, inputs = inputs.extended(rows), inputs.last
    rebuilt, size = rows, np.abs(rows)
    if inputs is not None:
        rebuilt = inputs(rows)
        size = (size + np.abs(inputs.origin)) @ np.abs(inputs.matrix).T + np.abs(inputs.shift)
    return rebuilt[:, real], dense(own), _RELATIVE * size.max(axis=0)[real]


def _rounding(values: Any) -> float:
    return _ROUNDINGS * float(np.finfo(values.dtype).eps)


def _mean_tolerance(component: Component, rows: Array, rebuilt: Array, answer: Answer) -> float:
    terms = np.abs(component.basis(component.to_inputs(rows))) @ np.abs(component.weights)
    size = abs(component.scale) * terms + np.abs(rebuilt) + abs(component.shift)
    sloppy = min(_KERNEL_ERROR * size.max(), _WORST_RELATIVE * np.ptp(rebuilt))
    return max(_RELATIVE * np.ptp(rebuilt), sloppy) + _rounding(answer.mean) * size.max()


def _check_covariance(component: Component, rows: Array, answer: Answer, output: int) -> None:
    assert answer.covariance is not None and component.factor is not None
    own, rebuilt = answer.covariance[..., output], component.covariance(rows)
    Z, basis = component.to_inputs(rows), component.basis
    size = np.square(np.abs(basis(Z)) @ np.abs(component.factor.matrix).T).sum(axis=1).max()
    if component.prior is not None:
        # Rφ is at most √prior, so its square is off by that times its own rounding error.
        prior = np.abs(component.prior._diagonal(Z)).max()
        size = prior + np.sqrt(prior * size)
    tolerance = _RELATIVE * np.abs(rebuilt).max()
    tolerance += _rounding(own) * (component.scale**2 * size + answer.noise)
    rebuilt = rebuilt if own.ndim == 2 else np.diag(rebuilt)
    _require_match("covariance", rebuilt, own, tolerance)


def _check_prediction(head: Head, rebuilt: Array, own: Array, tolerance: Any) -> None:
    if isinstance(link := head.reading.link, Logarithm):
        rebuilt, above = link.undo(rebuilt), link.undo(rebuilt + tolerance)
        finite = np.isfinite(above)
        tolerance = (above - rebuilt + _rounding(own) * np.abs(rebuilt))[finite]
        rebuilt, own = rebuilt[finite], own[finite]
    _require_match("prediction", rebuilt, own, tolerance)
