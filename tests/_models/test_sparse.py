"""SparseGP, against Titsias's formulas in dense matrices and against the exact GP."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import gpattr
from gpattr import GaussianProcess, SparseGP
from gpattr._models.fitting import low_rank, pivots
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.likelihood import Data
from gpattr._models.fitting.selection import select
from gpattr._models.fitting.sparse_bound import SparseBound
from gpattr._support.progress import Progress
from gpattr.kernels import Linear, Matern, SquaredExponential
from tests.conformance.models import KERNELS
from tests.support.regression import LENGTHS, POINTS, ROW_NOISE, X, by_likelihood, fixed, problem, y

KERNEL = SquaredExponential(LENGTHS, 1.5)


def sparse(kernel=KERNEL, **options):
    defaults = {"n_inducing": 12, "noise_variance": 0.05, "optimize": False}
    return SparseGP(kernel, **defaults | options)


def searched(width=3, **options):
    """At the peak of the bound, for an ARD squared exponential."""
    return SparseGP(SquaredExponential(np.ones(width)), **options)


def titsias(k, Z, noise, n_columns):
    """The mean and covariance at POINTS, and the bound."""

    def q(A, B):
        return k(A, Z) @ np.linalg.solve(k(Z), k(Z, B))

    H, H_points = (np.column_stack([np.ones(len(A)), A])[:, :n_columns] for A in (X, POINTS))
    G = q(X, X) + noise * np.eye(len(X))
    beta = np.linalg.solve(H.T @ np.linalg.solve(G, H), H.T @ np.linalg.solve(G, y))
    gain = np.linalg.solve(G, q(X, POINTS)).T
    trace = np.sum(np.diag(k(X) - q(X, X)) / noise)
    bound = multivariate_normal(H @ beta, G).logpdf(y) - trace / 2
    return H_points @ beta + gain @ (y - H @ beta), k(POINTS) - gain @ q(X, POINTS), bound


@pytest.mark.parametrize(("mean", "n_columns"), [("zero", 0), ("constant", 1), ("linear", 4)])
@pytest.mark.parametrize("noise", [0.05, ROW_NOISE], ids=["one", "each row"])
@pytest.mark.parametrize("kernel", [KERNEL, Matern(2.0, nu=0.5) * Linear(offset=1.0)], ids=repr)
def test_it_is_the_variational_posterior_with_the_full_prior(kernel, mean, n_columns, noise):
    model = sparse(kernel, mean=mean, noise_variance=noise).fit(X, y)
    Z = model.inducing_points_
    assert len(np.unique(Z, axis=0)) == 12 and all((z == X).all(axis=1).any() for z in Z)
    expected, covariance, bound = titsias(kernel, Z, noise, n_columns)
    # The jitter of 1e-11 is magnified by the condition of K_zz.
    assert_allclose(model.predict(POINTS), expected, rtol=1e-7)
    assert_allclose(model.predict(POINTS, return_cov=True)[1], covariance, atol=1e-7)
    assert model.log_marginal_likelihood_ == pytest.approx(bound, rel=1e-8)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("kept", [0, 10**6], ids=["rows formed again", "rows kept"])
def test_the_gradient_is_that_of_the_bound(name, kept, monkeypatch):
    monkeypatch.setattr(low_rank, "_KEPT_VALUES", kept)
    kernel, data = KERNELS[name]._bind(list("abc")), Data(X, y, np.c_[np.ones(60), X[:, 0]])
    start = np.log(np.append(kernel._parameters(), 0.2))
    with Chunks(4, Progress(False, None)) as chunks:

        def bound(logs):
            values = np.exp(logs)
            return SparseBound(
                X[:4], chunks, kernel._with_parameters(values[:-1]), values[-1], data
            )

        steps = 1e-5 * np.eye(len(start))
        expected = [(bound(start + h).value - bound(start - h).value) / 2e-5 for h in steps]
        assert_allclose(bound(start).gradient(), expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("noise", [0.05, ROW_NOISE], ids=["one", "each row"])
def test_each_point_selected_raises_the_bound_the_most(noise):
    expected = []
    for _ in range(8):
        bounds = {
            j: titsias(KERNEL, X[[*expected, j]], noise, 0)[2]
            for j in range(16)
            if j not in expected
        }
        expected.append(max(bounds, key=bounds.get))
    with Chunks(16, Progress(False, None)) as chunks:
        assert_array_equal(select(KERNEL, noise, Data(X, y, X[:, :0]), X[:16], 8, chunks), expected)


@pytest.mark.parametrize("options", [{}, {"mean": "linear"}, {"noise_variance": ROW_NOISE}])
def test_with_every_row_inducing_it_is_the_exact_gp(options):
    models = searched(n_inducing=60, **options), by_likelihood(**options)
    ours, exact = (gpattr.explain(model.fit(X, y), POINTS) for model in models)
    assert_array_equal([ours.mean, ours.std], [exact.mean, exact.std])


def test_with_every_row_inducing_the_default_fit_is_the_exact_gps():
    ours, exact = (kind().fit(X[:30], y[:30]) for kind in (SparseGP, GaussianProcess))
    assert_array_equal(ours.predict(POINTS, True), exact.predict(POINTS, True))


@settings(max_examples=25)
@given(st.integers(1, 59), st.floats(0.3, 30), st.floats(1e-4, 1), st.integers(0, 99))
def test_the_bound_is_below_the_likelihood(count, lengthscale, noise, seed):
    kernel = SquaredExponential(lengthscale)
    model = sparse(kernel, n_inducing=count, noise_variance=noise, random_state=seed).fit(X, y)
    exact = fixed(kernel, noise).fit(X, y).log_marginal_likelihood_
    assert model.log_marginal_likelihood_ <= exact + 1e-8 * abs(exact)


def curve(n, seed=0, turns=1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    return X, np.sin(2 * turns * X[:, 0]) + 0.3 * X[:, 1] + 0.2 * rng.normal(size=n)


def test_with_enough_points_it_stops_at_the_exact_gps_fit_and_attributions():
    X, y = curve(600)
    model, exact = searched(2, n_inducing=300).fit(X, y), by_likelihood(width=2).fit(X, y)
    assert len(model.inducing_points_) < 100
    assert model.log_marginal_likelihood_ == pytest.approx(exact.log_marginal_likelihood_, abs=0.2)
    same = fixed(model.kernel_, model.noise_variance_).fit(X, y)
    ours, expected = (gpattr.explain(m, X[:50]) for m in (model, same))
    assert np.all(np.abs([ours.mean - expected.mean, ours.std - expected.std]) < 0.01 * ours.std)


def test_detail_that_the_first_stage_cannot_follow_is_found(monkeypatch):
    monkeypatch.setattr("gpattr._models.sparse._COARSE_COUNT", 50)
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1, (1000, 1))
    model = searched(1, n_inducing=100).fit(t, np.sin(170 * t[:, 0]) + 0.1 * rng.normal(size=1000))
    assert model.noise_variance_ == pytest.approx(0.01, rel=0.15)


def test_an_effect_that_only_all_rows_show_is_found():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(70_000, 3))
    y = np.sin(X[:, 0]) + 0.012 * X[:, 1] + 0.5 * rng.normal(size=len(X))
    model = searched(n_inducing=60).fit(X, y)
    result = gpattr.explain(model, [[0.5, 1.0, 1.0]], np.zeros(3))
    assert np.all(np.abs(result.mean - [np.sin(0.5), 0.012, 0]) < 3 * result.std + 1e-3)
    assert result.mean[0, 1] > 2 * result.std[0, 1]


def test_units_do_not_change_the_model():
    X, y = curve(400)
    raw, scaled = searched(2, n_inducing=30).fit(X, y), searched(2, n_inducing=30)
    scaled.fit(X * [1e6, 1e-4] + [1.7e9, 0], 1e3 * y)
    mean, std = raw.predict(X, return_std=True)
    assert np.all(np.abs(scaled.predict(X * [1e6, 1e-4] + [1.7e9, 0]) / 1e3 - mean) < 0.05 * std)


def test_a_table_with_categories_repeats_and_a_mean_of_ones_own():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.integers(0, 3, 600), "site": ["north", "south"] * 300})
    truth = frame["dose"] ** 2 + 2.0 * (frame["site"] == "south")
    mean = (lambda X: X[:, 0], lambda X: np.eye(3)[[0] * len(X)])
    model = searched(2, n_inducing=50, mean=mean).fit(frame, truth + 0.1 * rng.normal(size=600))
    assert len(model.inducing_points_) == 6
    assert_allclose(model.predict(frame), truth, atol=0.04)


def test_rows_without_noise_are_interpolated(monkeypatch):
    monkeypatch.setattr(pivots, "_FACTOR_VALUES", 0)
    X, y = problem(2000)
    noise = np.where(np.arange(2000) % 400, 0.04, 0)
    model = sparse(noise_variance=noise, n_inducing=20).fit(X, y)
    mean, std = model.predict(X[::400], return_std=True)
    assert_allclose(mean, y[::400], atol=1e-3)
    assert std.max() < 1e-3 and np.array_equal(model.noise_variance_, noise)


def test_the_seed_decides_the_points_and_the_threads_decide_nothing(monkeypatch):
    X, y = problem(6500)  # Three chunks, so that the order of their sum matters.

    def fit(seed, threads):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        with threadpool_limits(threads):
            return searched(n_inducing=40, random_state=seed).fit(X, y)

    first, same, other = fit(1, 1), fit(1, 3), fit(2, 1)
    assert_array_equal(first.predict(POINTS, True), same.predict(POINTS, True))
    assert not np.array_equal(first.inducing_points_, other.inducing_points_)
    assert first.noise_variance_ == other.noise_variance_


def test_memory_does_not_grow_with_rows_times_points(monkeypatch):
    monkeypatch.setattr(pivots, "_FACTOR_VALUES", 10**5)
    monkeypatch.setattr(low_rank, "_KEPT_VALUES", 10**5)
    X, y = problem(100_000)
    tracemalloc.start()
    sparse(n_inducing=100).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # K_xz at once would take 80 MB.
    assert peak < 16e6


def test_no_evaluation_waits_for_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        searched(n_inducing=15).fit(X, y)
        assert not any(type(found) is low_rank.LowRank for found in gc.get_objects())
    finally:
        gc.enable()


def test_it_shows_progress_clones_and_saves(tmp_path, capsys):
    model = clone(SparseGP(n_inducing=15, random_state=3)).fit(X, y, progress=True)
    assert " rows" in capsys.readouterr().err
    gpattr.save(model, tmp_path / "model")
    loaded = gpattr.load(tmp_path / "model")
    assert repr(loaded) == "SparseGP(n_inducing=15, random_state=3)"
    assert_array_equal(loaded.inducing_points_, model.inducing_points_)
    assert_array_equal(gpattr.explain(loaded, X).std, gpattr.explain(model, X).std)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_inducing": 0}, ValueError, "n_inducing must be a whole number"),
        ({"random_state": "one"}, ValueError, "random_state must be"),
        ({"noise_variance": 0}, ValueError, "0 for 60 rows.*raise n_inducing"),
        ({"kernel": Linear(offset=-9.0)}, ValueError, "kernel is positive definite"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        sparse(**options).fit(X, y)


def test_too_many_points_for_memory_are_refused_at_once():
    with pytest.raises(gpattr.TooLargeError, match=r"GB.*Lower n_inducing"):
        SparseGP(n_inducing=10**6).fit(np.zeros((2 * 10**6, 1)), np.zeros(2 * 10**6))
