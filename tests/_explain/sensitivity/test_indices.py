"""Indices against closed forms, SciPy and enumeration."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures
from sklearn.svm import SVR

import gpattr
from benchmarks.functions import ishigami
from gpattr._explain.sensitivity import measure, sampling
from gpattr._posterior import (
    Component,
    CustomMean,
    Encoding,
    Factor,
    KernelBasis,
    Mixture,
    Posterior,
)
from gpattr.kernels import Constant, Matern
from tests.support.indices import KINDS, assert_indices, indices_of, linear_normal, on_grid
from tests.support.numerics import fixed_gp, smooth_data
from tests.support.sklearn_models import gp

RANGES = dict.fromkeys(range(3), (-np.pi, np.pi))
#: Ishigami's closed forms.
TRUTH = {
    "first_order": [0.3139, 0.4424, 0],
    "total": [0.5576, 0.4424, 0.2437],
    "shapley": [0.4357, 0.4424, 0.1218],
    "variance": 13.8446,
}
X, Y = smooth_data(40, 3)


def exactly(function, width):
    """A model whose prediction is this function, without a posterior. No test reads its slopes."""
    nothing = KernelBasis(Constant(0.0), np.zeros((0, width)))
    component = Component(nothing, np.zeros(0), mean=CustomMean(function, None))
    return Posterior((Mixture.of(component),), Encoding.numeric(width), None)


def indices(model, *arguments, groups=None, method="integrated_gradients", **options):
    explainer = gpattr.Explainer(model, groups=groups, method=method)
    return explainer.sensitivity(*arguments, n_draws=40, **options)


def test_ishigami_has_its_known_indices():
    result = indices(exactly(ishigami, 3), RANGES)
    assert_indices(result, TRUTH, 0.001, "mean")
    assert_allclose(result.pairs.mean, [[0, 0, 0.2437], [0, 0, 0], [0.2437, 0, 0]], atol=0.001)


def test_the_g_function_has_its_known_indices():
    a = np.array([0, 0, 1, 4.5, 9, 99])
    parts = 1 / 3 / (1 + a) ** 2
    model = exactly(lambda Z: np.prod((abs(4 * Z - 2) + a) / (1 + a), axis=-1), 6)
    expected = indices_of(lambda u: np.prod(1 + parts[list(u)]) - 1, 6)
    assert_indices(indices(model, dict.fromkeys(range(6), (0, 1))), expected)


def test_a_function_that_no_expansion_follows_is_still_right():
    model = exactly(lambda Z: np.sin(150 * Z[:, 0]) * (1 + np.sin(170 * Z[:, 1])) + Z[:, 2], 3)
    parts = {(0,): 0.5, (0, 1): 0.25, (2,): np.pi**2 / 3}
    expected = indices_of(lambda u: sum(v for own, v in parts.items() if set(own) <= set(u)), 3)
    assert_indices(indices(model, RANGES), expected)


def test_a_rare_peak_is_not_missed():
    model = exactly(lambda Z: 2 * np.exp(-50 * (Z[:, :2] ** 2).sum(axis=1)) + Z[:, 2] / 2, 3)
    mean, square = np.sqrt(np.pi / 50) / 2, np.sqrt(np.pi / 100) / 2

    def game(u):
        known = len({0, 1} & set(u))
        return 4 * (square**known * mean ** (4 - 2 * known) - mean**4) + (2 in u) / 12

    assert_indices(indices(model, dict.fromkeys(range(3), (-1, 1))), indices_of(game, 3))


def test_the_default_fit_holds_the_truth_and_its_sampling_error_is_small():
    runs = np.pi * (2 * stats.qmc.LatinHypercube(3, seed=0).random(70) - 1)
    explainer = gpattr.Explainer(gpattr.GaussianProcess().fit(runs, ishigami(runs)))
    first, second = (explainer.sensitivity(RANGES, random_state=seed) for seed in (0, 1))
    for kind in KINDS:
        own = getattr(first, kind)
        (low, high), tolerance = own.interval(), np.maximum(own.std / 5, 0.001)
        assert (low - 0.005 < TRUTH[kind]).all() and (TRUTH[kind] < high + 0.005).all()
        assert (abs(own.mean - getattr(second, kind).mean) < 2 * tolerance).all()
        assert (own.sampling_error < tolerance).all() and own.draws.min() >= 0
    assert_allclose(first.shapley.draws.sum(axis=1), 1)
    assert first.total.rank_probability[2, 2] > 0.95


def by_scipy(predict, inputs):
    found = stats.sobol_indices(func=lambda x: predict(x.T), n=2**15, dists=inputs, random_state=0)
    return found.first_order, found.total_order


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
@pytest.mark.parametrize(
    "model",
    [
        SVR(C=10),
        make_pipeline(PCA(2), gp()),
        make_pipeline(PolynomialFeatures(2), gp()),
        make_pipeline(FunctionTransformer(np.arcsinh), gp()),
    ],
    ids=["no posterior", "projection", "mixing", "warp"],
)
def test_point_values_are_scipys_on_predict(model):
    inputs = [stats.uniform(-1, 2), stats.norm(0, 0.5), stats.triang(0.2, -1, 2)]
    result = indices(model.fit(X, Y), dict(enumerate(inputs)), method="shapley")
    found = result.first_order.of_mean, result.total.of_mean
    # With a posterior, of_mean is only as exact as a fifth of its std.
    stds = result.total.std if result.has_posterior else 0
    assert (abs(np.subtract(found, by_scipy(model.predict, inputs))) < 0.003 + 0.4 * stds).all()


def test_a_model_without_a_posterior_gets_values_alone():
    result = indices(SVR().fit(X, Y), dict.fromkeys(range(3), (-1, 1)))
    assert_array_equal(result.total.mean, result.total.of_mean)
    assert "values only" in str(result) and "std" not in result.to_frame()
    for read in lambda: result.total.std, result.interval, lambda: result.variance.draws:
        with pytest.raises(gpattr.UncertaintyUnavailableError):
            read()


def test_a_probability_is_shared_out_as_the_classifier_gives_it():
    model, levels = GaussianProcessClassifier(optimizer=None).fit(X, Y > 0), [-1.0, 0.0, 0.8]
    grid = model.predict_proba(list(product(levels, repeat=3)))[:, 1].reshape(3, 3, 3)
    explainer = gpattr.Explainer(model, quantity="probability")
    assert_indices(explainer.sensitivity(dict.fromkeys(range(3), levels)), on_grid(grid, 3))


def test_categories_groups_unused_columns_and_outputs():
    rng, kinds = np.random.default_rng(0), ["a", "b", "c"]
    table = pd.DataFrame(product(kinds, [0.0, 1.0], [0.0, 0.5, 1.0]), columns=["kind", "u", "v"])
    table["id"] = rng.normal(size=18)
    steps = [
        ("kind", OneHotEncoder(sparse_output=False), ["kind"]),
        ("n", "passthrough", ["u", "v"]),
    ]
    model = make_pipeline(ColumnTransformer(steps), gp(alpha=1e-9))
    targets = rng.normal(size=(18, 2))
    result = indices(model.fit(table, targets), groups={"uv": ["u", "v"]})
    assert result.feature_names == ["uv", "kind", "id"] and result.pairs.mean.shape == (3, 3, 2)
    for k in range(2):
        expected = on_grid(targets[:, k].reshape(3, 6).T[..., None], 3)
        assert_indices(result.output(k), expected, member="mean")
    assert not result.total.draws[:, 2].any()


@settings(max_examples=8)
@given(st.integers(0, 2**31), st.integers(2, 5))
def test_correlated_normal_inputs_of_a_linear_model_have_their_closed_form(seed, D):
    rng = np.random.default_rng(seed)
    weights, correlation = rng.normal(size=D), np.corrcoef(rng.normal(size=(D, D + 1)))
    result = indices(
        exactly(lambda Z: Z @ weights, D),
        dict.fromkeys(range(D), stats.norm()),
        correlation=correlation,
    )
    expected = linear_normal(weights, correlation)
    assert_indices(result, expected, 1e-4)
    assert_allclose(result.pairs.mean[np.triu_indices(D, 1)], expected["pairs"], atol=1e-4)


@pytest.mark.parametrize("D", [9, 14])
def test_many_correlated_inputs_match_their_closed_form(D):
    """Equal correlations and two kinds of weight keep the enumeration short."""
    weights, correlation = np.r_[3.0, np.ones(D - 1)], 0.6 * np.eye(D) + 0.4

    def game(size, with_first):
        u = np.r_[[0] * with_first, 1 : 1 + size].astype(int)
        reach = (correlation @ weights)[u]
        return reach @ np.linalg.solve(correlation[np.ix_(u, u)], reach) if len(u) else 0

    first = np.mean([game(size, True) - game(size, False) for size in range(D)]) / game(D - 1, True)
    inputs = dict.fromkeys(range(D), stats.norm())
    result = indices(
        exactly(lambda Z: Z @ weights, D), inputs, correlation=correlation, pairs=False
    )
    assert_allclose(result.shapley.mean, np.r_[first, [(1 - first) / (D - 1)] * (D - 1)], atol=1e-3)


def test_a_nonlinear_function_of_correlated_inputs():
    """For x₀x₁ + x₀³, E[F | x₁] and E[F | x₀] are Hermite series."""
    rho, model = 0.6, exactly(lambda Z: Z[:, 0] * Z[:, 1] + Z[:, 0] ** 3 / 3, 2)
    values = {
        (0,): 2 * rho**2 + 1 + 2 / 3,
        (1,): 2 * rho**2 + rho**2 + 2 / 3 * rho**6,
        (0, 1): 1 + rho**2 + 1 + 2 / 3,
    }
    result = indices(model, dict.fromkeys([0, 1], stats.norm()), correlation={(0, 1): rho})
    assert_indices(result, indices_of(values.get, 2))


def test_a_correlated_switch_is_credited_only_with_what_its_level_tells():
    rho, model = 0.9, exactly(lambda Z: Z[:, 1], 2)
    result = indices(model, {0: [0, 1], 1: stats.norm()}, correlation={(0, 1): rho})
    assert_indices(result, indices_of({(0,): rho**2 * 2 / np.pi, (1,): 1, (0, 1): 1}.get, 2))


def test_identical_inputs_share_equally():
    inputs = dict.fromkeys([0, 1], (-1, 1))
    result = indices(exactly(lambda Z: Z[:, 0], 2), inputs, correlation=np.ones((2, 2)))
    assert_indices(result, indices_of(lambda u: 1 / 3, 2))


def test_one_input_has_all_the_variance_and_a_flat_model_none():
    result = indices(exactly(lambda Z: 1e9 + np.sin(Z[:, 0]), 1), {0: (-np.pi, np.pi)})
    assert_indices(result, indices_of(lambda u: 0.5, 1))
    flat = indices(SVR(epsilon=100).fit(X, Y), dict.fromkeys(range(3), (-1, 1)))
    assert not flat.shapley.mean.any() and flat.variance.mean == 0


def test_pairs_are_on_request_beyond_twenty_inputs():
    model, inputs = exactly(lambda Z: Z[:, 0] * Z[:, 20], 21), dict.fromkeys(range(21), (-1, 1))
    assert np.isnan(indices(model, inputs).pairs.mean[0, 20])
    pairs = indices(model, inputs, pairs=[("x20", 0)]).pairs.mean
    assert pairs[20, 0] == pytest.approx(1, abs=0.003) and np.isnan(pairs[0, 1])


def test_at_the_limit_of_work_the_intervals_include_the_sampling_error(monkeypatch):
    monkeypatch.setattr(sampling, "_QUICK_WORK", 1)
    monkeypatch.setattr(measure, "Budget", lambda *rest: sampling.Budget(*rest[:-1], most_work=1))
    (certain,) = exactly(lambda Z: np.sin(150 * Z[:, 0]) * np.sin(170 * Z[:, 1]), 2).components
    certain = replace(certain, factor=Factor(np.zeros((0, 0)), np.zeros(0)))
    model = Posterior((Mixture.of(certain),), Encoding.numeric(2), None)
    with pytest.warns(gpattr.ConvergenceWarning, match="limit of work"):
        result = gpattr.Explainer(model).sensitivity(dict.fromkeys([0, 1], (-np.pi, np.pi)))
    low, high = result.shapley.interval(0.99)
    assert (
        (result.shapley.sampling_error > 0.005).all() and (low < 0.5).all() and (high > 0.5).all()
    )


def test_a_seed_gives_the_same_bits_on_any_threads_and_after_saving(tmp_path):
    model = fixed_gp(Matern(), X[:, :2], Y, noise=1.0)
    gpattr.save(model, tmp_path / "model.gpattr")
    copies = gpattr.load(tmp_path / "model.gpattr"), pickle.loads(pickle.dumps(model))
    expected = indices(model, n_threads=1).total.draws
    for copy in copies:
        assert_array_equal(indices(copy, n_threads=3).total.draws, expected)
    assert (indices(model, random_state=1).total.draws != expected).any()
