"""Products and periodic kernels on the native path, which has their priors too."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import roots_sh_legendre

from gpattr._adapters import to_posterior
from gpattr.kernels import Linear, Matern, Periodic, Polynomial, SquaredExponential
from gpattr.kernels._protocol import Pairs, SineOfDistance
from tests._rules.integrated_gradients.test_two_paths import EXPRESSIONS
from tests.support.numerics import (
    INSTRUCTION_SETS,
    NATIVE_ROUTES,
    allow_far_baselines,
    assert_within,
    covariance_scale,
    fixed_gp,
    make_explainer,
    posterior_covariance,
    smooth_data,
)

pytestmark = [allow_far_baselines, pytest.mark.filterwarnings("error::gpattr.SlowPathWarning")]

KERNELS = EXPRESSIONS | {
    "times a line": Matern([0.7, 2.0]) * Linear(offset=0.5),
    "a line": Linear(0.7, lengthscale=[2.0, 0.3]),
    "a cubic": Polynomial(3, 0.5),
    "rings": SineOfDistance([2.0, 3.0], smoothness=3.0) * SquaredExponential(),
}
POINT, STEP = np.array([0.5, -0.25]), smooth_data(3, 2, seed=1)[0]
BACKGROUNDS = {
    "one row": POINT + STEP[:1],
    "around": POINT + STEP,
    "with the point and a repeat": POINT + STEP[[0, 0, 1]] * [[1], [1], [0]],
    "nearly on one line": POINT + np.outer([-1, 0.5, 1], STEP[0]) + 1e-4 * STEP,
    "near and far": POINT + STEP * [[1e-9], [0.01], [4]],
}


@pytest.mark.native
@pytest.mark.parametrize("rows", BACKGROUNDS)
@pytest.mark.parametrize("name", KERNELS)
def test_the_prior_matches_nested_quadrature_of_its_definition(name, rows):
    model = fixed_gp(KERNELS[name], np.zeros((1, 2)), [0.0], noise=1e30)
    options = {"background": BACKGROUNDS[rows]}
    expected = make_explainer("reference", model, uncertainty="covariance", **options)(POINT)
    bound = 1e-10 * covariance_scale(expected.covariance)
    for isa in INSTRUCTION_SETS:
        full = make_explainer(isa, model, uncertainty="covariance", **options)(POINT)
        assert_within(full.covariance, expected.covariance, bound)
        alone = make_explainer(isa, model, **options)(POINT)
        assert_within(alone.variance, expected.variance, 1e-10 * expected.variance)


def by_graded_panels(basis, start, step):
    """A, (N, K), on panels that halve towards the nearest place to each centre, in any metric."""
    edges, halves = [np.tile(np.linspace(0, 1, 40), (basis.size, 1))], 0.5 ** np.arange(30)
    for leaf in basis.kernel._leaves():
        if isinstance(leaf, Matern):
            u, z = (leaf._select(v) / leaf.lengthscale for v in (step, basis.centres - start))
            edges.append((z @ u / (u @ u)).clip(0, 1)[:, None] + np.r_[0, halves, -halves])
    edges = np.sort(np.hstack(edges).clip(0, 1))
    (nodes, weights), widths = roots_sh_legendre(12), np.diff(edges)[..., None]
    places = start + (edges[:, :-1, None] + widths * nodes)[..., None] * step
    slopes = basis.kernel._jet(Pairs.of(places, basis.centres[:, None, None]), 1).dx
    return np.einsum("npt,nptk->nk", widths * weights, slopes) * step


@pytest.mark.native
@given(st.sampled_from(list(KERNELS)), st.floats(-3, 1.2), st.integers(0, 999))
def test_means_on_paths_of_any_length_past_centres_at_any_distance(name, size, seed):
    rng = np.random.default_rng(seed)
    start, step = rng.normal(size=2), rng.normal(size=2) * 10**size
    aside = rng.normal(size=(20, 2)) * 10 ** rng.uniform(-5, 0.5, (20, 1))
    X = start + rng.uniform(-0.3, 1.3, (20, 1)) * step + aside
    model = fixed_gp(KERNELS[name], X, np.ones(20), noise=1e12)
    (component,) = to_posterior(model).components
    expected = component.weights @ by_graded_panels(component.basis, start, step)
    for isa in INSTRUCTION_SETS:
        found = make_explainer(isa, model, start, uncertainty="none")(start + step).mean[0]
        assert_within(found, expected, 1e-11 * np.abs(expected).max())


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("trend", [SquaredExponential(3e4), Matern(3e4), None], ids=repr)
def test_a_time_series_of_thousands_of_periods_gives_the_change_in_its_posterior(trend, isa):
    season = Periodic(0.3, period=7.0)
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 4e4, (40, 1))
    model = fixed_gp(season if trend is None else season * trend, days, np.sin(days[:, 0]))
    # One step is a whole number of periods.
    points, background = np.array([[35000.0], [11.3], [20000.5]]), np.array([[0.0], [17000.2]])
    explainer = make_explainer(isa, model, background=background)
    change, rows = np.c_[np.eye(3), np.full((3, 2), -0.5)], np.vstack([points, background])
    (component,) = to_posterior(model).components
    sizes = np.abs(change @ component.basis(rows)) @ np.abs(component.weights)
    covariance = change @ posterior_covariance(model, rows) @ change.T
    assert_within(explainer(points).mean[:, 0], change @ model.predict(rows), 1e-10 * sizes)
    assert_within(explainer(points).variance[:, 0], covariance.diagonal(), 1e-10)
    assert_within(explainer.joint_covariance(points)[:, 0, :, 0], covariance, 1e-10)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("smoothness", [0.2, 3.0, 1e3])
def test_differences_give_way_to_quadrature_where_they_would_cancel(smoothness, isa):
    (X, y), steps = smooth_data(12, 1), np.logspace(-9, 0.5, 20)[:, None]
    model = fixed_gp(Periodic(smoothness, period=2.0) * SquaredExponential(1e4), X, y, noise=1e3)
    expected, found = (make_explainer(route, model, [0.0])(steps) for route in ("reference", isa))
    assert_within(found.mean, expected.mean, 1e-10 * np.abs(expected.mean))
    assert_within(found.variance, expected.variance, 1e-10 * expected.variance)
