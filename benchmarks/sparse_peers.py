"""GPyTorch's two models for large tables, trained until they predict as well as a goal.

They get what their tutorials recommend: standardised float32 data, learnt inducing points, Adam,
and for SVGP minibatches with natural gradients. Time spent on testing them is not counted.
"""

import time

import gpytorch
import numpy as np
import torch
from gpytorch import kernels, mlls, variational


class _Prior:
    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean_module(x), self.covar_module(x))


class SGPR(_Prior, gpytorch.models.ExactGP):
    def __init__(self, X, y, Z, kernel, likelihood):
        gpytorch.models.ExactGP.__init__(self, X, y, likelihood)
        self.mean_module = gpytorch.means.ConstantMean()
        self.covar_module = kernels.InducingPointKernel(kernel, Z, likelihood)


class SVGP(_Prior, gpytorch.models.ApproximateGP):
    def __init__(self, Z, kernel):
        q = variational.TrilNaturalVariationalDistribution(len(Z))
        gpytorch.models.ApproximateGP.__init__(self, variational.VariationalStrategy(self, Z, q))
        self.mean_module, self.covar_module = gpytorch.means.ConstantMean(), kernel


def _sgpr(X, y, Z, kernel, likelihood):
    model = SGPR(X, y, Z, kernel, likelihood)
    adam = torch.optim.Adam(model.parameters(), lr=0.1)
    bound = mlls.ExactMarginalLogLikelihood(likelihood, model)

    def train():
        adam.zero_grad()
        (-bound(model(X), y)).backward()
        adam.step()

    return model, train


def _svgp(X, y, Z, kernel, likelihood):
    model = SVGP(Z, kernel)
    natural = gpytorch.optim.NGD(model.variational_parameters(), len(y), lr=0.1)
    adam = torch.optim.Adam([*model.hyperparameters(), *likelihood.parameters()], lr=0.02)
    bound = mlls.VariationalELBO(likelihood, model, len(y))

    def train():
        for rows in torch.randperm(len(y)).split(1024):
            natural.zero_grad()
            adam.zero_grad()
            (-bound(model(X[rows]), y[rows])).backward()
            natural.step()
            adam.step()

    return model, train


def time_to_reach(goal, most_seconds, name, n_inducing, X, y, X_test, y_test):
    """The seconds of training until the RMS error is `goal` or time is up, and that error."""
    torch.manual_seed(0)
    inputs, tests = (torch.tensor((A - X.mean(0)) / X.std(0)).float() for A in (X, X_test))
    target = torch.tensor((y - y.mean()) / y.std()).float()
    Z = inputs[torch.randperm(len(y))[:n_inducing]].clone()
    kernel = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=X.shape[1]))
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model, train = {"SGPR": _sgpr, "SVGP": _svgp}[name](inputs, target, Z, kernel, likelihood)
    seconds, error = 0.0, np.inf
    while error > goal and seconds < most_seconds:
        began = time.perf_counter()
        model.train()
        train()
        seconds += time.perf_counter() - began
        with torch.no_grad(), gpytorch.settings.skip_posterior_variances():
            predicted = y.mean() + y.std() * model.eval()(tests).mean.numpy()
        error = min(error, float(np.sqrt(np.mean((predicted - y_test) ** 2))))
    return seconds, error
