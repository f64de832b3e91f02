import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import gpattr
from gpattr._explain import average
from gpattr.kernels import Linear, Matern, Polynomial, RationalQuadratic, SquaredExponential
from tests.support.numerics import (
    allow_far_baselines,
    assert_within,
    cauchy_kernel,
    fixed_gp,
    smooth_data,
)
from tests.support.regression import by_likelihood
from tests.support.results import linear_case, two_outputs


def assert_sampling_is_within_a_tenth(explainer, X, weights, monkeypatch):
    monkeypatch.setattr(average, "_EXACT_SECONDS", np.inf)
    exact = explainer.average(X, weights)
    monkeypatch.setattr(average, "_EXACT_SECONDS", -1)
    for seed in range(2):
        sampled = explainer.average(X, weights, random_state=seed)
        assert not sampled.is_exact and "to 10%" in str(sampled)
        assert_within(sampled.std, exact.std, 0.1 * exact.std)


def test_a_linear_models_cohort_is_its_mean_row():
    case = linear_case(4)
    result, step = gpattr.Explainer(case.model).average(case.X[:9]), case.steps[:9].mean(axis=0)
    mean, std = step * case.weights, np.abs(step) * np.sqrt(np.diag(case.covariance))
    assert_allclose(result.to_frame()[["mean", "std"]].T, [mean, std])
    assert_allclose(result.interval(0.9), norm.interval(0.9, mean, std))
    assert result.is_exact and "averaged over 9 rows" in str(result)


@pytest.mark.parametrize("kernel", [None, Matern(np.ones(6), nu=1.5)], ids=["se", "matern"])
def test_two_cohorts_of_a_fitted_model_differ_by_what_their_pairs_say(
    kernel, data_folder, monkeypatch
):
    table = pd.read_csv(data_folder / "real_estate_valuation.csv")
    X, y = table.iloc[:, 1:-1], table.iloc[:, -1]
    explainer = gpattr.Explainer(by_likelihood(kernel, width=6).fit(X[:120], y[:120]))
    cohorts = X[120:200]
    is_old = cohorts.iloc[:, 1] > 20
    weights = is_old / is_old.sum() - ~is_old / (~is_old).sum()
    assert_sampling_is_within_a_tenth(explainer, cohorts, weights, monkeypatch)


@allow_far_baselines
@pytest.mark.parametrize(
    ("kernel", "noise", "n_points"),
    [
        (SquaredExponential(3.0), 1e-8, 60),
        (SquaredExponential([0.01, 2.0]), 0.05, 20),
        (RationalQuadratic(alpha=0.02), 0.05, 60),
        (Matern() * Linear(offset=2.0), 0.05, 4),
        (SquaredExponential() * Polynomial(3, 1.0, lengthscale=4.0), 0.05, 4),
    ],
    ids=["almost no noise", "long paths", "heavy tail", "times linear", "times cubic"],
)
def test_hard_kernels_are_still_within_a_tenth(kernel, noise, n_points, monkeypatch):
    X, y = smooth_data(120, 2)
    explainer = gpattr.Explainer(fixed_gp(kernel, X[:60] + 1, y[:60], noise))
    assert_sampling_is_within_a_tenth(explainer, X[-n_points:] + 1, None, monkeypatch)


@pytest.mark.filterwarnings("ignore:.*has no native code")
def test_a_kernel_that_inducing_points_cannot_resolve_sums_its_pairs_and_says_so(monkeypatch):
    X, y = smooth_data(12, 2)
    custom = gpattr.Explainer(fixed_gp(cauchy_kernel(stationary=True), X, y), baseline="mean")
    same = gpattr.Explainer(
        fixed_gp(RationalQuadratic(0.5**0.5, alpha=1.0), X, y), baseline="mean"
    ).average(X[:4])
    monkeypatch.setattr(average, "_EXACT_SECONDS", -1)
    monkeypatch.setattr("gpattr._explain.draws.inducing.MOST_POINTS", 3)
    with pytest.warns(gpattr.SlowPathWarning, match="every pair of the 4"):
        result = custom.average(X[:4])
    assert result.is_exact
    assert_allclose(result.std, same.std, rtol=1e-8)
    with pytest.raises(gpattr.UnsupportedModelError, match='uncertainty="none"'):
        custom.average(np.tile(X, (1000, 1)))


def test_a_seed_gives_the_same_bits_on_any_threads(monkeypatch):
    monkeypatch.setattr(average, "_EXACT_SECONDS", -1)
    X, y = smooth_data(200, 3)
    model = fixed_gp(Matern(), X[:30], y[:30])
    one, three = (gpattr.Explainer(model, n_threads=n).average(X) for n in (1, 3))
    assert_array_equal([one.mean, one.std], [three.mean, three.std])


def test_outputs_are_last():
    each = two_outputs()
    explainer = gpattr.Explainer(each._source.posterior)
    result = explainer.average(each.data[:1], [2.0])
    assert_allclose([result.mean, result.std], [2 * each.mean[0], 2 * each.std[0]])
    assert_allclose(result.output(1).prediction, 2 * each.prediction[0, 1])
    assert "summed with weights" in str(result)


def test_no_weight_gives_exact_zeros_and_means_alone_skip_the_std():
    X, y = smooth_data(9, 2)
    model = fixed_gp(Matern(), X, y)
    nothing = gpattr.Explainer(model).average(X, np.zeros(9))
    assert not nothing.mean.any() and not nothing.std.any()
    with pytest.raises(gpattr.UncertaintyUnavailableError, match="not computed"):
        gpattr.Explainer(model, uncertainty="none").average(X).interval()


def test_bad_weights_and_rows_are_named():
    case = linear_case(2)
    explainer, X = gpattr.Explainer(case.model), case.X[:3]
    for rows, weights, message in (
        (X, [1, 2], "one number for each of X's 3 rows"),
        (X, [1, np.nan, 2], "weights has a missing value"),
        (X, pd.Series([1.0, 2, 3], [2, 1, 0]), "labels in another order"),
        (X[:0], None, "X has no rows"),
        (X.assign(f0=[1, 2, np.inf]), [0, 1, 1], r"column 'f0' \(row 2\)"),
    ):
        with pytest.raises(ValueError, match=message):
            explainer.average(rows, weights)
