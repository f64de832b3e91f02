"""Properties that hold for any problem, every remainder size, and any number of threads."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpattr
from gpattr._adapters import to_posterior
from gpattr._backends.native._core import CHUNK
from gpattr._backends.native.packed_factor import MOST_PACKED
from gpattr._posterior import Factor, Mixture
from gpattr.kernels import Linear, Matern, Polynomial, RationalQuadratic, SquaredExponential
from tests.support.numerics import (
    BACKENDS,
    INSTRUCTION_SETS,
    NATIVE_ROUTES,
    allow_far_baselines,
    allow_few_frequencies,
    assert_same_posterior,
    assert_within,
    fixed_gp,
    make_explainer,
    posterior_covariance,
    smooth_data,
)

pytestmark = [allow_far_baselines, allow_few_frequencies]

RADIAL = [SquaredExponential, Matern, lambda l: Matern(l, nu=1.5), RationalQuadratic]
#: One model for each of the core's tile routines.
KINDS = ["se", "matern", "polynomial", "expression", "waves"]


@dataclasses.dataclass
class Problem:
    kernel: object
    lengths: np.ndarray
    noise: float
    X: np.ndarray
    y: np.ndarray
    baseline: np.ndarray
    points: np.ndarray

    def model(self):
        return fixed_gp(self.kernel(self.lengths), self.X, self.y, self.noise)

    def explained(self, backend):
        explainer = make_explainer(backend, self.model(), self.baseline, uncertainty="covariance")
        return explainer(self.points)

    def mapped(self, change, lengths):
        rows = {name: change(getattr(self, name)) for name in ("X", "baseline", "points")}
        return dataclasses.replace(self, lengths=lengths, **rows)


@st.composite
def problems(draw, least_noise=-3):
    N, D, seed = draw(st.integers(1, 40)), draw(st.integers(1, 6)), draw(st.integers(0, 999))
    rng, (X, y) = np.random.default_rng(seed), smooth_data(N + 1, D, seed)
    # On a grid, so that a shift rounds nothing.
    X = np.round(X * 1024) / 1024
    steps = np.round(rng.normal(size=(4, D)) * 64) * 2.0 ** rng.integers(-18, 1, size=(4, 1))
    lengths = 10 ** (draw(st.floats(-0.7, 1)) + rng.uniform(-0.3, 0.3, D))
    noise, baseline = 10.0 ** draw(st.integers(least_noise, 0)), X[draw(st.integers(0, 1))]
    points = np.vstack([baseline + steps, X[-1]])
    return Problem(draw(st.sampled_from(RADIAL)), lengths, noise, X[1:], y[1:], baseline, points)


@pytest.mark.parametrize("backend", BACKENDS)
class TestAnyProblem:
    @given(problems())
    def test_means_and_covariances_are_complete(self, backend, problem):
        model, result = problem.model(), problem.explained(backend)
        places = np.vstack([problem.baseline, problem.points])
        values, C = model.predict(places), posterior_covariance(model, places)
        assert_within(C.diagonal(), model.predict(places, return_std=True)[1] ** 2, 1e-12)
        assert_within(result.mean.sum(axis=1), values[1:] - values[0], 1e-13 / problem.noise)
        change = C.diagonal()[1:] + C[0, 0] - 2 * C[0, 1:]
        assert_within(result.covariance.sum(axis=(1, 2)), change, 1e-11)

    @given(problems(), st.integers(0, 5))
    def test_an_unchanged_feature_and_the_baseline_itself_get_zero(self, backend, problem, i):
        i %= len(problem.baseline)
        problem.points[:, i], problem.points[0] = problem.baseline[i], problem.baseline
        result = problem.explained(backend)
        assert not result.mean[:, i].any() and not result.covariance[:, i].any()
        assert not result.mean[0].any() and not result.covariance[0].any()

    @given(problems(), st.integers(-(2**31), 2**31))
    def test_shifting_the_features_changes_nothing(self, backend, problem, shift):
        shifted = problem.mapped(lambda rows: rows + shift, problem.lengths)
        assert_same_posterior(shifted.explained(backend), problem.explained(backend), 1e-9)

    @given(problems(), st.integers(0, 99))
    def test_scaling_features_with_their_length_scales_changes_nothing(
        self, backend, problem, seed
    ):
        units = 3 * 2.0 ** np.random.default_rng(seed).integers(-60, 60, len(problem.lengths))
        scaled = problem.mapped(lambda rows: rows * units, problem.lengths * units)
        assert_same_posterior(scaled.explained(backend), problem.explained(backend), 1e-9)

    @given(problems(), st.integers(0, 99))
    def test_reordering_the_features_reorders_the_result(self, backend, problem, seed):
        order = np.random.default_rng(seed).permutation(len(problem.lengths))
        moved = problem.mapped(lambda rows: rows[..., order], problem.lengths[order])
        result, back = moved.explained(backend), np.argsort(order)
        restored = type("Restored", (), {"mean": result.mean[:, back]})
        restored.covariance = result.covariance[:, back][:, :, back]
        assert_same_posterior(restored, problem.explained(backend), 1e-9)

    @given(problems(least_noise=-12))
    def test_variances_are_never_negative(self, backend, problem):
        assert (problem.explained(backend).variance >= 0).all()


def sized_model(kind, n_basis, n_features):
    X, y = smooth_data(n_basis, n_features)
    length = np.sqrt(n_features) * np.linspace(0.6, 1, n_features)
    if kind == "waves":
        options = {"noise_variance": 0.1, "optimize": False, "random_state": 0}
        kernel = SquaredExponential(length)
        waves = gpattr.RandomFeatureGP(kernel, n_frequencies=n_basis, n_draws=1, **options)
        return waves.fit(X[:20], y[:20])  # Its basis is the frequencies, whatever the rows.
    kernel = {
        "se": SquaredExponential(length),
        "matern": Matern(length),
        "polynomial": Polynomial(2, lengthscale=length),
        "expression": SquaredExponential(2 * length) * RationalQuadratic(2 * length),
    }[kind]
    return fixed_gp(kernel, X, y, 0.1)


def assert_native_matches_reference(model, points, levels=("none", "variance", "covariance")):
    baseline = np.full(points.shape[1], 0.25)
    for level in levels:
        expected = make_explainer("reference", model, baseline, uncertainty=level)(points)
        for isa in INSTRUCTION_SETS:
            found = make_explainer(isa, model, baseline, uncertainty=level)(points)
            assert_same_posterior(found, expected, 1e-9)


@pytest.mark.native
@pytest.mark.parametrize("kind", KINDS)
def test_every_remainder_of_rows(kind):
    # The series and erfcx branches of the squared exponential, one point each.
    points = np.array([[0.9, -0.4], [-7.0, 8.0]])
    sizes = [*range(1, CHUNK + 35), 2 * CHUNK - 1, 2 * CHUNK, 2 * CHUNK + 1]
    for n_rows in sizes if kind == "se" else [n for n in sizes if (n + 2) % CHUNK < 37]:
        assert_native_matches_reference(sized_model(kind, n_rows, 2), points, ["variance"])


@pytest.mark.native
@pytest.mark.parametrize("kind", KINDS)
def test_every_remainder_of_features(kind):
    for n_features in [*range(1, 18), 33, 65]:
        points = smooth_data(2, n_features, seed=1)[0]
        assert_native_matches_reference(sized_model(kind, 11, n_features), points)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("level", ["none", "variance", "covariance"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_point_gets_the_same_answer_alone_and_in_a_batch_of_any_size(kind, level, isa):
    model = sized_model(kind, 21, 3)
    # Quadrature is slow, and its tiles have at most four points.
    counts = range(1, 10) if kind == "expression" else [*range(1, 35), 63, 64, 65, 127, 129]
    n_points = counts[-1] + 2
    points = smooth_data(n_points, 3, seed=2)[0] * np.resize([1, 1e-6, 1, 12, 1], (n_points, 1))
    explainer = make_explainer(isa, model, uncertainty=level)
    whole = explainer(points)
    some = slice(None, None, 3 if kind == "expression" else 13)
    expected = make_explainer("reference", model, uncertainty=level)(points[some])
    assert_same_posterior(whole[some], expected, 1e-9)
    for count in counts:
        assert_same_posterior(explainer(points[-count:]), whole[-count:], 1e-11)


def with_factor(model, rank):
    """The model with a dense factor of mixed signs, as variational GPs have."""
    posterior, rng = to_posterior(model), np.random.default_rng(rank)
    (component,) = posterior.components
    size = component.basis.size
    factor = Factor(rng.normal(size=(rank, size)) / (rank * size), np.resize([1.0, -1, -1], rank))
    changed = dataclasses.replace(component, factor=factor).observed(row_noise=None)
    return dataclasses.replace(posterior, outputs=(Mixture.of(changed),))


@pytest.mark.native
@pytest.mark.parametrize("n_rows", [1, 29, CHUNK + 3])
def test_every_remainder_of_a_rectangular_factor(n_rows):
    model, points = sized_model("se", n_rows, 3), smooth_data(5, 3, seed=3)[0]
    for rank in [*range(1, 51), 3 * CHUNK + 1]:
        assert_native_matches_reference(with_factor(model, rank), points, ["covariance"])


@pytest.mark.parametrize("n_rows", [MOST_PACKED, MOST_PACKED + 3])
def test_the_packed_and_the_blas_product_on_either_side_of_their_boundary(n_rows):
    model, points = sized_model("se", n_rows, 3), smooth_data(70, 3, seed=4)[0]
    assert_native_matches_reference(model, points, ["covariance"])
    assert_native_matches_reference(with_factor(model, 37), points, ["variance"])
    one, three = (gpattr.explain(model, np.tile(points, (3, 1)), n_threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.variance, three.variance)


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("kind", [*KINDS, "mixture", "background", "single precision"])
def test_the_bits_are_the_same_for_any_number_of_threads(kind, isa):
    X, y = smooth_data(70, 4)
    options, model = {}, sized_model(kind if kind in KINDS else "se", 70, 4)
    if kind == "mixture":
        model = [model, fixed_gp(Matern() + Linear(), X[:9], y[:9]), sized_model("waves", 300, 4)]
    elif kind not in KINDS:
        options = {"background": X[:3]} if kind == "background" else {"tol": 1e-3}
    # Tiles have at most 4 points for an expression, and 64 otherwise.
    points = smooth_data(19 if kind == "expression" else 150, 4, seed=5)[0]
    for level, name in ("none", "mean"), ("variance", "variance"), ("covariance", "covariance"):
        explainer = make_explainer(isa, model, uncertainty=level, **options)
        one = explainer(points, n_threads=1)
        for n_threads in 2, 5:
            several = explainer(points, n_threads=n_threads)
            np.testing.assert_array_equal(several.mean, one.mean)
            np.testing.assert_array_equal(getattr(several, name), getattr(one, name))
