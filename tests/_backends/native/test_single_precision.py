"""`tol` on a model that stays whole."""

from functools import cache

import numpy as np
import pytest

import gpattr
from gpattr._backends.native import packed_factor
from gpattr.kernels import Matern, RationalQuadratic, SquaredExponential
from tests.support.numerics import (
    INSTRUCTION_SETS,
    NATIVE_ROUTES,
    allow_far_baselines,
    assert_within,
    fixed_gp,
    make_explainer,
    smooth_data,
)
from tests.support.tolerance import assert_promise, probes, sweep

pytestmark = allow_far_baselines

X, Y = smooth_data(400, 2)


@cache
def full_rank(n_rows, noise=0.05, units=1.0):
    rows, y = smooth_data(n_rows, 8)
    return fixed_gp(SquaredExponential(2.0, units**2), rows, units * y, noise * units**2), rows


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("units", [1e-30, 1.0, 1e30])
def test_at_full_rank_it_is_used_in_any_units(units, isa):
    model, rows = full_rank(150, units=units)
    explainer = make_explainer(isa, model, tol=1e-3)
    found, exact = explainer(probes(rows)), make_explainer(isa, model)(probes(rows))
    assert explainer.rank == 150
    assert_promise(found, exact, 1e-3)
    assert (np.abs(found.std - exact.std) > 1e-10 * exact.std).any(), "it was not used"


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("noise", [1, 1e-3, 1e-8])
@pytest.mark.parametrize("level", ["variance", "covariance"])
def test_points_that_it_would_fail_are_done_in_double(level, noise, isa):
    model, rows = full_rank(150, noise)
    # Between two training rows the data cancels nearly all of a whole change's variance.
    for groups in None, {"most": range(7)}, {"all": range(8)}:
        options = {"baseline": rows[9], "groups": groups, "uncertainty": level}
        sweep(model, probes(rows, rows[9]), np.geomspace(0.1, 1e-7, 4), isa, **options)


@pytest.mark.native
def test_every_remainder_of_rows_and_points():
    # A panel of the factor has up to 48 rows in single precision.
    for n_rows in *range(2, 51), 96, 97:
        model, rows = full_rank(n_rows)
        for isa in INSTRUCTION_SETS:
            sweep(model, rows[: n_rows % 11 + 1] + 0.3, [1e-4], isa)


def test_blas_keeps_the_promise_on_a_model_too_large_to_pack(monkeypatch):
    monkeypatch.setattr(packed_factor, "MOST_PACKED", 100)
    model, rows = full_rank(600)
    assert sweep(model, probes(rows), [1e-3, 1e-4]) == [600, 600]


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
def test_random_features_and_linear_regression_keep_the_promise(isa):
    options = {"n_frequencies": 60, "n_draws": 2, "optimize": False, "random_state": 0}
    for noise in 0.1, 1e-7:
        waves = gpattr.RandomFeatureGP(
            SquaredExponential([1.5, 3.0]), noise_variance=noise, **options
        )
        for model in waves, gpattr.BayesianLinearRegression(noise_variance=noise):
            sweep(model.fit(X, Y), probes(X), route=isa)


ROUGH = {
    "Matérn 3/2": lambda length: Matern(length, nu=1.5),
    "Matérn 5/2": Matern,
    "rational quadratic": lambda length: RationalQuadratic(length, alpha=3.0),
    "a sum": lambda length: Matern(length) + SquaredExponential(2 * length, features=[0, 1]),
}


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("length", [0.5, 3.0, 50.0])
@pytest.mark.parametrize("name", ROUGH)
def test_shapley_values_of_a_rough_kernel_use_a_short_mixture(name, length, isa):
    rows, y = smooth_data(40, 8)
    model, options = fixed_gp(ROUGH[name](length), rows, y), {"background": rows[:2]}
    sweep(model, probes(rows, rows[0]), [0.1, 1e-3, 1e-4], isa, method="shapley", **options)
    found, exact = (
        make_explainer(isa, model, method="shapley", tol=tol, **options)(rows[2:])
        for tol in (0.01, None)
    )
    assert (np.abs(found.mean - exact.mean) > 1e-10 * exact.std).any(), "it was not used"


@pytest.mark.parametrize(
    "kernel", [Matern(), Matern(nu=1.5), RationalQuadratic(alpha=3.0)], ids=repr
)
def test_a_short_mixture_is_as_accurate_as_single_precision(kernel):
    (rates, weights), r = kernel._short_mixture, np.geomspace(1e-3, 1e3, 500)
    fall = 1 - kernel(r[:, None], [[0.0]])[:, 0]
    assert_within(-np.expm1(-np.outer(r**2, rates)) @ weights, fall, 1e-7 * fall + 3e-10)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"uncertainty": "none"}, "needs the error bars"),
        ({"tol": 1e-9}, "too coarse"),
        ({"backend": "reference"}, "not available"),
    ],
)
def test_a_tol_that_saves_no_time_says_so(options, cause):
    model, rows = full_rank(150)
    with pytest.warns(gpattr.SlowPathWarning, match=f"or no time.*{cause}"):
        found = gpattr.explain(model, rows[:3], **{"tol": 1e-2} | options)
    exact = gpattr.explain(model, rows[:3], **options | {"tol": None})
    np.testing.assert_array_equal(found.mean, exact.mean)
