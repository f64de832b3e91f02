"""The marginal likelihood, and where its search ends."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from benchmarks.problems import training_data
from gpattr import ConvergenceWarning, GaussianProcess
from gpattr._models.fitting import ascent
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import Likelihood, solve
from gpattr.kernels import (
    Custom,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from tests.support.regression import LENGTHS, POINTS, ROW_NOISE, X, by_likelihood, fixed, problem, y


def scikit_learn_likelihood(kernel, X, y, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return GaussianProcessRegressor(kernel, **options).fit(X, y).log_marginal_likelihood_value_


@pytest.mark.parametrize("n", [40, 300], ids=["one strip", "several strips"])
@pytest.mark.parametrize("n_columns", [0, 2])
def test_the_likelihoods_derivatives_match_finite_differences(n, n_columns):
    X, y = problem(n)
    data = Data(X, y, np.column_stack([np.ones(n), X])[:, :n_columns])
    kernel = Matern(LENGTHS) + Linear() * RationalQuadratic()
    values = np.append(kernel._parameters(), 0.1)

    def at(step):
        *parameters, noise = values * np.exp(step)
        return solve(kernel._with_parameters(np.array(parameters)), noise, data).log_likelihood

    expected = [(at(step) - at(-step)) / 2e-5 for step in 1e-5 * np.eye(len(values))]
    assert_allclose(Likelihood(kernel, 0.1, data).gradient(), expected, rtol=1e-6, atol=1e-6)

    def G(step):
        *parameters, noise = values * np.exp(step)
        return kernel._with_parameters(np.array(parameters))(X, X) + noise * np.eye(n)

    alpha = solve(kernel, 0.1, data).alpha
    changes = np.array([(G(s) - G(-s)) @ alpha / 2e-5 for s in 1e-5 * np.eye(len(values))])
    information = changes @ np.linalg.solve(G(0), changes.T) / 2
    assert_allclose(Likelihood(kernel, 0.1, data).information(), information, atol=1e-5)


def gaussian_of_our_own():
    def function(x, y):
        return np.exp(-0.5 * np.sum((x - y) ** 2, axis=-1))

    return Custom(function, lambda x, y: (y - x) * function(x, y)[..., None])


@pytest.mark.parametrize(
    ("kernel", "peer"),
    [
        (SquaredExponential(np.ones(3)), 1.0 * sk.RBF(np.ones(3))),
        (SquaredExponential(), 1.0 * sk.RBF()),
        (Matern(np.ones(3), nu=1.5), 1.0 * sk.Matern(np.ones(3), nu=1.5)),
        (Matern(nu=2.5), 1.0 * sk.Matern(nu=2.5)),
        (Matern(nu=3.5), 1.0 * sk.Matern(nu=3.5)),
        (RationalQuadratic(), 1.0 * sk.RationalQuadratic()),
        (Linear() + 1, 1.0 * sk.DotProduct()),
        (Polynomial(2), 1.0 * sk.DotProduct() ** 2),
        (SquaredExponential() + SquaredExponential(), 1.0 * sk.RBF() + 1.0 * sk.RBF(10.0)),
        (Matern() * Linear(offset=1), 1.0 * sk.Matern(nu=2.5) * sk.DotProduct()),
        (Matern() ** 2, 1.0 * sk.Matern(nu=2.5) ** 2),
        (gaussian_of_our_own(), 1.0 * sk.RBF()),
    ],
)
def test_every_kernel_fits_to_as_good_a_likelihood_as_scikit_learn(kernel, peer):
    model = by_likelihood(kernel, mean="zero").fit(X, y)
    expected = scikit_learn_likelihood(peer + sk.WhiteKernel(), X, y)
    assert model.log_marginal_likelihood_ > expected - 1e-3
    G = model.kernel_(X) + model.noise_variance_ * np.eye(len(X))
    assert_allclose(model.log_marginal_likelihood_, multivariate_normal(cov=G).logpdf(y), rtol=1e-8)


def test_a_custom_kernel_that_fails_at_some_starts_is_fitted_from_the_others():
    sound = gaussian_of_our_own()

    def function(x, y):
        return np.where(np.abs(x).max() > 4, np.nan, sound.function(x, y))

    model = by_likelihood(Custom(function, sound.gradient, lengthscale=2.0)).fit(X, y)
    expected = by_likelihood(SquaredExponential()).fit(X, y).log_marginal_likelihood_
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=1e-4)


def test_a_gradient_that_is_right_only_at_the_starting_parameters_is_refused():
    def function(x, y, rate):
        return np.exp(-rate * np.sum((x - y) ** 2, axis=-1))

    def without_the_rate(x, y, rate):
        return 2 * (y - x) * function(x, y, rate)[..., None]

    with pytest.raises(ValueError, match="gradient fails"):
        by_likelihood(Custom(function, without_the_rate, parameters={"rate": 1.0})).fit(X, y)


@pytest.mark.parametrize(
    ("kernel", "built_in"),
    [
        (gaussian_of_our_own(), SquaredExponential()),
        (Custom(lambda x, y: np.sum(x * y, -1), lambda x, y: y, variance=1e-19), Linear(1e-19)),
    ],
    ids=["gaussian", "linear"],
)
def test_a_right_custom_kernel_is_accepted_on_time_stamps(kernel, built_in):
    stamps = 1.7e9 + X
    expected = fixed(built_in).fit(stamps, y).predict(stamps)
    assert_allclose(fixed(kernel).fit(stamps, y).predict(stamps), expected, rtol=1e-10)


def test_a_period_is_refined_on_a_subset_of_the_features():
    kernel = Periodic(period=3.0, features=[0]) + Polynomial(features=[1])
    model = by_likelihood(kernel).fit(*problem(120))
    assert model.kernel_.parts[0].period == pytest.approx(np.pi, rel=0.03)


def test_starts_on_subsets_lead_to_the_optimum_of_all_rows():
    X, y = problem(650)
    model = by_likelihood(mean="zero").fit(X, y)
    start = model.kernel_.variance * sk.RBF(model.kernel_.lengthscale, (1e-3, 1e7))
    polished = scikit_learn_likelihood(start + sk.WhiteKernel(model.noise_variance_), X, y)
    assert model.log_marginal_likelihood_ == pytest.approx(polished, abs=1e-2)
    assert model.noise_variance_ == pytest.approx(0.2**2, rel=0.2)


def test_detail_too_fine_for_a_scattered_subset_is_found():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 400, size=(700, 1))
    model = by_likelihood(width=1).fit(x, np.sin(2 * x[:, 0]) + 0.2 * rng.normal(size=700))
    assert model.noise_variance_ == pytest.approx(0.2**2, rel=0.3)


def test_a_feature_that_looks_straight_on_a_subset_is_tried_as_a_curve():
    model = by_likelihood(width=10, mean="zero").fit(*training_data(1500, 10))
    # scikit-learn 1.9 reaches this from unit length scales. Another peak lies 4 below.
    assert model.log_marginal_likelihood_ == pytest.approx(-504.828, abs=1e-2)


def test_scoring_follows_a_slope_that_has_no_curvature():
    with pytest.warns(ConvergenceWarning, match="lower bound"):
        by_likelihood().fit(problem(650)[0], np.full(650, 5.1))


def test_an_outlier_in_a_feature_does_not_hide_its_length_scale():
    X, y = problem(120)
    X[0, 0] = -999_999
    assert by_likelihood().fit(X, y).noise_variance_ == pytest.approx(0.2**2, rel=0.4)


@pytest.mark.parametrize("mean", ["constant", "linear"])
@pytest.mark.parametrize("optimize", [True, False])
def test_units_do_not_change_the_model(mean, optimize):
    scale, shift, factor = np.array([1e-8, 1.0, 1e7]), np.array([0.0, -1e4, 1.7e9]), 1e-12
    # Without a search, only a model that has no kernel takes its scales from the data.
    plain = by_likelihood(mean=mean) if optimize else GaussianProcess(mean=mean, optimize=False)
    plain.fit(X, y)
    scaled = clone(plain).fit(X * scale + shift, factor * (y + 100))
    got, std = scaled.predict(POINTS * scale + shift, return_std=True)
    # The search stops within about 1e-6 of the peak, so within 1e-3 posterior stds of its place.
    assert_allclose([got / factor - 100, std / factor], plain.predict(POINTS, True), atol=1e-4)


def test_a_start_far_from_the_datas_scale_does_no_harm():
    model = by_likelihood(SquaredExponential([1e-9] * 3, 1e9), noise_variance=0).fit(X, y)
    expected = by_likelihood().fit(X, y).log_marginal_likelihood_
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=1e-3)


def test_noise_for_each_row_stays_fixed_while_the_kernel_is_fitted():
    model = by_likelihood(noise_variance=ROW_NOISE, mean="zero").fit(X, y)
    assert_array_equal(model.noise_variance_, ROW_NOISE)
    expected = scikit_learn_likelihood(1.0 * sk.RBF(np.ones(3)), X, y, alpha=ROW_NOISE)
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=1e-3)


def test_a_fit_that_ends_at_the_noise_bound_warns_at_the_caller():
    with pytest.warns(ConvergenceWarning, match="lower bound.*free of noise") as caught:
        model = by_likelihood().fit(X, np.sin(X[:, 0]))
    assert caught[0].filename == __file__
    assert_allclose(model.predict(POINTS), np.sin(POINTS[:, 0]), atol=1e-2)


def test_a_smaller_starting_noise_lowers_the_bound():
    with pytest.warns(ConvergenceWarning, match="lower bound, 1e-09"):
        by_likelihood(noise_variance=1e-9).fit(X, np.sin(X[:, 0]))


def test_the_warning_counts_repeated_rows():
    with pytest.warns(ConvergenceWarning, match="60 rows repeat"):
        by_likelihood().fit(np.vstack([X, X]), np.r_[y, y])


def test_a_fit_that_runs_out_of_iterations_warns(monkeypatch):
    monkeypatch.setattr(ascent, "MAX_ITERATIONS", 1)
    monkeypatch.setattr(ascent, "_RESTARTS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        by_likelihood().fit(X, y)


def test_the_climb_backs_away_from_where_there_is_no_value():
    def objective(x):
        return (-((x[0] - 1) ** 2), 2 * (1 - x)) if x[0] < 1.05 else (-np.inf, 0 * x)

    optimum = ascent.climb(objective, np.array([0.9]), np.array([-9.0]), np.array([9.0]), 1e-9)
    assert optimum.position[0] == pytest.approx(1, abs=1e-5)
