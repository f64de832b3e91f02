"""Turning any supported model into a `Posterior`."""

import importlib
import inspect
from typing import Any

from gpattr._adapters.libraries import class_names
from gpattr._adapters.model_lists import mixture_of
from gpattr._background import for_stored
from gpattr._posterior import Posterior
from gpattr._posterior.quantities import Quantity
from gpattr._support.errors import NotFittedError, UnsupportedModelError

#: The adapter for each library. It is imported only when one of that library's models arrives.
_ADAPTERS = {"gpytorch": "gpytorch", "botorch": "gpytorch", "sklearn": "sklearn"}
_ADAPTERS |= dict.fromkeys(("ax", "baybe", "bofire", "bayes_opt", "optuna"), "runs")


def to_posterior(model: Any) -> Posterior:
    if isinstance(model, Posterior):
        return model
    if isinstance(model, (list, tuple)):
        return mixture_of([to_posterior(member) for member in model])
    if isinstance(model, type):
        raise UnsupportedModelError(
            f"model is the class {model.__name__}. Pass a fitted instance of it, such as "
            f"{model.__name__}().fit(X, y)."
        )
    if inspect.isroutine(model):
        return to_posterior(_owner_of(model))
    if hasattr(model, "_posterior"):
        if model._posterior is None:
            raise NotFittedError(f"model is an unfitted {type(model).__name__}. Call fit first.")
        if isinstance(model._posterior, Posterior):
            return for_stored(model._posterior)
    if is_acquisition(model):
        raise UnsupportedModelError(
            f"model is the acquisition function {type(model).__name__}. Pass its model, with the "
            "function as quantity=."
        )
    libraries = {name.partition(".")[0] for name in class_names(model)}
    for library, adapter in _ADAPTERS.items():
        if library in libraries:
            return importlib.import_module(f"{__name__}.{adapter}").convert(model)
    raise UnsupportedModelError(
        f"model is a {type(model).__name__}, which gpattr cannot explain. Its class is from "
        f"{type(model).__module__}. Pass a fitted gpattr, scikit-learn, GPyTorch or BoTorch model, "
        "a list of them, or a run of Ax, BayBE, BoFire, bayes_opt or Optuna."
    )


def is_acquisition(value: Any) -> bool:
    return "botorch.AcquisitionFunction" in class_names(value)


def to_quantity(acquisition: Any, posterior: Posterior) -> Quantity:
    adapter = importlib.import_module(f"{__name__}.gpytorch.acquisition")
    return adapter.read_acquisition(acquisition, posterior)


def _owner_of(function: Any) -> Any:
    """The model whose bound method this is, if the method returns what is explained."""
    name, owner = function.__name__, function.__self__ if inspect.ismethod(function) else None
    gives_labels = hasattr(owner, "classes_") or hasattr(owner, "fit_predict")
    if name in ("predict", "predict_proba", "predict_log_proba") and gives_labels:
        returns = (
            "labels, which have no gradient"
            if name == "predict"
            else "probabilities, whose attributions have no exact form"
        )
        raise UnsupportedModelError(
            f"A classifier's {name} returns {returns}. Pass the classifier itself to explain "
            'its latent function or margin, with quantity="probability" for its probabilities.'
        )
    if owner is None or name not in ("predict", "decision_function", "posterior"):
        raise UnsupportedModelError(
            f"model is the function {name}. gpattr reads a model's kernel and weights, so pass "
            "the fitted model itself."
        )
    return owner
