"""Sums of squared exponentials and of features' own terms, which is what the default fit has."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr._backends.native import _core, packed_factor
from gpattr._backends.native._core import Routine
from gpattr._backends.native.families import FamilyDriver
from gpattr.kernels import Constant, Matern, SquaredExponential
from tests.support.numerics import (
    INSTRUCTION_SETS,
    NATIVE_ROUTES,
    allow_far_baselines,
    allow_idle_tol,
    assert_within,
    fixed_gp,
    make_explainer,
    smooth_data,
)
from tests.support.tolerance import assert_promise, probes

pytestmark = [
    pytest.mark.native,
    pytest.mark.parametrize("method", ["integrated_gradients", "shapley"]),
    allow_far_baselines,
]

TOLERANCE = 1e-10


def family(lengths, variance=1.0, roughness=0.1, factors=(1, 4, 16), **options):
    coarsest, *finer = (
        SquaredExponential(np.divide(lengths, factor), variance * roughness**level, **options)
        for level, factor in enumerate(factors)
    )
    return sum(finer, coarsest)


def like_the_default(n_features, stretch=1.0, units=1.0):
    lengths = stretch * np.resize([2.0, 0.9, 6.0, 3.1, 40.0], n_features)
    own = Matern(1.5 * stretch, 0.3 * units**2, 1.5, features=[n_features - 1])
    return family(lengths, units**2) + family(lengths[::-1] / 3, 0.05 * units**2, 0.02) + own


@cache
def fitted(n_rows=70, n_features=3, stretch=1.0, noise=0.05, units=1.0):
    X, y = smooth_data(n_rows, n_features)
    kernel = like_the_default(n_features, stretch, units)
    return fixed_gp(kernel, X, units * y, noise * units**2), X


@pytest.fixture
def kept(monkeypatch):
    """For each routine, how many points it finished and did not leave to another."""
    counts = dict.fromkeys([Routine.FAMILIES, Routine.SINGLE_FAMILIES], 0)
    launch = FamilyDriver.launch_families

    def counted(self, routine, job, batch):
        status, left = launch(self, routine, job, batch)
        counts[routine] += len(batch) - len(left)
        return status, left

    monkeypatch.setattr(FamilyDriver, "launch_families", counted)
    return counts


def assert_each_entry(found, expected):
    """However small it is beside the other features' entries."""
    assert_within(found.mean, expected.mean, TOLERANCE * (np.abs(expected.mean) + expected.std))
    assert_within(found.variance, expected.variance, TOLERANCE * expected.variance)


def assert_matches_the_reference(model, points, own_baselines=None, **options):
    expected = make_explainer("reference", model, **options)(points, own_baselines)
    for isa in INSTRUCTION_SETS:
        assert_each_entry(make_explainer(isa, model, **options)(points, own_baselines), expected)


@pytest.mark.parametrize("stretch", [0.05, 0.3, 1, 30, 1e3])
@pytest.mark.parametrize("n_baselines", [1, 2, 5])
def test_short_and_long_paths(method, stretch, n_baselines, kept):
    (model, X), weights = fitted(stretch=stretch), np.arange(1.0, n_baselines + 1)
    points = np.vstack([smooth_data(3, 3, seed=1)[0], X[9], X[0] + [0.7, 0, 0]])
    options = {"background": X[:n_baselines], "background_weights": weights}
    assert_matches_the_reference(model, points, method=method, **options)
    assert kept[Routine.FAMILIES] > 0


@pytest.mark.parametrize("n_features", [1, 2, *range(4, _core.MAX_PLAYERS + 2)])
def test_every_count_of_players(method, n_features, kept):
    (model, X), points = fitted(9, n_features), smooth_data(1, n_features, seed=1)[0]
    assert_matches_the_reference(model, points, method=method, background=X[:2])
    is_served = method == "integrated_gradients" or n_features <= _core.MAX_PLAYERS
    assert kept[Routine.FAMILIES] == is_served * len(INSTRUCTION_SETS)


@pytest.mark.parametrize("n_baselines", [3, 4, 8, 9, 16, 17, 35])
def test_a_background_of_any_size_sums_to_the_change_in_the_prediction(method, n_baselines):
    (model, X), points = fitted(), smooth_data(3, 3, seed=1)[0]
    weights = np.arange(1.0, n_baselines + 1)
    contrast = np.c_[np.eye(3), -np.tile(weights / weights.sum(), (3, 1))]
    mean, covariance = model.predict(np.vstack([points, X[:n_baselines]]), return_cov=True)
    options = {"background": X[:n_baselines], "background_weights": weights, "method": method}
    for isa in INSTRUCTION_SETS:
        found = make_explainer(isa, model, groups={"all": [0, 1, 2]}, **options)(points)
        assert_within(found.mean[:, 0], contrast @ mean, TOLERANCE)
        assert_within(found.variance[:, 0], np.diag(contrast @ covariance @ contrast.T), TOLERANCE)
        # The covariance comes from the loops for any kernel.
        general = make_explainer(isa, model, uncertainty="covariance", **options)(points)
        assert_each_entry(make_explainer(isa, model, **options)(points), general)


@pytest.mark.parametrize("n_rows", [1, 15, 16, 17, 31, 33, 63, 64, 65, 127, 128, 129, 193])
def test_remainders_of_rows_in_both_precisions(method, n_rows):
    X, y = smooth_data(n_rows, 2)
    model, (*rows, point) = fixed_gp(family([1.0, 2.0]), X, y), smooth_data(3, 2, seed=1)[0]
    options = {"method": method, "background": np.array(rows)}
    expected = make_explainer("reference", model, **options)([point])
    for isa in INSTRUCTION_SETS:
        assert_each_entry(make_explainer(isa, model, **options)([point]), expected)
        assert_promise(make_explainer(isa, model, tol=1e-3, **options)([point]), expected, 1e-3)


def test_groups_subsets_of_features_and_odd_families(method, kept):
    X, y = smooth_data(40, 5)
    kernel = (
        family([3.0, 1.0, 2.0], factors=(3, 1, 1, 7, 10), features=[4, 0, 2])
        + family(2.0, 0.2, factors=(1, 2))
        + Matern([1.0, 2.0], 0.4, features=[3, 0])
        + Constant(2.0)
    )
    options = {"groups": {"apart": [0, 3]}, "background": X[:3], "method": method}
    assert_matches_the_reference(fixed_gp(kernel, X, y), X[5:7] + 0.3, **options)
    assert kept[Routine.FAMILIES] == 2 * len(INSTRUCTION_SETS)


def test_each_point_with_its_own_baseline(method, kept):
    model, X = fitted()
    assert_matches_the_reference(model, X[:4] + 0.2, X[4:8], baseline="mean", method=method)
    assert kept[Routine.FAMILIES] >= 4 * len(INSTRUCTION_SETS)


def test_a_scaled_model_of_time_stamps(method, kept):
    (X, y), units, shift = smooth_data(40, 3), np.array([1e3, 1e-2, 1]), np.array([1.7e9, 7, 0])
    gp = gpattr.GaussianProcess(like_the_default(3), noise_variance=0.05, optimize=False)
    model = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), gp), transformer=StandardScaler()
    )
    rows = X * units + shift
    model.fit(rows, 40 * y + 7)
    options = {"background": rows[:3], "method": method}
    assert_matches_the_reference(model, rows[5:8], **options)
    exact, quick = (gpattr.explain(model, rows, tol=tol, **options) for tol in (None, 1e-3))
    assert_promise(quick, exact, 1e-3)
    assert min(kept.values()) >= 40


@pytest.mark.parametrize("tol", [None, 1e-2])
def test_a_feature_at_every_baseline_gets_exactly_zero(method, tol):
    model, X = fitted()
    rows, points = X[:3].copy(), X[3:6].copy()
    rows[:, 2] = points[:, 2] = 0.3
    for isa in INSTRUCTION_SETS:
        found = make_explainer(isa, model, background=rows, method=method, tol=tol)(points)
        assert_array_equal([found.mean != 0, found.variance != 0], np.tile([1, 1, 0], (2, 3, 1)))


@pytest.mark.parametrize("offset", [0.0, 25.0], ids=["near", "far"])
def test_points_that_rounding_would_spoil_keep_their_digits(method, offset):
    model, X = fitted()
    sizes = np.array([[1e-9], [1e-6], [1e-4], [1e-2], [8], [100]])
    baseline = X[3] + offset
    points = baseline + sizes * [1, -0.5, 2]
    assert_matches_the_reference(model, points, baseline=baseline, method=method)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("units", [1e-30, 1.0, 1e30])
def test_single_precision_serves_in_any_units(method, units, isa, kept):
    model, X = fitted(units=units)
    options = {"method": method, "background": X[:8]}
    found = make_explainer(isa, model, tol=1e-2, **options)(X + 0.1)
    assert kept[Routine.SINGLE_FAMILIES] > len(X)  # The trial keeps some points too.
    assert_promise(found, make_explainer(isa, model, **options)(X + 0.1), 1e-2)


@allow_idle_tol
@settings(max_examples=30)
@given(
    n_rows=st.sampled_from([5, 40, 150]),
    n_features=st.sampled_from([1, 2, 3, 8]),
    stretch=st.sampled_from([0.02, 0.2, 1.0, 10.0, 300.0]),
    noise=st.sampled_from([1.0, 1e-2, 1e-4]),
    n_baselines=st.sampled_from([1, 8]),
    isa=st.sampled_from(INSTRUCTION_SETS),
)
def test_tol_keeps_its_promise(method, n_rows, n_features, stretch, noise, n_baselines, isa):
    model, X = fitted(n_rows, n_features, stretch, noise)
    options, points = {"method": method, "background": X[:n_baselines]}, probes(X, X[0])
    exact = make_explainer(isa, model, **options)(points)
    for tol in np.geomspace(0.3, 1e-5, 8):
        assert_promise(make_explainer(isa, model, tol=tol, **options)(points), exact, tol)


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
@pytest.mark.parametrize("most_packed", [10, 1000], ids=["BLAS", "packed"])
@pytest.mark.parametrize("tol", [None, 1e-2])
def test_the_bits_are_the_same_for_any_number_of_threads(method, tol, most_packed, monkeypatch):
    monkeypatch.setattr(packed_factor, "MOST_PACKED", most_packed)
    (model, X), points = fitted(), smooth_data(300, 3, seed=5)[0]
    points[::7] = X[0] + 1e-9 * points[::7]  # These are redone.
    explainer = gpattr.Explainer(model, X[0], method=method, tol=tol)
    one = explainer(points, n_threads=1)
    for n_threads in 2, 5:
        several = explainer(points, n_threads=n_threads)
        assert_array_equal([several.mean, several.variance], [one.mean, one.variance])


def test_tol_says_so_when_the_data_leave_too_little_of_the_prior(method):
    X, y = smooth_data(60, 8)
    model = fixed_gp(like_the_default(8, stretch=3.0), X, y)
    gpattr.Explainer(model, X[0], method=method, tol=1e-2)
    with pytest.warns(gpattr.SlowPathWarning, match="little or no time"):
        gpattr.Explainer(model, X[0], method=method, tol=1e-6)


@pytest.mark.parametrize("n_features", [1, 3])
def test_tol_keeps_its_promise_on_paths_of_a_million_length_scales(method, n_features):
    model, X = fitted(3, n_features)
    points = smooth_data(40, n_features, seed=1)[0] * np.geomspace(1e2, 1e8, 40)[:, None]
    options = {"method": method, "background": X}
    exact = gpattr.explain(model, points, **options)
    for tol in 0.3, 0.01, 1e-3, 2e-4:
        assert_promise(gpattr.explain(model, points, tol=tol, **options), exact, tol)


def test_a_path_of_hundreds_of_length_scales_keeps_the_digits_of_its_prior(method):
    X, y = smooth_data(30, 1)
    model = fixed_gp(family(0.01, 20.0, 1e-3, (1, 4)) + family(30.0), X, y, noise=1e-3)
    assert_matches_the_reference(model, X[1:12], baseline=X[0], method=method)
