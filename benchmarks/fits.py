"""The fits whose accuracy is compared. Each maps X and y to a model that gpattr explains."""

import numpy as np

import gpattr
from gpattr.kernels import SquaredExponential


def squared_exponential(X, y):
    """The search starts from a given kernel, so this one is in the units of the data."""
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
    return SquaredExponential(np.sqrt(X.shape[1]) * spread, variance=y.var())


def default(X, y):
    return gpattr.GaussianProcess().fit(X, y, progress=False)


def one_se(X, y):
    return gpattr.GaussianProcess(squared_exponential(X, y), n_draws=1).fit(X, y, progress=False)
