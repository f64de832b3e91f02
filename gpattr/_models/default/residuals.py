"""Held-out residuals, and what they say about how the noise varies."""

from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import solve_triangular

from gpattr._models.fitting.censoring import typical_errors
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import solve
from gpattr._posterior import Noise
from gpattr._posterior.observation import EVEN_NOISE
from gpattr._support.linalg import invert_lower
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: With fewer rows than this, the noise is taken to be even.
_FEWEST_FOR_UNEVEN_NOISE = 40
#: Where the noise may bend, as quantiles of the predictions.
_KNOTS = [0.02, 0.15, 0.5, 0.85, 0.98]
#: The noise plainly varies if that gains this much log likelihood, and spans this ratio.
_PLAIN_GAIN, _PLAIN_RATIO = 5.0, 2.0
#: The degrees of freedom of the errors, while that is judged.
_DOF = 20
#: A row's noise has at least this share of the average, or its Gram matrix could be singular.
_LEAST_FACTOR = 1e-3


class Residuals(NamedTuple):
    """For each row: its target less the prediction from other rows, and the variance of f there.

    That variance includes any extra noise.
    """

    errors: Array
    variances: Array


def held_out_residuals(
    kernel: Kernel, noise: float | Array, data: Data, is_kept: np.ndarray
) -> Residuals:
    """Each kept row is left out in turn. The rest are predicted from all the kept ones."""
    kept, others = data.take(np.flatnonzero(is_kept)), data.take(np.flatnonzero(~is_kept))
    L, coefficients, alpha, _, gaussian = solve(kernel, noise, kept)
    errors, variances = np.empty((2, len(is_kept)))
    K = kernel._gram(others.X, kept.X)
    errors[~is_kept] = others.target - others.H @ coefficients - K @ alpha
    white = solve_triangular(L, K.T, lower=True, check_finite=False) if len(K) else K.T
    variances[~is_kept] = kernel._diagonal(others.X) - np.sum(white**2, axis=0)
    R = invert_lower(L)
    precisions = np.einsum("mn,mn->n", R, R)
    errors[is_kept] = alpha / precisions - (gaussian.target - kept.target)
    variances[is_kept] = 1 / precisions - gaussian.total_noise(noise)
    variances = np.maximum(variances, 0) + data.total_noise(0.0)
    if data.sites is not None:
        errors = typical_errors(errors, np.sqrt(variances + data.row_noise(noise)), data.sides)
    return Residuals(errors, variances)


def noise_profile(predictions: Array, residuals: Residuals, noise: float) -> Noise:
    """The noise as a function of the prediction, with a mean of 1, if it plainly varies."""
    knots = np.unique(np.quantile(predictions, _KNOTS))
    if len(predictions) < _FEWEST_FOR_UNEVEN_NOISE or len(knots) < len(_KNOTS):
        return EVEN_NOISE
    hats = np.column_stack([np.interp(predictions, knots, unit) for unit in np.eye(len(knots))])
    slopes, bends = (np.diff(np.eye(len(knots)), order, axis=0) for order in (1, 2))
    penalty = slopes.T @ slopes / 2 + bends.T @ bends
    # Far below the variance of f, the noise would have no slope to follow.
    level = max(noise, residuals.variances.mean() / 4)

    def loss(logs: Array, to_knots: Array) -> tuple[float, Array]:
        """Of Student's t, which a gross error cannot drag far."""
        at_knots = to_knots @ logs
        own = level * np.exp(hats @ at_knots)
        total = residuals.variances + own
        squares = residuals.errors**2 / total
        value = np.sum(np.log(total) + (_DOF + 1) * np.log1p(squares / _DOF))
        slope = (own / total * (1 - (_DOF + 1) * squares / (_DOF + squares))) @ hats
        pull = penalty @ at_knots
        return (value + at_knots @ pull) / 2, (slope / 2 + pull) @ to_knots

    def best(to_knots: Array) -> optimize.OptimizeResult:
        start, box = np.zeros(to_knots.shape[1]), [(-10, 10)] * to_knots.shape[1]
        return optimize.minimize(loss, start, (to_knots,), "L-BFGS-B", jac=True, bounds=box)

    even, uneven = best(np.ones((len(knots), 1))), best(np.eye(len(knots)))
    if even.fun - uneven.fun < _PLAIN_GAIN or np.ptp(uneven.x) < np.log(_PLAIN_RATIO):
        return EVEN_NOISE
    factors = np.exp(uneven.x) / np.mean(np.exp(hats @ uneven.x))
    factors = np.maximum(factors, _LEAST_FACTOR)
    return Noise(1.0, predictions=tuple(knots.tolist()), factors=tuple(factors.tolist()))
