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
from gpattr import (
    BayesianLinearRegression,
    ConvergenceWarning,
    GaussianProcess,
    RandomFeatureGP,
)
from gpattr._models.fitting import likelihood
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import Likelihood, blas_threads_for
from gpattr._support import linalg, threads
from gpattr.kernels import (
    Custom,
    Linear,
    Matern,
    Periodic,
    SquaredExponential,
)
from tests.support.regression import LENGTHS, POINTS, ROW_NOISE, X, by_likelihood, fixed, problem, y

MEAN = (lambda X: np.sin(X[:, 0]) + X[:, 1], lambda X: np.cos(X * [1, 0, 0]) * [1, 1, 0])
every_model = pytest.mark.parametrize(
    "kind", [GaussianProcess, RandomFeatureGP, BayesianLinearRegression]
)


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
    model = GaussianProcess(kernel, n_draws=1).fit(frame, y)
    again = fixed(model.kernel_, model.noise_variance_).fit(frame, y)
    assert_array_equal(again.predict(frame, True), model.predict(frame, True))


@pytest.mark.parametrize("kind", [GaussianProcess, BayesianLinearRegression])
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
    if kind is GaussianProcess:
        model.set_params(optimize=False)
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


@pytest.mark.parametrize(
    ("kind", "level"),
    [
        (by_likelihood, 0.0),
        (by_likelihood, 5.1),
        (RandomFeatureGP, 5.1),
        (BayesianLinearRegression, 0.0),
        (BayesianLinearRegression, 5.1),
    ],
)
def test_a_constant_target_is_predicted_and_attributed_to_nothing(kind, level):
    with pytest.warns(ConvergenceWarning, match="lower bound"):
        model = kind().fit(X, np.full(len(X), level))
    result = gpattr.explain(model, POINTS)
    assert_array_equal(result.prediction, level)
    assert not result.mean.any()
    assert np.all(result.std < 1e-6)


@pytest.mark.parametrize("level", [0.0, 5.1])
def test_the_default_fit_attributes_a_constant_target_to_nothing(level):
    result = gpattr.explain(GaussianProcess().fit(X[:25], np.full(25, level)), POINTS)
    assert_allclose(result.prediction, level, rtol=1e-15)
    assert not result.mean.any()


@pytest.mark.parametrize("mean", ["zero", "constant", "linear"])
@pytest.mark.parametrize("n", [1, 2])
def test_one_or_two_rows_can_be_fitted(mean, n):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        predicted = by_likelihood(mean=mean).fit(X[:n], y[:n]).predict(X[:n])
    assert_allclose(predicted, y[:n], atol=np.ptp(y[:n]) + 1e-6)
    # The default's prior allows for noise, so it need only come within its error bar.
    predicted, std = GaussianProcess(mean=mean).fit(X[:n], y[:n]).predict(X[:n], return_std=True)
    assert np.all(np.abs(predicted - y[:n]) <= 2 * std)


def spoilt(array, place, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[place] = value
    return array


@pytest.mark.parametrize("kind", [GaussianProcess, BayesianLinearRegression])
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (spoilt(X, (slice(None), 1), np.nan), y, r"column 'x1' has no values"),
        (spoilt(X, (4, 1), np.inf), y, r"X has an infinite value.*row 4"),
        (spoilt(X, (4, 1), "many"), y, r"X .*'many'.*row 4"),
        (X, spoilt(y, 9, np.nan), r"y has a missing value.*row 9"),
        (X, spoilt(y, 9, "high"), r"y .*'high'.*row 9"),
        (X, y[1:], "y must hold one number for each"),
        (X, X[:, :, None], "y must hold one number for each"),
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
    model = fixed(Matern(), 0).fit(X, y)
    with pytest.warns(gpattr.RoundingWarning):
        mean, std = model.predict(X, return_std=True)
    assert_allclose(mean, y, atol=1e-10)
    assert std.max() < 1e-6


def test_a_model_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(gpattr.TooLargeError, match=r"3,000,000 rows needs 81,000.0 GB.*SparseGP"):
        GaussianProcess().fit(np.zeros((3_000_000, 1)), np.zeros(3_000_000))


def test_a_gradient_needs_one_matrix_however_many_features():
    n = 1200
    data = Data(np.random.default_rng(0).normal(size=(n, 20)), np.zeros(n), np.ones((n, 1)))
    tracemalloc.start()
    evaluation = Likelihood(SquaredExponential(np.full(20, 5.0)), 0.1, data)
    evaluation.gradient()
    evaluation.information()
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

    model = by_likelihood(Custom(function, lambda x, y: y))
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
        assert threadpool_info() == before
    assert len(calls) == 100
    assert not hasattr(model, "kernel_")


def test_small_fits_have_the_same_bits_for_any_thread_count_and_from_any_thread():
    X, y = problem(150)

    def weights(_=None):
        (component,) = by_likelihood(Matern()).fit(X, y)._posterior.components
        return np.append(component.weights, component.factor.matrix)

    with threadpool_limits(1, "blas"):
        expected = weights()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        assert_array_equal(list(pool.map(weights, range(2))), [expected, expected])
        assert threadpool_info() == before


@pytest.mark.parametrize(("n_rows", "n_threads"), [(50, 1), (51, 2)])
def test_only_a_large_fit_factorises_on_the_threads_of_blas(n_rows, n_threads, monkeypatch):
    counts, overwrite = set(), linalg._overwrite

    def spy(*arguments):
        counts.update(blas.num_threads for blas in threads.blas_controller().lib_controllers)
        return overwrite(*arguments)

    monkeypatch.setattr(linalg, "_overwrite", spy)
    monkeypatch.setattr(likelihood, "_SINGLE_THREAD_SIZE", 50)
    X, y = problem(n_rows)
    with threadpool_limits(2, "blas"):
        fixed().fit(X, y)
        with blas_threads_for(n_rows):
            Likelihood(Matern(), 0.1, Data(X, y, X[:, :0])).information()
    assert counts == {n_threads}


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
