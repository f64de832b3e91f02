"""What our own models have beside their posterior: constructor arguments and fitted attributes.

The names here are part of the file format: never change one.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._models.arguments import labelled
from gpattr._models.base import FittedModel
from gpattr._models.classifier import GaussianProcessClassifier
from gpattr._models.description import is_by_output
from gpattr._models.gaussian_process import GaussianProcess
from gpattr._models.linear_regression import BayesianLinearRegression
from gpattr._models.random_features import RandomFeatureGP
from gpattr._models.sparse import SparseGP
from gpattr._posterior import Encoding, Posterior, Sigmoid
from gpattr._storage.container import Record, Writer, numbered, require, typed
from gpattr._storage.encoding import read_level, write_level
from gpattr._storage.kernels import read_kernel, write_kernel
from gpattr._support.checks import as_floats
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array
from gpattr.kernels import Kernel

_GP_ARGUMENTS = ("kernel", "noise_variance", "mean", "optimize")
_FITTED = ("noise_variance_", "log_marginal_likelihood_")
_OF_DRAWS = ("kernel_draws_", "noise_variance_draws_", "r_hat_")
_ROW_LISTS = ("copied_rows_", "discounted_rows_")
#: What a fit of any kind may have found in its table.
_FINDINGS = ("gaps_", "piles_")

#: For each stored name: the class, its constructor's arguments, and its fitted attributes.
_KINDS: dict[str, tuple[type[FittedModel], tuple[str, ...], tuple[str, ...]]] = {
    "gaussian_process": (
        GaussianProcess,
        (*_GP_ARGUMENTS, "n_draws", "random_state", "target_range"),
        (*_FITTED, "kernel_", *_OF_DRAWS, *_ROW_LISTS),
    ),
    "sparse_gp": (
        SparseGP,
        (*_GP_ARGUMENTS, "n_inducing", "random_state", "target_range"),
        (*_FITTED, "kernel_", "inducing_points_", *_OF_DRAWS, *_ROW_LISTS),
    ),
    "gaussian_process_classifier": (
        GaussianProcessClassifier,
        ("kernel", "optimize", "n_draws", "n_inducing", "random_state"),
        (
            "classes_",
            "target_name_",
            "log_marginal_likelihood_",
            "kernel_",
            "kernel_draws_",
            "copied_rows_",
        ),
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
    GaussianProcess: ("n_draws", "random_state", "target_range", *_OF_DRAWS, *_ROW_LISTS),
    SparseGP: ("target_range", *_OF_DRAWS, *_ROW_LISTS),
    GaussianProcessClassifier: ("kernel_draws_", "copied_rows_"),
}
_NAMES = {kind: name for name, (kind, _, _) in _KINDS.items()}


def write_model(model: Any, writer: Writer) -> Record:
    kind = _NAMES.get(type(model), "fitted_model")
    _, arguments, attributes = _KINDS[kind]

    def stored(name: str) -> Any:
        value = getattr(model, name)
        if not (is_by_output(name, value) and model._posterior.multi_output):
            return _write_value(name, value, writer)
        writer.version = 4  # An earlier reader would take the list for one value.
        return {"outputs": [_write_value(name, own, writer) for own in value]}

    def values(names: tuple[str, ...]) -> Record:
        return {name: stored(name) for name in names if hasattr(model, name)}

    attributes += _FINDINGS if attributes else ()
    return {"kind": kind, "arguments": values(arguments), "attributes": values(attributes)}


def read_model(record: Record, arrays: list[Array], posterior: Posterior) -> FittedModel:
    # A later release may have more kinds, and the posterior alone predicts and explains.
    kind, arguments, attributes = _KINDS.get(typed(record, "kind", str), _KINDS["fitted_model"])
    optional = _OPTIONAL.get(kind, ()) + _FINDINGS

    def values(stored: Record, names: tuple[str, ...]) -> Record:
        held = [name for name in names if name in stored or name not in optional]
        return {name: _read_value(stored[name], arrays) for name in held}

    given = values(record["arguments"], arguments) if arguments else {}
    # The first release had no draws.
    model = kind(**{"n_draws": 1} | given if kind is GaussianProcess else given)
    fitted = values(record["attributes"], attributes + _FINDINGS) if attributes else {}
    # Each output's kernel reads one column for a number, whatever warps the others have.
    features = tuple(replace(feature, warps=()) for feature in posterior.encoding.features)
    for name in fitted.keys() & {"kernel_", "kernel_draws_"}:
        fitted[name] = _fitted_kernels(fitted[name], Encoding(features, posterior.encoding.named))
    require(kind is not GaussianProcessClassifier or _has_classes(fitted, posterior), "classes")
    vars(model).update(fitted)
    model._posterior = posterior
    return model


def _has_classes(fitted: Record, posterior: Posterior) -> bool:
    count = max(len(posterior.outputs), 2)
    return np.shape(fitted["classes_"]) == (count,) and isinstance(posterior.link, Sigmoid)


def _fitted_kernels(kernel: Any, encoding: Encoding) -> Any:
    """One, or a list for the draws or the outputs. An output without draws has None."""
    if isinstance(kernel, list):
        return [own and _fitted_kernels(own, encoding) for own in kernel]
    if not isinstance(kernel, Kernel):
        raise ValueError("its fitted kernel is not a kernel")
    return labelled(kernel, encoding)


def _write_value(name: str, value: Any, writer: Writer) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, (str, int)):
        return value
    if name == "random_state":
        # A generator has moved on since the fit, so it could not repeat the fit anyway.
        return None
    if isinstance(value, Kernel):
        return {"kernel": write_kernel(value)}
    if name == "classes_":
        return {"classes": [write_level(own, "y") for own in value]}
    if name == "target_range":
        return {"ranges": _write_ranges(value)}
    if name in (*_ROW_LISTS, "gaps_"):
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


def _write_ranges(given: Any) -> Any:
    if isinstance(given, dict):
        return {str(name): _write_ranges(own) for name, own in given.items()}
    if isinstance(given, (tuple, list, np.ndarray)):
        return list(map(_write_ranges, given))
    return float(given) if given is not None and np.isfinite(given) else None


def _read_ranges(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {name: _read_ranges(own) for name, own in stored.items()}
    return tuple(map(_read_ranges, stored)) if isinstance(stored, list) else stored


def _read_value(stored: Any, arrays: list[Array]) -> Any:
    if not isinstance(stored, dict):
        return stored
    if "outputs" in stored:
        return [_read_value(own, arrays) for own in typed(stored, "outputs", list)]
    if "classes" in stored:
        return np.array([read_level(own) for own in typed(stored, "classes", list)])
    if "ranges" in stored:
        return _read_ranges(stored["ranges"])
    if "rows" in stored:
        rows = typed(stored, "rows", list)
        require(all(type(row) is int and 0 <= row < 2**62 for row in rows), "list of rows")
        return np.array(rows, np.intp)
    if "kernels" in stored:
        return [read_kernel(kernel) for kernel in stored["kernels"]]
    if "kernel" in stored:
        return read_kernel(stored["kernel"])
    return numbered(arrays, stored["array"])
