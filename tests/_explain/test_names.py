"""Groups by a table's own names, and mixtures of models that encode a table differently."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder, PowerTransformer

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.sklearn_models import HOUSES, PRICES, START, gp, house_model, numbers

X, y = numbers()
TABLE, UNNAMED = pd.DataFrame(X, columns=["a", "b", "c"]), gp().fit(X, y)
BY_NAME, BY_POSITION = {"ends": ["a", "c"]}, {"ends": [0, 2]}


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
@pytest.mark.parametrize("background", [None, X[:2], TABLE[:2]])
def test_groups_may_use_the_names_of_the_table(method, background):
    named, placed = (
        gpattr.Explainer(UNNAMED, background=background, groups=groups, method=method)
        for groups in (BY_NAME, BY_POSITION)
    )
    named = pickle.loads(pickle.dumps(named))
    assert "Explainer" in repr(named)
    assert named(TABLE).feature_names == ["ends", "b"]
    assert_array_equal(named(TABLE).std, placed(X).std)
    assert_array_equal(
        named.importance(iter([TABLE[:9], TABLE[9:]])).mean, placed.importance(X).mean
    )
    assert_array_equal(named.average(TABLE).mean, placed.average(X).mean)
    assert_array_equal(named.gradient(X).mean, placed.gradient(X).mean)
    pair = named.interactions(TABLE, [("ends", "b")])
    assert_array_equal(pair.mean, placed.interactions(X, [(0, 1)]).mean)


def test_such_groups_are_refused_for_a_table_without_those_names():
    explainer = gpattr.Explainer(UNNAMED, groups=BY_NAME)
    with pytest.raises(ValueError, match=r"unknown column 'a'.*need a table that has them"):
        explainer(X)
    with pytest.raises(ValueError, match="unknown column 'c'"):
        explainer(TABLE.rename(columns={"c": "d"}))


def own_model():
    return gpattr.GaussianProcess(SquaredExponential(30.0), noise_variance=0.05, optimize=False)


def pipeline():
    return house_model(OneHotEncoder(handle_unknown="ignore"), PowerTransformer())


@pytest.mark.filterwarnings("ignore::gpattr.UnknownLevelWarning")
@pytest.mark.parametrize("make", [own_model, pipeline])
def test_a_mixture_of_resampled_fits_averages_its_members(make):
    table, start = HOUSES.drop(columns="id"), START.drop(columns="id")
    common = (table.town != "Ås").to_numpy()
    models = [make().fit(table[common], PRICES[common]), make().fit(table, PRICES)]
    result = gpattr.explain(models, table[common], start)
    parts = [gpattr.explain(model, table[common], start) for model in models]
    means, variances = np.array([p.mean for p in parts]), np.array([p.variance for p in parts])
    assert_allclose(result.mean, means.mean(axis=0), atol=1e-9)
    assert_allclose(result.variance, variances.mean(axis=0) + means.var(axis=0), atol=1e-9)

    rare = gpattr.explain(models, table[~common])
    assert_allclose(rare.mean.sum(axis=1) + rare.base_value, rare.prediction)
    if make is pipeline:
        expected = np.mean([model.predict(table[~common]) for model in models], axis=0)
        assert_allclose(rare.prediction, expected)


def test_a_level_that_one_member_rejects_is_refused():
    common = (HOUSES.town != "Ås").to_numpy()
    models = [house_model().fit(HOUSES[rows], PRICES[rows]) for rows in (common, slice(None))]
    assert len(gpattr.explain(models, HOUSES[common])) == common.sum()
    with pytest.raises(ValueError, match="Ås"):
        gpattr.explain(models, HOUSES)
