"""Small results for the tests of plots, printing and exports."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import gpattr
from gpattr.kernels import SquaredExponential


@dataclass
class LinearCase:
    """A Bayesian linear model, with its weights' posterior from the textbook formula."""

    model: gpattr.BayesianLinearRegression
    X: pd.DataFrame
    weights: np.ndarray
    covariance: np.ndarray

    @property
    def steps(self):
        """Each row less the training mean. An attribution is a step times a weight."""
        return (self.X - self.X.mean()).to_numpy()


def linear_case(names):
    """Strongly correlated features, so that the variance of a sum is not the sum of variances."""
    names = [f"f{i}" for i in range(names)] if isinstance(names, int) else names
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 1)) + 0.3 * random.normal(size=(60, len(names)))
    y = X @ random.normal(size=len(names)) + random.normal(size=60)
    covariance = np.linalg.inv(np.eye(len(names)) + X.T @ X)
    table = pd.DataFrame(X, columns=names)
    model = gpattr.BayesianLinearRegression(
        prior_covariance=1.0, noise_variance=1.0, fit_intercept=False
    )
    return LinearCase(model.fit(table, y), table, covariance @ X.T @ y, covariance)


def with_category():
    """A result for an `area` and a three-level `kind`, and its table."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"area": random.normal(size=30), "kind": ["shop", "$flat_^$", "house"] * 10})
    model = gpattr.GaussianProcess(SquaredExponential(2.0), noise_variance=0.1, optimize=False)
    return gpattr.explain(model.fit(X, X["area"] + 2 * (X["kind"] == "shop")), X), X


def two_outputs():
    from sklearn.gaussian_process import GaussianProcessRegressor

    X = np.random.default_rng(0).normal(size=(20, 3))
    Y = np.c_[X[:, 0] + 5, 100 * X[:, 1] - 900]
    model = GaussianProcessRegressor(alpha=0.01, optimizer=None, normalize_y=True).fit(X, Y)
    return gpattr.explain(model, X)


def lopsided_mixture():
    """One model in 50 has a far larger slope, which drags the mean outside the 95% interval."""
    X = np.linspace(-1, 1, 20)[:, None]
    usual, odd = (
        gpattr.BayesianLinearRegression(prior_covariance=1.0, noise_variance=1e-4).fit(
            X, slope * X[:, 0]
        )
        for slope in (1, 100)
    )
    return gpattr.explain([usual] * 49 + [odd], [[1.0]])
