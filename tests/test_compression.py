"""The promise of `tol`: no mean or std moves by more than tol times the exact std."""

from functools import cache

import numpy as np
import pytest

import gpattr
from gpattr.kernels import (
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from tests.support import (
    INSTRUCTION_SETS,
    NATIVE_ROUTES,
    allow_far_baselines,
    assert_within,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = allow_far_baselines

TOLERANCES = (0.3, 1e-2, 1e-3, 1e-5, 1e-7)
X, Y = smooth_data(400, 2)
KERNELS = {
    "se": SquaredExponential([1.5, 3.0]),
    "matern 3/2": Matern(30.0, nu=1.5),
    "matern 5/2": Matern(12.0),
    "rq": RationalQuadratic(3.0, alpha=0.8),
    "polynomial": Polynomial(3),
    "periodic": Periodic(3.0, period=7.0),
    "sum": SquaredExponential(1.0, features=[0]) + Matern(5.0, features=[1]) + Linear(),
    "product": SquaredExponential(3.0) * Linear(offset=1.0),
}
SE = fixed_gp(KERNELS["se"], X, Y)


def probes(X, baseline=None):
    """Training rows, points among and far beyond them, and steps along single features."""
    centre = X.mean(axis=0) if baseline is None else baseline
    steps = smooth_data(24, X.shape[1], seed=9)[0] * X.std(axis=0)
    sizes = np.resize([1e-8, 0.01, 0.5, 1, 1, 2, 4, 30], (24, 1))
    return np.vstack([X[:8], centre + sizes * steps, centre + np.diag(X.std(axis=0)), centre])


def assert_promise(found, exact, tol):
    assert_within(found.mean, exact.mean, tol * exact.std)
    assert_within(found.std, exact.std, tol * exact.std)


def sweep(model, points, tolerances=TOLERANCES, route="native", **options):
    """Check the promise at each tolerance, and return the ranks."""
    exact, ranks = make_explainer(route, model, **options)(points), []
    for tol in tolerances:
        explainer = make_explainer(route, model, tol=tol, **options)
        assert_promise(explainer(points), exact, tol)
        ranks.append(explainer.rank)
    return ranks


@pytest.mark.parametrize("name", KERNELS)
def test_the_promise_holds_for_every_kernel(name):
    ranks = sweep(fixed_gp(KERNELS[name], X, Y, mean="linear"), probes(X))
    assert ranks == sorted(ranks) and ranks[0] < len(X) / 2


@pytest.mark.parametrize("noise", [10, 1e-2, 1e-4, 1e-6, 1e-8, np.geomspace(1e-5, 10, len(X))])
@pytest.mark.parametrize("target", [Y, np.sin(X[:, 0]), 1e4 * Y], ids=["noisy", "clean", "misfit"])
def test_the_promise_holds_at_every_noise_level(noise, target):
    sweep(fixed_gp(KERNELS["se"], X, target, noise), probes(X))


@pytest.mark.parametrize("route", ["reference", *NATIVE_ROUTES])
@pytest.mark.parametrize(
    "options",
    [
        {"baseline": X[0]},
        {"baseline": np.array([40.0, -25.0])},
        {"groups": {"both": [0, 1]}},
        {"background": X[:4]},
        {"uncertainty": "covariance"},
    ],
    ids=["training row", "far baseline", "groups", "background", "covariance"],
)
def test_the_promise_holds_with_every_option(options, route):
    ranks = sweep(SE, probes(X, options.get("baseline")), (1e-1, 1e-3), route, **options)
    assert max(ranks) < len(X) / 2


def test_the_promise_holds_for_a_mixture():
    waves = gpattr.RandomFeatureGP(n_frequencies=10, optimize=False, random_state=0).fit(X, Y)
    assert sweep([SE, fixed_gp(KERNELS["rq"], X, -Y), waves], probes(X))[0] < len(X) / 2
    sweep([SE, fixed_gp(Matern(0.3), X, Y)], probes(X))


@pytest.mark.parametrize("units", [1e-12, 1e12])
def test_units_time_stamps_and_repeated_rows_do_not_matter(units):
    rows = np.tile(X[:200], (2, 1)) * [3600, 1] + [1.7e9, 0]
    model = fixed_gp(SquaredExponential([5400, 3], units**2), rows, units * Y, 0.05 * units**2)
    assert sweep(model, probes(rows))[2] < 100


@pytest.mark.parametrize(
    ("file", "reading", "columns", "kernel", "noise"),
    [
        ("Folds5x2_pp.csv", ",", range(5), SquaredExponential([3.97, 13.9, 15.9, 25.3], 5), 0.06),
        ("Folds5x2_pp.csv", ",", range(5), Matern(15.0, 5), 0.06),
        ("real_estate_valuation.csv", ",", range(1, 8), SquaredExponential(8.0), 0.3),
        ("winequality-red.csv", ";", range(12), RationalQuadratic(3.0), 0.5),
    ],
)
def test_the_promise_holds_on_real_data(data_folder, file, reading, columns, kernel, noise):
    table = np.loadtxt(data_folder / file, delimiter=reading, skiprows=1, usecols=columns)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    rows, y = table[:1000, :-1], table[:1000, -1]
    points = np.vstack([probes(rows), table[-40:, :-1]])
    sweep(fixed_gp(kernel, rows, y, noise), points, (1e-1, 1e-3, 1e-5))


def test_means_alone_keep_the_promise():
    exact, explainer = gpattr.explain(SE, X), gpattr.Explainer(SE, tol=1e-3, uncertainty="none")
    assert explainer.rank < len(X) / 2
    assert_within(explainer(X).mean, exact.mean, 1e-3 * exact.std)


def test_a_model_without_a_std_stays_exact():
    model = fixed_gp(Matern(100.0, nu=0.5), X, Y)
    np.testing.assert_array_equal(*(gpattr.explain(model, X, tol=t).mean for t in (0.3, None)))


def test_a_compressed_model_saves_small_and_reloads_the_same(tmp_path):
    explainer = gpattr.Explainer(SE, tol=1e-3)
    gpattr.save(explainer.model, tmp_path / "small")
    gpattr.save(SE, tmp_path / "whole")
    assert (tmp_path / "small").stat().st_size < (tmp_path / "whole").stat().st_size / 10
    np.testing.assert_array_equal(
        gpattr.explain(gpattr.load(tmp_path / "small"), X).std, explainer(X).std
    )


@pytest.mark.parametrize("tol", [0, -1e-3, 1, np.nan, np.inf, "1e-3"])
def test_a_tolerance_outside_zero_and_one_is_refused(tol):
    with pytest.raises(ValueError, match="tol"):
        gpattr.Explainer(SE, tol=tol)


@cache
def full_rank(n_rows, noise=0.05, units=1.0):
    rows, y = smooth_data(n_rows, 8)
    return fixed_gp(SquaredExponential(2.0, units**2), rows, units * y, noise * units**2), rows


class TestSinglePrecision:
    @pytest.mark.parametrize("isa", NATIVE_ROUTES)
    @pytest.mark.parametrize("units", [1e-30, 1.0, 1e30])
    def test_at_full_rank_the_means_are_exact_and_the_stds_nearly(self, units, isa):
        model, rows = full_rank(150, units=units)
        explainer = make_explainer(isa, model, tol=1e-3)
        found, exact = explainer(probes(rows)), make_explainer(isa, model)(probes(rows))
        assert explainer.rank == 150
        np.testing.assert_array_equal(found.mean, exact.mean)
        assert_promise(found, exact, 1e-3)
        assert (np.abs(found.std - exact.std) > 1e-10 * exact.std).any(), "it was not used"

    @pytest.mark.parametrize("isa", NATIVE_ROUTES)
    @pytest.mark.parametrize("noise", [1, 1e-3, 1e-8])
    @pytest.mark.parametrize("level", ["variance", "covariance"])
    def test_points_that_it_would_fail_are_done_in_double(self, level, noise, isa):
        model, rows = full_rank(150, noise)
        # Between two training rows the data cancels nearly all of a whole change's variance.
        for groups in None, {"most": range(7)}, {"all": range(8)}:
            options = {"baseline": rows[9], "groups": groups, "uncertainty": level}
            sweep(model, probes(rows, rows[9]), np.geomspace(0.1, 1e-7, 7), isa, **options)

    @pytest.mark.native
    def test_every_remainder_of_rows_and_points(self):
        for n_rows in range(2, 101):
            model, rows = full_rank(n_rows)
            for isa in INSTRUCTION_SETS:
                sweep(model, rows[: n_rows % 11 + 1] + 0.3, [1e-4], isa)

    def test_blas_keeps_the_promise_on_a_large_model(self):
        model, rows = full_rank(2100)
        sweep(model, probes(rows), [1e-3, 1e-4])

    @pytest.mark.parametrize("isa", NATIVE_ROUTES)
    def test_random_features_and_linear_regression_keep_the_promise(self, isa):
        options = {"n_frequencies": 60, "n_draws": 2, "optimize": False, "random_state": 0}
        for noise in 0.1, 1e-7:
            waves = gpattr.RandomFeatureGP(KERNELS["se"], noise_variance=noise, **options)
            for model in waves, gpattr.BayesianLinearRegression(noise_variance=noise):
                sweep(model.fit(X, Y), probes(X), route=isa)
