"""BayesianLinearRegression, against the textbook formulas and least squares."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal
from scipy.stats import t as student
from sklearn.linear_model import LinearRegression, Ridge

import gpattr
from gpattr import BayesianLinearRegression, ConvergenceWarning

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

    result = gpattr.explain(model, POINTS, X.mean(axis=0), uncertainty="covariance")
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


def slopes_and_stds(X, y, **options):
    model = BayesianLinearRegression(**options).fit(X, y)
    return np.array([model.coef_, np.sqrt(model.coef_covariance_.diagonal())])


def least_squares(X, y):
    """The slopes, and the half-widths of Student's 95% intervals."""
    A = np.column_stack([X, np.ones(len(X))])
    (*slopes, _), (squares,), *_ = np.linalg.lstsq(A, y, rcond=None)
    freedom, rows = len(X) - A.shape[1], np.linalg.pinv(A)[:-1]
    return slopes, student.ppf(0.975, freedom) * np.sqrt(squares / freedom * np.sum(rows**2, 1))


@pytest.mark.parametrize("n", [8, 200])
def test_the_default_gives_students_intervals_in_raw_units(n):
    rng = np.random.default_rng(0)
    X = rng.normal([100, 3, 30], [30, 1, 10], size=(n, 3))
    y = X @ [3000, 15000, -800] + 2000 * rng.normal(size=n)
    (slopes, stds), (expected, margins) = slopes_and_stds(X, y), least_squares(X, y)
    # The prior weighs as much as a thousandth of a row here.
    assert np.all(np.abs(slopes - expected) < 0.01 * margins)
    assert_allclose(1.96 * stds, margins, rtol=1e-3)


@pytest.mark.parametrize("shape", [(30, 4), (6, 4), (5, 4), (5, 12)], ids=str)
@pytest.mark.parametrize("given", ["nothing", "row noise", "prior_mean", "no intercept"])
def test_the_default_follows_the_units_of_each_column_and_of_y(shape, given):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    X[:, 3] = X[:, 0] + X[:, 1]
    y = X[:, 0] + rng.normal(size=len(X))

    def fitted(scale, y_scale, shift):
        options = {
            "row noise": {"noise_variance": np.linspace(0.1, 2, len(X)) * y_scale**2},
            "prior_mean": {"prior_mean": 0.5 * y_scale / scale},
            "no intercept": {"fit_intercept": False},
        }.get(given, {})
        shift = 0 if given == "no intercept" else shift
        found = slopes_and_stds((X + shift) * scale, (y - shift) * y_scale, **options)
        return found * np.abs(scale / y_scale)

    # The shift costs the data five of its digits.
    scale = np.geomspace(1e-30, 1e30, shape[1])
    assert_allclose(fitted(scale, 1e12, 1e5), fitted(1.0, 1.0, 0), rtol=1e-7, atol=1e-8)


def simulated(case, rng):
    """X, y, the true slopes, and the model's arguments."""
    shape = {"few rows": (7, 3), "no spare row": (4, 3), "wide": (10, 30), "one of many": (60, 30)}
    X = rng.normal(size=shape.get(case, (50, 3)))
    slopes, level, std, options = np.zeros(X.shape[1]), 5.0, 1.0, {}
    slopes[:2] = 3, -1
    if case.startswith("collinear"):
        gap, effect = {"collinear": (1e-3, 3), "collinear, faint": (1e-3, 0.2)}.get(case, (1e-8, 9))
        X[:, 1], slopes[:2] = X[:, 0] + gap * X[:, 1], (effect / gap, -effect / gap)
    elif case == "quiet":
        std = 1e-7
    elif case == "offsets":
        X, level, options = X + np.array([1e8, 3e8, 2e8]), 0.0, {"fit_intercept": False}
    elif case == "row noise":
        std = 10 ** rng.uniform(-5, 1, len(X))
        options = {"noise_variance": std**2}
    elif case == "prior_mean":
        options = {"prior_mean": 1e4}
    return X, level + X @ slopes + std * rng.normal(size=len(X)), slopes, options


@pytest.mark.parametrize(
    "case",
    [
        *("collinear", "collinear, faint", "collinear to eight digits", "quiet", "few rows"),
        *("no spare row", "wide", "one of many", "offsets", "row noise", "prior_mean"),
    ],
)
def test_the_defaults_intervals_hold_the_largest_slope(case):
    rng, errors = np.random.default_rng(0), []
    for _ in range(200):
        X, y, truth, options = simulated(case, rng)
        slopes, stds = slopes_and_stds(X, y, **options)
        errors.append(abs(slopes[0] - truth[0]) / stds[0])
    # Three standard errors below 95% of 200.
    assert np.mean(np.less(errors, 1.96)) > 0.9
    if case not in ("no spare row", "wide"):
        assert np.median(errors) > 0.4  # It is 0.67 if the intervals are no wider than needed.


def test_the_default_finds_the_effect_of_a_rare_level():
    kind = np.array(["p", "q"] * 49 + ["r"] * 2)
    size, noise = np.random.default_rng(0).normal(size=(2, 100))
    y = 1e6 + 4e4 * (kind == "r") + 300 * size + 100 * noise
    frame = pd.DataFrame({"kind": kind, "size": size})
    model = BayesianLinearRegression().fit(frame, y)
    result = gpattr.explain(model, frame[-1:], frame[:1])
    slopes, margins = least_squares(np.column_stack([kind == "r", kind == "q", size]), y)
    assert abs(result.mean[0, 0] - slopes[0]) < 0.01 * margins[0]
    assert 1.96 * result.std[0, 0] == pytest.approx(margins[0], rel=1e-3)


@pytest.mark.parametrize("value", [0.0, 1e9, [0.3, 0.1 + 0.2] * 15], ids=["0", "1e9", "rounded"])
def test_a_constant_column_changes_no_other_slope_and_keeps_its_doubt(value):
    found = slopes_and_stds(np.column_stack([X, np.full(30, value)]), y)
    assert_allclose(found[:, :3], slopes_and_stds(X, y), rtol=1e-10)
    assert abs(found[0, 3]) < 1e-10 and found[1, 3] * (np.max(value) or 1) > y.std()


def test_a_total_that_was_rounded_to_float32_counts_as_an_exact_one():
    exact = np.column_stack([X, X.sum(axis=1)])
    rounded = slopes_and_stds(exact.astype(np.float32), y)
    assert_allclose(rounded, slopes_and_stds(exact, y), atol=1e-4)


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
