"""RandomFeatureGP, against the dense GP whose kernel its features define."""

import itertools
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import gpattr
from gpattr import ConvergenceWarning, GaussianProcess, RandomFeatureGP
from gpattr._models import plain_features
from gpattr._models.arguments import checked_table
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.feature_likelihood import Features, feature_search, without_factor
from gpattr._models.problem import Problem
from gpattr._models.targets import Target
from gpattr._support.progress import Progress
from gpattr.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from tests.support.regression import by_likelihood

# Most models here have few frequencies, to be quick.
pytestmark = pytest.mark.filterwarnings("ignore:One draw of:gpattr.CalibrationWarning")

both_fits = pytest.mark.parametrize("n_draws", [1, None], ids=["the paper's", "default"])

KERNEL = SquaredExponential([1.0, 2.0], 1.5)


def waves(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, size=(n, 2))
    return X, 3 + np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.3 * rng.normal(size=n)


X, y = waves(80)
POINTS = waves(4, seed=1)[0]


def fixed(kernel=KERNEL, **options):
    defaults = {"n_frequencies": 20, "n_draws": 1, "noise_variance": 0.1, "optimize": False}
    return RandomFeatureGP(kernel, **defaults | options)


def dense_posterior(V, noise, n_columns):
    """Mean and variance at POINTS, and the likelihood, for k = 1.5 · mean of cos(v·d)."""

    def k(A, B):
        return 1.5 * np.cos((A[:, None] - B) @ V.T).mean(axis=-1)

    H, H_points = (np.column_stack([np.ones(len(A)), A])[:, :n_columns] for A in (X, POINTS))
    G = k(X, X) + noise * np.eye(len(X))
    beta = np.linalg.solve(H.T @ np.linalg.solve(G, H), H.T @ np.linalg.solve(G, y))
    gain = np.linalg.solve(G, k(X, POINTS)).T
    mean = H_points @ beta + gain @ (y - H @ beta)
    variance = 1.5 - np.sum(gain * k(POINTS, X), axis=1)
    return mean, variance, multivariate_normal(H @ beta, G).logpdf(y)


@pytest.mark.parametrize(("mean", "n_columns"), [("zero", 0), ("constant", 1), ("linear", 3)])
@pytest.mark.parametrize("noise", [0.1, np.linspace(0.02, 0.4, 80)], ids=["one", "each row"])
@pytest.mark.parametrize("count", [1, 20, 70])
def test_one_draw_is_the_gp_of_its_features(mean, n_columns, noise, count):
    model = fixed(mean=mean, noise_variance=noise, n_frequencies=count).fit(X, y)
    expected, variance, likelihood = dense_posterior(model.frequencies_[0], noise, n_columns)
    assert_allclose(model.predict(POINTS, True), [expected, np.sqrt(variance)], rtol=1e-9)
    assert model.log_marginal_likelihood_ == pytest.approx(likelihood, rel=1e-10)


def test_several_draws_are_an_equal_mixture():
    model = fixed(n_draws=3).fit(X, y)
    assert len(np.unique(model.frequencies_)) == 3 * 20 * 2
    draws = [dense_posterior(V, 0.1, 1) for V in model.frequencies_]
    means, variances, likelihoods = map(np.array, zip(*draws, strict=True))
    std = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    assert_allclose(model.predict(POINTS, True), [means.mean(axis=0), std], rtol=1e-9)
    assert model.log_marginal_likelihood_ == pytest.approx(np.log(np.exp(likelihoods).mean()))


def test_a_custom_mean_is_subtracted_and_added_back():
    model = fixed(mean=(lambda X: np.sum(X**2, axis=1), lambda X: 2 * X)).fit(X, y)
    rest = fixed(mean="zero").fit(X, y - np.sum(X**2, axis=1))
    assert_allclose(model.predict(POINTS), rest.predict(POINTS) + np.sum(POINTS**2, axis=1))


def test_every_chunk_of_rows_counts():
    X, y = waves(20_011)
    noise = np.linspace(0.05, 0.5, len(X))
    model = fixed(mean="zero", noise_variance=noise).fit(X, y)

    def features(A):
        phase = A @ model.frequencies_[0].T
        return np.hstack([np.sin(phase), np.cos(phase)])

    rows = np.vstack([features(X) / np.sqrt(noise[:, None]), np.sqrt(20 / 1.5) * np.eye(40)])
    weights = np.linalg.lstsq(rows, np.r_[y / np.sqrt(noise), np.zeros(40)], rcond=None)[0]
    assert_allclose(model.predict(POINTS), features(POINTS) @ weights, rtol=1e-9)


def test_memory_does_not_grow_with_rows_times_frequencies():
    X, y = waves(100_000)
    tracemalloc.start()
    fixed(n_frequencies=100, mean="linear").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # All the features at once would take 160 MB.
    assert peak < 16e6


@pytest.mark.parametrize("kernel", [KERNEL, Matern([1.5, 3.0])])
def test_attributions_approach_the_exact_ones_as_frequencies_and_draws_grow(kernel):
    exact = GaussianProcess(kernel, noise_variance=0.1, optimize=False).fit(X, y)
    expected = gpattr.explain(exact, POINTS)

    def error(n_frequencies, n_draws):
        model = fixed(kernel, n_frequencies=n_frequencies, n_draws=n_draws).fit(X, y)
        result = gpattr.explain(model, POINTS)
        gaps = [result.mean - expected.mean, result.std - expected.std]
        return np.mean(np.abs(gaps) / expected.std)

    few, single, mixed, many = error(5, 16), error(40, 1), error(40, 16), error(320, 16)
    assert few > single > mixed > many
    # Monte Carlo error falls as a square root, so 64 times the frequencies give about an eighth.
    assert many < few / 6


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_the_seed_decides_the_model(seed):
    first, same, other = (fixed(random_state=seed(s)).fit(X, y).predict(POINTS) for s in (1, 1, 2))
    assert_array_equal(first, same)
    assert np.all(first != other)


def test_time_stamps_lose_no_digits():
    grid, points = np.round(64 * X) / 64, np.round(64 * POINTS) / 64
    shifted = fixed().fit(grid + 2.0**31, y).predict(points + 2.0**31)
    assert_allclose(shifted, fixed().fit(grid, y).predict(points), rtol=1e-11)


def test_the_exact_gps_hyperparameters_stay_where_they_suit_the_features():
    exact = by_likelihood(width=X.shape[1]).fit(X, y)
    model = RandomFeatureGP(exact.kernel, n_draws=1).fit(X, y)
    assert_allclose(model.kernel_.lengthscale, exact.kernel_.lengthscale, rtol=1e-6)
    assert model.noise_variance_ == pytest.approx(exact.noise_variance_, rel=1e-6)


@pytest.mark.parametrize("noise", [None, np.full(5000, 0.09)], ids=["fitted", "each row"])
def test_sorted_rows_give_the_true_noise_and_function(monkeypatch, noise):
    monkeypatch.setattr(plain_features, "SUBSET_ROWS", 200)
    X, y = waves(5000)
    order = X[:, 0].argsort()
    model = RandomFeatureGP(n_draws=1, noise_variance=noise).fit(X[order], y[order])
    assert_allclose(model.noise_variance_, 0.09, rtol=0.3)
    truth = 3 + np.sin(2 * POINTS[:, 0]) + 0.5 * POINTS[:, 1]
    assert_allclose(model.predict(POINTS), truth, atol=0.06)


@both_fits
def test_rows_that_are_listed_twice_do_not_drive_the_noise_to_zero(n_draws):
    twice = RandomFeatureGP(n_draws=n_draws).fit(np.vstack([X, X]), np.r_[y, y])
    assert twice.noise_variance_ == pytest.approx(0.09, rel=0.4)


@both_fits
@pytest.mark.filterwarnings("ignore::gpattr.TargetWarning")
def test_true_replicates_and_categories_are_used(n_draws):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": ["north", "south"] * 100})
    hits = rng.random(200) < np.tile([0.1, 0.9], 100)
    model = RandomFeatureGP(n_draws=n_draws).fit(frame, hits)
    assert_allclose(model.predict(frame[:2]), [hits[::2].mean(), hits[1::2].mean()], atol=0.02)


@both_fits
def test_too_few_frequencies_for_a_small_table_warn(n_draws):
    target = np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1]) + 0.02 * np.cos(np.arange(80) ** 2)
    with pytest.warns(ConvergenceWarning, match="Raise n_frequencies"):
        RandomFeatureGP(n_frequencies=2, n_draws=n_draws).fit(X, target)


def rough(n, seed):
    """Detail that an exact GP on a subset follows with little noise, and few frequencies cannot."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, size=(n, 2))
    return X, X[:, 0] + np.sin(5 * X[:, 0]) * np.cos(4 * X[:, 1]) + 0.02 * rng.normal(size=n)


def test_too_few_frequencies_warn_and_still_cover_new_rows(monkeypatch):
    monkeypatch.setattr(plain_features, "SUBSET_ROWS", 300)
    with pytest.warns(ConvergenceWarning, match="times an exact GP's.*Raise n_frequencies"):
        model = RandomFeatureGP(n_frequencies=8, n_draws=1).fit(*rough(4000, 0))
    assert 0.92 < gpattr.check(model, *rough(2000, 9)).coverage < 0.99


@pytest.mark.parametrize(("count", "is_off"), [(6, True), (400, False)])
def test_one_draw_warns_when_it_is_further_from_the_exact_gp_than_its_error_bars(count, is_off):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours = gpattr.explain(fixed(n_frequencies=count).fit(X, y), X)
    exact = gpattr.explain(GaussianProcess(KERNEL, noise_variance=0.1, optimize=False).fit(X, y), X)
    assert (np.mean(((ours.mean - exact.mean) / ours.std) ** 2) > 1) == is_off == bool(caught)


@pytest.mark.parametrize(
    "kernel",
    [KERNEL, Matern(1.5) + 0.5 * Periodic(period=[2, 3]) * KERNEL, (RationalQuadratic() + 1) ** 2],
    ids=repr,
)
def test_the_gradient_is_that_of_the_features_likelihood(kernel):
    model = fixed(kernel, optimize=True)
    target = Target(np.arange(len(y)), y)
    search = Problem.of(model, *checked_table(X), target, model.noise_variance).search()
    with Chunks(20, Progress(False, None)) as chunks:
        features = Features(10, X.mean(axis=0), np.random.default_rng(0), chunks)
        own = feature_search(search, search.starts[0], features, 2)
        start, is_free = own.starts[0], own.high > own.low
        steps = 1e-6 * np.eye(len(start))[is_free]
        expected = [(own.value(start + h) - own.value(start - h)) / 2e-6 for h in steps]
        assert_allclose(own.value_and_gradient(start)[1][is_free], expected, rtol=1e-5, atol=1e-5)
    moved = start + 0.3 * is_free
    assert_allclose(search.settings(without_factor(search, moved))[0](X), own.settings(moved)[0](X))


def ishigami(X):
    return np.sin(X[..., 0]) * (1 + 0.1 * X[..., 2] ** 4) + 7 * np.sin(X[..., 1]) ** 2


def sines(X):
    return np.sin(X * np.arange(1, 6)).sum(axis=-1)


def true_attributions(f, points, baseline):
    """By quadrature of complex-step slopes, and by every order of the features."""
    gap, axes = points - baseline, np.eye(len(baseline))
    nodes, weights = np.polynomial.legendre.leggauss(40)
    path = baseline + (nodes[:, None, None] + 1) / 2 * gap
    slopes = [weights / 2 @ f(path + 1e-30j * axis).imag / 1e-30 for axis in axes]
    shapley, orders = np.zeros_like(points), list(itertools.permutations(range(len(axes))))
    for order in map(list, orders):
        values = f(baseline + np.tri(len(axes) + 1, len(axes), -1)[:, None] @ axes[order] * gap)
        shapley[:, order] += np.diff(values, axis=0).T / len(orders)
    return {"integrated_gradients": gap * np.transpose(slopes), "shapley": shapley}


@pytest.mark.parametrize(
    ("f", "width", "low", "high"),
    [(ishigami, 3, -np.pi, np.pi), (sines, 5, -1, 1)],
)
def test_the_defaults_intervals_hold_true_attributions(f, width, low, high):
    rng = np.random.default_rng(0)
    X, points = (rng.uniform(low, high, size=(n, width)) for n in (300, 60))
    y = f(X) + 0.02 * f(X).std() * rng.normal(size=300)
    models = RandomFeatureGP().fit(X, y), by_likelihood(width=width).fit(X, y)
    for method, truth in true_attributions(f, points, X.mean(axis=0)).items():
        ends = (gpattr.explain(m, points, X.mean(axis=0), method=method).interval() for m in models)
        ours, exact = (np.mean((least <= truth) & (truth <= most)) for least, most in ends)
        # What the kernel itself misses is no fault of the features. One std of a share is 0.02.
        assert ours > min(0.9, exact - 0.02)


def test_a_large_table_without_noise_needs_no_more_frequencies():
    X = waves(4100)[0]
    kernel = SquaredExponential(100.0, 2e4)
    model = RandomFeatureGP(kernel, n_draws=4, noise_variance=1e-5, optimize=False)
    assert model.fit(X, X @ [1, 2]).frequencies_.shape[1] == 200
    mean, std = model.predict(POINTS, return_std=True)
    assert np.all(np.abs(mean - POINTS @ [1, 2]) < 1.96 * std)


def test_the_default_seed_gives_the_same_model_in_every_fit():
    first, same = (RandomFeatureGP(n_draws=2).fit(X, y).predict(POINTS, True) for _ in range(2))
    assert_array_equal(first, same)


def test_the_default_takes_more_frequencies_for_finer_detail():
    def f(X):
        return np.sin(6 * X[:, 0]) * np.cos(5 * X[:, 1])

    X, points = (waves(n, seed=n)[0] for n in (500, 200))
    y = f(X) + 0.05 * np.random.default_rng(0).normal(size=500)
    kernel = SquaredExponential(0.35)
    model = RandomFeatureGP(kernel, n_draws=6, noise_variance=0.05**2, optimize=False)
    assert model.fit(X, y).frequencies_.shape[1] > 200
    mean, std = model.predict(points, return_std=True)
    assert np.mean(np.abs(mean - f(points)) < 1.96 * std) > 0.9
    assert np.std(mean - f(points)) < 2 * 0.05


@pytest.mark.parametrize(
    "kernel",
    [KERNEL, Matern(1.5) + 0.5 * Periodic(period=[2, 3]) * KERNEL, (RationalQuadratic() + 1) ** 2],
    ids=repr,
)
def test_weighted_frequencies_give_the_exact_gps_attributions(kernel):
    options = {"noise_variance": np.linspace(0.05, 0.2, 80), "mean": "linear", "optimize": False}
    ours, exact = (
        gpattr.explain(kind(kernel, **options).fit(X, y), X, X.mean(axis=0))
        for kind in (RandomFeatureGP, GaussianProcess)
    )
    # The mean of 16 draws is off by a quarter of their spread, which is less than the std.
    assert np.sqrt(np.mean(((ours.mean - exact.mean) / exact.std) ** 2)) < 0.25
    # With 0.84 of the std, a 95% interval still holds 90%.
    assert 0.84 < np.median(ours.std / exact.std) < 1 / 0.84


@pytest.mark.parametrize(
    ("counts", "shape"),
    [
        ((None, None), (16, 200)),
        ((60, None), (16, 60)),
        ((None, 3), (3, 200)),
        ((None, 1), (1, 100)),
    ],
)
def test_counts_that_are_given_are_obeyed(counts, shape):
    model = RandomFeatureGP(n_frequencies=counts[0], n_draws=counts[1]).fit(X, y)
    assert model.frequencies_.shape == (*shape, 2)


def test_one_draw_is_a_plain_sample_of_the_spectrum():
    model = fixed(n_frequencies=None, random_state=7).fit(X, y)
    assert_array_equal(
        model.frequencies_[0], np.random.default_rng(7).normal(size=(100, 2)) / [1, 2]
    )


def test_draws_of_frequencies_do_not_pass_for_draws_of_hyperparameters():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["p", "q"] * 40})
    frame["twin"] = frame["b"] + 1e-3 * np.cos(np.arange(80))
    model = RandomFeatureGP(Matern([1, 1, 1], features=["a", "kind", "b"])).fit(frame, y)
    assert list(model.kernel_.features) == ["a", "kind", "b"]
    assert "error bars may be too narrow" in str(gpattr.explain(model, frame[:1], frame[1:2]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_frequencies": 0}, ValueError, "n_frequencies must be a whole number"),
        ({"n_draws": 1.5}, ValueError, "n_draws must be a whole number"),
        ({"random_state": "one"}, ValueError, "random_state must be"),
        ({"random_state": -1}, ValueError, "random_state must be"),
        ({"noise_variance": 0}, ValueError, "noise_variance must be positive"),
        ({"noise_variance": 1e-30, "n_frequencies": 99}, ValueError, "Raise noise_variance"),
        ({"kernel": KERNEL + Linear()}, gpattr.UnsupportedModelError, "spectrum.*Linear"),
        ({"n_frequencies": 10**7}, gpattr.TooLargeError, "GB.*Lower n_frequencies"),
        ({"n_draws": 10**12}, gpattr.TooLargeError, "GB.*n_draws"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        fixed(**options).fit(X, y)
