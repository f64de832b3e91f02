"""scikit-learn's conventions for an estimator, without importing it."""

import copy
import dataclasses
import inspect
import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from gpattr._inputs.targets import read_targets
from gpattr._models.base import FittedModel
from gpattr._support.checks import checked_weights
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Combination

_Model = TypeVar("_Model", bound="Estimator")


class Estimator(FittedModel):
    """A model whose constructor only stores its arguments, and whose `fit` checks them."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def _keep(self, fitted: dict[str, Any]) -> None:
        """One step drops the earlier fit and stores this one, so that Ctrl-C cannot mix the two."""
        arguments = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = arguments | fitted

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name. `deep` is for scikit-learn, and has no effect."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self: _Model, **params: Any) -> _Model:
        """Change constructor arguments. They take effect at the next `fit`.

        ``kernel__nu`` is an argument of the kernel. In a sum or a product, ``kernel__k1`` is the
        first part, and ``kernel__k2__nu`` an argument of the second.
        """
        known = list(self._defaults())
        changed: dict[str, Any] = {}
        for key in sorted(params, key=lambda key: key.count("__")):
            name, *path = key.split("__")
            if name not in known:
                raise ValueError(f"{type(self).__name__} has no argument {name!r}. It has {known}.")
            current = changed.get(name, getattr(self, name))
            changed[name] = _replaced(current, path, params[key], key)
        vars(self).update(changed)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of y that the predictions at X account for.

        Parameters
        ----------
        X : (P, D) array or table
        y : (P,) array, or (P, K)
            Several targets get the mean of their scores, each on the rows that have it.
        sample_weight : (P,) array, optional
            How much each row counts. By default they count equally.
        """
        predicted = np.asarray(self.predict(X))
        weights = self._score_weights(sample_weight, y, len(predicted))
        predicted, actual = predicted.reshape(len(weights), -1), read_targets(y, len(weights))
        if actual.shape != predicted.shape:
            raise ValueError(
                f"y has {actual.shape[1]} target(s), and the model {predicted.shape[1]}."
            )
        return float(
            np.mean([_r2(*pair, weights) for pair in zip(actual.T, predicted.T, strict=True)])
        )

    @staticmethod
    def _score_weights(sample_weight: Any, y: Any, n_rows: int) -> Array:
        if not n_rows or np.shape(y)[:1] != (n_rows,):
            raise ValueError(
                f"y must have one value for each row of X, and at least one; got shape "
                f"{np.shape(y)} for {n_rows} rows."
            )
        given = np.ones(n_rows) if sample_weight is None else sample_weight
        return checked_weights(given, "sample_weight", n_rows)

    def get_metadata_routing(self) -> Any:
        """What scikit-learn may pass to `score`, when its metadata routing is on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=None)
        return copy.deepcopy(vars(self).get("_metadata_request", request))

    def set_score_request(self: _Model, *, sample_weight: bool | str | None = None) -> _Model:
        """Say whether scikit-learn should route weights to `score`, or under which name."""
        request = self.get_metadata_routing()
        request.score.add_request(param="sample_weight", alias=sample_weight)
        vars(self)["_metadata_request"] = request
        return self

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
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        targets, inputs = TargetTags(required=True, multi_output=True), InputTags(allow_nan=True)
        return Tags("regressor", targets, regressor_tags=RegressorTags(), input_tags=inputs)


def _r2(actual: Array, predicted: Array, weights: Array) -> float:
    counts = ~np.isnan(actual) & (weights > 0)
    actual, predicted, weights = actual[counts], predicted[counts], weights[counts]
    error = np.average((actual - predicted) ** 2, weights=weights)
    if not np.ptp(
        actual
    ):  # As in scikit-learn, a constant y scores 1 if it is met exactly, or else 0.
        return float(error == 0)
    return float(
        1 - error / np.average((actual - np.average(actual, weights=weights)) ** 2, weights=weights)
    )


def _replaced(whole: Any, path: list[str], value: Any, key: str) -> Any:
    """A copy of a kernel, or of its parameters, with `value` at the end of this path of names."""
    if not path:
        return value
    name, *rest = path
    parts = _parts_of(whole, key)
    if name not in parts:
        raise ValueError(f"{key}: {whole!r} has no {name!r}. It has {list(parts)}.")
    part = _replaced(parts[name], rest, value, key)
    if isinstance(whole, Mapping):
        return parts | {name: part}
    if isinstance(parts[name], Kernel) and not isinstance(part, Kernel):
        raise ValueError(f"{key} must be a kernel, such as Matern() or Constant(); got {part!r}.")
    if isinstance(whole, Combination):
        return type(whole)(tuple((parts | {name: part}).values()))
    return dataclasses.replace(whole, **{name: part})


def _parts_of(whole: Any, key: str) -> dict[str, Any]:
    if isinstance(whole, Combination):
        return {f"k{place}": part for place, part in enumerate(whole.parts, 1)}
    if isinstance(whole, Kernel):
        return {field.name: getattr(whole, field.name) for field in dataclasses.fields(whole)}
    if isinstance(whole, Mapping):
        return dict(whole)
    if whole is None and key.split("__")[:-1] == ["kernel"]:
        raise ValueError(f"{key} needs a kernel to change. Pass one, such as kernel=Matern().")
    raise ValueError(f"{key} names a part of {whole!r}, which has none. Set it as a whole.")
