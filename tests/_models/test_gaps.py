"""Gaps in the features, in a fit and in the rows that are explained."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpattr
from tests.support.numerics import by_differences


def truth(X):
    return 3 * X[:, 0] + 0.5 * np.sin(2 * X[:, 1])


def with_gaps(seed, share):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3))
    return np.where(rng.random(X.shape) < share, np.nan, X), truth(X) + 0.1 * rng.normal(size=80)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=400), "kind": rng.choice(["p", "q"], 400)})
    X["b"] = 0.8 * X["a"] + 0.6 * rng.normal(size=400)
    y = 2 * X["a"] + (X["kind"] == "q") + 0.05 * rng.normal(size=400)
    return X.mask(rng.random(X.shape) < 0.05), y


@pytest.fixture(scope="module")
def model(table):
    return gpattr.GaussianProcess(gpattr.kernels.SquaredExponential(), n_draws=1).fit(*table)


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_attributions_are_not_clearly_worse_than_with_those_rows_dropped(share):
    points, errors = np.random.default_rng(9).normal(size=(50, 3)), []
    places, L = by_differences(np.zeros(3), points, 32, 1e-5)
    for seed in range(3):
        X, y = with_gaps(seed, share)
        is_whole = np.isfinite(X).all(axis=1)
        for rows in slice(None), is_whole:
            result = gpattr.explain(gpattr.GaussianProcess().fit(X[rows], y[rows]), points, [0] * 3)
            errors.append(np.mean((result.mean - L @ truth(places)) ** 2))
            assert np.argsort(np.abs(result.mean).mean(axis=0)).tolist() == [2, 1, 0]
    assert np.sqrt(np.mean(errors[::2]) / np.mean(errors[1::2])) < 1.2


def test_a_gap_has_the_doubt_that_the_other_columns_leave(model):
    # Given b = 1, a has a mean of 0.8 and a std of 0.6. Each kind is as likely as the other.
    rows = pd.DataFrame({"a": [np.nan, 0.8], "kind": ["p", None], "b": 1.0})
    mean, std = model.predict(rows, return_std=True)
    assert_allclose(mean, [1.6, 2.1], atol=0.2)
    assert_allclose(std, [1.2, 0.5], rtol=0.15)
    result = gpattr.explain(model, rows)
    assert_allclose(result.prediction, mean)
    assert_allclose(result.mean.sum(axis=1) + result.base_value, mean)
    assert_allclose(np.diag(result.std), std, rtol=0.1)
    assert result.gaps.tolist() == [[True, False, False], [False, True, False]]
    assert result.to_frame()["is_gap"].sum() == 2 and "had no value" in str(result)


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
def test_every_question_takes_gaps_and_agrees_with_the_others(model, table, method):
    rows = table[0][table[0].isna().any(axis=1)][:3]
    explainer = gpattr.Explainer(model, "mean", method=method)
    result = explainer(rows)
    assert_allclose(explainer(rows[2:3]).std, result.std[2:3])
    assert_allclose(explainer.average(rows).mean, result.mean.mean(axis=0))
    assert_allclose(explainer.importance(rows).of_mean, np.abs(result.mean).mean(axis=0))
    joint = explainer.joint_covariance(rows).reshape(9, 9)
    assert_allclose(np.diag(joint), result.variance.ravel(), rtol=1e-6)
    slopes = np.where(rows["a"].isna(), np.nan, 2)  # A gap has no place to take a slope at.
    assert_allclose(explainer.gradient(rows).mean[:, 0], slopes, atol=0.1)


def test_the_fit_reports_the_gaps_and_makes_up_no_level(model, table, tmp_path):
    gpattr.save(model, tmp_path / "model")
    loaded, counts = gpattr.load(tmp_path / "model"), table[0].isna().sum()
    assert loaded.gaps_.tolist() == counts.tolist() and f"{counts['a']} in 'a'" in str(loaded)
    assert list(gpattr.Explainer(loaded).effect("kind").grid) == ["p", "q"]
    assert_allclose(loaded.predict(table[0]), model.predict(table[0]))


def test_a_background_may_have_gaps_and_a_baseline_may_not(model, table):
    X, y = table
    assert gpattr.Explainer(model, background=X).base_value == pytest.approx(y.mean(), abs=0.05)
    with pytest.raises(ValueError, match="missing value"):
        gpattr.Explainer(model, X[X["a"].isna()][:1])
