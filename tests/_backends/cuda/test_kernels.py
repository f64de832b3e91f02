"""The CUDA kernels against the CPU, where the oracle has no case. Falling back is an error."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr._backends.cuda.source import module_source
from gpattr._backends.native._core import Kind
from gpattr.kernels import Linear, Matern, RationalQuadratic, SquaredExponential
from tests._rules.integrated_gradients.test_background import BACKGROUNDS, POINT, RADIAL
from tests.support.numerics import (
    allow_far_baselines,
    assert_same_posterior,
    assert_within,
    covariance_scale,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = [
    pytest.mark.cuda,
    allow_far_baselines,
    pytest.mark.filterwarnings("error::gpattr.SlowPathWarning"),
    pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning"),
]

(X, Y), POINTS = smooth_data(140, 3), smooth_data(9, 3, seed=1)[0]
SUM = Matern([1.0, 2.0], features=[2, 0]) + RationalQuadratic() + Linear(offset=1.0) + 0.5
GAUSSIANS = SquaredExponential([0.8, 2.0, 1.0]) + SquaredExponential(0.5, features=[1]) + 2.0


def regressor(*steps):
    return make_pipeline(*steps, GaussianProcessRegressor(alpha=0.1, optimizer=None))


GAUSSIAN_MODELS = {
    "sum of gaussians": fixed_gp(GAUSSIANS, X, Y, mean="linear"),
    "scaled, two outputs": regressor(StandardScaler()).fit(3 * X + 1, np.c_[Y, 1 - 2 * Y]),
    "mixture": [fixed_gp(SquaredExponential(length), X[:20], Y[:20]) for length in (1.0, 2.0)],
}
MODELS = GAUSSIAN_MODELS | {
    "sum": fixed_gp(SUM, X, Y),
    "after PCA": regressor(PCA(2)).fit(X, Y),
    "linear regression": gpattr.BayesianLinearRegression().fit(X, Y),
    "waves": gpattr.RandomFeatureGP(n_frequencies=9, n_draws=2, optimize=False).fit(X, Y),
}
OPTIONS = {
    "one baseline": {},
    "a baseline for each point": {"baseline": X[:9]},
    "groups over a weighted background": {
        "background": X[:5],
        "background_weights": [1, 2, 3, 4, 5],
        "groups": {"outer": [0, 2]},
    },
}


def assert_as_on_the_cpu(model, points, levels=("none", "variance", "covariance"), **options):
    for level in levels:
        expected, found = (
            make_explainer(route, model, uncertainty=level, **options)(points)
            for route in ("native", "cuda")
        )
        assert_same_posterior(found, expected, 1e-10)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", MODELS)
def test_integrated_gradients(name, options):
    assert_as_on_the_cpu(MODELS[name], POINTS, **OPTIONS[options])


def test_integrated_gradients_of_the_default_fit():
    table = pd.DataFrame({"a": X[:30, 0], "b": np.exp(2 * X[:30, 1]), "kind": ["p", "q", "r"] * 10})
    model = gpattr.GaussianProcess().fit(table, Y[:30] + (table["kind"] == "q"))
    assert_as_on_the_cpu(model, table[:3], ["variance"])


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", GAUSSIAN_MODELS)
def test_shapley_values(name, options):
    assert_as_on_the_cpu(MODELS[name], POINTS, method="shapley", **OPTIONS[options])


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
@pytest.mark.parametrize("n_features", [12, 13, 70])
def test_more_features_than_fit_in_registers(n_features, method):
    wide, y = smooth_data(12, n_features)
    model = fixed_gp(SquaredExponential(np.sqrt(n_features)), wide, y)
    assert_as_on_the_cpu(model, wide[:2] + 0.3, method=method, background=wide[2:4])


@pytest.mark.parametrize("name", RADIAL)
def test_the_prior_over_awkward_backgrounds(name):
    model = fixed_gp(RADIAL[name], X[:3], Y[:3], noise=1e6)
    for rows in BACKGROUNDS.values():
        expected, found = (
            make_explainer(route, model, background=rows, uncertainty="covariance")(
                POINT
            ).covariance
            for route in ("native", "cuda")
        )
        assert_within(found, expected, 1e-10 * covariance_scale(expected))


@given(st.sampled_from([*RADIAL]), st.floats(-12, 4), st.integers(0, 999))
def test_paths_of_any_length(name, size, seed):
    start, step = np.random.default_rng(seed).normal(size=(2, 3))
    assert_as_on_the_cpu(
        fixed_gp(RADIAL[name], X[:20], Y[:20]), start + step * 10**size, baseline=start
    )


def test_a_compressed_model_keeps_the_promise_of_tol():
    rows, y = smooth_data(400, 3)
    model = fixed_gp(SquaredExponential(6.0), rows, y)
    exact, explainer = gpattr.explain(model, POINTS), make_explainer("cuda", model, tol=1e-3)
    assert explainer.rank < 200
    for part in "mean", "std":
        assert_within(getattr(explainer(POINTS), part), getattr(exact, part), 1e-3 * exact.std)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
@pytest.mark.parametrize(
    "module",
    [
        ("layout",),
        ("gradients", Kind.SQUARED_EXPONENTIAL, 10),
        ("gradients", Kind.MATERN52, 0),
        ("gradients", Kind.FOURIER, 3),
        ("prior", Kind.POLYNOMIAL),
        ("prior", Kind.RATIONAL_QUADRATIC),
        ("shapley", 0, 4),
    ],
    ids=str,
)
def test_nvcc_compiles_it_without_a_warning(module, tmp_path):
    (source := tmp_path / "kernels.cu").write_text(module_source(*module))
    # Each KIND leaves some code unreachable or unused, which is how it is chosen.
    command = ["nvcc", "--ptx", "-Werror=all-warnings", "--diag-suppress=111,128,177", source]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert ".visible .entry" in (tmp_path / "kernels.ptx").read_text()
