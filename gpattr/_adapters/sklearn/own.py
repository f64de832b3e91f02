"""gpattr's own estimators, as the last step of a scikit-learn model."""

from typing import Any, NamedTuple

import numpy as np

from gpattr._adapters.sklearn.categories import encode_levels
from gpattr._adapters.sklearn.estimators import Answer, Reading
from gpattr._adapters.sklearn.tracing import Column, Form, Trace
from gpattr._inputs.table import Table
from gpattr._posterior import Encoding, Posterior
from gpattr._support.types import Array


class Encoder(NamedTuple):
    """The estimator's own first step, which turns its categories into indicators."""

    encoding: Encoding

    def transform(self, X: Any) -> Array:
        return Table(X, self.encoding).encode()

    def follow(self, owner: Any, columns: list[Column], trace: Trace) -> list[Column]:
        made: list[Form] = []
        for feature, column in zip(self.encoding.features, columns, strict=True):
            if feature.levels is None:
                made.append(trace.as_number(column))
            else:
                made += encode_levels(
                    owner, column, [*feature.levels], np.eye(feature.width), trace
                )
        return list(made)


def is_own(step: Any) -> bool:
    return hasattr(step, "_posterior")


def read_own(posterior: Posterior) -> Reading:
    (mixture,) = posterior.outputs
    return Reading(
        list(mixture.components),
        lambda Z: Answer(posterior.predict(Z)),
        posterior.training_mean,
        shares=mixture.shares,
        names=posterior.output_names,
        rows=posterior,
    )
