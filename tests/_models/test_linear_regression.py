"""BayesianLinearRegression, against the textbook formulas and least squares."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal
from sklearn.linear_model import LinearRegression, Ridge

import gpattr
from gpattr import BayesianLinearRegression, ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error::gpattr.ConvergenceWarning")

RNG = np.random.default_rng(0)
X, POINTS = RNG.normal(1, 1, size=(30, 3)), RNG.normal(size=(4, 3))
y = 4 + X @ [1.0, -2.0, 0.0] + 0.5 * RNG.normal(size=30)
MEAN = np.array([0.5, -1.0, 0.2])
FULL = np.array([[2.0, 0.5, -0.3], [0.5, 1.0, 0.1], [-0.3, 0.1, 0.2]])
PRIORS = {
    "scalar": (0.7, 0.7 * np.eye(3)),
    "diagonal": ([2.0, 1.0, 0.2], np.diag([2.0, 1.0, 0.2])),
    "full": (FULL, FULL),
}


@pytest.mark.parametrize(("given", "covariance"), PRIORS.values(), ids=PRIORS)
@pytest.mark.parametrize("noise", [0.3, np.linspace(0.1, 2, 30)], ids=["one", "each row"])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_posterior_and_its_attributions_are_the_textbooks(given, covariance, noise, intercept):
    # A flat prior on the intercept is a prior precision of zero.
    size = 3 + intercept
    A, B = (np.column_stack([Z, np.ones(len(Z))])[:, :size] for Z in (X, POINTS))
    precision = np.pad(np.linalg.inv(covariance), (0, size - 3))
    S = np.linalg.inv(precision + A.T / noise @ A)
    w = S @ (precision[:, :3] @ MEAN + A.T @ (y / noise))

    model = BayesianLinearRegression(
        prior_mean=MEAN, prior_covariance=given, noise_variance=noise, fit_intercept=intercept
    ).fit(X, y)
    assert_allclose(model.coef_, w[:3], rtol=1e-11)
    assert_allclose(model.coef_covariance_, S[:3, :3], rtol=1e-11)
    assert model.intercept_ == pytest.approx(w[3] if intercept else 0, rel=1e-11)
    assert_allclose(model.predict(POINTS, True), [B @ w, np.diag(B @ S @ B.T) ** 0.5], rtol=1e-11)

    result = gpattr.explain(model, POINTS, uncertainty="covariance")
    gap = POINTS - X.mean(axis=0)
    assert_allclose(result.mean, w[:3] * gap, rtol=1e-10)
    assert_allclose(result.covariance, S[:3, :3] * gap[:, :, None] * gap[:, None], rtol=1e-10)


def dense_log_likelihood(noise, intercept, n=30):
    G = X[:n] @ FULL @ X[:n].T + noise * np.eye(n)
    residual, ones = y[:n] - X[:n] @ MEAN, np.ones(n)
    if not intercept:
        return multivariate_normal(cov=G).logpdf(residual)
    # The Gaussian integral over the intercept: the peak's height times its width.
    precision = ones @ np.linalg.solve(G, ones)
    peak = multivariate_normal(cov=G).logpdf(
        residual - ones @ np.linalg.solve(G, residual) / precision
    )
    return peak + np.log(2 * np.pi / precision) / 2


@pytest.mark.parametrize("intercept", [False, True])
def test_the_noise_maximises_the_marginal_likelihood(intercept):
    best = minimize_scalar(lambda s: -dense_log_likelihood(np.exp(s), intercept), (-2, 0))
    model = BayesianLinearRegression(
        prior_mean=MEAN, prior_covariance=FULL, fit_intercept=intercept
    ).fit(X, y)
    assert model.noise_variance_ == pytest.approx(np.exp(best.x), rel=1e-6)
    assert model.log_marginal_likelihood_ == pytest.approx(-best.fun, rel=1e-11)


@pytest.mark.parametrize("n", [1, 2, 30])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_likelihood_with_row_noise_and_with_fewer_rows_than_features(n, intercept):
    noise = np.linspace(0.1, 2, n)
    model = BayesianLinearRegression(
        prior_mean=MEAN, prior_covariance=FULL, noise_variance=noise, fit_intercept=intercept
    ).fit(X[:n], y[:n])
    expected = dense_log_likelihood(noise, intercept, n)
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=1e-10)


def test_many_rows_give_ridge_regression():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(50_003, 3)), rng.normal(size=50_003)
    model = BayesianLinearRegression(prior_covariance=1e-4, noise_variance=2.0).fit(X, y)
    peer = Ridge(alpha=2e4).fit(X, y)
    assert_allclose([*model.coef_, model.intercept_], [*peer.coef_, peer.intercept_], rtol=1e-10)


def test_a_vague_prior_gives_least_squares_in_any_units():
    scale, shift = np.array([1e-6, 1.0, 1e9]), np.array([0.0, 1e6, 1.7e12])
    model = BayesianLinearRegression(prior_covariance=1e30).fit(X * scale + shift, y)
    peer = LinearRegression().fit(X, y)
    assert_allclose(model.coef_ * scale, peer.coef_, rtol=1e-8)
    assert model.noise_variance_ == pytest.approx(np.sum((y - peer.predict(X)) ** 2) / 26, rel=1e-6)


def test_a_singular_prior_pins_and_ties_coefficients():
    tied = [[1.0, 1.0, 0.0], [1.0, 1.0, 0.0], [0.0, 0.0, 0.0]]
    options = {"prior_mean": [0, 0, 0.3], "prior_covariance": tied, "noise_variance": 2.0}
    model = BayesianLinearRegression(**options).fit(X, y)
    (shared,) = Ridge(alpha=2.0).fit(X[:, :1] + X[:, 1:2], y - 0.3 * X[:, 2]).coef_
    assert_allclose(model.coef_, [shared, shared, 0.3], rtol=1e-11)
    assert not model.coef_covariance_[2].any()


def test_a_category_shares_its_features_prior():
    frame = pd.DataFrame({"kind": ["p", "q", "r"] * 10, "size": X[:, 0]})
    encoded = np.column_stack([np.tile(np.eye(3), (10, 1)), X[:, 0]])
    model = BayesianLinearRegression(prior_mean=[1, 2], prior_covariance=[3, 4]).fit(frame, y)
    peer = BayesianLinearRegression(prior_mean=[1, 1, 1, 2], prior_covariance=[3, 3, 3, 4])
    assert_allclose(model.coef_, peer.fit(encoded, y).coef_, rtol=1e-12)


def test_changing_coef_does_not_change_the_model():
    model = BayesianLinearRegression().fit(X, y)
    before = model.predict(POINTS, True)
    model.coef_[:] = model.coef_covariance_[:] = 0
    assert_array_equal(model.predict(POINTS, True), before)


def test_a_target_without_noise_warns():
    with pytest.warns(ConvergenceWarning, match="lower bound"):
        model = BayesianLinearRegression().fit(X, X @ MEAN)
    assert_allclose(model.coef_, MEAN, rtol=1e-12)


def test_one_row_cannot_give_the_noise():
    with pytest.raises(ValueError, match="Pass noise_variance"):
        BayesianLinearRegression().fit(X[:1], y[:1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior_mean": [1, 2]}, r"prior_mean has shape \(2,\), but X has 3 features"),
        ({"prior_mean": [1, np.nan, 2]}, "prior_mean has a missing value"),
        ({"prior_covariance": -1}, "prior_covariance must be zero or positive"),
        ({"prior_covariance": [1, 2]}, "prior_covariance has shape"),
        ({"prior_covariance": np.eye(2)}, r"must be \(3, 3\)"),
        ({"prior_covariance": -FULL}, "diagonal must be zero or positive"),
        ({"prior_covariance": np.tril(FULL)}, "must be symmetric"),
        ({"prior_covariance": 2 - np.eye(3)}, "positive semidefinite"),
        ({"prior_covariance": 1e-9 * (1 - np.eye(3))}, "positive semidefinite"),
        ({"noise_variance": 0}, "noise_variance must be positive"),
        ({"noise_variance": [1, 2]}, "noise_variance has 2 values"),
        ({"fit_intercept": "yes"}, "fit_intercept must be True or False"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        BayesianLinearRegression(**options).fit(X, y)
