"""Opening pipelines, searches and other wrappers, down to the estimators inside."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.model_selection._search import BaseSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor

from gpattr._adapters import to_posterior
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.estimators import Estimator, OwnPrediction, read
from gpattr._adapters.sklearn.feature_maps import on_features, read_feature_map
from gpattr._adapters.sklearn.gpattr_models import Encoder, is_gpattr_model, read_gpattr_model
from gpattr._adapters.sklearn.parts import require_fitted, require_width, sklearn_class, unsupported
from gpattr._adapters.sklearn.target import read_target
from gpattr._adapters.sklearn.tracing import Column, Trace
from gpattr._adapters.sklearn.transformers import flattened, follow
from gpattr._posterior import AffineMap, Component, Sigmoid
from gpattr._posterior.observation import IDENTITY
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

_ONE_FOR_EACH_OUTPUT = (MultiOutputRegressor, OneVsRestClassifier)


def column_names(model: Any) -> tuple[list[str], bool]:
    """The names of the model's features, and whether it was fitted with them."""
    first = steps_of(model)[0]
    if hasattr(first, "regressor_") and sklearn_class(first) is TransformedTargetRegressor:
        return column_names(first.regressor_)
    if hasattr(first, "estimators_") and sklearn_class(first) in _ONE_FOR_EACH_OUTPUT:
        return column_names(first.estimators_[0])
    if is_gpattr_model(first):
        encoding = to_posterior(first).encoding
        return list(encoding.names), encoding.named
    if hasattr(first, "feature_names_in_"):
        return [str(name) for name in first.feature_names_in_], True
    # Without either it is unfitted or of an unknown kind, and reading it will say which.
    width: Any = getattr(first, "n_features_in_", np.shape(getattr(first, "X_train_", ()))[-1])
    return [f"x{i}" for i in range(width)], False


def steps_of(model: Any) -> list[Any]:
    """The model's transformers, then its estimator. A search stands for its best model."""
    steps = flattened(model)
    if not steps:
        raise UnsupportedModelError("The Pipeline has no estimator. End it with one, and fit it.")
    last = steps[-1]
    if not issubclass(sklearn_class(last), BaseSearchCV):
        return steps
    require_fitted(last, "cv_results_")
    if not last.refit:
        raise unsupported(last, "with refit=False it keeps no model", "Fit it with refit=True.")
    return steps[:-1] + steps_of(last.best_estimator_)


def final_estimators(model: Any, columns: list[Column], trace: Trace) -> list[Estimator]:
    """The estimators of `model`, in the order of its outputs, given the columns that enter it."""
    return _through(steps_of(model), columns, trace)


def _through(steps: Sequence[Any], columns: list[Column], trace: Trace) -> list[Estimator]:
    step, *rest = steps
    kind = sklearn_class(step)
    if kind in (RBFSampler, Nystroem) and rest:
        return _after_feature_map(step, rest, columns, trace)
    if kind in (RFE, RFECV) and not rest:
        require_fitted(step)
        rest = steps_of(step.estimator_)
    if rest:
        found = _through(rest, follow(step, columns, trace), trace)
        return [replace(estimator, steps=(step, *estimator.steps)) for estimator in found]
    if kind is TransformedTargetRegressor:
        require_fitted(step, "regressor_")
        return _with_target(step, final_estimators(step.regressor_, columns, trace))
    if kind in _ONE_FOR_EACH_OUTPUT:
        require_fitted(step, "estimators_")
        found = [e for part in step.estimators_ for e in final_estimators(part, columns, trace)]
        if kind is OneVsRestClassifier:
            return _one_vs_rest(step, found)
        return [replace(estimator, keeps_output_axis=True) for estimator in found]
    return [_last_step(step, columns, trace)]


def _last_step(step: Any, columns: list[Column], trace: Trace) -> Estimator:
    if is_gpattr_model(step):
        posterior = to_posterior(step)
        require_width(step, len(posterior.encoding.features), len(columns))
        estimator = read_gpattr_model(posterior)
        columns = Encoder(posterior.encoding).follow(step, columns, trace)
    else:
        estimator = read(step)
    inputs = trace.as_numbers(columns)
    require_width(step, estimator.first.basis.n_inputs, len(inputs))
    if estimator.input_mean is not None:
        trace.note_means(inputs, estimator.input_mean)
    return replace(estimator, inputs=inputs)


def _one_vs_rest(model: Any, found: list[Estimator]) -> list[Estimator]:
    def of_class(estimator: Estimator, label: Any) -> Estimator:
        if isinstance(link := estimator.first.observation.link, Sigmoid):
            link = replace(link, is_normalised=len(found) > 1 and not model.multilabel_)
            estimator = estimator.with_each(lambda component: component.observed(link=link))
        # The model's own predict gives labels, whatever that of its estimators gives.
        method = estimator.method if estimator.method == "decision_function" else None
        return replace(estimator, method=method, names=(str(label),))

    return list(map(of_class, found, model.classes_[-len(found) :]))


def _after_feature_map(
    step: Any, rest: list[Any], columns: list[Column], trace: Trace
) -> list[Estimator]:
    feature_map = read_feature_map(step)
    require_width(step, step.n_features_in_, len(columns))
    inputs = trace.as_numbers(columns)
    # To the steps after it, its outputs are plain numbers that are never missing.
    inner = Trace([f"feature {i}" for i in range(feature_map.T.shape[0])])
    features = inner.as_numbers(inner.start())
    found = _through(rest, list(features), inner)
    encoded = EncodedColumns(inner, features + [f for e in found for f in e.inputs], named=False)

    def with_feature_map(linear: Estimator) -> Estimator:
        between = encoded.input_map(linear.inputs)
        if encoded.encoding.has_warps or not isinstance(between, AffineMap | None):
            why = "a step after it is not linear"
            raise unsupported(step, why, "Move that step ahead of it, and refit.")
        return replace(
            linear.with_each(lambda component: on_features(step, feature_map, between, component)),
            predict=lambda Z: linear.predict(linear.transform(step.transform(Z))),
            rows="Nystroem's sample of rows",
            inputs=inputs,
            steps=(),
        )

    return list(map(with_feature_map, found))


def _with_target(model: Any, found: list[Estimator]) -> list[Estimator]:
    if any(e.first.observation.link != IDENTITY or e.method != "predict" for e in found):
        why = "the function explained for its regressor is not that regressor's prediction"
        raise unsupported(model, why, "Explain model.regressor_, in the transformed units.")
    stops = np.cumsum([len(estimator.outputs) for estimator in found])
    target = read_target(model, stops[-1])

    def rescaled(part: Component, scale: float, shift: float) -> Component:
        scale, shift = float(part.scale * scale), float(part.shift * scale + shift)
        return replace(part.observed(link=target.link), scale=scale, shift=shift)

    def in_target_units(estimator: Estimator, scales: Array, shifts: Array) -> Estimator:
        def predict(Z: Any) -> OwnPrediction:
            mean, covariance, noise = estimator.predict(Z)
            covariance = None if covariance is None else covariance * scales**2
            return OwnPrediction(mean * scales + shifts, covariance, noise * (scales**2).max())

        outputs = [
            replace(output, components=tuple(rescaled(c, scale, shift) for c in output.components))
            for output, scale, shift in zip(estimator.outputs, scales, shifts, strict=True)
        ]
        return replace(estimator, outputs=outputs, predict=predict)

    scales, shifts = np.split(target.scale, stops[:-1]), np.split(target.shift, stops[:-1])
    return list(map(in_target_units, found, scales, shifts))
