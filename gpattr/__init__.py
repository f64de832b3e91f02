"""Exact Integrated Gradients and Shapley values for Gaussian processes, with error bars."""

import importlib
from typing import TYPE_CHECKING, Any

from gpattr import kernels
from gpattr._backends.report import show_config
from gpattr._explain.checking import check
from gpattr._explain.explainer import Explainer, explain
from gpattr._explain.saving import load, save
from gpattr._models import (
    BayesianLinearRegression,
    FittedModel,
    GaussianProcess,
    GaussianProcessClassifier,
    RandomFeatureGP,
    SparseGP,
)
from gpattr._report import report
from gpattr._results.attributions import Attributions
from gpattr._results.average import Average
from gpattr._results.check import Check
from gpattr._results.class_check import ClassCheck
from gpattr._results.effect import Effect, PairEffect
from gpattr._results.gradients import Gradients
from gpattr._results.importance import Importance
from gpattr._results.interactions import Interactions
from gpattr._results.sensitivity import Sensitivity
from gpattr._results.sensitivity_indices import SensitivityIndices
from gpattr._support.errors import (
    BaselineWarning,
    CalibrationWarning,
    ConvergenceWarning,
    DeviceError,
    ExtrapolationWarning,
    NotFittedError,
    RoundingWarning,
    SlowPathWarning,
    TargetWarning,
    TooLargeError,
    UncertaintyUnavailableError,
    UnknownLevelWarning,
    UnsupportedModelError,
)
from gpattr._support.version import VERSION

if TYPE_CHECKING:
    from gpattr import dask, plot  # noqa: F401

__version__ = VERSION

__all__ = [
    "Attributions",
    "Average",
    "BaselineWarning",
    "BayesianLinearRegression",
    "CalibrationWarning",
    "Check",
    "ClassCheck",
    "ConvergenceWarning",
    "DeviceError",
    "Effect",
    "Explainer",
    "ExtrapolationWarning",
    "FittedModel",
    "GaussianProcess",
    "GaussianProcessClassifier",
    "Gradients",
    "Importance",
    "Interactions",
    "NotFittedError",
    "PairEffect",
    "RandomFeatureGP",
    "RoundingWarning",
    "Sensitivity",
    "SensitivityIndices",
    "SlowPathWarning",
    "SparseGP",
    "TargetWarning",
    "TooLargeError",
    "UncertaintyUnavailableError",
    "UnknownLevelWarning",
    "UnsupportedModelError",
    "check",
    "explain",
    "kernels",
    "load",
    "report",
    "save",
    "show_config",
]


def __getattr__(name: str) -> Any:
    # These two need optional libraries, so they load on first use.
    if name in ("dask", "plot"):
        return importlib.import_module(f"gpattr.{name}")
    raise AttributeError(f"module 'gpattr' has no attribute {name!r}")
