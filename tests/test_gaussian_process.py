"""Fitting an exact GP, against scikit-learn, dense formulas and the paper's figures."""

import copy
import pickle
import signal
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import gpattr
from benchmarks.problems import training_data
from gpattr import (
    BayesianLinearRegression,
    ConvergenceWarning,
    GaussianProcess,
    RandomFeatureGP,
    _threads,
)
from gpattr._models.fitting import ascent
from gpattr._models.fitting.likelihood import Data, Likelihood, solve
from gpattr.kernels import (
    Custom,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)

pytestmark = pytest.mark.filterwarnings("error::gpattr.ConvergenceWarning")

LENGTHS = [0.9, 1.7, 3.0]
MEAN = (lambda X: np.sin(X[:, 0]) + X[:, 1], lambda X: np.cos(X * [1, 0, 0]) * [1, 1, 0])
every_model = pytest.mark.parametrize(
    "kind", [GaussianProcess, RandomFeatureGP, BayesianLinearRegression]
)


def problem(n=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, 2 + np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] ** 2 + 0.2 * rng.normal(size=n)


X, y = problem()
POINTS = problem(5, seed=1)[0]
ROW_NOISE = np.linspace(0.01, 0.3, len(X))


def fixed(kernel=None, noise_variance=0.05, **options):
    kernel = kernel or SquaredExponential(LENGTHS, 1.5)
    return GaussianProcess(kernel, noise_variance=noise_variance, optimize=False, **options)


def scikit_learn_likelihood(kernel, X, y, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return GaussianProcessRegressor(kernel, **options).fit(X, y).log_marginal_likelihood_value_


@pytest.mark.parametrize("noise", [0.05, ROW_NOISE], ids=["one noise", "row noise"])
@pytest.mark.parametrize("lengths", [1.3, LENGTHS], ids=["isotropic", "ard"])
def test_given_values_give_scikit_learns_posterior(lengths, noise):
    model = fixed(SquaredExponential(lengths, 1.5), noise, mean="zero").fit(X, y)
    peer = GaussianProcessRegressor(1.5 * sk.RBF(lengths), alpha=noise, optimizer=None).fit(X, y)
    assert_allclose(model.predict(POINTS, True), peer.predict(POINTS, True), rtol=1e-10)
    assert_allclose(model.log_marginal_likelihood_, peer.log_marginal_likelihood_value_, rtol=1e-12)
    assert_array_equal(model.kernel_.lengthscale, lengths)
    assert_array_equal(model.noise_variance_, noise)


@pytest.mark.parametrize("mean", ["constant", "linear"])
def test_means_are_fitted_by_generalised_least_squares(mean):
    def columns(X):
        return np.column_stack([np.ones(len(X)), X])[:, : 1 if mean == "constant" else None]

    k, H = 1.5 * sk.RBF(LENGTHS), columns(X)
    G = k(X) + np.diag(ROW_NOISE)
    beta = np.linalg.solve(H.T @ np.linalg.solve(G, H), H.T @ np.linalg.solve(G, y))
    expected = columns(POINTS) @ beta + k(POINTS, X) @ np.linalg.solve(G, y - H @ beta)
    model = fixed(noise_variance=ROW_NOISE, mean=mean).fit(X, y)
    assert_allclose(model.predict(POINTS), expected, rtol=1e-10)
    assert_allclose(model.log_marginal_likelihood_, multivariate_normal(H @ beta, G).logpdf(y))


def test_a_custom_mean_is_subtracted_and_added_back():
    expected = fixed(mean="zero").fit(X, y - MEAN[0](X)).predict(POINTS) + MEAN[0](POINTS)
    assert_allclose(fixed(mean=MEAN).fit(X, y).predict(POINTS), expected, rtol=1e-12)


def test_a_linear_mean_takes_duplicate_constant_and_time_stamp_columns():
    def widen(X):
        return np.column_stack([X, 2 * X[:, 0], np.full(len(X), 0.1)]) + np.r_[0, 0, 1e9, 0, 0]

    model = fixed(SquaredExponential(LENGTHS, 1.5, features=[0, 1, 2]), mean="linear")
    expected = fixed(mean="linear").fit(X, y).predict(POINTS)
    # Adding 1e9 rounds a column to 1e-7.
    assert_allclose(model.fit(widen(X), y).predict(widen(POINTS)), expected, atol=1e-6)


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
        (None, 1.0 * sk.RBF(np.ones(3))),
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
    model = GaussianProcess(kernel, mean="zero").fit(X, y)
    expected = scikit_learn_likelihood(peer + sk.WhiteKernel(), X, y)
    assert model.log_marginal_likelihood_ > expected - 1e-3
    G = model.kernel_(X) + model.noise_variance_ * np.eye(len(X))
    assert_allclose(model.log_marginal_likelihood_, multivariate_normal(cov=G).logpdf(y), rtol=1e-8)


def test_a_custom_kernel_that_fails_at_some_starts_is_fitted_from_the_others():
    sound = gaussian_of_our_own()

    def function(x, y):
        return np.where(np.abs(x).max() > 4, np.nan, sound.function(x, y))

    model = GaussianProcess(Custom(function, sound.gradient, lengthscale=2.0)).fit(X, y)
    expected = GaussianProcess(SquaredExponential()).fit(X, y).log_marginal_likelihood_
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=1e-4)


def test_a_gradient_that_is_right_only_at_the_starting_parameters_is_refused():
    def function(x, y, rate):
        return np.exp(-rate * np.sum((x - y) ** 2, axis=-1))

    def without_the_rate(x, y, rate):
        return 2 * (y - x) * function(x, y, rate)[..., None]

    with pytest.raises(ValueError, match="gradient fails"):
        GaussianProcess(Custom(function, without_the_rate, parameters={"rate": 1.0})).fit(X, y)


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
    model = GaussianProcess(kernel).fit(*problem(120))
    assert model.kernel_.parts[0].period == pytest.approx(np.pi, rel=0.03)


def test_starts_on_subsets_lead_to_the_optimum_of_all_rows():
    X, y = problem(650)
    model = GaussianProcess(mean="zero").fit(X, y)
    start = model.kernel_.variance * sk.RBF(model.kernel_.lengthscale, (1e-3, 1e7))
    polished = scikit_learn_likelihood(start + sk.WhiteKernel(model.noise_variance_), X, y)
    assert model.log_marginal_likelihood_ == pytest.approx(polished, abs=1e-2)
    assert model.noise_variance_ == pytest.approx(0.2**2, rel=0.2)


def test_detail_too_fine_for_a_scattered_subset_is_found():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 400, size=(700, 1))
    model = GaussianProcess().fit(x, np.sin(2 * x[:, 0]) + 0.2 * rng.normal(size=700))
    assert model.noise_variance_ == pytest.approx(0.2**2, rel=0.3)


def test_a_feature_that_looks_straight_on_a_subset_is_tried_as_a_curve():
    model = GaussianProcess(mean="zero").fit(*training_data(1500, 10))
    # scikit-learn 1.9 reaches this from unit length scales. Another peak lies 4 below.
    assert model.log_marginal_likelihood_ == pytest.approx(-504.828, abs=1e-2)


def test_scoring_follows_a_slope_that_has_no_curvature():
    with pytest.warns(ConvergenceWarning, match="lower bound"):
        GaussianProcess().fit(problem(650)[0], np.full(650, 5.1))


def test_an_outlier_in_a_feature_does_not_hide_its_length_scale():
    X, y = problem(120)
    X[0, 0] = -999_999
    assert GaussianProcess().fit(X, y).noise_variance_ == pytest.approx(0.2**2, rel=0.4)


@pytest.mark.parametrize("mean", ["constant", "linear"])
@pytest.mark.parametrize("optimize", [True, False])
def test_units_do_not_change_the_model(mean, optimize):
    scale, shift, factor = np.array([1e-8, 1.0, 1e7]), np.array([0.0, -1e4, 1.7e9]), 1e-12
    plain = GaussianProcess(mean=mean, optimize=optimize).fit(X, y)
    scaled = clone(plain).fit(X * scale + shift, factor * (y + 100))
    got, std = scaled.predict(POINTS * scale + shift, return_std=True)
    # The search stops within about 1e-6 of the peak, so within 1e-3 posterior stds of its place.
    assert_allclose([got / factor - 100, std / factor], plain.predict(POINTS, True), atol=1e-4)


def test_a_start_far_from_the_datas_scale_does_no_harm():
    model = GaussianProcess(SquaredExponential([1e-9] * 3, 1e9), noise_variance=0).fit(X, y)
    expected = GaussianProcess().fit(X, y).log_marginal_likelihood_
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=1e-3)


def test_noise_for_each_row_stays_fixed_while_the_kernel_is_fitted():
    model = GaussianProcess(noise_variance=ROW_NOISE, mean="zero").fit(X, y)
    assert_array_equal(model.noise_variance_, ROW_NOISE)
    expected = scikit_learn_likelihood(1.0 * sk.RBF(np.ones(3)), X, y, alpha=ROW_NOISE)
    assert model.log_marginal_likelihood_ == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("standardise", [False, True])
def test_taipei_figures(data_folder, standardise):
    table = np.loadtxt(data_folder / "real_estate_valuation.csv", delimiter=",", skiprows=1)
    table = table[np.random.RandomState(5489).rand(414).argsort()]
    X, y = table[:, 1:7], table[:, 7]
    if standardise:
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    model = GaussianProcess(mean="zero").fit(X[:364], y[:364])
    result = gpattr.explain(model, X[364:365])
    assert model.log_marginal_likelihood_ == pytest.approx(-1270.80, abs=0.005)
    assert_allclose(result.mean[0], [0.08, 0.42, -4.88, -0.20, -1.87, 0.00], atol=0.03)
    assert_allclose(result.std[0], [0.03, 0.17, 1.67, 0.52, 1.62, 0.00], atol=0.03)


def test_breast_cancer_figures_on_the_papers_features_and_a_better_likelihood_on_all(data_folder):
    table = pd.read_csv(data_folder / "wpbc.data", header=None)
    table = table[table[1] == "N"].iloc[:, 2:33].to_numpy(float)
    X, y = ((table - table.mean(axis=0)) / table.std(axis=0))[1:, 1:], table[1:, 0]
    assert GaussianProcess(mean="zero").fit(X, y).log_marginal_likelihood_ > -732.55

    used = [1, 2, 11, 14, 16, 20, 29]
    model = GaussianProcess(SquaredExponential(np.ones(7), features=used), mean="zero").fit(X, y)
    result = gpattr.explain(model, X[:1])
    assert model.log_marginal_likelihood_ == pytest.approx(-732.63, abs=0.005)
    # The figures are rounded to one decimal.
    assert_allclose(result.mean[0, used], [17.4, -8.0, 4.2, -0.9, -2.4, 14.7, 7.7], atol=0.06)
    assert_allclose(result.std[0, used], [7.6, 2.9, 2.0, 0.5, 1.7, 7.0, 3.6], atol=0.06)


def test_a_fit_that_ends_at_the_noise_bound_warns_at_the_caller():
    with pytest.warns(ConvergenceWarning, match="lower bound.*free of noise") as caught:
        model = GaussianProcess().fit(X, np.sin(X[:, 0]))
    assert caught[0].filename == __file__
    assert_allclose(model.predict(POINTS), np.sin(POINTS[:, 0]), atol=1e-2)


def test_a_smaller_starting_noise_lowers_the_bound():
    with pytest.warns(ConvergenceWarning, match="lower bound, 1e-09"):
        GaussianProcess(noise_variance=1e-9).fit(X, np.sin(X[:, 0]))


def test_the_warning_counts_repeated_rows():
    with pytest.warns(ConvergenceWarning, match="60 rows repeat"):
        GaussianProcess().fit(np.vstack([X, X]), np.r_[y, y])


def test_a_fit_that_runs_out_of_iterations_warns(monkeypatch):
    monkeypatch.setattr(ascent, "MAX_ITERATIONS", 1)
    monkeypatch.setattr(ascent, "_RESTARTS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        GaussianProcess().fit(X, y)


def test_the_climb_backs_away_from_where_there_is_no_value():
    def objective(x):
        return (-((x[0] - 1) ** 2), 2 * (1 - x)) if x[0] < 1.05 else (-np.inf, 0 * x)

    summit = ascent.climb(objective, np.array([0.9]), np.array([-9.0]), np.array([9.0]), 1e-9)
    assert summit.position[0] == pytest.approx(1, abs=1e-5)


def table_with_a_category():
    colour = np.array(["blue", "green", "red"])[np.arange(len(X)) % 3]
    frame = pd.DataFrame({"a": X[:, 0], "colour": colour, "b": X[:, 1]})
    encoded = np.column_stack([X[:, 0], np.eye(3)[np.arange(len(X)) % 3], X[:, 1]])
    return frame, encoded, y + (colour == "red")


@pytest.mark.parametrize(
    ("kernel", "on_indicators"),
    [
        (Matern([1, 2, 3]), Matern([1, 2, 2, 2, 3])),
        (Matern([1, 2, 3, 4, 5]), Matern([1, 2, 3, 4, 5])),
        (Matern(features=[2]), Matern(features=[4])),
        (Matern([1, 2], features=["b", 1]), Matern([1, 2, 2, 2], features=[4, 1, 2, 3])),
        (Periodic(period=[3, 4, 5]) + 1, Periodic(period=[3, 4, 4, 4, 5]) + 1),
    ],
)
def test_a_kernel_counts_the_users_columns_when_categories_widen_them(kernel, on_indicators):
    frame, encoded, y = table_with_a_category()
    expected = fixed(on_indicators, mean="linear").fit(encoded, y).predict(encoded)
    assert_allclose(fixed(kernel, mean="linear").fit(frame, y).predict(frame), expected, rtol=1e-10)


@pytest.mark.parametrize("kernel", [None, Matern([1, 1], features=[2, 1]) + Matern(features="a")])
def test_the_fitted_kernel_rebuilds_the_model(kernel):
    frame, _, y = table_with_a_category()
    model = GaussianProcess(kernel).fit(frame, y)
    again = fixed(model.kernel_, model.noise_variance_).fit(frame, y)
    assert_array_equal(again.predict(frame, True), model.predict(frame, True))


@every_model
@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        lambda a: a.astype(np.int32),
        lambda a: a.astype(np.float32),
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: np.broadcast_to(a, a.shape),
    ],
    ids=["list", "integer", "float32", "fortran", "strided", "read-only"],
)
def test_any_kind_of_array_gives_the_same_fit(kind, convert):
    model = kind(noise_variance=9.0)
    options = {"optimize": False, "random_state": 0}
    model.set_params(**{k: v for k, v in options.items() if k in model.get_params()})
    whole, target = np.round(10 * X), np.round(10 * y)
    expected = clone(model).fit(whole, target).predict(POINTS)
    assert_allclose(
        model.fit(convert(whole), convert(target)).predict(POINTS), expected, rtol=1e-10
    )


@every_model
def test_inputs_are_neither_changed_nor_kept(kind):
    inputs = [X.copy(), y.copy(), ROW_NOISE.copy()]
    model = kind(noise_variance=inputs[2]).fit(*inputs[:2])
    before = model.predict(POINTS, True)
    for array, original in zip(inputs, [X, y, ROW_NOISE], strict=True):
        assert_array_equal(array, original)
        array[...] = 7
    assert_array_equal(model.predict(POINTS, True), before)
    assert_array_equal(model.noise_variance_, ROW_NOISE)


@every_model
def test_a_constant_column_gets_exactly_zero(kind):
    X, y = problem(70)
    X[:, 2] = 0.1
    result = gpattr.explain(kind().fit(X, y), X[:4])
    assert not result.mean[:, 2].any()
    assert not result.variance[:, 2].any()
    assert result.mean[:, :2].all()


@every_model
@pytest.mark.parametrize("level", [0.0, 5.1])
def test_a_constant_target_is_predicted_and_attributed_to_nothing(kind, level):
    with pytest.warns(ConvergenceWarning, match="lower bound"):
        model = kind().fit(X, np.full(len(X), level))
    result = gpattr.explain(model, POINTS)
    assert_array_equal(result.prediction, level)
    assert not result.mean.any()
    assert np.all(result.std < 1e-6)


@pytest.mark.parametrize("mean", ["zero", "constant", "linear"])
@pytest.mark.parametrize("n", [1, 2])
def test_one_or_two_rows_can_be_fitted(mean, n):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        predicted = GaussianProcess(mean=mean).fit(X[:n], y[:n]).predict(X[:n])
    assert_allclose(predicted, y[:n], atol=np.ptp(y[:n]) + 1e-6)


def spoilt(array, place, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[place] = value
    return array


@every_model
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (spoilt(X, (4, 1), np.nan), y, r"X has a missing value.*row 4"),
        (spoilt(X, (4, 1), np.inf), y, r"X has an infinite value.*row 4"),
        (spoilt(X, (4, 1), "many"), y, r"X .*'many'.*row 4"),
        (X, spoilt(y, 9, np.nan), r"y has a missing value.*row 9"),
        (X, spoilt(y, 9, "high"), r"y .*'high'.*row 9"),
        (X, y[1:], "y must hold one number for each"),
        (X, X, "y must hold one number for each"),
        (X[None], y, "X .*shape"),
        (X[:0], y[:0], "X is empty"),
        (X, 1e200 * y, "y is too large"),
        (X, 1e-200 * y, "y is too .*small"),
        (1e200 * X, y, "X.* is too large"),
    ],
)
def test_bad_data_is_named(kind, X, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, y)


@pytest.mark.parametrize("kind", [GaussianProcess, RandomFeatureGP])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": sk.RBF()}, "kernel must be a kernel from gpattr.kernels"),
        ({"kernel": Matern([1, 2])}, "lengthscale has 2 values"),
        ({"kernel": Custom(lambda x, y: (x * y).sum(-1), lambda x, y: x)}, "gradient fails"),
        ({"noise_variance": -1}, "noise_variance must be"),
        ({"noise_variance": [0.1]}, "noise_variance has 1 values, but X has 60 rows"),
        ({"noise_variance": spoilt(ROW_NOISE, 3, np.nan)}, "noise_variance.*row 3"),
        ({"mean": "quadratic"}, "mean must be 'zero'"),
        ({"mean": MEAN[0]}, r"pair \(function, gradient\)"),
        ({"mean": (MEAN[0], np.ones_like)}, "gradient of mean fails"),
        ({"optimize": "no"}, "optimize must be True or False"),
    ],
)
def test_bad_arguments_are_named(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options).fit(X, y)


@every_model
def test_an_unfitted_model_says_so(kind):
    for use in (kind().predict, lambda X: gpattr.explain(kind(), X)):
        with pytest.raises(gpattr.NotFittedError, match="fit"):
            use(X)


@pytest.mark.parametrize("row", range(8))
def test_a_singular_gram_matrix_is_refused_whichever_way_it_rounds(row):
    rows = [*range(8), row]
    with pytest.raises(ValueError, match=r"cannot be factored.*row 8.*Raise noise_variance"):
        fixed(noise_variance=0).fit(X[rows], y[:9])


def test_without_noise_the_model_interpolates():
    mean, std = fixed(Matern(), 0).fit(X, y).predict(X, return_std=True)
    assert_allclose(mean, y, atol=1e-10)
    assert std.max() < 1e-6


def test_a_model_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(gpattr.TooLargeError, match=r"3,000,000 rows needs 81,000.0 GB.*RandomFeat"):
        GaussianProcess().fit(np.zeros((3_000_000, 1)), np.zeros(3_000_000))


def test_a_gradient_needs_one_matrix_however_many_features():
    n = 1200
    data = Data(np.random.default_rng(0).normal(size=(n, 20)), np.zeros(n), np.ones((n, 1)))
    tracemalloc.start()
    likelihood = Likelihood(SquaredExponential(np.full(20, 5.0)), 0.1, data)
    likelihood.gradient()
    likelihood.information()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 8 * n * n < peak < 1.3 * 8 * n * n


@every_model
def test_a_failed_fit_leaves_the_model_as_it_was(kind):
    model = kind().fit(X, y)
    before, fitted = model.predict(POINTS), copy.copy(vars(model))
    with pytest.raises(ValueError, match="too large"):
        model.fit(X[:, :2], 1e200 * y)
    assert all(vars(model)[name] is value for name, value in fitted.items())
    assert_array_equal(model.predict(POINTS), before)


def test_ctrl_c_stops_a_fit_and_restores_the_blas_threads():
    calls = []

    def function(x, y):
        calls.append(None)
        if len(calls) == 100:
            signal.default_int_handler(signal.SIGINT, None)
        return np.sum(x * y, axis=-1)

    model = GaussianProcess(Custom(function, lambda x, y: y))
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
        assert threadpool_info() == before
    assert len(calls) == 100
    assert not hasattr(model, "kernel_")


def test_fits_have_the_same_bits_for_any_thread_count_and_from_any_thread():
    X, y = problem(200)

    def weights(_=None):
        (component,) = GaussianProcess(Matern()).fit(X, y)._posterior.components
        return np.append(component.weights, component.factor.matrix)

    with threadpool_limits(1, "blas"):
        expected = weights()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        assert_array_equal(list(pool.map(weights, range(2))), [expected, expected])
        assert threadpool_info() == before


def test_a_fit_takes_one_of_the_rationed_blas_holds_so_that_many_fits_cannot_deadlock():
    held = set()

    def function(x, y):
        held.add(sum(_threads._state.callers.values()))
        return np.sum(x * y, axis=-1)

    GaussianProcess(Custom(function, lambda x, y: y)).fit(X, y)
    assert max(held) == 1


@every_model
def test_models_clone_pickle_and_score(kind):
    model = kind(noise_variance=0.3).fit(X, y)
    assert repr(model) == f"{kind.__name__}(noise_variance=0.3)"
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "noise_variance_")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(POINTS), model.predict(POINTS))
    assert model.score(X, y) == pytest.approx(r2_score(y, model.predict(X)))
    with pytest.raises(ValueError, match="no argument 'alpha'"):
        model.set_params(alpha=1)


def test_a_grid_search_picks_the_kernel_that_suits_the_data():
    search = GridSearchCV(fixed(), {"kernel": [Linear(), Matern(LENGTHS)]}, cv=3).fit(X, y)
    assert isinstance(search.best_estimator_.kernel_, Matern)
