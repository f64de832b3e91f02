"""Comparing the rebuilt model with the user's own, from the user's columns to the prediction."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._adapters.probing import LOOK_FOR_CUSTOM_CODE, require_match, running
from gpattr._adapters.sklearn import probe_rows
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.estimators import Estimator
from gpattr._adapters.sklearn.parts import dense, unsupported
from gpattr._inputs.table import Table
from gpattr._posterior import Component, Logarithm
from gpattr._posterior.mixing import MixingMap
from gpattr._support.types import Array

#: The tolerance as a share of a result's range. It leaves room for steps that run in float32.
_RELATIVE = 1e-5
#: A sum may be off by this many roundings of its terms, which in a noiseless GP cancel by 1e9.
_ROUNDINGS = 64
#: scikit-learn's kernels lose digits on uncentred inputs and at extreme parameters. This relative
#: error in them is allowed, as long as it stays below the second share of the predictions' range.
_KERNEL_ERROR, _WORST_RELATIVE = 1e-6, 1e-3
#: The share of an input's range that steps in float32 may lose, as they do on time stamps.
_FLOAT32_LOSS = 5e-3
_ADVICE = (
    f"{LOOK_FOR_CUSTOM_CODE} If there is none, rounding errors dominate the model's own "
    "predictions: scale its inputs, raise its alpha, or keep fewer whitened PCA components."
)


def check(model: Any, estimators: Sequence[Estimator], encoded: EncodedColumns) -> None:
    """Refuse the model unless `estimators`, whose components hold their input maps, match it."""
    first_output = 0
    for estimator in estimators:
        _check_one(model, estimator, first_output, encoded)
        first_output += len(estimator.outputs)


def _check_one(
    model: Any, estimator: Estimator, first_output: int, encoded: EncodedColumns
) -> None:
    trace = encoded.trace
    # The probe rows are float64, in which a model that was fitted in float32 misses its own jumps.
    misses_jumps = trace.has_low_precision and trace.has_jumps

    def own(function: Callable[[Any], Any], rows: Array) -> Any:
        # A new table each time, since a step with copy=False overwrites its input.
        with running(type(model).__name__):
            return function(probe_rows.as_table(rows, encoded))

    near = probe_rows.near_the_data(estimator.first, encoded)
    probes = near, probe_rows.every_case(near, encoded), probe_rows.far_away(near, encoded)
    near, varied, far = (rows[probe_rows.is_in_domain(rows, estimator.first)] for rows in probes)
    if not len(near):
        why = "its preprocessing has no value on the rows made up to check it"
        raise unsupported(model, why, "Apply it to X yourself, and explain the last step.")
    for rows in filter(len, () if misses_jumps else (near, varied, far)):
        compared = _inputs(estimator, rows, own(estimator.transform, rows))
        require_match("preprocessing", *compared, _ADVICE)
    if trace.has_low_precision or trace.jumps:
        _check_as_fitted(model, estimator, np.vstack([near, varied]), encoded)

    rows = np.vstack([near, varied[:8]])
    expected = own(lambda X: estimator.predict(estimator.transform(X)), rows)
    whole = own(getattr(model, estimator.method), rows) if estimator.method else None
    if misses_jumps:
        # The preprocessing has passed its check, so start from the model's own result of it.
        ones = np.ones((len(rows), estimator.n_constant_inputs))
        rows = np.hstack([dense(own(estimator.transform, rows)), ones])
        estimator = estimator.with_each(lambda component: replace(component, inputs=None))
    for output, mixture in enumerate(estimator.outputs):
        rebuilt, component = mixture.predict(rows), mixture.components[0]
        tolerance = _mean_tolerance(component, rows, rebuilt, expected.mean)
        require_match("mean", rebuilt, expected.mean[:, output], tolerance, _ADVICE)
        if component.factor is not None and expected.covariance is not None:
            _check_covariance(component, rows, expected.covariance[..., output], expected.noise)
        if whole is not None:
            predicted = dense(whole).reshape(len(rows), -1)[:, first_output + output]
            _check_prediction(component, rebuilt, predicted, tolerance)


def _check_as_fitted(
    model: Any, estimator: Estimator, rows: Array, encoded: EncodedColumns
) -> None:
    """The estimator's inputs, in the dtypes of the training rows and wherever a step jumps."""
    has_low_precision = encoded.trace.has_low_precision
    # Columns whose dtype no step shows may have had either, so one match is enough.
    for default_dtype in (np.float64, np.float32) if has_low_precision else (np.float64,):
        table = probe_rows.at_jumps(rows, encoded, default_dtype)
        with running(type(model).__name__):
            given = Table(table, encoded.encoding).encode()
            # One column's jumps, beside any value of the others, may leave a later step's domain.
            kept = probe_rows.is_in_domain(given, estimator.first)
            transformed = estimator.transform(table[kept])
        rebuilt, own, tolerance = _inputs(estimator, given[kept], transformed)
        if has_low_precision:
            # The tolerance grows with a column's offset, which would hide the very digits lost.
            tolerance = np.minimum(tolerance, _RELATIVE * np.abs(own).max())
            tolerance += _FLOAT32_LOSS * np.ptp(own, axis=0)
        if np.all((gaps := np.abs(rebuilt - own)) <= tolerance):
            return
    worst = np.argmax(np.nan_to_num(gaps - tolerance, nan=np.inf).max(axis=0))
    name = encoded.trace.names[min(estimator.inputs[worst].features, default=0)]
    raise unsupported(
        model,
        f"rounding decides what its preprocessing makes of {name!r}, by as much as "
        f"{gaps[:, worst].max():.3g} on rows made up to check it",
        "Subtract a large offset from that column, convert X to float64, and refit.",
    )


def _inputs(estimator: Estimator, rows: Array, own: Any) -> tuple[Array, Array, Array]:
    """The estimator's inputs as rebuilt and as its own, and how far they may differ."""
    inputs = estimator.first.inputs
    real = slice(len(estimator.inputs))
    if isinstance(inputs, MixingMap):
        rows, inputs = inputs.extended(rows), inputs.last
    rebuilt, size = rows, np.abs(rows)
    if inputs is not None:
        rebuilt = inputs(rows)
        size = (size + np.abs(inputs.origin)) @ np.abs(inputs.matrix).T + np.abs(inputs.shift)
    return rebuilt[:, real], dense(own), _RELATIVE * size.max(axis=0)[real]


def _rounding(values: Any) -> float:
    return _ROUNDINGS * float(np.finfo(values.dtype).eps)


def _mean_tolerance(component: Component, rows: Array, rebuilt: Array, own: Array) -> float:
    terms = np.abs(component.basis(component.to_inputs(rows))) @ np.abs(component.weights)
    size = abs(component.scale) * terms + np.abs(rebuilt) + abs(component.shift)
    kernel_error = min(_KERNEL_ERROR * size.max(), _WORST_RELATIVE * np.ptp(rebuilt))
    return max(_RELATIVE * np.ptp(rebuilt), kernel_error) + _rounding(own) * size.max()


def _check_covariance(component: Component, rows: Array, own: Array, noise: float) -> None:
    assert component.factor is not None
    rebuilt = component.covariance(rows)
    Z, basis = component.to_inputs(rows), component.basis
    size = np.square(np.abs(basis(Z)) @ np.abs(component.factor.matrix).T).sum(axis=1).max()
    if component.prior is not None:
        # Rφ is at most √prior, so its square is off by that times its own rounding error.
        prior = np.abs(component.prior._diagonal(Z)).max()
        size = prior + np.sqrt(prior * size)
    tolerance = _RELATIVE * np.abs(rebuilt).max()
    tolerance += _rounding(own) * (component.scale**2 * size + noise)
    rebuilt = rebuilt if own.ndim == 2 else np.diag(rebuilt)
    require_match("covariance", rebuilt, own, tolerance, _ADVICE)


def _check_prediction(component: Component, rebuilt: Array, own: Array, tolerance: Any) -> None:
    if isinstance(link := component.observation.link, Logarithm):
        rebuilt, above = link.undo(rebuilt), link.undo(rebuilt + tolerance)
        finite = np.isfinite(above)
        tolerance = (above - rebuilt + _rounding(own) * np.abs(rebuilt))[finite]
        rebuilt, own = rebuilt[finite], own[finite]
    require_match("prediction", rebuilt, own, tolerance, _ADVICE)
