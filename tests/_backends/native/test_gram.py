"""The likelihood's native passes, against the kernels' own NumPy, and on any threads."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.linalg import solve_triangular

import gpattr
from gpattr._backends.native import gram
from gpattr._models.fitting import likelihood
from gpattr.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from tests.support.numerics import NATIVE_ROUTES, assert_within, cauchy_kernel, smooth_data

KERNELS = [
    SquaredExponential([0.7, 2.0, 30.0], 1.7),
    Matern(1.3, 0.4),
    Matern([1.0, 3.0], nu=1.5, features=[2, 0]),
    Matern([1.0, 2.0, 3.0], nu=0.5),
    2.0 * Matern() + SquaredExponential(3.0) + RationalQuadratic() + 0.3,
    Periodic(period=3.0) * SquaredExponential() + Linear(),
    cauchy_kernel() + Matern(),
]


def derivatives(kernel, n_rows):
    X, y = smooth_data(n_rows, 3)
    X[1] = X[0]
    if kernel._stationary:
        X += 1e3  # An expanded square would lose digits this far from the origin.
    found = likelihood.Likelihood(kernel, 0.1, likelihood.Data(X, y, np.ones((n_rows, 1))))
    return np.array(found.value), found.gradient(), found.information()


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("kernel", KERNELS, ids=range(len(KERNELS)))
def test_the_value_gradient_and_information_match_numpy(kernel, isa, monkeypatch):
    monkeypatch.setenv("GPATTR_ISA", isa)
    for n_rows in 2, 33, 128, 129, 261:
        monkeypatch.setattr(likelihood, "_NUMPY_SIZE", np.inf)
        expected = derivatives(kernel, n_rows)
        monkeypatch.setattr(likelihood, "_NUMPY_SIZE", 0)
        for found, wanted in zip(derivatives(kernel, n_rows), expected, strict=True):
            assert_within(found, wanted, 1e-10 * np.abs(wanted).max())


def test_the_native_passes_give_the_same_bits_on_any_threads(monkeypatch):
    (X, y), kernel, found = smooth_data(300, 2), Matern([1.0, 2.0]), []
    for count in 1, 3:
        monkeypatch.setattr(gram, "blas_thread_count", lambda count=count: count)
        G = gram.lower_gram(kernel, X)
        found.append(np.hstack([G, gram.RadialSum.of(kernel, 2).likelihood_sensitivity(X, y, G)]))
    assert_array_equal(*found)


def test_a_large_model_keeps_the_digits_of_a_variance_with_little_noise():
    X = np.random.default_rng(0).uniform(-1, 1, (1300, 2))
    kernel, noise = SquaredExponential(0.8), 1e-9
    model = gpattr.GaussianProcess(kernel, noise_variance=noise, optimize=False).fit(X, X[:, 0])
    points = np.array([[0.1, 0.2], [1.1, -1.0], [2.0, 0.5]])
    white = solve_triangular(
        np.linalg.cholesky(kernel(X) + noise * np.eye(1300)), kernel(X, points), lower=True
    )
    expected = 1 - (white**2).sum(axis=0)
    # Each is within a few ULP of the prior times the size of its interpolation weights.
    assert_within(model.predict(points, return_std=True)[1] ** 2, expected, 1e-3 * expected)
