"""Models that gpattr fits itself. Users' pickles name their modules, so those stay."""

from gpattr._models.base import FittedModel
from gpattr._models.classifier import GaussianProcessClassifier
from gpattr._models.gaussian_process import GaussianProcess
from gpattr._models.linear_regression import BayesianLinearRegression
from gpattr._models.random_features import RandomFeatureGP
from gpattr._models.sparse import SparseGP
