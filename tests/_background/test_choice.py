"""The default background of gpattr's own models."""

import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from gpattr import kernels
from gpattr._background.herding import herd
from tests.formats.pickles import cauchy, cauchy_cross_hessian, cauchy_gradient
from tests.support.background import METHODS, assert_stands_for, ishigami, rows_in
from tests.support.numerics import allow_idle_tol
from tests.support.regression import by_likelihood, fixed

X, y = ishigami()
SMOOTH = kernels.SquaredExponential([2.0, 1.2, 2.5], 40.0)
FIXED = {"noise_variance": 0.05, "optimize": False}
MODELS = {
    "exact": lambda: fixed(SMOOTH),
    "matern": lambda: fixed(kernels.Matern([2.0, 1.5, 2.5], 40.0)),
    "sparse": lambda: gpattr.SparseGP(SMOOTH, n_inducing=40, **FIXED),
    "random features": lambda: gpattr.RandomFeatureGP(
        SMOOTH, n_frequencies=96, n_draws=2, random_state=0, **FIXED
    ),
}
every_model = pytest.mark.parametrize("name", MODELS)


@cache
def fitted(name):
    return MODELS[name]().fit(X, y)


@every_model
def test_about_eight_rows_stand_for_the_training_table(name):
    result = assert_stands_for(fitted(name), X, fitted(name).predict(X))
    assert 4 <= len(result.baseline) <= 12
    assert result.background_weights.min() > 0
    assert result.background_weights.sum() == pytest.approx(1)


def test_the_importances_of_the_ishigami_function_are_the_true_ones_over_its_table():
    """At the training mean, x1 is at the bottom of 7 sin², and x0 switches x2 off."""
    t, weights = np.polynomial.legendre.leggauss(24)
    steps = X[:60, None] - X
    a, b, c = np.moveaxis(X + (t[:, None, None, None] + 1) / 2 * steps, -1, 0)
    slopes = [np.cos(a) * (1 + 0.1 * c**4), 7 * np.sin(2 * b), 0.4 * np.sin(a) * c**3]
    truth = np.einsum("t,itpm,pmi->pi", weights / 2, np.array(slopes), steps) / len(X)
    found = gpattr.Explainer(fitted("exact")).importance(X[:60], n_draws=2).of_mean
    # From the training mean they are 30 to 45% off.
    assert_allclose(found, np.abs(truth).mean(axis=0), rtol=0.15)


def test_concrete_is_measured_from_its_average_strength(data_folder):
    table = pd.read_csv(data_folder / "boxcrete_data.csv").dropna(subset="Strength (Mean)")[::2]
    mix = table.filter(regex=r"^(Cement|Fly Ash|Slag|Water|HRWR|Fine|Coarse).*kg|^Temp|^Time")
    model = by_likelihood(width=mix.shape[1]).fit(mix, strength := table["Strength (Mean)"])
    result = assert_stands_for(model, mix, model.predict(mix))
    assert result.base_value[0] == pytest.approx(strength.mean(), abs=0.1 * strength.std())


@pytest.mark.parametrize("seed", range(3))
def test_a_rough_function_gets_as_many_rows_as_it_needs(seed):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(0, 10, (300, 2))
    model = fixed(kernels.SquaredExponential(1.0)).fit(rows, np.prod(np.sin(rows * [1, 1.5]), 1))
    assert len(assert_stands_for(model, rows, model.predict(rows)).baseline) <= 32


def test_forty_features_that_all_matter_are_served():
    rows = np.random.default_rng(0).normal(size=(200, 40))
    model = fixed(kernels.SquaredExponential(12.0, 30.0)).fit(rows, np.tanh(rows).sum(axis=1))
    assert_stands_for(model, rows, model.predict(rows))


def test_a_skewed_table_of_more_rows_than_are_read_keeps_its_average():
    rows = np.random.default_rng(0).lognormal(size=(20_000, 2))
    model = gpattr.SparseGP(kernels.SquaredExponential(4.0, 100.0), n_inducing=30, **FIXED)
    predictions = model.fit(rows, rows.prod(axis=1)).predict(rows)
    offset = gpattr.Explainer(model).base_value - predictions.mean()
    assert abs(offset) < 0.1 * predictions.std()


def test_copies_of_a_row_count_and_a_small_table_is_used_whole():
    rows = X[[0, 1, 1, 1, 2]]
    result = gpattr.explain(model := fixed(SMOOTH).fit(rows, y[:5]), X[:3])
    assert sorted(result.background_weights) == pytest.approx([0.2, 0.2, 0.6])
    assert_allclose(result.std, gpattr.explain(model, X[:3], background=rows).std)


@pytest.mark.parametrize("name", ["exact", "random features"])
@pytest.mark.parametrize("n_rows", [1, 2, 9, 40])
def test_a_flat_model_and_a_tiny_table_still_get_a_baseline(name, n_rows):
    result = gpattr.explain(MODELS[name]().fit(X[:n_rows], np.full(n_rows, 3.0)), X[:2])
    assert_allclose(result.base_value, 3)
    assert_allclose(result.mean, 0, atol=1e-9)


def test_a_custom_kernel_gets_one_without_a_word_about_its_speed():
    kernel = kernels.Custom(cauchy, cauchy_gradient, cauchy_cross_hessian, parameters={"power": 1})
    model = fixed(kernel).fit(X[:30] / 3, y[:30])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_stands_for(model, X[:30] / 3, model.predict(X[:30] / 3), backend="reference")


def test_paths_that_quadrature_refuses_leave_shapley_values_and_saving_alone(tmp_path):
    model = fixed(kernels.Periodic(5.0, period=1e-4) * kernels.Matern(2.0)).fit(X[:30], y[:30])
    with pytest.raises(ValueError, match="Quadrature cannot converge"):
        gpattr.explain(model, X[:30], background=X[:30], uncertainty="none")
    gpattr.save(model, tmp_path / "model")
    assert_stands_for(gpattr.load(tmp_path / "model"), X[:30], model.predict(X[:30]), ["shapley"])


@allow_idle_tol
def test_it_is_the_same_for_any_method_options_fit_and_order_of_the_rows():
    expected = gpattr.explain(fitted("exact"), X[:1])
    order = np.random.default_rng(0).permutation(300)
    options = [{"method": "shapley"}, {"tol": 1e-2}, {"backend": "reference"}, {"quantity": "std"}]
    for own in options:
        found = gpattr.explain(fixed(SMOOTH).fit(X, y), X[:1], **own)
        assert_array_equal(found.baseline, expected.baseline)
        assert_array_equal(found.background_weights, expected.background_weights)
    shuffled = gpattr.explain(fixed(SMOOTH).fit(X[order], y[order]), X[:1])
    assert_array_equal(shuffled.baseline, expected.baseline)


def test_editing_the_training_table_after_the_fit_changes_nothing():
    rows = X.copy()
    model = MODELS["sparse"]().fit(rows, y)
    rows[:] = 0
    assert gpattr.Explainer(model).base_value == gpattr.Explainer(fitted("sparse")).base_value


@pytest.mark.parametrize("name", ["exact", "random features"])
def test_its_rows_and_weights_can_be_passed_back_as_a_background(name):
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 0, "up", "down")})
    model = MODELS[name]().fit(table, y)
    result = assert_stands_for(model, table, model.predict(table))
    options = {"background": result.baseline, "background_weights": result.background_weights}
    again = gpattr.explain(model, table[:25], method="shapley", **options)
    assert_allclose(again.mean, result.mean, atol=1e-9)


@every_model
def test_a_saved_pickled_or_compressed_model_keeps_it(name, tmp_path):
    model, expected = MODELS[name]().fit(X, y), gpattr.explain(fitted(name), X[:3])
    gpattr.save(model, tmp_path / "model")
    for kept in gpattr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(gpattr.explain(kept, X[:3]).mean, expected.mean)
    gpattr.save(gpattr.Explainer(model, "mean", tol=0.1).model, tmp_path / "small")
    small = gpattr.explain(gpattr.load(tmp_path / "small"), X[:3])
    assert_array_equal(small.baseline, expected.baseline)


@pytest.mark.parametrize("make", [MODELS["random features"], gpattr.BayesianLinearRegression])
def test_a_model_that_keeps_no_training_rows_stores_none(make, tmp_path):
    model = make().fit(X, y)
    # The least and the greatest value of each column are kept, for the range of an effect.
    inner = X[((X.min(axis=0) < X) & (X.max(axis=0) > X)).all(axis=1)]
    for stored in model, [model, model], gpattr.Explainer(model, "mean").model:
        gpattr.save(stored, tmp_path / "model")
        assert rows_in((tmp_path / "model").read_bytes(), inner) == 0
    for stored in make().fit(X, y), gpattr.Explainer(make().fit(X, y), "mean"):
        assert rows_in(pickle.dumps(stored), inner) == 0
    assert rows_in(pickle.dumps(fitted("exact")), inner) == len(inner)


def test_blends_of_a_grid_are_not_its_rows():
    grid = np.indices((6, 6)).reshape(2, -1).T.astype(float)
    model = gpattr.RandomFeatureGP(kernels.SquaredExponential(3.0), random_state=0, **FIXED)
    model.fit(grid, np.sin(grid[:, 0]) + grid[:, 1])
    blends = assert_stands_for(model, grid, model.predict(grid)).baseline
    assert np.abs(blends[:, None] - grid).max(axis=2).min() > 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_a_linear_model_takes_the_mean_which_equals_all_rows(method, recwarn):
    model = gpattr.BayesianLinearRegression().fit(X, y)
    default, whole = (gpattr.explain(model, X[:4], background=b, method=method) for b in (None, X))
    assert default.measured_from == "the training mean" and not recwarn
    assert_allclose([default.mean, default.std], [whole.mean, whole.std], atol=1e-12)


def test_the_mean_is_there_by_name_and_fills_in_a_partial_baseline():
    model, mean = fitted("exact"), X.mean(axis=0)
    expected = gpattr.explain(model, X[:4], baseline=mean)
    for found in gpattr.explain(model, X[:4], "mean"), gpattr.Explainer(model)(X[:4], "mean"):
        assert_allclose([found.mean, found.std], [expected.mean, expected.std], atol=1e-11)
    assert_allclose(gpattr.explain(model, X[:4], {"x1": 2.0}).baseline, [mean[0], 2, mean[2]])
    with pytest.raises(ValueError, match=r'baseline must be "mean", a row.*median'):
        gpattr.Explainer(model, "median")


def test_a_list_stands_for_the_rows_of_all_its_members():
    left, right = X[:, 0] < 0, X[:, 0] >= 0
    halves = [np.flatnonzero(side)[:120] for side in (left, right)]
    models = [fixed(SMOOTH).fit(X[halves[0]], y[halves[0]]), MODELS["sparse"]()]
    models[1].fit(X[halves[1]], y[halves[1]])
    rows = X[np.ravel(halves, order="F")]
    assert_stands_for(models, rows, np.mean([model.predict(rows) for model in models], axis=0))


def test_a_list_whose_members_saw_different_levels_has_real_rows():
    table = pd.DataFrame({"x": X[:90, 0], "kind": np.resize(["a", "b", "c"], 90)})
    target = np.sin(table["x"]) + 2 * (table["kind"] == "c")
    subsets = table["kind"] != "a", table["kind"] != "b"
    models = [fixed(kernels.SquaredExponential(1.5)).fit(table[s], target[s]) for s in subsets]
    rows = pd.concat([table[subset] for subset in subsets])
    predictions = gpattr.explain(models, rows, "mean", uncertainty="none").prediction
    found = assert_stands_for(models, rows, predictions).baseline
    known = dict(zip(table["x"].round(9), table["kind"], strict=True))
    assert [known[round(x, 9)] for x in found[:, 0]] == list(found[:, 1])


@given(st.integers(1, 4), st.integers(0, 2**32 - 1))
def test_herding_reaches_a_mean_that_few_vectors_can_give(width, seed):
    """By Carathéodory's theorem, the mean of any vectors is a blend of width + 1 of them."""
    vectors = np.random.default_rng(seed).standard_t(3, (60, width))
    vectors -= vectors.mean(axis=0)
    chosen, weights = herd(vectors @ vectors.T, 8)
    assert len(set(chosen)) == len(chosen) <= 8 and weights.min() > 0
    assert weights.sum() == pytest.approx(1)
    # The ridge in the fit is 1e-8 of the squared lengths.
    assert np.abs(weights @ vectors[chosen]).max() < 1e-4 * np.abs(vectors).max()
