"""`tol` on a model that fewer centres describe."""

import numpy as np
import pytest

import gpattr
from gpattr._adapters import to_posterior
from gpattr.kernels import (
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from tests.support.numerics import (
    NATIVE_ROUTES,
    allow_far_baselines,
    assert_within,
    fixed_gp,
    smooth_data,
)
from tests.support.tolerance import TOLERANCES, probes, sweep

pytestmark = allow_far_baselines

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


def assert_compressed_down_to(tightest, model, points, tolerances=TOLERANCES):
    """The promise holds at the loosest, the tightest and the next, which rounding may bar."""
    last = tolerances.index(tightest)
    tried = sorted({tolerances[0], *tolerances[last : last + 2]}, reverse=True)
    ranks = sweep(model, points, tried, baseline="mean")
    assert ranks == sorted(ranks)
    whole = gpattr.Explainer(model, "mean").rank
    assert ranks[tried.index(tightest)] < 0.7 * whole, "nothing was compressed"


@pytest.mark.parametrize("name", KERNELS)
def test_the_promise_holds_for_every_kernel(name):
    tightest = {"matern 3/2": 0.3, "matern 5/2": 1e-2, "polynomial": 1e-3, "sum": 1e-3}
    model = fixed_gp(KERNELS[name], X, Y, mean="linear")
    assert_compressed_down_to(tightest.get(name, 1e-5), model, probes(X))


TARGETS = {"noisy": Y, "clean": np.sin(X[:, 0]), "misfit": 1e4 * Y}
ROW_NOISE = np.geomspace(1e-5, 10, len(X))


@pytest.mark.parametrize(
    ("noise", "target", "tightest"),
    [
        *[(10, "noisy", 1e-5), (10, "misfit", 1e-3)],
        *[(1e-2, "noisy", 1e-3), (1e-2, "misfit", 0.3), (1e-4, "clean", 1e-3)],
        *[(1e-6, "noisy", 0.3), (1e-6, "clean", 1e-2), (1e-8, "clean", 0.3)],
        *[(ROW_NOISE, "noisy", 1e-2), (ROW_NOISE, "clean", 1e-3)],
    ],
)
def test_the_promise_holds_at_every_noise_level(noise, target, tightest):
    model = fixed_gp(KERNELS["se"], X, TARGETS[target], noise)
    assert_compressed_down_to(tightest, model, probes(X))


@pytest.mark.parametrize(
    ("noise", "target"),
    [(1e-8, "noisy"), (1e-4, "misfit"), (ROW_NOISE, "misfit")],
)
def test_weights_too_large_for_the_bound_keep_every_row(noise, target):
    model = fixed_gp(KERNELS["se"], X, TARGETS[target], noise)
    assert sweep(model, probes(X), [1e-2], baseline="mean") == [len(X)]


@pytest.mark.native
@pytest.mark.parametrize(
    "options",
    [
        {"baseline": X[0]},
        {"baseline": np.array([40.0, -25.0])},
        {"groups": {"both": [0, 1]}},
        {"background": X[:4]},
    ],
    ids=["training row", "far baseline", "groups", "background"],
)
def test_the_promise_holds_with_every_option(options):
    ranks = sweep(SE, probes(X, options.get("baseline")), (1e-1, 1e-3), **options)
    assert max(ranks) < len(X) / 2


@pytest.mark.parametrize("route", ["reference", *NATIVE_ROUTES])
def test_the_promise_holds_for_covariances_on_every_route(route):
    assert max(sweep(SE, probes(X), (1e-1, 1e-3), route, uncertainty="covariance")) < len(X) / 2


@pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")
def test_the_promise_holds_for_a_mixture():
    waves = gpattr.RandomFeatureGP(n_frequencies=10, n_draws=1, optimize=False).fit(X, Y)
    assert (
        sweep([SE, fixed_gp(KERNELS["rq"], X, -Y), waves], probes(X), [0.3, 1e-3])[0] < len(X) / 2
    )
    partly = [SE, fixed_gp(Matern(0.3), X, Y)]
    sweep(partly, probes(X), [0.3, 1e-3], baseline="mean")
    first, second = to_posterior(gpattr.Explainer(partly, "mean", tol=1e-3).model).components
    assert first.basis.size < len(X) / 2 and second.basis.size == len(X)


@pytest.mark.parametrize("units", [1e-12, 1e12])
def test_units_time_stamps_and_repeated_rows_do_not_matter(units):
    rows = np.tile(X[:200], (2, 1)) * [3600, 1] + [1.7e9, 0]
    model = fixed_gp(SquaredExponential([5400, 3], units**2), rows, units * Y, 0.05 * units**2)
    assert sweep(model, probes(rows))[2] < 100


@pytest.mark.parametrize(
    ("file", "reading", "columns", "kernel", "noise", "tightest"),
    [
        (
            "Folds5x2_pp.csv",
            ",",
            range(5),
            SquaredExponential([3.97, 13.9, 15.9, 25.3], 5),
            0.06,
            1e-3,
        ),
        ("Folds5x2_pp.csv", ",", range(5), Matern(15.0, 5), 0.06, 0.1),
        ("real_estate_valuation.csv", ",", range(1, 8), SquaredExponential(8.0), 0.3, 1e-3),
        ("winequality-red.csv", ";", range(12), RationalQuadratic(15.0), 0.5, 0.1),
    ],
)
def test_the_promise_holds_on_real_data(
    data_folder, file, reading, columns, kernel, noise, tightest
):
    table = np.loadtxt(data_folder / file, delimiter=reading, skiprows=1, usecols=columns)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    rows, y = table[:1000, :-1], table[:1000, -1]
    points = np.vstack([probes(rows), table[-40:, :-1]])
    assert_compressed_down_to(
        tightest, fixed_gp(kernel, rows, y, noise), points, (1e-1, 1e-3, 1e-5)
    )


def test_means_alone_keep_the_promise():
    exact, explainer = gpattr.explain(SE, X), gpattr.Explainer(SE, tol=1e-3, uncertainty="none")
    assert explainer.rank < len(X) / 2
    assert_within(explainer(X).mean, exact.mean, 1e-3 * exact.std)


def test_a_model_without_a_std_stays_exact():
    model = fixed_gp(Matern(100.0, nu=0.5), X, Y)
    with pytest.warns(gpattr.SlowPathWarning, match="needs the error bars"):
        loose = gpattr.explain(model, X[:20], tol=0.3).mean
    np.testing.assert_array_equal(loose, gpattr.explain(model, X[:20]).mean)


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
