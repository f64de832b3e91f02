"""What our own models have beside their posterior: constructor arguments and fitted attributes.

The names here are part of the file format: never change one.
"""

from typing import Any

import numpy as np

from gpattr._models.arguments import labelled
from gpattr._models.base import FittedModel
from gpattr._models.gaussian_process import GaussianProcess
from gpattr._models.linear_regression import BayesianLinearRegression
from gpattr._models.random_features import RandomFeatureGP
from gpattr._models.sparse import SparseGP
from gpattr._posterior import Posterior
from gpattr._storage.container import Record, Writer, numbered, require, typed
from gpattr._storage.kernels import read_kernel, write_kernel
from gpattr._support.checks import as_floats
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array
from gpattr.kernels import Kernel

_GP_ARGUMENTS = ("kernel", "noise_variance", "mean", "optimize")
_FITTED = ("noise_variance_", "log_marginal_likelihood_")
_OF_DRAWS = ("kernel_draws_", "noise_variance_draws_", "r_hat_")
_ROW_LISTS = ("copied_rows_", "discounted_rows_")

#: For each stored name: the class, its constructor's arguments, and its fitted attributes.
_KINDS: dict[str, tuple[type[FittedModel], tuple[str, ...], tuple[str, ...]]] = {
    "gaussian_process": (
        GaussianProcess,
        (*_GP_ARGUMENTS, "n_draws", "random_state"),
        (*_FITTED, "kernel_", *_OF_DRAWS, *_ROW_LISTS),
    ),
    "sparse_gp": (
        SparseGP,
        (*_GP_ARGUMENTS, "n_inducing", "random_state"),
        (*_FITTED, "kernel_", "inducing_points_", *_OF_DRAWS, *_ROW_LISTS),
    ),
    "random_feature_gp": (
        RandomFeatureGP,
        (*_GP_ARGUMENTS, "n_frequencies", "n_draws", "random_state"),
        (*_FITTED, "kernel_", "frequencies_"),
    ),
    "bayesian_linear_regression": (
        BayesianLinearRegression,
        ("prior_mean", "prior_covariance", "noise_variance", "fit_intercept"),
        (*_FITTED, "coef_", "coef_covariance_", "intercept_"),
    ),
    "fitted_model": (FittedModel, (), ()),
}
#: What only some fits have, or a file from an earlier release lacks.
_OPTIONAL: dict[type, tuple[str, ...]] = {
    GaussianProcess: ("n_draws", "random_state", *_OF_DRAWS, *_ROW_LISTS),
    SparseGP: (*_OF_DRAWS, *_ROW_LISTS),
}
_NAMES = {kind: name for name, (kind, _, _) in _KINDS.items()}


def write_model(model: Any, writer: Writer) -> Record:
    kind = _NAMES.get(type(model), "fitted_model")
    _, arguments, attributes = _KINDS[kind]

    def values(names: tuple[str, ...]) -> Record:
        held = [name for name in names if hasattr(model, name)]
        return {name: _write_value(name, getattr(model, name), writer) for name in held}

    return {"kind": kind, "arguments": values(arguments), "attributes": values(attributes)}


def read_model(record: Record, arrays: list[Array], posterior: Posterior) -> FittedModel:
    # A later release may have more kinds, and the posterior alone predicts and explains.
    kind, arguments, attributes = _KINDS.get(typed(record, "kind", str), _KINDS["fitted_model"])

    def values(stored: Record, names: tuple[str, ...]) -> Record:
        held = [name for name in names if name in stored or name not in _OPTIONAL.get(kind, ())]
        return {name: _read_value(stored[name], arrays) for name in held}

    given = values(record["arguments"], arguments) if arguments else {}
    # The first release had no draws.
    model = kind(**{"n_draws": 1} | given if kind is GaussianProcess else given)
    fitted = values(record["attributes"], attributes) if attributes else {}
    if "kernel_" in fitted:
        fitted["kernel_"] = _fitted_kernel(fitted["kernel_"], posterior)
    if "kernel_draws_" in fitted:
        fitted["kernel_draws_"] = [_fitted_kernel(k, posterior) for k in fitted["kernel_draws_"]]
    vars(model).update(fitted)
    model._posterior = posterior
    return model


def _fitted_kernel(kernel: Any, posterior: Posterior) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise ValueError("its fitted kernel is not a kernel")
    return labelled(kernel, posterior.encoding)


def _write_value(name: str, value: Any, writer: Writer) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, (str, int)):
        return value
    if name == "random_state":
        # A generator has moved on since the fit, so it could not repeat the fit anyway.
        return None
    if isinstance(value, Kernel):
        return {"kernel": write_kernel(value)}
    if name in _ROW_LISTS:
        return {"rows": value.tolist()}
    if name == "kernel_draws_":
        return {"kernels": [write_kernel(kernel) for kernel in value]}
    try:
        numbers = as_floats(value, name)
    except ValueError as error:
        raise UnsupportedModelError(
            f"The model cannot be saved: a model file cannot hold its {name}, {value!r}."
        ) from error
    return {"array": writer.array(numbers)} if numbers.ndim else float(numbers)


def _read_value(stored: Any, arrays: list[Array]) -> Any:
    if not isinstance(stored, dict):
        return stored
    if "rows" in stored:
        rows = typed(stored, "rows", list)
        require(all(type(row) is int and 0 <= row < 2**62 for row in rows), "list of rows")
        return np.array(rows, np.intp)
    if "kernels" in stored:
        return [read_kernel(kernel) for kernel in stored["kernels"]]
    if "kernel" in stored:
        return read_kernel(stored["kernel"])
    return numbered(arrays, stored["array"])
