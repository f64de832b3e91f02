"""Linear regression with a Gaussian prior on the coefficients."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.optimize import minimize_scalar

from gpattr._inputs.training import column_ranges
from gpattr._models.arguments import checked_noise, checked_table, checked_targets
from gpattr._models.estimator import Estimator
from gpattr._models.fitting.likelihood import blas_threads_for
from gpattr._models.gap_noise import rows_for_the_noise, with_noise
from gpattr._models.linear_defaults import LeastSquares
from gpattr._models.linear_prior import prior_mean_of, prior_root_of
from gpattr._models.targets import Attributes, Target, fit_targets
from gpattr._models.trend import column_means
from gpattr._posterior import (
    Component,
    Encoding,
    Factor,
    LinearBasis,
    Mixture,
    Noise,
    Observation,
    Posterior,
)
from gpattr._support.checks import checked_flag
from gpattr._support.errors import ConvergenceWarning, warn
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array

#: The lowest fitted noise variance, as a share of the variance of y.
_NOISE_FLOOR = 1e-16


class BayesianLinearRegression(Estimator):
    """y = intercept + x·w + noise, with the prior w ~ N(prior_mean, prior_covariance).

    Parameters
    ----------
    prior_mean : float or (D,) array
        Like the variances, a value for a category is repeated for each of its levels.
    prior_covariance : float, (D,) or (D, D) array, optional
        One variance, a diagonal, or a positive semidefinite matrix, in the units of w. The default
        is a wide prior that follows the scale of X and y, so there is no need to standardise.
    noise_variance : float or (N,) array, optional
        If missing, one variance is fitted. With a `prior_covariance`, that is by marginal
        likelihood. Without, it is the residual variance, widened to give Student's 95% intervals.
    fit_intercept : bool
        If True the intercept has a flat prior. If False it is 0.

    Attributes
    ----------
    coef_, coef_covariance_ : (D,) array, (D, D) array
        The posterior mean and covariance of w.
    intercept_ : float
        The posterior mean of the intercept.
    noise_variance_ : float or (N,) array
        As it was fitted or given.
    log_marginal_likelihood_ : float
        With an intercept, this is integrated over it with density 1.
    """

    def __init__(
        self,
        *,
        prior_mean: Any = 0.0,
        prior_covariance: Any = None,
        noise_variance: Any = None,
        fit_intercept: bool = True,
    ) -> None:
        self.prior_mean = prior_mean
        self.prior_covariance = prior_covariance
        self.noise_variance = noise_variance
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any) -> "BayesianLinearRegression":
        """Fit the model, and return it. A fit that fails leaves the model as it was.

        Parameters
        ----------
        X : (N, D) array or table
            A table's text columns become categories. A row with gaps counts for less.
        y : (N,) array, or (N, K) array or table
            As in `GaussianProcess.fit`.
        """
        encoding, X = checked_table(X)
        targets, width = checked_targets(y, encoding, len(X), None), encoding.width
        require_memory(12 * width**2, f"A linear model of {width:,} columns", "Use fewer columns.")
        self._keep(fit_targets(self._fit_target, encoding, X, targets))
        return self

    def _fit_target(self, encoding: Encoding, table: Array, target: Target) -> Attributes:
        noise, rows = checked_noise(self.noise_variance, len(table), allow_zero=False), target.rows
        noise = noise[rows] if isinstance(noise, np.ndarray) else noise
        X, y, extra = (
            table if len(rows) == len(table) else table[rows],
            target.y,
            target.extra_noise,
        )
        fit = partial(self._fit, encoding, None if target.name is None else (target.name,))
        if extra is None:
            return fit(X, y, noise)
        if noise is None:
            least = rows_for_the_noise(extra)
            noise = fit(X[least], y[least], None)["noise_variance_"]
        return with_noise(fit(X, y, noise + extra), noise)

    def _fit(
        self, encoding: Encoding, names: tuple[str] | None, X: Array, y: Array, noise: Any
    ) -> Attributes:
        centred, (n, width) = checked_flag(self.fit_intercept, "fit_intercept"), X.shape
        if noise is None and centred and n == 1:
            raise ValueError(
                "X has 1 sample, which is too few to estimate both the intercept and the noise. "
                "Pass noise_variance."
            )
        ranges = column_ranges(X)
        dof = n - 1 if centred else n
        # Row i has the variance scale / weights[i].
        weights = 1 / noise if isinstance(noise, np.ndarray) else np.ones(n)
        with blas_threads_for(width):
            prior_mean = prior_mean_of(self.prior_mean, encoding)
            origin, level, R = _reduced_rows(X, y, weights, centred)
            if self.prior_covariance is None:
                # A few very precise rows must not decide the scale of the prior.
                plain = R if np.all(weights == 1) else _reduced_rows(X, y, np.ones(n), centred)[2]
                prior_root, noise = _defaults(plain, y, ranges, prior_mean, noise, dof)
            else:
                prior_root = prior_root_of(self.prior_covariance, encoding)
            problem = _Standardised(R[:, :-1] @ prior_root, R @ np.append(-prior_mean, 1), dof)
            if noise is None:
                # A constant y has no variance, so its size stands in for that.
                noise = problem.best_noise(R[:, -1] @ R[:, -1] / n or level**2 or 1.0)
            scale = 1.0 if isinstance(noise, np.ndarray) else noise
            T = problem.triangle(scale)
            # The posterior covariance of w is rootᵀ root.
            root = solve_triangular(T[:-1, :-1], prior_root.T, trans="T")
            coef = prior_mean + root.T @ T[:-1, -1]
            covariance = root.T @ root
            log_likelihood = problem.log_likelihood(scale) + np.log(weights).sum() / 2

        # About the weighted mean of X, the level is independent of the coefficients.
        factor = np.zeros((width + 1, width + 1))
        factor[:-1, :-1] = root
        if centred:
            factor[-1, -1] = np.sqrt(scale / weights.sum())
            log_likelihood -= np.log(weights.sum()) / 2
        component = Component(
            LinearBasis(origin),
            np.append(coef, level),
            Factor(factor, np.ones(width + 1)),
            observation=Observation(Noise.of(noise)),
        )
        return {
            "coef_": coef,
            "coef_covariance_": covariance,
            "intercept_": float(level - origin @ coef),
            "noise_variance_": noise,
            "log_marginal_likelihood_": float(log_likelihood),
            "_posterior": Posterior((Mixture.of(component),), encoding, None, output_names=names),
        }


@dataclass(frozen=True)
class _Standardised:
    """b = A u + noise with u ~ N(0, I), rotated into at most D + 1 rows."""

    A: Array
    b: Array
    #: Degrees of freedom: the rows of data, less one for an intercept.
    dof: int

    def triangle(self, noise: float) -> Array:
        """The QR factor of [A b; I 0]. Normal equations would lose a vague prior to rounding."""
        rows = np.column_stack([self.A, self.b]) / np.sqrt(noise)
        width = rows.shape[1]
        return _qr_factor(rows, np.eye(width - 1, width))

    def log_likelihood(self, noise: float) -> float:
        *pivots, residual = np.abs(self.triangle(noise).diagonal())
        normaliser = self.dof * np.log(2 * np.pi * noise)
        return float(-(residual**2 + normaliser) / 2 - np.log(pivots).sum())

    def best_noise(self, variance: float) -> float:
        """The noise of greatest likelihood, for targets of this variance."""
        # The likelihood can have two peaks, so a grid picks the higher before it is refined.
        highest = max(1.0, float(self.b @ self.b) / variance)
        grid = np.arange(np.log(_NOISE_FLOOR), np.log(highest) + 1).tolist()

        def loss(log_share: float) -> float:
            return -self.log_likelihood(variance * np.exp(log_share))

        losses = np.array([loss(log_share) for log_share in grid])
        if losses[0] <= losses.min() + 1e-6:
            _warn_of_floor(_NOISE_FLOOR * variance)
            return float(_NOISE_FLOOR * variance)
        nearest = grid[losses.argmin()]
        best = minimize_scalar(loss, bounds=(nearest - 1, nearest + 1), options={"xatol": 1e-9})
        return float(variance * np.exp(best.x))


def _defaults(
    R: Array, y: Array, ranges: Array, prior_mean: Array, noise: float | Array | None, dof: int
) -> tuple[Array, float | Array]:
    """The root of the default prior, and the noise, which is estimated if it was not given."""
    floor = _NOISE_FLOOR * float(y.var() if np.ptp(y) else y[0] ** 2 or 1.0)
    fit = LeastSquares.of(R[:, :-1], R @ np.append(-prior_mean, 1), dof, ranges, floor)
    if noise is None:
        noise = max(fit.noise_variance, floor)
        if noise == floor:
            _warn_of_floor(floor)
    return fit.prior_root(float(np.median(noise))), noise


def _warn_of_floor(floor: float) -> None:
    warn(
        f"The fitted noise variance ended at its lower bound, {floor:.3g}, so error bars may be "
        "too small. Unless y is free of noise, pass noise_variance.",
        ConvergenceWarning,
    )


def _qr_factor(upper: Array, lower: Array) -> Array:
    return qr(np.vstack([upper, lower]), mode="raw", overwrite_a=True, check_finite=False)[1]


def _reduced_rows(X: Array, y: Array, weights: Array, centred: bool) -> tuple[Array, float, Array]:
    """The centres of X and y, and the QR factor of the weighted [X y] about them."""
    origin = column_means(X, weights) if centred else np.zeros(X.shape[1])
    level = column_means(y[:, None], weights).item() if centred else 0.0
    width = X.shape[1] + 1
    R = np.zeros((0, width))
    for rows in blocks(len(X), width, max(2**16, width**2)):
        Z = np.column_stack([X[rows] - origin, y[rows] - level]) * np.sqrt(weights[rows, None])
        R = _qr_factor(R, Z)
    return origin, level, R
