"""Checking a Gaussian prior on linear coefficients, and spreading it over encoded columns."""

from typing import Any

import numpy as np

from gpattr._posterior import Encoding
from gpattr._support.checks import as_floats, positive_floats
from gpattr._support.types import Array

#: Asymmetry and negative eigenvalues of a correlation matrix below this are float32 rounding.
_ROUNDING = 1e-6


def prior_mean_of(value: Any, encoding: Encoding) -> Array:
    return _for_each_column(as_floats(value, "prior_mean"), "prior_mean", encoding)


def prior_root_of(value: Any, encoding: Encoding) -> Array:
    """S (E, E), with S Sᵀ the prior covariance. A variance of 0 pins its coefficient."""
    name, width = "prior_covariance", encoding.width
    covariance = as_floats(value, name)
    if covariance.ndim < 2:
        variances = positive_floats(covariance, name, allow_zero=True)
        return np.diag(np.sqrt(_for_each_column(variances, name, encoding)))
    if covariance.shape != (width, width):
        raise ValueError(
            f"{name} has shape {covariance.shape}, but X has {width} columns, counting each level "
            f"of a category. A matrix must be ({width}, {width})."
        )
    std = np.sqrt(positive_floats(covariance.diagonal(), f"{name}'s diagonal", allow_zero=True))
    # As correlations, so that coefficients in small units keep their digits.
    divisor = np.where(std > 0, std, 1)
    correlation = covariance / np.outer(divisor, divisor)
    if np.abs(correlation - correlation.T).max() > _ROUNDING:
        raise ValueError(f"{name} must be symmetric. Pass the covariance, not a factor of it.")
    variances, axes = np.linalg.eigh(correlation)
    if variances[0] < -_ROUNDING or covariance[std == 0].any():
        raise ValueError(f"{name} must be positive semidefinite, but has a negative eigenvalue.")
    return std[:, None] * axes * np.sqrt(np.maximum(variances, 0))


def _for_each_column(values: Array, name: str, encoding: Encoding) -> Array:
    if values.shape == (len(encoding.features),):
        return values[encoding.owners]
    if values.shape not in ((), (1,), (encoding.width,)):
        raise ValueError(
            f"{name} has shape {values.shape}, but X has {len(encoding.features)} features. "
            "Give one value, or one for each feature."
        )
    return np.full(encoding.width, values)
