"""One small model of every kind, which every rule and backend must serve."""

from functools import cache

import numpy as np

import gpattr
from gpattr.kernels import (
    Constant,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from tests.support.numerics import (
    cauchy_kernel,
    fixed_gp,
    smooth_data,
)

X, Y = smooth_data(19, 3)
LENGTHS = [1.2, 2.0, 1.6]
SE, MATERN = SquaredExponential(LENGTHS, 1.4), Matern(LENGTHS, 0.8)
#: The baseline and the second point are training rows.
BASELINE, POINTS = X[0], np.array([[1.1, -0.6, 0.9], X[5], [-0.8, 0.7, -0.3]])

KERNELS = {
    "se": SE,
    "isotropic se": SquaredExponential(0.9),
    "matern 1/2": Matern(LENGTHS, nu=0.5),
    "matern 3/2": Matern(LENGTHS, nu=1.5),
    "matern 5/2": MATERN,
    "matern 3.2": Matern(LENGTHS, nu=3.2),
    "rq": RationalQuadratic(LENGTHS, 1.1, 0.6),
    "linear": Linear(0.7, lengthscale=LENGTHS, offset=0.5),
    "polynomial": Polynomial(3, 0.8, 0.3, lengthscale=LENGTHS),
    "periodic": Periodic([1.5, 2.0, 2.5], 1.2, [3.0, 4.0, 5.0]),
    "subsets": SquaredExponential([1.0, 2.0], features=[2, 0]) + Matern(1.5, features=[1]),
    "sum": SE + Linear() + RationalQuadratic(2.0) + Constant(0.5),
    "product of se": SE * SquaredExponential(2.0, features=[1]),
    "product": MATERN * Periodic(2.0, period=4.0, features=[0]),
    "product with linear": (SE + 0.3) * Linear(features=[0, 1], offset=1.0),
    "power": (RationalQuadratic(LENGTHS) + Linear(0.2)) ** 2,
    "custom": cauchy_kernel(lengthscale=LENGTHS),
    "stationary custom": cauchy_kernel(lengthscale=LENGTHS, stationary=True) + SE,
}
BOWL = (lambda X: np.cos(X).prod(axis=1), lambda X: -np.tan(X) * np.cos(X).prod(axis=1)[:, None])


def random_features(kernel, n_draws=1, **options):
    fixed = {"n_draws": n_draws, "noise_variance": 0.05, "optimize": False, "random_state": 0}
    return gpattr.RandomFeatureGP(kernel, n_frequencies=21, **fixed, **options).fit(X, Y)


OTHERS = {
    "constant mean": lambda: fixed_gp(SE, X, Y + 5, mean="constant"),
    "linear mean": lambda: fixed_gp(MATERN, X, Y + X[:, 0], mean="linear"),
    "custom mean": lambda: fixed_gp(SE, X, Y, mean=BOWL),
    "row noise": lambda: fixed_gp(SE, X, Y, noise=np.geomspace(0.01, 1, len(X))),
    "linear regression": lambda: gpattr.BayesianLinearRegression(
        prior_mean=0.3, prior_covariance=1.0
    ).fit(X, Y),
    "random features": lambda: random_features(SE, mean="linear"),
    "marginalised": lambda: random_features(MATERN, n_draws=3),
    "sparse": lambda: gpattr.SparseGP(
        MATERN, n_inducing=8, noise_variance=0.05, optimize=False
    ).fit(X, Y),
    "list of models": lambda: [model(name) for name in ("rq", "linear", "marginalised")],
}
NAMES = [*KERNELS, *OTHERS]

WITHOUT_NATIVE_CODE = {"matern 3.2", "custom", "stationary custom"}
_BY_QUADRATURE = {"polynomial", "periodic", "product", "product with linear", "power"}
#: For each method, the models that have GPU code.
ON_THE_GPU = {
    "integrated_gradients": set(NAMES) - WITHOUT_NATIVE_CODE - _BY_QUADRATURE,
    "shapley": {"se", "isotropic se", "product of se", "constant mean", "custom mean", "row noise"},
}


@cache
def model(name):
    return OTHERS[name]() if name in OTHERS else fixed_gp(KERNELS[name], X, Y)


def predict(name, at):
    fitted = model(name)
    return np.mean([m.predict(at) for m in (fitted if isinstance(fitted, list) else [fitted])], 0)
