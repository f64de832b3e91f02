"""gpattr's own estimators, as the last step of a scikit-learn model."""

from typing import Any, NamedTuple

import numpy as np

from gpattr._adapters.sklearn.categories import encode_levels
from gpattr._adapters.sklearn.estimators import Estimator, OwnPrediction
from gpattr._adapters.sklearn.tracing import Column, Trace
from gpattr._adapters.sklearn.warps import warped
from gpattr._inputs.table import Table
from gpattr._posterior import Encoding, Posterior
from gpattr._posterior.observation import IDENTITY
from gpattr._support.types import Array


class Encoder(NamedTuple):
    """The estimator's own first step, which encodes its categories and warps its skewed numbers."""

    encoding: Encoding

    def transform(self, X: Any) -> Array:
        return Table(X, self.encoding).encode()

    def follow(self, owner: Any, columns: list[Column], trace: Trace) -> list[Column]:
        made: list[Column] = []
        for feature, column in zip(self.encoding.features, columns, strict=True):
            if feature.levels is None:
                made += [trace.as_number(column)]
                if feature.warps:
                    made[-1:] = warped(owner, made[-1:], list(feature.warps), trace)
            else:
                codes = np.eye(feature.width)
                made += encode_levels(owner, column, list(feature.levels), codes, trace)
        return made


def is_gpattr_model(step: Any) -> bool:
    return hasattr(step, "_posterior")


def read_gpattr_model(posterior: Posterior) -> Estimator:
    return Estimator(
        list(posterior.outputs),
        lambda Z: OwnPrediction(posterior.predict(Z)),
        posterior.training_mean,
        method="predict" if posterior.link == IDENTITY else None,
        names=posterior.output_names or (),
        rows=posterior,
        steps=(Encoder(posterior.encoding),),
    )
