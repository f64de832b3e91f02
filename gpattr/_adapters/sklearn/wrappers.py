"""Opening pipelines, searches and other wrappers, down to the estimators inside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from gpattr._adapters.sklearn.estimators import Answer, Reading, read
from gpattr._adapters.sklearn.feature_maps import on_features, read_feature_map
from gpattr._adapters.sklearn.own import Encoder, is_own, read_own
from gpattr._adapters.sklearn.parts import kind_of, require_fitted, require_width, unsupported
from gpattr._adapters.sklearn.target import read_target
from gpattr._adapters.sklearn.tracing import Column, Form, Trace
from gpattr._adapters.sklearn.transformers import chain, follow
from gpattr._posterior import AffineMap, Sigmoid
from gpattr._posterior.observation import IDENTITY
from gpattr._support.errors import UnsupportedModelError

_ONE_FOR_EACH_OUTPUT = (MultiOutputRegressor, OneVsRestClassifier)


@dataclass(frozen=True)
class Head:
    """A final estimator, and the way to it from the user's columns."""

    reading: Reading
    #: Its inputs, and the user's own transformers that compute them.
    inputs: list[Form]
    steps: tuple[Any, ...] = ()

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def ask(self, X: Any) -> Answer:
        """What the user's own steps and estimator say about X."""
        return self.reading.ask(self.transform(X))


def column_names(model: Any) -> tuple[list[str], bool]:
    """The names of the model's features, and whether it was fitted with them."""
    first = steps_of(model)[0]
    if hasattr(first, "regressor_") and kind_of(first) is TransformedTargetRegressor:
        return column_names(first.regressor_)
    if hasattr(first, "estimators_") and kind_of(first) in _ONE_FOR_EACH_OUTPUT:
        return column_names(first.estimators_[0])
    if is_own(first):
        encoding = to_posterior(first).encoding
        return list(encoding.names), encoding.named
    if hasattr(first, "feature_names_in_"):
        return [str(name) for name in first.feature_names_in_], True
    # Without either it is unfitted or of an unknown kind, and reading it will say which.
    width: Any = getattr(first, "n_features_in_", np.shape(getattr(first, "X_train_", ()))[-1])
    return [f"x{i}" for i in range(width)], False


def steps_of(model: Any) -> list[Any]:
    """The model's transformers, then its estimator. A search stands for its best model."""
    steps = chain(model)
    if not steps:
        raise UnsupportedModelError("The Pipeline has no estimator. End it with one, and fit it.")
    last = steps[-1]
    if not issubclass(kind_of(last), BaseSearchCV):
        return steps
    require_fitted(last, "cv_results_")
    if not last.refit:
        raise unsupported(last, "with refit=False it keeps no model", "Fit it with refit=True.")
    return steps[:-1] + steps_of(last.best_estimator_)


def heads(model: Any, columns: list[Column], trace: Trace) -> list[Head]:
    """The estimators of `model`, in the order of its outputs, given the columns that enter it."""
    return _through(steps_of(model), columns, trace)


def _through(steps: Sequence[Any], columns: list[Column], trace: Trace) -> list[Head]:
    step, *rest = steps
    kind = kind_of(step)
    if kind in (RBFSampler, Nystroem) and rest:
        return _after_feature_map(step, rest, columns, trace)
    if kind in (RFE, RFECV) and not rest:
        require_fitted(step)
        rest = steps_of(step.estimator_)
    if rest:
        found = _through(rest, follow(step, columns, trace), trace)
        return [replace(head, steps=(step, *head.steps)) for head in found]
    if kind is TransformedTargetRegressor:
        require_fitted(step, "regressor_")
        return _with_target(step, heads(step.regressor_, columns, trace))
    if kind is MultiOutputRegressor:
        require_fitted(step, "estimators_")
        found = [head for part in step.estimators_ for head in heads(part, columns, trace)]
        return [replace(head, reading=replace(head.reading, multi_output=True)) for head in found]
    if kind is OneVsRestClassifier:
        require_fitted(step, "estimators_")
        return _one_vs_rest(
            step, [h for part in step.estimators_ for h in heads(part, columns, trace)]
        )
    if not is_own(step):
        return [_head(step, read(step), columns, trace)]
    posterior = to_posterior(step)
    require_width(step, len(posterior.encoding.features), len(columns))
    encoder = Encoder(posterior.encoding)
    head = _head(step, read_own(posterior), encoder.follow(step, columns, trace), trace)
    return [replace(head, steps=(encoder,))]


def _one_vs_rest(model: Any, found: list[Head]) -> list[Head]:
    def of_class(head: Head, label: Any) -> Head:
        reading, several = head.reading, len(found) > 1
        # The model's own predict gives labels, whatever its estimators' does.
        method = reading.method if reading.method == "decision_function" else None
        link = reading.link
        if isinstance(link, Sigmoid):
            link = replace(link, is_normalised=several and not model.multilabel_)
        changed = replace(
            reading, multi_output=several, method=method, names=(str(label),), link=link
        )
        return replace(head, reading=changed)

    return list(map(of_class, found, model.classes_[-len(found) :]))


def _head(step: Any, reading: Reading, columns: list[Column], trace: Trace) -> Head:
    inputs = [trace.as_number(column) for column in columns]
    require_width(step, reading.components[0].basis.n_inputs, len(inputs))
    if reading.input_mean is not None:
        trace.note_means(inputs, reading.input_mean)
    return Head(reading, inputs)


def _after_feature_map(
    step: Any, rest: list[Any], columns: list[Column], trace: Trace
) -> list[Head]:
    feature_map = read_feature_map(step)
    require_width(step, step.n_features_in_, len(columns))
    inputs = [trace.as_number(column) for column in columns]
    # To the steps after it, its outputs are plain numbers that are never missing.
    inner = Trace([f"feature {i}" for i in range(feature_map.T.shape[0])])
    features = [inner.as_number(column) for column in inner.start()]
    found = _through(rest, list(features), inner)
    encoded = EncodedColumns(
        inner, features + [f for head in found for f in head.inputs], named=False
    )

    def lifted(head: Head) -> Head:
        between = encoded.input_map(head.inputs)
        if encoded.encoding.has_warps or not isinstance(between, AffineMap | None):
            why = "a step after it is not linear"
            raise unsupported(step, why, "Move that step ahead of it, and refit.")
        reading = replace(
            head.reading,
            components=[
                on_features(step, feature_map, between, c) for c in head.reading.components
            ],
            ask=lambda Z: head.ask(step.transform(Z)),
            rows="Nystroem's sample of rows",
        )
        return Head(reading, inputs)

    return [lifted(head) for head in found]


def _with_target(model: Any, found: list[Head]) -> list[Head]:
    if any(head.reading.link != IDENTITY or head.reading.method != "predict" for head in found):
        why = "the function explained for its regressor is not that regressor's prediction"
        raise unsupported(model, why, "Explain model.regressor_, in the transformed units.")
    target = read_target(model, sum(len(head.reading.outputs) for head in found))

    def rescaled(head: Head, first: int) -> Head:
        reading = head.reading
        outputs = slice(first, first + len(reading.outputs))
        scales, shifts = target.scale[outputs], target.shift[outputs]

        def ask(Z: Any) -> Answer:
            mean, covariance, noise = reading.ask(Z)
            covariance = None if covariance is None else covariance * scales**2
            return Answer(mean * scales + shifts, covariance, noise * (scales**2).max())

        components = [
            replace(part, scale=float(part.scale * scale), shift=float(part.shift * scale + shift))
            for output, scale, shift in zip(reading.outputs, scales, shifts, strict=True)
            for part in output.components
        ]
        changed = replace(reading, components=components, ask=ask, link=target.link)
        return replace(head, reading=changed)

    counts = [len(head.reading.outputs) for head in found]
    return [rescaled(head, sum(counts[:place])) for place, head in enumerate(found)]
