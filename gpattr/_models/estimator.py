"""scikit-learn's conventions for an estimator, without importing it."""

import inspect
import reprlib
from typing import Any, TypeVar

import numpy as np

from gpattr._models.base import FittedModel
from gpattr._support.checks import as_floats

_Model = TypeVar("_Model", bound="Estimator")


class Estimator(FittedModel):
    """A model whose constructor only stores its arguments, and whose `fit` checks them."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self: _Model, **params: Any) -> _Model:
        """Change constructor arguments. They take effect at the next `fit`."""
        known = list(self._defaults())
        for name in params:
            if name not in known:
                raise ValueError(f"{type(self).__name__} has no argument {name!r}. It has {known}.")
        vars(self).update(params)
        return self

    def score(self, X: Any, y: Any) -> float:
        """R², the share of the variance of y that the predictions at X account for."""
        predicted, actual = np.asarray(self.predict(X)), as_floats(y, "y")
        if len(predicted) == 0 or actual.shape not in (predicted.shape, (len(predicted), 1)):
            raise ValueError(
                f"y must have one value for each row of X, and at least one; got shape "
                f"{actual.shape} for {len(predicted)} rows."
            )
        error = np.mean((actual.ravel() - predicted) ** 2)
        return float(1 - error / actual.var() if np.ptp(actual) > 0 else error == 0)

    def __repr__(self) -> str:
        brief = reprlib.Repr()
        brief.maxother = 200
        shown = [
            f"{name}={brief.repr(getattr(self, name))}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._posterior is not None

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is loaded already.
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())
