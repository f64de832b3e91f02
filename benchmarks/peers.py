"""The peers, each on the same model as gpattr and set up as its best users would."""

import importlib
import importlib.util
import math

import numpy as np
import pytest
from scipy.linalg.blas import dgemm
from scipy.special import erf

from benchmarks.problems import CHECKED, relative_error
from benchmarks.timing import Side, fastest_option
from gpattr.kernels import Matern

PREDICT, DGEMM, CAPTUM = "scikit-learn predict", "dgemm", "Captum"
DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def is_installed(module):
    return importlib.util.find_spec(module) is not None


def require(module):
    """Import a peer, or skip the case with the peer's name."""
    package = module.partition(".")[0]
    if not is_installed(package):
        pytest.skip(f"{DISTRIBUTIONS.get(package, package)} is not installed.")
    return importlib.import_module(module)


def sklearn_model(problem):
    gp = require("sklearn.gaussian_process")
    require("sklearn").set_config(assume_finite=True)
    ours = problem.model.kernel_
    if isinstance(ours, Matern):
        kernel = gp.kernels.Matern(ours.lengthscale, nu=ours.nu)
    else:
        kernel = gp.kernels.RBF(ours.lengthscale)
    # The mean depends on the variance only through its ratio to the noise, which saves a product.
    noise = problem.model.noise_variance_ / ours.variance
    return gp.GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(
        problem.X, problem.y
    )


def predict(problem):
    """At its fastest batch size, which keeps the kernel matrix in cache, and in one large call."""
    model, rows = sklearn_model(problem), len(problem.X)
    expected = problem.model.predict(problem.points[:CHECKED])

    def in_batches(X, size):
        return np.concatenate([model.predict(X[i : i + size]) for i in range(0, len(X), size)])

    def check(found):
        return relative_error(found, expected)

    sizes = [max(1, 2**power // rows) for power in range(14, 21)]
    size = fastest_option(in_batches, sizes, problem.points[: sizes[-1]])
    many, other = problem.points[: 2**23 // rows], "Another quantity: predictions alone."
    return [
        Side.sized(
            PREDICT,
            lambda X: in_batches(X, size),
            problem.points,
            check=check,
            note=f"{other} Batches of {size:,}, its fastest.",
        ),
        Side(f"{PREDICT}, one call", lambda: model.predict(many), len(many), check, note=other),
    ]


def predict_if_installed(problem):
    return predict(problem) if is_installed("sklearn") else []


def matrix_product(problem, order=1200):
    """dgemm on large square matrices, counted as one point for each D·N² flops."""
    rng, (rows, features) = np.random.default_rng(0), problem.X.shape
    a, b, c = (np.asfortranarray(rng.standard_normal((order, order))) for _ in range(3))
    return Side(
        DGEMM,
        lambda: dgemm(1.0, a, b, c=c, overwrite_c=True),
        2 * order**3 / (features * rows**2),
        note=f"The limit: D·N² flops at the rate of a product of order {order:,}.",
    )


def vectorised_numpy(problem):
    """The squared exponential's closed form as written, with matrix products wherever they fit.

    Unlike the reference, it takes no care over paths that are short, long or of no length.
    """
    model, scale = sklearn_model(problem), 1 / problem.model.kernel_.lengthscale
    z, weights = (problem.X - problem.baseline) * scale, model.alpha_
    z2 = (z * z).sum(axis=1)
    at_start, weighted_z = np.exp(-z2 / 2) @ weights, weights[:, None] * z

    def attribute(X):
        u = (X - problem.baseline) * scale
        h = np.linalg.norm(u, axis=1, keepdims=True)
        p = (e := u / h) @ z.T
        integral = np.exp((p * p - z2) / 2) * (erf((h - p) * 0.5**0.5) + erf(p * 0.5**0.5))
        change = np.exp(h * p - (z2 + h * h) / 2) @ weights - at_start
        pulled = np.sqrt(np.pi / 2) * integral @ weighted_z
        return e * (pulled + e * (change - (pulled * e).sum(axis=1))[:, None])

    def in_batches(X, size):
        return np.concatenate([attribute(X[i : i + size]) for i in range(0, len(X), size)])

    size = fastest_option(in_batches, [16, 32, 64, 128, 256, 1024], problem.points[:1024])
    return Side.sized(
        "vectorised NumPy",
        lambda X: in_batches(X, size),
        problem.points,
        check=lambda found: relative_error(found, problem.exact_means),
        note=f"The closed form, unguarded. Batches of {size:,}, its fastest.",
    )


def captum(problem):
    """Integrated Gradients by quadrature and autograd, in float64, with the solve cached."""
    attr, gpytorch, torch = require("captum.attr"), require("gpytorch"), require("torch")
    torch.set_num_threads(1)
    X, y, baseline = map(torch.tensor, (problem.X, problem.y, problem.baseline[None]))
    kernel, likelihood = gpytorch.kernels.RBFKernel(), gpytorch.likelihoods.GaussianLikelihood()

    class Model(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    model = Model(X, y, likelihood)
    model.kernel = kernel
    model.double().eval().requires_grad_(False)
    kernel.lengthscale = X.new_tensor(problem.model.kernel_.lengthscale)
    likelihood.noise = X.new_tensor(problem.model.noise_variance_)

    def posterior_mean(x):
        with gpytorch.settings.skip_posterior_variances(), gpytorch.settings.debug(False):
            return model(x).mean

    def kernel_times_weights(x):
        return kernel.forward(x, X) @ model.prediction_strategy.mean_cache

    with gpytorch.settings.max_cholesky_size(len(X)):
        posterior_mean(baseline)

    def side(name, forward, steps, note):
        def attribute(points, together):
            # Captum's own internal_batch_size cannot go below the number of points.
            method = attr.IntegratedGradients(forward)
            batches = torch.tensor(points).split(together)
            parts = [method.attribute(batch, baseline, n_steps=steps) for batch in batches]
            return torch.cat(parts).detach().numpy()

        sizes = [max(1, path_points // steps) for path_points in (200, 400, 800, 1600, 3200)]
        together = fastest_option(attribute, sizes, problem.points[: sizes[-1]])
        return Side.sized(
            name,
            lambda points: attribute(points, together),
            problem.points,
            least=together,
            check=lambda found: relative_error(found, problem.exact_means),
            note=f"{note} Batches of {together} points, its fastest.",
        )

    bare = "On the kernel and the cached weights, without GPyTorch's posterior."
    return [
        side(CAPTUM, posterior_mean, 50, "On a GPyTorch model, with the default 50 steps."),
        side(f"{CAPTUM}, bare kernel", kernel_times_weights, 50, f"{bare} 50 steps."),
        side(f"{CAPTUM}, bare kernel, 8 steps", kernel_times_weights, 8, bare),
    ]


def kernel_explainer(problem):
    shap, model = require("shap"), sklearn_model(problem)
    explainer = shap.KernelExplainer(model.predict, problem.baseline[None])
    return _shapley_side(
        "shap KernelExplainer",
        lambda X: explainer.shap_values(X, l1_reg=False, silent=True),
        problem,
        _feature_kernels(problem, problem.baseline),
        "Shapley values, with absent features at the baseline",
    )


def product_kernel_explainer(problem):
    shapiq = require("shapiq.explainer.product_kernel")
    explainer = shapiq.ProductKernelExplainer(sklearn_model(problem))
    return _shapley_side(
        "shapiq product kernel",
        lambda X: np.array([explainer.explain(x).get_n_order_values(1) for x in X]),
        problem,
        1.0,
        "Shapley values, with absent features dropped from the kernel",
    )


def _shapley_side(name, explain, problem, absent, quantity):
    weights = sklearn_model(problem).alpha_
    present = [_feature_kernels(problem, x) for x in problem.points[:CHECKED]]
    exact = np.array([shapley_values(weights, factors, absent) for factors in present])
    gap = relative_error(exact, problem.exact_means)
    note = f"Another quantity: {quantity}. They differ from Integrated Gradients by {gap:.0%}."
    details = {"check": lambda found: relative_error(found, exact), "note": note}
    return [Side.sized(name, explain, problem.points, least=CHECKED, **details)]


def _feature_kernels(problem, x):
    return np.exp(-(((x - problem.X) / problem.model.kernel_.lengthscale) ** 2) / 2)


def shapley_values(weights, present, absent):
    """By every coalition, of the game Σ_n weight_n Π_i (present_ni or absent_ni)."""
    count = present.shape[1]
    members = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    worth = np.array([weights @ np.where(row, present, absent).prod(axis=1) for row in members])
    share = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    values = np.empty(count)
    for i in range(count):
        without = np.flatnonzero(~members[:, i])
        values[i] = share[members[without].sum(axis=1)] @ (worth[without + 2**i] - worth[without])
    return values
