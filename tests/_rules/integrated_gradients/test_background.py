"""Averages over a set of baselines. test_oracle.py holds some to mpmath."""

import numpy as np
import pytest

import gpattr
from gpattr.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from tests.support.numerics import (
    BACKENDS_AND_CUDA,
    INSTRUCTION_SETS,
    allow_far_baselines,
    assert_same_posterior,
    assert_within,
    covariance_scale,
    fixed_gp,
    make_explainer,
    posterior_covariance,
    smooth_data,
)

pytestmark = allow_far_baselines

X, Y = smooth_data(20, 3)
LENGTHS = [0.8, 1.9, 1.2]
RADIAL = {
    "se": SquaredExponential(LENGTHS, 1.7),
    "matern 3/2": Matern(LENGTHS, nu=1.5),
    "matern 5/2": Matern(LENGTHS),
    "rq": RationalQuadratic(LENGTHS, alpha=0.8),
    "rq, tiny alpha": RationalQuadratic(LENGTHS, alpha=1e-3),
    "rq, huge alpha": RationalQuadratic(LENGTHS, alpha=1e6),
    "subsets": Matern(0.7, nu=1.5, features=[1]) + SquaredExponential(0.9, features=[2, 0]),
}
MODELS = {name: fixed_gp(kernel, X, Y, mean="linear") for name, kernel in RADIAL.items()} | {
    "expression": fixed_gp(RADIAL["se"] * Periodic(2.0, period=5.0, features=[0]) + Linear(), X, Y),
    "linear regression": gpattr.BayesianLinearRegression().fit(X, Y),
    "marginalised": gpattr.RandomFeatureGP(n_frequencies=9, n_draws=3, optimize=False).fit(X, Y),
}
POINT, STEP = np.array([0.5, -0.25, 1.0]), smooth_data(5, 3, seed=1)[0]
BACKGROUNDS = {
    "training rows": X[:5],
    "with the point and repeats": np.array([X[0], POINT, X[0], X[1], POINT]),
    "on one line": POINT + np.outer([-2, -0.5, 1, 1 + 1e-9, 3], STEP[0]),
    "one feature apart": POINT + np.outer([-2, 0.3, 9], [0, 1, 0]),
    "very near": POINT + 1e-9 * STEP,
    "near and far": POINT + STEP * [[1e-11], [1e-4], [1], [30], [1e3]],
    "far": POINT + 300 * STEP,
    "far and together": POINT + 200 * STEP[0] + STEP,
}


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *((name, "reference") for name in MODELS),
        *(pytest.param(name, "native", marks=pytest.mark.native) for name in MODELS),
        # An expression has no GPU code, so it would only repeat the native case.
        *(pytest.param(n, "cuda", marks=pytest.mark.cuda) for n in MODELS if n != "expression"),
    ],
)
def test_attributions_sum_to_the_prediction_minus_the_backgrounds_mean(name, backend):
    model, background, points = MODELS[name], X[:3], np.array([POINT, X[1]])
    result = make_explainer(backend, model, background=background, uncertainty="covariance")(points)
    base = model.predict(background).mean()
    assert_within(result.base_value, base, 1e-12)
    assert_within(result.mean.sum(axis=1), model.predict(points) - base, 1e-11)
    change = np.c_[np.eye(2), np.full((2, 3), -1 / 3)]
    expected = change @ posterior_covariance(model, np.vstack([points, background])) @ change.T
    assert_within(result.covariance.sum(axis=(1, 2)), expected.diagonal(), 1e-10)
    np.testing.assert_array_equal(result.baseline, background)


@pytest.mark.parametrize("name", MODELS)
def test_it_is_the_average_of_correlated_single_baselines(name):
    background, single = X[:4], gpattr.Explainer(MODELS[name])
    result = gpattr.explain(MODELS[name], [POINT], background=background, uncertainty="covariance")
    paths = {"X": np.tile(POINT, (4, 1)), "baseline": background}
    assert_within(result.mean[0], single(**paths).mean.mean(axis=0), 1e-12)
    assert_within(result.covariance[0], single.joint_covariance(**paths).mean(axis=(0, 2)), 1e-10)


@pytest.mark.native
@pytest.mark.parametrize("rows", BACKGROUNDS)
@pytest.mark.parametrize("name", RADIAL)
def test_the_native_prior_matches_the_reference_on_awkward_backgrounds(name, rows):
    # Under this much noise the covariance is the prior's, which is what differs from one baseline.
    model, options = fixed_gp(RADIAL[name], X, Y, noise=1e6), {"background": BACKGROUNDS[rows]}
    expected = make_explainer("reference", model, uncertainty="covariance", **options)([POINT])
    bound = 1e-10 * covariance_scale(expected.covariance)
    for isa in INSTRUCTION_SETS:
        full = make_explainer(isa, model, uncertainty="covariance", **options)([POINT])
        assert_within(full.covariance, expected.covariance, bound)
        alone = make_explainer(isa, model, **options)([POINT])
        assert_within(alone.variance, expected.variance, 1e-10 * expected.variance)


@pytest.mark.native
@pytest.mark.parametrize("size", [*range(1, 19), 31, 32, 33, 67])
def test_every_remainder_of_background_rows(size):
    options = {"background": smooth_data(size, 3, seed=2)[0], "uncertainty": "covariance"}
    expected = make_explainer("reference", MODELS["se"], **options)(X[:2])
    for isa in INSTRUCTION_SETS:
        assert_same_posterior(make_explainer(isa, MODELS["se"], **options)(X[:2]), expected, 1e-10)


@pytest.mark.parametrize("backend", BACKENDS_AND_CUDA)
@pytest.mark.parametrize("name", ["se", "matern 3/2", "subsets", "marginalised"])
def test_copies_of_one_row_are_that_baseline(name, backend):
    one, copies = (
        make_explainer(backend, MODELS[name], uncertainty="covariance", **start)(X[:6])
        for start in ({"baseline": X[0]}, {"background": X[[0] * 5]})
    )
    assert_same_posterior(copies, one, 1e-10)


def test_a_kernel_without_variance_still_gives_the_averaged_means():
    model = fixed_gp(Matern(nu=0.5), X, Y)
    each = [gpattr.explain(model, X[:4], row).mean for row in X[2:7]]
    assert_within(gpattr.explain(model, X[:4], background=X[2:7]).mean, np.mean(each, 0), 1e-12)


def test_the_largest_background_is_complete_and_a_larger_one_is_refused():
    model, rows = MODELS["se"], smooth_data(1001, 3, seed=3)[0]
    result = gpattr.explain(model, [POINT], background=rows[1:], groups={"all": [0, 1, 2]})
    change = np.r_[1, np.full(1000, -1e-3)]
    expected = change @ posterior_covariance(model, np.vstack([POINT, rows[1:]])) @ change
    assert_within(result.variance, expected, 1e-10)
    with pytest.raises(ValueError, match="1,000"):
        gpattr.Explainer(model, background=rows)
