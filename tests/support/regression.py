"""A small regression problem, for the tests of fitting."""

import numpy as np

from gpattr import GaussianProcess
from gpattr.kernels import SquaredExponential

LENGTHS = [0.9, 1.7, 3.0]


def problem(n=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, 2 + np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] ** 2 + 0.2 * rng.normal(size=n)


def fixed(kernel=None, noise_variance=0.05, **options):
    kernel = kernel or SquaredExponential(LENGTHS, 1.5)
    return GaussianProcess(kernel, noise_variance=noise_variance, optimize=False, **options)


def by_likelihood(kernel=None, *, width=3, **options):
    """One quick fit at the likelihood's peak, by default of an ARD squared exponential."""
    return GaussianProcess(kernel or SquaredExponential(np.ones(width)), n_draws=1, **options)


X, y = problem()
POINTS = problem(5, seed=1)[0]
ROW_NOISE = np.linspace(0.01, 0.3, len(X))
