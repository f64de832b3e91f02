"""Subclasses that override `predict`, and yet predict as their parent does."""

import copy
import inspect
from typing import Any

import numpy as np

from gpattr._adapters.probing import points_near
from gpattr._adapters.sklearn.parts import WEIGHTS, dense, overrides, sklearn_class
from gpattr._posterior import Basis
from gpattr._support.types import Array

#: A prediction is linear in the weights, so scaling those by these exposes any clip or rounding.
_GAINS = (1.0, -1.0, 1e-6, 1e6, -1e6, 1e30, -1e30)


def require_parents_predictions(estimator: Any, basis: Basis) -> None:
    parent: Any = sklearn_class(estimator)
    if type(estimator).predict is parent.predict:
        return
    rows, _ = points_near(basis.landmarks, np.geomspace(1e-4, 1e6, 40))
    try:
        agrees = _agrees(estimator, parent, rows)
    except Exception as error:  # It is the user's code, which may raise anything.
        raise overrides(estimator, parent, "predict") from error
    if not agrees:
        raise overrides(estimator, parent, "predict")


def _agrees(estimator: Any, parent: Any, rows: Array) -> bool:
    def both(model: Any, **options: bool) -> tuple[Any, Any]:
        return model.predict(rows.copy(), **options), parent.predict(model, rows.copy(), **options)

    for gain in _GAINS:
        scaled = copy.copy(estimator)
        setattr(scaled, WEIGHTS[parent], getattr(estimator, WEIGHTS[parent]) * gain)
        own, parents = map(dense, both(scaled))
        tolerance = 1e-7 * (np.abs(parents) + np.median(np.abs(parents)))
        if not np.all(np.abs(own.reshape(parents.shape) - parents) <= tolerance):
            return False
    signatures = (inspect.signature(cls.predict) for cls in (type(estimator), parent))
    if not all("return_std" in s.parameters or "**" in str(s) for s in signatures):
        return True
    own, parents = (dense(std) ** 2 for _, std in both(estimator, return_std=True))
    # Some take the variance from an explicit inverse, which has few digits.
    tolerance = 1e-3 * (parents + np.median(parents))
    return bool(np.all(np.abs(own.reshape(parents.shape) - parents) <= tolerance))
