"""The result: its probabilities, its selections, and what it keeps."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.interface import X, Y, fit, frame, two_output_model

POINTS = X[:4] + 0.7
ARRAYS = ("mean", "variance", "covariance", "prediction", "base_value", "data")


def members(count):
    return [fit(y=Y * (1 - k), kernel=SquaredExponential(1.0 + k)) for k in range(count)]


@pytest.fixture(params=[1, 3], ids=["Gaussian", "mixture"])
def case(request):
    """A result, and those of its members alone."""
    models = members(request.param)
    parts = [
        gpattr.explain(model, POINTS, baseline="mean", uncertainty="covariance") for model in models
    ]
    return gpattr.explain(models, POINTS, baseline="mean"), parts


def cdf(parts, values):
    return np.mean([stats.norm.cdf(values, part.mean, part.std) for part in parts], axis=0)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.999999])
def test_an_interval_leaves_equal_tails(case, level):
    result, parts = case
    low, high = result.interval(level)
    assert_allclose(cdf(parts, low), (1 - level) / 2, rtol=1e-7)
    assert_allclose(1 - cdf(parts, high), (1 - level) / 2, rtol=1e-7)


def test_the_probability_of_a_positive_sign_is_the_mass_above_zero(case):
    result, parts = case
    assert_allclose(result.prob_positive(), 1 - cdf(parts, 0), atol=1e-12)


def test_the_density_integrates_to_the_mean_and_variance(case):
    result, _ = case
    grid, step = np.linspace(-15, 15, 12001, retstep=True)
    mass = result.density(grid) * step
    assert_allclose(mass.sum(axis=-1), 1, atol=1e-8)
    assert_allclose(mass @ grid, result.mean, atol=1e-8)
    assert_allclose(mass @ grid**2 - result.mean**2, result.variance, atol=1e-7)
    assert result.density(0.0).shape == (4, 3)


def test_outweighing_agrees_with_monte_carlo(case):
    result, parts = case
    random = np.random.default_rng(0)
    for row in range(len(result)):
        draws = [random.multivariate_normal(p.mean[row], p.covariance[row], 50000) for p in parts]
        size = np.abs(np.vstack(draws))
        for i, j in itertools.permutations(range(3), 2):
            # Four standard errors of a share of 50,000 draws.
            expected = pytest.approx(np.mean(size[:, i] > size[:, j]), abs=0.009)
            assert result[row].prob_outweighs(i, f"x{j}")[0] == expected


def test_an_unchanged_feature_is_certainly_zero():
    result = gpattr.explain(members(2), [[0, 1, 0]], baseline=[0, 0, 0])
    low, high = result.interval()
    assert low[0, 0] == high[0, 0] == result.prob_positive()[0, 0] == 0
    pairs = [(1, 0), (0, 1), (0, 2), (1, 1)]
    assert [result.prob_outweighs(*pair)[0] for pair in pairs] == [1, 0, 0, 0]


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.9"])
def test_a_level_must_be_a_probability(level):
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        gpattr.explain(fit(), POINTS).interval(level)


def test_what_was_not_computed_says_how_to_get_it():
    means = gpattr.explain(fit(), POINTS, uncertainty="none")
    for ask in (lambda: means.std, means.interval, lambda: means.prob_outweighs(0, 1)):
        with pytest.raises(gpattr.UncertaintyUnavailableError, match="uncertainty='variance'"):
            ask()
    with pytest.raises(gpattr.UncertaintyUnavailableError, match="uncertainty='covariance'"):
        _ = gpattr.explain(fit(), POINTS).covariance


@pytest.mark.parametrize("count", [1, 2])
def test_each_of_several_outputs_equals_its_own_model(count):
    targets = [np.c_[Y, 50 * X[:, 0] + 7], np.c_[-Y, X[:, 1]]][:count]
    options = {"baseline": X[4:8], "uncertainty": "covariance"}
    result = gpattr.explain([two_output_model(y) for y in targets], POINTS, **options)
    asks = [
        lambda r: r.std,
        lambda r: r.covariance,
        lambda r: r.base_value,
        lambda r: r.prediction,
        lambda r: r.interval()[1],
        lambda r: r.prob_outweighs(0, 2),
    ]
    for k in range(2):
        alone = gpattr.explain([two_output_model(y[:, k]) for y in targets], POINTS, **options)
        for ask in asks:
            assert_allclose(ask(result)[..., k], ask(alone), rtol=1e-7, atol=1e-9)
            assert_allclose(ask(result.output(k)), ask(alone), rtol=1e-7, atol=1e-9)
        assert_allclose(result.density([0, 1])[:, :, k], alone.density([0, 1]), atol=1e-9)
    with pytest.raises(ValueError, match="position below 2"):
        result.output(2)


@pytest.mark.parametrize(
    "rows",
    [
        3,
        -1,
        slice(2, 9),
        slice(None, None, -7),
        slice(9, 2),
        [4, -2, 4],
        [],
        Y > 0,
        pd.Series(Y > 0),
    ],
)
def test_selecting_rows_selects_everything(rows):
    result = gpattr.explain(members(2), frame(), X[::-1], uncertainty="covariance")
    part, positions = result[rows], np.atleast_1d(np.arange(40)[rows])
    for name in (*ARRAYS, "baseline", "index"):
        assert_array_equal(getattr(part, name), getattr(result, name)[positions])
    assert_allclose(part.prob_positive(), result.prob_positive()[positions], atol=1e-9)


@pytest.mark.parametrize("rows", [4, -5, (0, 1), "x0", [[0]], [0.5], None, True, [True, False]])
def test_other_selections_are_refused(rows):
    with pytest.raises(IndexError):
        gpattr.explain(fit(), POINTS)[rows]


def test_a_result_iterates_over_rows_but_is_no_array():
    result = gpattr.explain(fit(), POINTS)
    assert_array_equal([row.mean[0] for row in result], result.mean)
    with pytest.raises(TypeError, match=r"result\.mean"):
        np.asarray(result)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))])
def test_a_copy_answers_as_the_original(clone):
    result = gpattr.explain(members(2), frame(), baseline="mean", uncertainty="covariance")
    copied = clone(result)
    for name in (*ARRAYS, "baseline", "index", "feature_names"):
        assert_array_equal(getattr(copied, name), getattr(result, name))
    assert_array_equal(copied.interval(), result.interval())


@pytest.mark.parametrize("wrap", [np.asarray, lambda points: pd.DataFrame(points, copy=False)])
def test_editing_the_points_afterwards_changes_nothing(wrap):
    points, baselines = POINTS.copy(), X[:4].copy()
    result = gpattr.Explainer(fit())(wrap(points), wrap(baselines))
    before = result.prob_outweighs(0, 1)
    points[:] = baselines[:] = np.nan
    assert_array_equal(result.data, POINTS)
    assert_array_equal(result.baseline, X[:4])
    assert_array_equal(result.prob_outweighs(0, 1), before)


@pytest.mark.parametrize(
    "edit", [np.negative, np.flipud, np.fliplr, lambda rows: rows + 1e-6, lambda rows: np.nan]
)
def test_editing_points_too_many_to_copy_is_noticed(edit):
    points = np.tile(X, (35000, 1))
    model = gpattr.BayesianLinearRegression().fit(X, Y)
    result = gpattr.explain(model, points, uncertainty="none")
    taken_before = result[-2:]
    points[-2:] = edit(points[-2:].copy())
    assert_array_equal(taken_before.data, X[-2:])
    assert_array_equal(result[:2].data, X[:2])
    assert_array_equal(result[-2:].mean, taken_before.mean)
    for stale in (result, result[[-1]], pickle.loads(pickle.dumps(result[-2:]))):
        with pytest.raises(ValueError, match="X has changed since"):
            _ = stale.data
    for stale in (result, result[[-1]]):
        with pytest.raises(ValueError, match="X has changed since"):
            stale.regroup({"g": [0, 1]})


def test_an_edit_beside_a_column_of_time_stamps_is_noticed():
    points = np.tile(X, (35000, 1))
    points[:, 0] = 1.7e18
    result = gpattr.explain(gpattr.BayesianLinearRegression().fit(X, Y), points, uncertainty="none")
    points[7, 1] = np.nextafter(points[7, 1], 9)
    with pytest.raises(ValueError, match="X has changed since"):
        _ = result[7].data
