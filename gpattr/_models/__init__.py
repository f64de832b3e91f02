"""Models that gpattr fits itself. Each ends in a `Posterior`."""

from gpattr._models.base import FittedModel
from gpattr._models.gaussian_process import GaussianProcess
from gpattr._models.linear_regression import BayesianLinearRegression
from gpattr._models.random_features import RandomFeatureGP

__all__ = ["BayesianLinearRegression", "FittedModel", "GaussianProcess", "RandomFeatureGP"]
