"""Small models, and attributions found from a model's predictions alone."""

import numpy as np
import pytest
from scipy.special import roots_sh_legendre

import gpattr
from gpattr._backends.native.processor import available_instruction_sets

INSTRUCTION_SETS = available_instruction_sets()
#: Parameters for tests that pass them to `make_explainer`.
NATIVE_ROUTES = [pytest.param(name, marks=pytest.mark.native) for name in INSTRUCTION_SETS]
CUDA = pytest.param("cuda", marks=pytest.mark.cuda)
CPU_ROUTES = ["reference", *NATIVE_ROUTES]
ROUTES = [*CPU_ROUTES, CUDA]
BACKENDS = ["reference", pytest.param("native", marks=pytest.mark.native)]
BACKENDS_AND_CUDA = [*BACKENDS, CUDA]

allow_far_baselines = pytest.mark.filterwarnings("ignore::gpattr.BaselineWarning")
allow_idle_tol = pytest.mark.filterwarnings("ignore:A tol of:gpattr.SlowPathWarning")
#: For tests that need a small random-feature model, and not a good one.
allow_few_frequencies = pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")


def on_routes(names, routes, on_the_gpu):
    """Parametrize `name` and `route`. Only the names in `on_the_gpu` also take "cuda", where the
    others would fall back to the CPU and repeat the native route."""
    cases = []
    for name in names:
        for route in [*routes, CUDA] if name in on_the_gpu else routes:
            if isinstance(route, str):
                cases.append((name, route))
            else:
                cases.append(pytest.param(name, *route.values, marks=route.marks))
    return pytest.mark.parametrize(("name", "route"), cases)


def make_explainer(route, model, *baseline, **options):
    """An explainer on a backend, on the GPU, or on one instruction set of the native backend."""
    if route == "cuda":
        return gpattr.Explainer(model, *baseline, device="cuda", **options)
    if route in ("reference", "native"):
        return gpattr.Explainer(model, *baseline, backend=route, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPATTR_ISA", route)
        return gpattr.Explainer(model, *baseline, **options)


def smooth_data(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, np.sin(X @ rng.normal(size=n_features)) + 0.1 * rng.normal(size=n_rows)


def fixed_gp(kernel, X, y, noise=0.05, mean="zero"):
    return gpattr.GaussianProcess(kernel, noise_variance=noise, mean=mean, optimize=False).fit(X, y)


def posterior_covariance(model, X):
    """Of the model's values at the rows of X. No backend takes part."""
    return gpattr._adapters.to_posterior(model).outputs[0].covariance(X)


def assert_within(actual, expected, bound):
    """|actual - expected| <= bound for every entry. NaN fails."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape or not expected.ndim
    error, bound = np.broadcast_arrays(np.abs(actual - expected), bound)
    wrong = ~(error <= bound)
    assert not wrong.any(), f"at {np.argwhere(wrong)[0]}: {error[wrong][0]} > {bound[wrong][0]}"


def covariance_scale(covariance):
    """sqrt(C_ii C_jj), for covariances (P, D, D) or a joint one (P, D, P, D)."""
    if covariance.ndim == 4:
        std = np.sqrt(np.einsum("pipi->pi", covariance))
        return np.multiply.outer(std, std)
    std = np.sqrt(np.einsum("pii->pi", covariance))
    return std[:, :, None] * std[:, None]


def assert_same_posterior(result, expected, tolerance):
    """Each entry to `tolerance` of the largest among its point's entries."""
    for name in "mean", expected.uncertainty:
        if name != "none":
            wanted = getattr(expected, name)
            size = np.abs(wanted).max(axis=tuple(range(1, wanted.ndim)), keepdims=True)
            assert_within(getattr(result, name), wanted, tolerance * size)


def by_differences(starts, ends, n_nodes, step):
    """Places Z, and L (P, D, len(Z)) such that L f(Z) is nearly the attribution of any f."""
    starts, ends = np.broadcast_arrays(starts, ends)
    (P, D), (t, weights) = ends.shape, roots_sh_legendre(n_nodes)
    on_path = starts[:, None] + t[:, None] * (ends - starts)[:, None]
    nudges = step * np.eye(D)[:, None, None] * np.array([1, -1])[:, None]
    Z = on_path[:, None, :, None] + nudges
    slopes = np.outer(weights, [1, -1]).ravel() / (2 * step)
    return Z.reshape(-1, D), np.kron(np.diag((ends - starts).ravel()), slopes).reshape(P, D, -1)


def cauchy_kernel(**options):
    """1 / (1 + r²), as a user would bring it."""

    def function(x, y):
        return 1 / (1 + ((x - y) ** 2).sum(axis=-1))

    def gradient(x, y):
        return -2 * (x - y) * function(x, y)[..., None] ** 2

    def cross_hessian(x, y):
        k, gap = function(x, y)[..., None, None], x - y
        return 2 * k**2 * np.eye(x.shape[-1]) - 8 * k**3 * gap[..., None] * gap[..., None, :]

    return gpattr.kernels.Custom(function, gradient, cross_hessian, **options)
