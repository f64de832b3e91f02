"""Fitted models that only a pickle can keep, and the user's code that those pickles name."""

import numpy as np

import gpattr
from gpattr import kernels as k
from tests.formats.models import MODELS, training_table


def cauchy(x, y, power):
    return (1 + ((x - y) ** 2).sum(axis=-1)) ** -power


def cauchy_gradient(x, y, power):
    return -2 * power * (x - y) * cauchy(x, y, power + 1)[..., None]


def cauchy_cross_hessian(x, y, power):
    gap = x - y
    along = 4 * power * (power + 1) * cauchy(x, y, power + 2)[..., None, None]
    across = 2 * power * cauchy(x, y, power + 1)[..., None, None]
    return across * np.eye(x.shape[-1]) - along * gap[..., None] * gap[..., None, :]


def bowl(X):
    return (X**2).sum(axis=1) / 10


def bowl_gradient(X):
    return X / 5


def custom_kernel():
    functions = cauchy, cauchy_gradient, cauchy_cross_hessian
    kernel = k.Custom(*functions, parameters={"power": 1.5}, lengthscale=2.0) + 0.3
    return gpattr.GaussianProcess(kernel, noise_variance=0.05, n_draws=1).fit(*training_table())


def own_mean():
    model = gpattr.GaussianProcess(k.Matern(2.0), mean=(bowl, bowl_gradient), n_draws=1)
    return model.fit(*training_table())


PICKLED = {"custom_kernel": custom_kernel, "own_mean": own_mean, **MODELS}
