"""Small GPyTorch models, and attributions worked out from a model's own posterior."""

import warnings
from functools import cache

import numpy as np
import pytest

import gpattr

torch = pytest.importorskip("torch")
gpytorch = pytest.importorskip("gpytorch")
captum = pytest.importorskip("captum.attr")

POINTS = np.array([[0.9, 0.2, 0.7], [0.1, 0.8, 0.35], [1.3, -0.2, 0.5]])
BASELINE = np.array([0.4, 0.5, 0.1])
leggauss = cache(np.polynomial.legendre.leggauss)

CACHES = (
    gpytorch.models.exact_prediction_strategies.DefaultPredictionStrategy,
    gpytorch.distributions.MultivariateNormal,
    pytest.importorskip("linear_operator").LinearOperator,
)


def data(n=25, outputs=None, dtype=torch.float64):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(n, 3))
    Y = np.sin(3 * X[:, :1] + np.arange(outputs or 1)) * (1 + X[:, 1:2]) + X[:, 2:] ** 2
    Y += 0.1 * rng.normal(size=Y.shape)
    return torch.tensor(X, dtype=dtype), torch.tensor(Y if outputs else Y[:, 0], dtype=dtype)


def shaken(model):
    """Move every parameter off its default, so that mixing two of them up shows."""
    generator = torch.Generator().manual_seed(0)
    for name, values in model.named_parameters():
        size = 0.05 if name.endswith(("inducing_points", "covar")) else 0.3
        step = size * torch.randn(values.shape, generator=generator).to(values)
        # BoTorch stores positive parameters as they are, so they must stay positive.
        values.data = torch.where(values > 0, values * step.exp(), values + step).detach()
    return model


class Exact(gpytorch.models.ExactGP):
    def __init__(self, X, y, kernel=None, mean=None, likelihood=None):
        super().__init__(X, y, likelihood or gpytorch.likelihoods.GaussianLikelihood())
        self.mean_module = mean or gpytorch.means.ConstantMean()
        self.covar_module = kernel or gpytorch.kernels.RBFKernel(ard_num_dims=3)

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean_module(x), self.covar_module(x))


def exact(kernel=None, mean=None, likelihood=None, cls=Exact):
    return shaken(cls(*data(), kernel, mean, likelihood).double()).eval()


def captum_means(mean, points=POINTS, baseline=BASELINE, n_steps=200):
    """Integrated Gradients of `mean`, a function from (P, D) to (P,) tensors."""
    x, b = torch.tensor(points), torch.tensor(baseline)[None]
    return captum.IntegratedGradients(mean).attribute(x, b, n_steps=n_steps).detach().numpy()


def differenced_covariance(covariance, point, baseline, n_nodes):
    """Attributions are linear in F, so apply their finite differences to its covariance."""
    t, weights = leggauss(n_nodes)
    path = baseline + np.outer((t + 1) / 2, point - baseline)
    h = 1e-4
    steps = h * np.diag(point - baseline)[:, None]
    x = np.stack([path + steps, path - steps], axis=1).reshape(-1, len(point))
    W = np.kron(np.eye(len(point)), np.r_[weights, -weights] / (4 * h))
    with torch.no_grad(), gpytorch.settings.fast_pred_var(False):
        return W @ covariance(torch.tensor(x)).numpy() @ W.T


def assert_close(actual, expected, tolerance):
    """Within `tolerance` of the largest expected value. NaN fails."""
    expected = np.asarray(expected)
    assert np.shape(actual) == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


def assert_explains(
    model,
    mean,
    covariance,
    *,
    output=None,
    points=POINTS,
    baseline=BASELINE,
    n_nodes=32,
    rough=False,
):
    """Captum's weights are float32, and differences are good to about 1e-5.

    A `rough` kernel's second derivative has a kink. The error then falls as 1/nodes², and
    is extrapolated away.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("error", gpattr.SlowPathWarning)
        result = gpattr.explain(model, points, baseline=baseline, uncertainty="covariance")
    result = result if output is None else result.output(output)
    assert_close(result.mean, captum_means(mean, points, baseline, 2 * n_nodes), 1e-6)
    assert_close(result.prediction, mean(torch.tensor(points)).detach(), 1e-8)
    expected = differenced_covariance(covariance, points[0], baseline, n_nodes)
    if rough:
        finer = differenced_covariance(covariance, points[0], baseline, 2 * n_nodes)
        expected = (4 * finer - expected) / 3
    assert_close(result.covariance[0], expected, 2e-5)
    return result


def assert_explains_gp(model, **options):
    return assert_explains(
        model, lambda x: model(x).mean, lambda x: model(x).covariance_matrix, **options
    )


def snapshot(model):
    """Every attribute of every submodule and cache, by identity, and every tensor's values."""

    def describe(value):
        if isinstance(value, torch.Tensor):
            return id(value), value.dtype, value.requires_grad, value.tolist()
        if isinstance(value, dict):
            return {key: describe(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [describe(item) for item in value]
        if isinstance(value, CACHES):
            return id(value), describe(vars(value))
        return id(value)

    return {name: describe(vars(module)) for name, module in model.named_modules()}
