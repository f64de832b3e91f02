"""The fits whose accuracy is compared. Each maps X and y to a model that gpattr explains."""

import time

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


def sparse(X, y):
    return gpattr.SparseGP().fit(X, y, progress=False)


def sparse_se(X, y):
    return gpattr.SparseGP(squared_exponential(X, y)).fit(X, y, progress=False)


def scikit_learn(X, y):
    """Its bare default has one fixed noise and one length scale, which no careful user keeps."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    kernel = ConstantKernel() * RBF(np.ones(X.shape[1])) + WhiteKernel()
    regressor = GaussianProcessRegressor(kernel, normalize_y=True)
    return make_pipeline(StandardScaler(), regressor).fit(X, y)


def botorch(X, y):
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from gpytorch.mlls import ExactMarginalLogLikelihood

    # Torch may load after the limit on threads is set, and a failed fit restarts at random.
    torch.set_num_threads(1)
    torch.manual_seed(0)
    inputs, targets = torch.tensor(X), torch.tensor(y)[:, None]
    model = SingleTaskGP(inputs, targets, input_transform=Normalize(X.shape[1]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


MODELS = {
    "default": default,
    "se": one_se,
    "scikit-learn": scikit_learn,
    "botorch": botorch,
    "sparse": sparse,
    "sparse-se": sparse_se,
}


def timed(model, X, y):
    """The model of this name, fitted, and the seconds that took."""
    start = time.perf_counter()
    return MODELS[model](X, y), time.perf_counter() - start
