import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.inspection import partial_dependence
from sklearn.linear_model import BayesianRidge

import gpattr
from tests.support.mixed import mixed_pipeline, mixed_table
from tests.support.results import linear_case

X, Y = mixed_table()
MODEL = mixed_pipeline().fit(X, Y)


@pytest.mark.parametrize("feature", ["metres", "kind"])
def test_the_mean_is_scikit_learns_partial_dependence(feature):
    peer = partial_dependence(MODEL, X, [feature], categorical_features=["kind"], method="brute")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        effect = gpattr.Explainer(MODEL, background=X).effect(feature, peer["grid_values"][0])
    assert_allclose(effect.mean, peer["average"][0], rtol=1e-11)
    assert effect.is_category == (feature == "kind") and effect.method == "partial_dependence"
    assert_array_equal(effect.to_frame()["value"], peer["grid_values"][0])
    assert "over 40 background rows" in str(effect)


def test_the_default_grid_is_the_levels_or_spans_the_training_rows(tmp_path):
    numbers = X[["metres", "share"]].fillna(0.005)
    own = gpattr.BayesianLinearRegression().fit(numbers, Y)
    gpattr.save(own, tmp_path / "linear")
    for model in MODEL, mixed_pipeline(PCA()).fit(X, Y), own, gpattr.load(tmp_path / "linear"):
        grid = gpattr.Explainer(model).effect("share").grid
        assert_allclose(grid, np.linspace(X["share"].min(), X["share"].max(), 50), rtol=1e-9)
    assert list(gpattr.Explainer(MODEL).effect("kind").grid) == ["a", "b", "c"]


@pytest.mark.parametrize("model", [mixed_pipeline(PCA(1)), mixed_pipeline(last=BayesianRidge())])
def test_a_model_that_has_lost_the_range_takes_the_backgrounds_or_asks(model):
    model.fit(X, Y)
    grid = gpattr.Explainer(model, background=X[:5]).effect("share").grid
    assert_allclose(grid[[0, -1]], [X["share"][:5].min(), X["share"][:5].max()])
    with pytest.raises(ValueError, match=r"does not keep the range of 'share'.*grid="):
        gpattr.Explainer(model, X[:1]).effect("share")


def test_a_linear_models_relative_band_is_that_of_one_coefficient():
    case, grid = linear_case(3), np.array([-2.0, 3.0])
    effect = gpattr.Explainer(case.model, {"f1": 0.5}).effect("f1", grid, relative=True)
    mean, std = (grid - 0.5) * case.weights[1], np.abs(grid - 0.5) * case.covariance[1, 1] ** 0.5
    assert_allclose(effect.interval(0.8), norm.interval(0.8, mean, std))
    assert_allclose(effect.prob_positive(), norm.cdf(mean / std))
    assert_allclose(pickle.loads(pickle.dumps(effect)).to_frame()[["mean", "std"]].T, [mean, std])


def test_outputs_are_last_and_a_backgrounds_columns_name_a_models_features():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["u", "v"])
    model = GaussianProcessRegressor(alpha=0.1, optimizer=None).fit(rows.values, rows.values**2)
    explainer = gpattr.Explainer(model, background=rows, output_names=["uu", "vv"])
    effect = explainer.effect("v", [0.0, 1.0])
    expected = [model.predict(rows.assign(v=v).values).mean(axis=0) for v in (0.0, 1.0)]
    assert_allclose(effect.mean, expected)
    assert_allclose(effect.output("vv").std, effect.std[:, 1])
    assert_allclose(effect.output("vv").base_value, model.predict(rows.values)[:, 1].mean())
    assert list(effect.to_frame()["output"]) == [0, 1, 0, 1] and "units of vv" in str(effect)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["metre"], {}, "feature has the unknown column 'metre'"),
        (["note"], {}, "does not read 'note'"),
        (["kind", ["a", "z"]], {}, "grid has 'z' in column 'kind'"),
        (["kind", "a"], {}, "grid must list values of 'kind'"),
        (["metres", 20], {}, "grid must list values"),
        (["metres", []], {}, "grid is empty"),
        (["metres", [1, np.inf]], {}, "grid has an infinite value"),
        (["metres", np.ones((2, 2))], {}, "one list of values"),
        (["metres"], {"relative": "yes"}, "relative must be True or False"),
        (["metres"], {"baseline": X[:3]}, "background="),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        gpattr.Explainer(MODEL).effect(*arguments, **options)
