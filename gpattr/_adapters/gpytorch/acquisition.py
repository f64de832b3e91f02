"""BoTorch's analytic acquisition functions, as functions of the posterior's mean and variance."""

from typing import Any

import numpy as np
import torch
from gpytorch import settings

from gpattr._adapters.gpytorch import check, convert, members_of
from gpattr._adapters.gpytorch.copying import copy_model, exact_settings
from gpattr._adapters.gpytorch.parts import ModelParts
from gpattr._adapters.gpytorch.rebuilding import encode
from gpattr._adapters.gpytorch.tasks import KRONECKER_GP, has_index_kernel
from gpattr._adapters.gpytorch.tensors import to_array
from gpattr._adapters.libraries import class_name, class_names, without_libraries
from gpattr._adapters.probing import require_match, running
from gpattr._posterior import Logarithm, Posterior
from gpattr._posterior.marginals import evaluate
from gpattr._posterior.quantities import Acquisition
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

#: Each one's units, form, and whether it is a logarithm.
_KINDS: dict[str, tuple[str, Any, bool]] = {
    "botorch.ExpectedImprovement": ("expected improvement", "improvement", False),
    "botorch.LogExpectedImprovement": ("log expected improvement", "improvement", True),
    "botorch.ProbabilityOfImprovement": ("probability of improvement", "probability", False),
    "botorch.LogProbabilityOfImprovement": ("log probability of improvement", "probability", True),
    "botorch.UpperConfidenceBound": ("upper confidence bound", "bound", False),
    "botorch.PosteriorMean": ("posterior mean", "bound", False),
    "botorch.PosteriorStandardDeviation": ("posterior std", "bound", False),
}


def read_acquisition(acquisition: Any, posterior: Posterior) -> Acquisition:
    """Rebuild it on `posterior`, and check the result against its own values."""
    name = type(acquisition).__name__
    if class_name(acquisition) not in _KINDS:
        raise UnsupportedModelError(
            f"The acquisition function {name} is not supported. Use BoTorch's own "
            f"{without_libraries(_KINDS)}. For one point, a Monte Carlo function such as "
            "qLogExpectedImprovement only estimates the analytic one of the same name."
        )
    units, form, is_logarithm = _KINDS[class_name(acquisition)]
    sign = 1.0 if acquisition.maximize else -1.0
    weights, offset = _scalarisation(acquisition)
    bound = (0.0, sign) if name == "PosteriorStandardDeviation" else (1.0, 0.0)
    if name == "UpperConfidenceBound":
        bound = 1.0, float(np.sqrt(_one_number(acquisition, "beta")))
    elif form != "bound":
        offset -= _one_number(acquisition, "best_f")
    link = posterior.link
    if not (link.is_regression or link.may_be_identity):
        raise UnsupportedModelError(f"{name} is not supported on a model of {link.units}.")
    _require_independent(acquisition, weights, needs_variance=name != "PosteriorMean")
    dtype = next(acquisition.model.parameters()).dtype
    quantity = Acquisition(
        units,
        form,
        tuple((sign * weights).tolist()),
        sign * offset,
        bound,
        is_logarithm,
        is_lognormal=isinstance(link, Logarithm),
        # BoTorch raises a smaller variance to the first, and GPyTorch to the second.
        least_variance=max(1e-12, settings.min_variance.value(dtype)),
    )
    _require_match(acquisition, quantity, posterior)
    return quantity


def _scalarisation(acquisition: Any) -> tuple[Array, float]:
    transform = acquisition.posterior_transform
    if transform is None:
        return np.ones(1), 0.0
    if class_name(transform) != "botorch.ScalarizedPosteriorTransform":
        raise UnsupportedModelError(
            f"{type(acquisition).__name__} with a {type(transform).__name__} is not supported. "
            "Use a ScalarizedPosteriorTransform, or none."
        )
    return to_array(transform.weights.cpu()), float(transform.offset)


def _require_independent(acquisition: Any, weights: Array, needs_variance: bool) -> None:
    """Refuse what needs the covariance between two outputs, which gpattr does not keep."""
    name, start = type(acquisition).__name__, 0
    for model in members_of(acquisition.model):
        own = weights[start : start + model.num_outputs]
        start += model.num_outputs
        if KRONECKER_GP in class_names(model):
            raise UnsupportedModelError(
                f"{name} is not supported on a {type(model).__name__}. Explain the model itself, "
                'with quantity="std" for each task\'s uncertainty.'
            )
        if needs_variance and np.count_nonzero(own) > 1 and has_index_kernel(model):
            raise UnsupportedModelError(
                f"{name} of a sum of the {type(model).__name__}'s tasks is not supported, because "
                "they are correlated. Give one task all the weight, or build the model with "
                "output_tasks=[task]."
            )


def _one_number(acquisition: Any, name: str) -> float:
    values = to_array(getattr(acquisition, name).cpu())
    if values.size != 1 or not np.isfinite(values).all():
        raise UnsupportedModelError(
            f"The {type(acquisition).__name__}'s {name} must be one finite number; got {values}."
        )
    return values.item()


def _require_match(acquisition: Any, quantity: Acquisition, posterior: Posterior) -> None:
    name = type(acquisition).__name__
    own_model = convert(acquisition.model)
    with exact_settings():
        rows = ModelParts(members_of(acquisition.model)[0]).rows[0]
        # Close to a training row the variance has too few digits to compare.
        points = check.near_points(rows, own_model.encoding)[6:]
        floor = settings.min_variance(double_value=quantity.least_variance)
        with running(f"The {name}"), settings.fast_pred_var(False), floor:
            copy = copy_model(acquisition, torch.float64)
            own = to_array(copy(torch.from_numpy(points)[:, None])).ravel()
    if not _are_same_model(posterior, own_model, points):
        raise UnsupportedModelError(
            f"The {name} was built on another model, or on this one before it changed. Explain "
            "acquisition.model."
        )
    with np.errstate(all="ignore"):
        rebuilt = evaluate(quantity, posterior, 0, encode(points, posterior.encoding)).value
    size = np.ptp(own) + 1e-6 * np.abs(own) if quantity.form == "bound" else np.abs(own) + 1e-6
    require_match(name, rebuilt, own, 1e-2 * size + 1e-12)


def _are_same_model(first: Posterior, second: Posterior, points: Array) -> bool:
    def layout(model: Posterior) -> list[tuple[Any, ...]]:
        return [(f.width, f.levels, f.accepts_gaps) for f in model.encoding.features]

    def predict(model: Posterior) -> Array:
        encoded = encode(points, model.encoding)
        return np.array([[out.predict(encoded), out.variance(encoded)] for out in model.outputs])

    if layout(first) != layout(second):
        return False
    found, own = predict(first), predict(second)
    return found.shape == own.shape and np.allclose(found, own, rtol=1e-6, atol=0)
