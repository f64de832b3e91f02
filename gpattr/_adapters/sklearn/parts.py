"""Recognising the parts of a scikit-learn model, and reading their arrays."""

import inspect
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import exceptions
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ARDRegression, BayesianRidge
from sklearn.svm import SVR, NuSVR
from sklearn.utils import all_estimators
from sklearn.utils.validation import check_is_fitted

from gpattr._support.errors import NotFittedError, UnsupportedModelError, import_extra
from gpattr._support.memory import require_memory
from gpattr._support.types import Array

#: What a subclass may override and still predict as its parent does.
_FITTING_METHODS = {
    "__init__",
    "__sklearn_tags__",
    "fit",
    "_constrained_optimization",
    "_run_search",
    "score",
    "__repr__",
    *("__add__", "__radd__", "__mul__", "__rmul__", "__pow__"),
}

#: Regressors whose subclasses may override `predict`, and the weights by which that is checked.
WEIGHTS = {
    GaussianProcessRegressor: "alpha_",
    KernelRidge: "dual_coef_",
    BayesianRidge: "coef_",
    ARDRegression: "coef_",
    SVR: "_dual_coef_",
    NuSVR: "_dual_coef_",
}


def sklearn_class(part: Any) -> type:
    """The scikit-learn class whose behaviour `part` has, or `object` if there is none.

    `isinstance` will not do: Matern subclasses RBF, and a user's subclass may do anything.
    """
    lineage = type(part).__mro__
    parent = next((cls for cls in lineage if cls.__module__.startswith("sklearn.")), object)
    for owner in (part, *lineage[: lineage.index(parent)]):
        for name, value in getattr(owner, "__dict__", {}).items():
            if name in _FITTING_METHODS or not (callable(value) or isinstance(value, property)):
                continue
            if name == "predict" and owner is not part and parent in WEIGHTS:
                continue  # `require_parents_predictions` checks it.
            if any(hasattr(vars(cls).get(name), "__get__") for cls in parent.__mro__[:-1]):
                if inspect.isabstract(parent) or not hasattr(parent, "fit"):
                    return object
                raise overrides(part, parent, name)
    return parent


def overrides(part: Any, parent: type, method: str) -> UnsupportedModelError:
    why = f"it overrides {method} of scikit-learn's {parent.__name__}, and may compute anything"
    return unsupported(
        part, why, f"Remove the override, or fit scikit-learn's own {parent.__name__}."
    )


def unsupported(part: Any, why: str, remedy: str) -> UnsupportedModelError:
    cls = type(part)
    name = cls.__name__
    # Another library may use the name of a class that scikit-learn has and gpattr supports.
    if not cls.__module__.startswith("sklearn.") and name in dict(all_estimators()) | vars(kernels):
        name = f"{cls.__module__}.{name}"
    return UnsupportedModelError(f"Cannot explain {name}: {why}. {remedy}")


def require_fitted(part: Any, attribute: str | None = None) -> None:
    try:
        check_is_fitted(part, attribute)
    except exceptions.NotFittedError as error:
        raise NotFittedError(f"{type(part).__name__} is not fitted. Call fit first.") from error


def require_width(part: Any, fitted_on: int, given: int) -> None:
    if fitted_on != given:
        why = f"it was fitted on {fitted_on} columns, and the steps before it give {given}"
        raise unsupported(part, why, "Call fit on the whole model.")


def dense(values: Any) -> Array:
    """A float64 copy in C order, which shares no memory with the model."""
    if sparse.issparse(values):
        rows, columns = values.shape
        what = f"The dense form of the model's {rows:,} × {columns:,} sparse matrix"
        require_memory(2 * rows * columns, what, "Fit the model on fewer columns.")
        values = values.toarray()
    return np.array(values, dtype=np.float64, order="C")


def as_frame(columns: dict[Any, np.ndarray]) -> Any:
    """A pandas table. Durations get their own type, since NaT may be a level only in that."""
    pandas = import_extra("pandas", "sklearn")

    def series(cells: np.ndarray) -> Any:
        if all(isinstance(cell, np.timedelta64) for cell in cells):
            return pandas.Series(np.array(list(cells)))
        return pandas.Series(cells, dtype=cells.dtype)

    return pandas.DataFrame({name: series(cells) for name, cells in columns.items()})
