"""The prior mean: a known part, plus columns whose coefficients the fit estimates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._posterior import CustomMean, LinearMean, Mean
from gpattr._support.memory import blocks
from gpattr._support.types import Array

#: Directions with less than this share of the inputs' variance are rounding, and get no slope.
_COLLINEAR = 1e-13


def column_means(X: Array, weights: Array | None = None) -> Array:
    """Means that keep the digits of time stamps, and are exact for a constant column."""
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    total = np.zeros(X.shape[1])
    for rows in blocks(*X.shape):
        total += np.einsum("n,ni->i", shares[rows], X[rows] - X[0])
    return X[0] + total


@dataclass(frozen=True, eq=False)
class Trend:
    """m(x) = known(x) + columns(x)·coefficients."""

    known: Mean
    origin: Array  # (K,), the training mean
    #: (K, q): the columns are 1 and (x - origin) @ directions. None if there are no columns.
    directions: Array | None = None

    @classmethod
    def of(cls, mean: Any, X: Array, y: Array) -> "Trend":
        """From the `mean` argument of a model."""
        origin = column_means(X)
        if isinstance(mean, (tuple, list)) and len(mean) == 2 and all(map(callable, mean)):
            custom = CustomMean(*mean)
            custom.verify(X)
            return cls(custom, origin)
        if not isinstance(mean, str) or mean not in ("zero", "constant", "linear"):
            raise ValueError(
                "mean must be 'zero', 'constant', 'linear', or a pair (function, gradient) that "
                f"map (P, D) rows to (P,) and (P, D); got {mean!r}."
            )
        if mean == "zero":
            return cls(LinearMean(), origin)
        level = LinearMean(column_means(y[:, None]).item())
        if mean == "constant":
            return cls(level, origin, np.zeros((len(origin), 0)))
        return cls(level, origin, _uncorrelated_directions(X, origin))

    def columns(self, X: Array) -> Array:
        if self.directions is None:
            return np.zeros((len(X), 0))
        return np.column_stack([np.ones(len(X)), (X - self.origin) @ self.directions])

    def fitted(self, coefficients: Array) -> Mean:
        if self.directions is None:
            return self.known
        assert isinstance(self.known, LinearMean)
        intercept = self.known.intercept + float(coefficients[0])
        if len(coefficients) == 1:
            return LinearMean(intercept)
        return LinearMean(intercept, self.directions @ coefficients[1:], self.origin)


def _uncorrelated_directions(X: Array, origin: Array) -> Array:
    """Whiten the inputs, so that units, duplicate columns and indicators do not matter."""
    varying = np.flatnonzero(np.ptp(X, axis=0) > 0)
    extent = np.ptp(X, axis=0)[varying]
    moments = np.zeros((len(varying), len(varying)))
    for rows in blocks(*X.shape):
        Z = (X[rows] - origin)[:, varying] / extent
        moments += Z.T @ Z / len(X)
    spread = np.sqrt(moments.diagonal())
    variances, axes = np.linalg.eigh(moments / np.outer(spread, spread))
    kept = variances > _COLLINEAR * variances.sum()
    directions = np.zeros((len(origin), kept.sum()))
    directions[varying] = axes[:, kept] / np.sqrt(variances[kept]) / (spread * extent)[:, None]
    return directions
