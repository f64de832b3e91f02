"""Shapley values of every model on every backend, against its own predictions at the corners."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gpattr
from gpattr._adapters import to_posterior
from gpattr.kernels import Matern, RationalQuadratic, SquaredExponential
from tests.conformance.models import BASELINE, NAMES, ON_THE_GPU, POINTS, X, model, random_features
from tests.support.coalitions import by_enumeration
from tests.support.numerics import (
    BACKENDS,
    BACKENDS_AND_CUDA,
    CPU_ROUTES,
    NATIVE_ROUTES,
    allow_far_baselines,
    assert_same_posterior,
    assert_within,
    fixed_gp,
    make_explainer,
    on_routes,
    smooth_data,
)

pytestmark = [pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning"), allow_far_baselines]

#: Kernels and predictions are of order 1, and the enumeration itself is good to about 1e-13.
TOLERANCE = 1e-11


def shapley(route, fitted, *baseline, **options):
    return make_explainer(route, fitted, *baseline, method="shapley", **options)


def assert_enumerates(explainer, fitted, points, background, players=None):
    Z, L, pairs = by_enumeration(points, background, players)
    mean, covariance = gpattr.FittedModel(to_posterior(fitted)).predict(Z, return_cov=True)
    joint = np.einsum("pia,qja->piqj", L @ covariance, L)
    result = explainer(points)
    assert_within(result.mean, L @ mean, TOLERANCE)
    assert_within(result.covariance, np.einsum("pipj->pij", joint), TOLERANCE)
    assert_within(explainer.joint_covariance(points), joint, TOLERANCE)
    found = explainer.interactions(points)
    assert_within(found.mean, pairs @ mean, TOLERANCE)
    assert_within(found.variance, (pairs @ covariance * pairs).sum(axis=-1), TOLERANCE)


@on_routes(NAMES, CPU_ROUTES, ON_THE_GPU["shapley"])
def test_the_posterior_is_that_of_the_coalitions(name, route):
    background = X[:6]  # The test of groups below takes a single baseline.
    explainer = shapley(route, model(name), background=background, uncertainty="covariance")
    assert_enumerates(explainer, model(name), POINTS[:2], background)


@on_routes(NAMES, BACKENDS, ON_THE_GPU["shapley"])
def test_a_group_is_one_player(name, route):
    options = {"groups": {"ends": [0, 2]}, "uncertainty": "covariance"}
    explainer = shapley(route, model(name), BASELINE, **options)
    assert_enumerates(explainer, model(name), POINTS, BASELINE[None], [0, 1, 0])


@on_routes(NAMES, BACKENDS, ON_THE_GPU["shapley"])
def test_each_point_may_have_its_own_baseline(name, route):
    explainer = shapley(route, model(name))
    result = explainer(POINTS, X[:3])
    for p in range(3):
        assert_same_posterior(result[p], explainer(POINTS[p], X[p]), TOLERANCE)
    fitted = gpattr.FittedModel(to_posterior(model(name)))
    assert_within(
        [result.prediction, result.base_value], [*map(fitted.predict, (POINTS, X[:3]))], TOLERANCE
    )
    means = shapley(route, model(name), uncertainty="none")(POINTS, X[:3])
    assert_within(means.mean, result.mean, TOLERANCE)
    assert explainer(POINTS[:0]).mean.shape == (0, 3)
    assert explainer.interactions(POINTS[:0]).std.shape == (0, 3, 3)


@pytest.mark.parametrize("name", NAMES)
def test_importance_draws_have_the_exact_posterior(name):
    explainer, n_draws = shapley("native", model(name), BASELINE), 400
    found, point = explainer.importance(POINTS[:1], n_draws=n_draws), explainer(POINTS[:1])
    assert_within(found.of_mean, np.abs(point.mean[0]), TOLERANCE)
    squares = found.draws**2
    error = 4.5 * squares.std(axis=0) / np.sqrt(n_draws)
    assert_within(squares.mean(axis=0), point.mean[0] ** 2 + point.variance[0], error)


KINDS = {"se": SquaredExponential, "matern": Matern, "rq": RationalQuadratic}


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@given(
    st.sampled_from([*KINDS, "waves"]),
    st.integers(1, 70),
    st.integers(1, 24),
    st.integers(1, 10),
    st.floats(-0.7, 1.3),
)
def test_native_equals_the_reference_at_any_size(isa, kind, n_rows, width, n_baselines, log_length):
    (rows, y), length = smooth_data(n_rows, width), 10**log_length
    options = {"background": smooth_data(n_baselines if kind == "se" else 1, width, 1)[0]}
    if kind == "waves":
        settings = {"noise_variance": 0.1, "optimize": False, "random_state": 0}
        fitted = gpattr.RandomFeatureGP(
            Matern(length), n_frequencies=n_rows, n_draws=2, **settings
        ).fit(rows, y)
    else:
        fitted = fixed_gp(KINDS[kind](length), rows, y)
    point = np.where(np.arange(width) % 5, rows[0], options["background"][0] + 0.5)
    native, reference = (shapley(route, fitted, **options)(point) for route in (isa, "reference"))
    assert_within([native.mean, native.variance], [reference.mean, reference.variance], TOLERANCE)


@pytest.mark.parametrize("route", BACKENDS_AND_CUDA)
@pytest.mark.parametrize("width", [40, 301, 1500])
def test_features_that_all_lie_far_from_the_baseline_share_a_row_equally(route, width):
    # Only the whole coalition is near the row, so this is a unanimity game.
    fitted = fixed_gp(SquaredExponential(0.01), np.ones((1, width)), [2.0], noise=1.0)
    level = "variance" if width < 100 else "none"
    result = shapley(route, fitted, np.zeros(width), uncertainty=level)(np.ones(width))
    assert_within(result.mean, 1 / width, 1e-10 / width)
    if level == "variance":  # The corners are independent, and B sums their squared weights.
        shares = np.cumprod([1 / width, *(s / (width - s) for s in range(1, width))])
        assert_within(result.variance, 2 * shares.sum() / width - 0.5 / width**2, 1e-10 / width**2)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("name", ["se", "matern 5/2", "product", "sum", "marginalised", "custom"])
def test_every_thread_count_gives_the_same_bits(name, isa):
    explainer, points = shapley(isa, model(name), background=X[:5]), smooth_data(150, 3, 1)[0]
    for ask in explainer, explainer.interactions:
        one, three = (ask(points, n_threads=count) for count in (1, 3))
        assert_array_equal([one.mean, one.std], [three.mean, three.std])


def test_a_background_with_an_outlier_first_keeps_the_others_digits():
    background = np.vstack([X[0] + [0, 1e9, 0], X[1:3]])
    for fitted in model("se"), model("matern 3/2"), random_features(SquaredExponential(1e6)):
        explainer = shapley("native", fitted, background=background, uncertainty="covariance")
        assert_enumerates(explainer, fitted, POINTS[:1], background)
