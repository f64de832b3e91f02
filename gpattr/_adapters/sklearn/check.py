"""Comparing the rebuilt model with the user's own, from the user's columns to the prediction."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpattr._adapters.probe import require_match
from gpattr._adapters.sklearn import probe_rows
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.estimators import Answer
from gpattr._adapters.sklearn.parts import dense, unsupported
from gpattr._adapters.sklearn.wrappers import Head
from gpattr._posterior import Component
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


def check(model: Any, heads: Sequence[Head], encoded: EncodedColumns) -> None:
    """Refuse the model unless `heads`, whose components now hold their input maps, match it."""
    first = 0

    def own(function: Callable[[Any], Any], rows: Array) -> Any:
        # A new table each time, since a step with copy=False overwrites its input.
        try:
            return function(probe_rows.as_table(rows, encoded))
        except (ValueError, TypeError, KeyError) as error:
            why = f"it fails on the rows made up to check it ({error})"
            raise unsupported(model, why, "Check that its own predict works.") from error

    for head in heads:
        reading, components = head.reading, head.reading.components
        near = probe_rows.near_the_data(components[0], encoded)
        probes = near, probe_rows.every_case(near, encoded), probe_rows.far_away(near, encoded)
        near, varied, far = (probe_rows.in_domain(rows, components[0]) for rows in probes)
        if not len(near):
            why = "its preprocessing has no value on the rows made up to check it"
            raise unsupported(model, why, "Apply it to X yourself, and explain the last step.")
        for rows in filter(len, (near, varied, far)):
            _check_inputs(head, rows, dense(own(head.transform, rows)))

        rows = np.vstack([near, varied[:8]])
        answer = own(head.ask, rows)
        whole = own(getattr(model, reading.method), rows) if reading.method else None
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


def _check_inputs(head: Head, rows: Array, own: Array) -> None:
    inputs, real = head.reading.components[0].inputs, slice(len(head.inputs))
    if isinstance(inputs, MixingMap):
        rows, inputs = inputs.extended(rows), inputs.last
    rebuilt, size = rows, np.abs(rows)
    if inputs is not None:
        rebuilt = inputs(rows)
        size = (size + np.abs(inputs.origin)) @ np.abs(inputs.matrix).T + np.abs(inputs.shift)
    _require_match("preprocessing", rebuilt[:, real], own, _RELATIVE * size.max(axis=0)[real])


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
    if head.logarithm is not None:
        rebuilt, above = head.logarithm.undo(rebuilt), head.logarithm.undo(rebuilt + tolerance)
        finite = np.isfinite(above)
        tolerance = (above - rebuilt + _rounding(own) * np.abs(rebuilt))[finite]
        rebuilt, own = rebuilt[finite], own[finite]
    _require_match("prediction", rebuilt, own, tolerance)
