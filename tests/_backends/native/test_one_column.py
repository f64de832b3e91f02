"""A feature's own Matérn term in a sum, which the C core takes as a difference of two values."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr._adapters import to_posterior
from gpattr.kernels import Matern, SquaredExponential
from tests.support.numerics import (
    INSTRUCTION_SETS,
    NATIVE_ROUTES,
    allow_far_baselines,
    assert_same_posterior,
    assert_within,
    covariance_scale,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = [
    pytest.mark.parametrize("method", ["integrated_gradients", "shapley"]),
    pytest.mark.native,
    allow_far_baselines,
]

#: The difference may lose four digits, and the sum over the rows loses some more.
TOLERANCE = 1e-10
X, Y = smooth_data(23, 3)
POINTS, BASELINES = smooth_data(5, 3, seed=1)[0], smooth_data(5, 3, seed=2)[0]
JOINT = SquaredExponential([1.2, 2.0, 1.6], 0.5)


def additive(stretch=1.0):

    terms = [(0.8, 0.7, 1.5), (1.7, 1.3, 2.5), (0.3, 0.4, 1.5)]
    first, second, third = (
        Matern(length * stretch, variance, nu, features=[j])
        for j, (length, variance, nu) in enumerate(terms)
    )
    return first + second + third


@cache
def model(stretch=1.0, is_additive=False):
    return fixed_gp(additive(stretch) if is_additive else JOINT + additive(stretch), X, Y)


def on_each_isa(model, points, own_baselines=None, **options):
    """Pairs of a native result and the reference's, which is slow and so is found once."""
    expected = make_explainer("reference", model, **options)(points, own_baselines)
    for isa in INSTRUCTION_SETS:
        yield make_explainer(isa, model, **options)(points, own_baselines), expected


def assert_matches_the_reference(*arguments, **options):
    for found, expected in on_each_isa(*arguments, **options):
        assert_same_posterior(found, expected, TOLERANCE)


def assert_each_entry_matches(*arguments, **options):
    """However small it is beside the other features' entries."""
    for found, expected in on_each_isa(*arguments, uncertainty="covariance", **options):
        assert_within(found.mean, expected.mean, TOLERANCE * (np.abs(expected.mean) + expected.std))
        scale = covariance_scale(expected.covariance)
        assert_within(found.covariance, expected.covariance, TOLERANCE * scale)
    for found, expected in on_each_isa(*arguments, **options):
        assert_within(found.mean, expected.mean, TOLERANCE * (np.abs(expected.mean) + expected.std))
        assert_within(found.variance, expected.variance, TOLERANCE * expected.variance)


AGAINST = {
    "one baseline": {"baseline": BASELINES[0]},
    "a training row": {"baseline": X[3]},
    "own baselines": {"baseline": "mean", "own_baselines": BASELINES},
    "a weighted background": {"background": BASELINES[:3], "background_weights": [1, 5, 2]},
}


@pytest.mark.parametrize("uncertainty", ["none", "variance", "covariance"])
@pytest.mark.parametrize("against", AGAINST)
def test_a_sum_with_each_features_own_term(method, against, uncertainty):
    options = {"method": method, "uncertainty": uncertainty, **AGAINST[against]}
    assert_matches_the_reference(model(), POINTS, **options)


def test_a_term_alone_in_its_feature_gives_the_change_in_its_own_curve(method):
    kernel, shares = additive(), np.array([1, 5, 2]) / 8
    G = kernel(X) + 0.05 * np.eye(len(X))
    contrast = np.c_[np.eye(5), np.tile(-shares, (5, 1))]
    ends = np.vstack([POINTS, BASELINES[:3]])
    for isa in INSTRUCTION_SETS:
        options = AGAINST["a weighted background"]
        found = make_explainer(isa, model(is_additive=True), method=method, **options)(POINTS)
        for j, term in enumerate(kernel.parts):
            A = contrast @ term(ends, X)
            covariance = contrast @ term(ends) @ contrast.T - A @ np.linalg.solve(G, A.T)
            assert_within(found.mean[:, j], A @ np.linalg.solve(G, Y), 1e-12)
            assert_within(found.variance[:, j], covariance.diagonal(), 1e-12)


@pytest.mark.parametrize("groups", [{"ends": [0, 2]}, {"all": [0, 1, 2]}], ids=["two", "all"])
def test_groups_that_hold_several_terms_or_all_of_a_terms_features(method, groups):
    fitted = fixed_gp(JOINT + additive() + Matern([1.0, 2.0], 0.3, features=[2, 0]), X, Y)
    options = {"groups": groups, "uncertainty": "covariance", **AGAINST["a weighted background"]}
    assert_matches_the_reference(fitted, POINTS, method=method, **options)


@pytest.mark.parametrize("against", ["baseline", "background"])
def test_a_categorys_term(method, against):
    frame = pd.DataFrame({"a": X[:, 0], "kind": np.resize(list("pqr"), len(X)), "b": X[:, 1]})
    kernel = JOINT + Matern(0.7, 0.6, 1.5, features=["kind"]) + Matern(features=["b"])
    options = {against: frame[:1] if against == "baseline" else frame[:4]}
    fitted, points = fixed_gp(kernel, frame, Y), frame[6:12].assign(a=0.3)
    assert_matches_the_reference(fitted, points, method=method, uncertainty="covariance", **options)


@pytest.mark.parametrize("against", ["one baseline", "a weighted background"])
def test_a_scaled_model_behind_a_map_of_its_inputs(method, against):
    units, shift = np.array([1e3, 1e-2, 1.0]), np.array([-5e3, 7.0, 0.0])
    options = AGAINST[against].copy()
    rows = "baseline" if "baseline" in options else "background"
    options |= {rows: options[rows] * units + shift, "uncertainty": "covariance"}
    # After a rotation no column has a term to itself. Shapley values cannot follow one.
    for steps in [[], [PCA()]] if method == "integrated_gradients" else [[]]:
        gp = gpattr.GaussianProcess(JOINT + additive(), noise_variance=0.05, optimize=False)
        pipeline = make_pipeline(StandardScaler(), *steps, gp)
        scaled = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
        scaled.fit(X * units + shift, 40 * Y + 7)
        (component,) = to_posterior(scaled).components
        assert component.scale > 10 and component.inputs is not None
        assert_matches_the_reference(scaled, POINTS * units + shift, method=method, **options)


@pytest.mark.parametrize("baseline", [BASELINES[0], X[3]], ids=["anywhere", "a training row"])
def test_a_feature_at_its_baseline_gets_exactly_zero(method, baseline):
    is_moved = np.array([[0, 0, 0], [1, 0, 1], [0, 1, 0]], bool)
    points = np.where(is_moved, POINTS[:3], baseline)
    for found, expected in on_each_isa(model(), points, baseline=baseline, method=method):
        assert_array_equal([found.mean != 0, found.variance != 0], [is_moved, is_moved])
        assert_same_posterior(found, expected, TOLERANCE)


@pytest.mark.parametrize("is_additive", [True, False], ids=["additive", "with a joint term"])
@pytest.mark.parametrize("baseline", [BASELINES[0], X[3]], ids=["anywhere", "a training row"])
def test_steps_of_every_size_keep_their_relative_accuracy(method, baseline, is_additive):
    # The sizes lie on both sides of the switch to the general method, and mix within a point.
    sizes = np.array([1e-9, 1e-7, 1e-5, 5e-5, 2e-4, 1e-3, 1e-2, 1.0])
    steps = np.vstack([np.outer(sizes, [1, -1, 1]), np.c_[sizes, sizes[::-1], -np.roll(sizes, 3)]])
    fitted = model(is_additive=is_additive)
    assert_each_entry_matches(fitted, baseline + steps, baseline=baseline, method=method)


def test_a_tight_background_keeps_its_relative_accuracy(method):
    rows = BASELINES[0] + 1e-9 * BASELINES[1:4]
    points = np.vstack([BASELINES[0] + 1e-9 * POINTS[:2], POINTS[2], rows[1]])
    assert_each_entry_matches(model(is_additive=True), points, background=rows, method=method)


@pytest.mark.parametrize("baseline", [BASELINES[0], [60.0, -70.0, 55.0]], ids=["near", "far"])
def test_points_far_from_the_data(method, baseline):
    points = POINTS * np.array([[8], [30], [100], [1e3], [1e4]])
    assert_each_entry_matches(model(), points, baseline=baseline, method=method)


@pytest.mark.parametrize("stretch", [1e3, 1e8])
@pytest.mark.parametrize("against", ["one baseline", "a weighted background"])
def test_very_long_length_scales_keep_their_relative_accuracy(method, against, stretch):
    assert_each_entry_matches(model(stretch, True), POINTS, method=method, **AGAINST[against])


@cache
def large_case():
    """More rows than a chunk, and more points than a tile. Some points take the general method."""
    points = smooth_data(70, 3, seed=3)[0]
    points[[0, 31, 32, 69]] = BASELINES[0] + 1e-9 * POINTS[:4]
    points[40] = BASELINES[0]
    return fixed_gp(JOINT + additive(), *smooth_data(141, 3)), points


def test_many_rows_and_points(method):
    assert_matches_the_reference(*large_case(), baseline=BASELINES[0], method=method)


def test_a_background_of_more_rows_than_a_block(method):
    rows, weights = smooth_data(35, 3, seed=4)[0], np.arange(1.0, 36)
    options = {"background": rows, "background_weights": weights, "method": method}
    ends, contrast = np.vstack([POINTS, rows]), np.c_[np.eye(5), -np.tile(weights / 630, (5, 1))]
    mean, covariance = model().predict(ends, return_cov=True)
    for isa in INSTRUCTION_SETS:
        found = make_explainer(isa, model(), uncertainty="covariance", **options)(POINTS)
        assert_within(found.mean.sum(axis=1), contrast @ mean, TOLERANCE)
        total = np.diag(contrast @ covariance @ contrast.T)
        assert_within(found.covariance.sum(axis=(1, 2)), total, TOLERANCE)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("against", ["one baseline", "own baselines", "a weighted background"])
def test_a_points_bits_do_not_depend_on_its_batch(method, against, isa):
    (fitted, points), options = large_case(), AGAINST[against].copy()
    own = options.pop("own_baselines", None)
    explainer = make_explainer(isa, fitted, method=method, uncertainty="covariance", **options)

    def explained(rows, n_threads):
        starts = None if own is None else own[rows % len(own)]
        return explainer(points[rows], starts, n_threads=n_threads)

    rows = np.arange(len(points))
    whole = explained(rows, 1)
    for some in rows[:1], rows[5:6], rows[29:64], rows[::-1]:
        part = explained(some, 2)
        assert_array_equal(part.mean, whole.mean[some])
        # The portable path leaves its products to BLAS, whose rounding follows their shapes.
        bound = 1e-12 * covariance_scale(part.covariance) if isa == "portable" else 0
        assert_within(part.covariance, whole.covariance[some], bound)
