"""Turning any supported model into a `Posterior`."""

import dataclasses
import importlib
import inspect
from typing import Any

import numpy as np

from gpattr._background import for_mixture, for_stored
from gpattr._inputs.training import column_ranges
from gpattr._posterior import Mixture, Posterior
from gpattr._posterior.diagnostics import Diagnostics
from gpattr._posterior.joining import on_one_encoding
from gpattr._posterior.quantities import Quantity
from gpattr._support.errors import NotFittedError, UnsupportedModelError

#: The adapter for each library. It is imported only when one of that library's models arrives.
_ADAPTERS = {"gpytorch": "gpytorch", "botorch": "gpytorch", "sklearn": "sklearn"}


def to_posterior(model: Any) -> Posterior:
    if isinstance(model, Posterior):
        return model
    if isinstance(model, (list, tuple)):
        return _mixture([to_posterior(member) for member in model])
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
    libraries = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    for library, adapter in _ADAPTERS.items():
        if library in libraries:
            return importlib.import_module(f"{__name__}.{adapter}").convert(model)
    raise UnsupportedModelError(
        f"model is a {type(model).__name__}, which gpattr cannot explain. Its class is from "
        f"{type(model).__module__}. Pass a fitted gpattr, scikit-learn, GPyTorch or BoTorch model, "
        "or a list of them."
    )


def is_acquisition(value: Any) -> bool:
    names = ((base.__module__, base.__name__) for base in type(value).__mro__)
    return ("botorch.acquisition.acquisition", "AcquisitionFunction") in names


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


def _mixture(members: list[Posterior]) -> Posterior:
    """Equal shares for each model, whatever its own number of components."""
    if not members:
        raise ValueError("model is an empty list. A mixture needs at least one fitted model.")
    first = members[0]
    for position, member in enumerate(members):
        for what, same in (
            ("features", member.encoding.names == first.encoding.names),
            ("number of outputs", len(member.outputs) == len(first.outputs)),
            ("units", member.link.units == first.link.units),
        ):
            if not same:
                raise UnsupportedModelError(
                    f"model[{position}] differs from model[0] in its {what}. The models of a "
                    "mixture must be fitted to the same columns and the same target."
                )
    return for_mixture(_joined(on_one_encoding(members)), members)


def _joined(members: list[Posterior]) -> Posterior:
    first = members[0]
    outputs = tuple(
        Mixture(
            tuple(part for member in members for part in member.outputs[k].components),
            np.concatenate([member.outputs[k].shares for member in members]) / len(members),
            tuple(own for member in members for own in member.members_of(k)),
        )
        for k in range(len(first.outputs))
    )
    means = [member.training_mean for member in members if member.training_mean is not None]
    # As offsets from the first, so that equal means give that mean to the bit.
    mean = means[0] + np.mean([m - means[0] for m in means], axis=0) if means else None
    ranges = [member.training_range for member in members if member.training_range is not None]
    return dataclasses.replace(
        first,
        outputs=outputs,
        training_mean=mean,
        diagnostics=_pooled(members),
        output_names=_agreed({member.output_names for member in members} - {None}),
        training_range=column_ranges(np.vstack(ranges)) if ranges else None,
    )


def _agreed(values: set[Any]) -> Any:
    return values.pop() if len(values) == 1 else None


def _pooled(members: list[Posterior]) -> Diagnostics | None:
    """A feature is off in a mixture only if it is off in every model."""
    found = [member.diagnostics for member in members if member.diagnostics is not None]
    if len(found) < len(members):
        return None
    idle = tuple(j for j in found[0].idle if all(j in diagnostics.idle for diagnostics in found))
    return dataclasses.replace(found[0], idle=idle)
