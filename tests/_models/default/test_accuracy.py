"""The default fit's error bars, against attributions that come from the true function alone."""

import numpy as np
import pytest

import gpattr
from benchmarks import fits, scoring, truth
from benchmarks.functions import TUNING


def coverage_and_score(model, function, method="integrated_gradients"):
    points, background = function.points(40, 0), function.background(0)
    ends = gpattr.explain(model, points, background=background, method=method).interval()
    expected = getattr(truth, method)(function.f, points, background, np.full(8, 1 / 8))
    return scoring.inside(*ends, expected).mean(), scoring.interval_score(*ends, expected)


@pytest.mark.parametrize(
    ("name", "rows", "noise", "method"),
    [("kink-and-step", 60, 0.2, "integrated_gradients"), ("sobol-g", 80, 0.0, "shapley")],
)
def test_intervals_hold_on_rough_functions_and_score_better_than_one_smooth_fit(
    name, rows, noise, method
):
    function = TUNING[name]
    X, y = function.table(rows, noise, 0)
    coverage, score = coverage_and_score(gpattr.GaussianProcess().fit(X, y), function, method)
    assert coverage >= 0.85
    assert score <= 0.9 * coverage_and_score(fits.one_se(X, y), function, method)[1]


def test_a_sparse_model_holds_the_attributions_of_kinks():
    function = TUNING["two-kinks"]
    model = gpattr.SparseGP(n_inducing=60).fit(*function.table(600, 0.2, 0))
    assert len(model.inducing_points_) == 60
    assert coverage_and_score(model, function)[0] >= 0.85


def test_rows_that_the_inducing_points_miss_do_not_bend_the_rest():
    function = TUNING["skewed-inputs"]
    model = gpattr.SparseGP(n_inducing=150).fit(*function.table(800, 0.0, 0))
    assert coverage_and_score(model, function)[0] >= 0.85


def test_a_simulators_weak_interactions_get_error_bars():
    function = TUNING["sobol-g"]
    model = gpattr.GaussianProcess().fit(*function.table(1200, 0.0, 0))
    assert coverage_and_score(model, function)[0] >= 0.85


def test_a_smooth_simulator_keeps_narrow_bars():
    function = TUNING["borehole"]
    model = gpattr.GaussianProcess(n_draws=1).fit(*function.table(120, 0.0, 0))
    assert gpattr.explain(model, function.points(10, 0), "mean").std.mean() < 0.005 * function.std
    assert not len(model.discounted_rows_)


def test_a_warp_that_would_move_the_attributions_is_not_taken():
    # The logarithm fits far better, but its path gives the credit for the product otherwise.
    function = TUNING["skewed-inputs"]
    model = gpattr.GaussianProcess(n_draws=1).fit(*function.table(120, 0.0, 0))
    assert "'x0'" not in str(model)
    assert coverage_and_score(model, function)[0] >= 0.85


def test_neither_units_nor_the_order_of_the_rows_change_the_answer():
    X, y = TUNING["two-kinks"].table(30, 0.2, 0)
    X[:, 3] = np.exp(2 * X[:, 3])
    factors, order = np.array([1e-20, 3.7, 1e9, 0.1]), np.random.default_rng(0).permutation(30)
    moved = (X + np.array([0, 1e3, -5, 0])) * factors
    plain = gpattr.explain(gpattr.GaussianProcess().fit(X, y), X[:5], X[5])
    model = gpattr.GaussianProcess().fit(moved[order], 1e12 * (y[order] + 40))
    other = gpattr.explain(model, moved[:5], moved[5])
    # The draws are the same, so only the conditioning's rounding is left.
    np.testing.assert_allclose(other.mean / 1e12, plain.mean, atol=1e-8)
    np.testing.assert_allclose(other.std / 1e12, plain.std, atol=1e-8)
