"""Attributions of sines and cosines, against the paper's formula."""

import dataclasses
from functools import cache

import numpy as np
import pytest
from mpmath import mp, mpf
from scipy import stats

import gpattr
from gpattr._posterior import FourierBasis, Mixture
from gpattr.kernels import SquaredExponential
from tests.support.numerics import (
    BACKENDS,
    BACKENDS_AND_CUDA,
    ROUTES,
    allow_far_baselines,
    assert_within,
    covariance_scale,
    fixed_gp,
    make_explainer,
    smooth_data,
)

# So few frequencies are a poor fit, which does not matter to their attributions.
pytestmark = [allow_far_baselines, pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")]

X, Y = smooth_data(15, 3)
KERNEL = SquaredExponential(1.5)


@cache
def fitted(n_draws=1, **options):
    fixed = {"noise_variance": 0.1, "mean": "zero", "optimize": False, "random_state": 0}
    return gpattr.RandomFeatureGP(KERNEL, n_draws=n_draws, **fixed, **options).fit(X, Y)


def with_frequencies(frequencies):
    posterior = fitted(n_frequencies=len(frequencies))._posterior
    (component,) = posterior.components
    basis = FourierBasis(np.array(frequencies, float), component.basis.origin)
    return dataclasses.replace(
        posterior, outputs=(Mixture.of(dataclasses.replace(component, basis=basis)),)
    )


def by_the_papers_formula(basis, b, x):
    """A (2M, D), as Δ_i v_i times each feature's change over v·Δ, and the size it could have."""
    return in_400_digits(basis, tuple(b), tuple(x))


@cache
@mp.workdps(400)
def in_400_digits(basis, b, x):
    b, x, origin = (np.array([mpf(value) for value in row]) for row in (b, x, basis.origin))
    A, sizes = [], []
    for wave in mp.sin, mp.cos:
        for v in basis.frequencies:
            # Where the paper divides 0 by 0, a step far below rounding gives the limit.
            start, change = mp.fdot(v, b - origin), mp.fdot(v, x - b) or mpf(2) ** -200
            A.append((x - b) * v * (wave(start + change) - wave(start)) / change)
            sizes.append(abs((x - b) * v) / max(1, abs(change) / 2))
    return np.array(A, float), np.array(sizes, float)


def check(posterior, route, baseline, point):
    (component,) = posterior.components
    A, sizes = by_the_papers_formula(component.basis, baseline, point)
    V, V_sizes = component.factor.matrix @ A, np.abs(component.factor.matrix) @ sizes
    for level in "none", "covariance":
        result = make_explainer(route, posterior, baseline, uncertainty=level)([point])
        # A phase is carried in one float only while its rounding is below 1e-12.
        bound = 1e-11 * np.abs(component.weights) @ sizes
        assert_within(result.mean[0], component.weights @ A, bound)
    assert_within(result.covariance[0], V.T @ V, 1e-11 * V_sizes.T @ V_sizes)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("tilt", [0, 1e-300, 1e-160, 1e-17, 1e-12, 1e-8, 1e-4])
def test_frequencies_orthogonal_to_the_path_are_exact(tilt, route):
    frequencies = [[1, -2, tilt], [-0.5, 1, 3 * tilt], [0, 0, tilt], [4, -8, 0], [0.3, 0.2, 1]]
    check(with_frequencies(frequencies), route, [0.5, -0.25, 0.0], [2.5, 0.75, 1.0])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("size", [1e-12, 1, 300, 3e3, 1e4, 1e6, 1e9, 1e13, 1e17])
def test_huge_phases_are_exact(size, route):
    posterior, near, far = fitted(n_frequencies=37)._posterior, X[0], size * X[1]
    for baseline, point in (near, far), (far, near), (far, far + 64 * X[2]), (-far, far):
        check(posterior, route, baseline, point)


@pytest.mark.parametrize("route", ROUTES)
def test_a_few_huge_frequencies_among_ordinary_ones_are_exact(route):
    frequencies = np.random.default_rng(0).normal(size=(140, 3))
    frequencies[[3, 131]] *= [[1e7], [1e11]]
    check(with_frequencies(frequencies), route, X[0], X[1])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("n_frequencies", [1, 6, 131])
@pytest.mark.parametrize("n_points", [1, 7, 16, 17, 33, 70])
def test_each_point_of_a_batch_gets_its_own_means(n_points, n_frequencies, route):
    """Points share vectors here. One with huge phases sends its neighbours another way."""
    posterior, background = fitted(n_frequencies=n_frequencies)._posterior, X[:2]
    (component,) = posterior.components
    points = 3 * np.random.default_rng(0).normal(size=(n_points, 3))
    points[40:41] *= 1e9
    options = {"background": background, "groups": {"ends": [0, 2]}, "uncertainty": "none"}
    means = make_explainer(route, posterior, **options)(points).mean
    for row in {0, n_points // 2, 40 % n_points, n_points - 1}:
        paths = [by_the_papers_formula(component.basis, b, points[row]) for b in background]
        A, sizes = np.mean(paths, axis=0) @ [[1, 0], [0, 1], [1, 0]]
        assert_within(means[row], component.weights @ A, 1e-11 * np.abs(component.weights) @ sizes)


@pytest.mark.parametrize("backend", BACKENDS)
def test_covariances_between_points_approach_the_exact_gps(backend):
    points = X[:3] + 0.5
    exact = make_explainer(backend, fixed_gp(KERNEL, X, Y, 0.1), baseline="mean").joint_covariance(
        points
    )

    def error(n_frequencies, n_draws):
        model = fitted(n_frequencies=n_frequencies, n_draws=n_draws)
        gaps = make_explainer(backend, model, baseline="mean").joint_covariance(points) - exact
        return np.mean(np.abs(gaps) / covariance_scale(exact))

    # Monte Carlo error falls as a square root, so 256 times the frequencies give about 1/16.
    assert error(320, 16) < error(20, 1) / 8


class TestMarginalised:
    """Against the draws, each explained alone and mixed by SciPy."""

    @pytest.fixture(params=BACKENDS_AND_CUDA)
    def mixed(self, request):
        posterior = fitted(n_frequencies=2, n_draws=5)._posterior
        singles = [
            dataclasses.replace(posterior, outputs=(Mixture.of(part),))
            for part in posterior.components
        ]
        whole, *draws = (
            make_explainer(request.param, model, uncertainty="covariance")(X[:4] + 1)
            for model in [posterior, *singles]
        )
        return whole, draws, stats.norm([d.mean for d in draws], [d.std for d in draws])

    def test_the_moments_are_the_mixtures(self, mixed):
        whole, draws, _ = mixed
        mean = np.mean([draw.mean for draw in draws], axis=0)
        second = np.mean([d.covariance + d.mean[:, :, None] * d.mean[:, None] for d in draws], 0)
        assert_within(whole.mean, mean, 1e-13)
        assert_within(whole.covariance, second - mean[:, :, None] * mean[:, None], 1e-13)

    def test_intervals_come_from_the_mixture_and_not_a_gaussian(self, mixed):
        whole, _, normals = mixed
        low, high = whole.interval(0.9)
        assert_within(normals.cdf(low).mean(axis=0), 0.05, 1e-9)
        assert_within(normals.cdf(high).mean(axis=0), 0.95, 1e-9)
        assert np.abs(stats.norm(whole.mean, whole.std).cdf(high) - 0.95).max() > 0.02

    def test_probabilities_and_densities_come_from_the_mixture(self, mixed):
        whole, _, normals = mixed
        assert_within(whole.prob_positive(), normals.sf(0).mean(axis=0), 1e-12)
        assert_within(whole.density(0.1), normals.pdf(0.1).mean(axis=0), 1e-11)
