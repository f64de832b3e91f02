"""Transforms of single columns, and those that mix columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as prepare
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import gpattr
from tests.support.coalitions import by_enumeration
from tests.support.sklearn_models import (
    GAPPY,
    HOUSES,
    PRICES,
    START,
    assert_right,
    gp,
    house,
    house_model,
    latent_posterior,
    numbers,
)

X, y = numbers()
POSITIVE = np.exp(X)

WARPS = {
    "yeo-johnson": lambda: prepare.PowerTransformer(),
    "box-cox": lambda: prepare.PowerTransformer("box-cox"),
    "uniform": lambda: prepare.QuantileTransformer(n_quantiles=9),
    "normal": lambda: prepare.QuantileTransformer(n_quantiles=9, output_distribution="normal"),
    "log": lambda: FunctionTransformer(np.log),
    "log10": lambda: FunctionTransformer(np.log10),
    "sqrt": lambda: make_pipeline(FunctionTransformer(np.sqrt), StandardScaler()),
    "after a scaler": lambda: make_pipeline(StandardScaler(), prepare.PowerTransformer()),
    "twice": lambda: make_pipeline(FunctionTransformer(np.log1p), prepare.PowerTransformer()),
    "beside itself": lambda: make_union(FunctionTransformer(np.log), StandardScaler()),
}
MIXERS = {
    "polynomial": lambda: make_pipeline(prepare.PolynomialFeatures(2), StandardScaler()),
    "products": lambda: make_pipeline(
        FunctionTransformer(np.log), prepare.PolynomialFeatures(3, interaction_only=True)
    ),
    "selected": lambda: make_pipeline(prepare.PolynomialFeatures(), SelectKBest(f_regression, k=4)),
    "unit length": lambda: make_pipeline(StandardScaler(), prepare.Normalizer()),
    "two stages": lambda: make_pipeline(prepare.Normalizer("l1"), prepare.PolynomialFeatures()),
    "after a projection": lambda: make_pipeline(PCA(2), prepare.PowerTransformer()),
}


def reloaded(model, folder):
    gpattr.save(model, folder / "model.gpattr")
    return gpattr.load(folder / "model.gpattr")


@pytest.mark.parametrize("name", ["box-cox", "normal", "sqrt", "after a scaler", "beside itself"])
def test_the_path_runs_straight_after_the_transform(name):
    assert_right(house_model(numeric=WARPS[name]()).fit(HOUSES, PRICES), house())


@pytest.mark.parametrize("name", WARPS)
def test_slopes_and_the_training_mean_are_in_raw_units_after_saving(name, tmp_path):
    model = make_pipeline(WARPS[name](), gp()).fit(POSITIVE, y)
    explainer = gpattr.Explainer(reloaded(model, tmp_path), baseline="mean")
    points, steps = POSITIVE[:3] * 1.01, 1e-6 * np.eye(3)
    above, below = (model.predict(np.vstack(points[:, None] + side * steps)) for side in (1, -1))
    assert_allclose(explainer.gradient(points).mean.ravel(), (above - below) / 2e-6, atol=1e-7)
    result = explainer(POSITIVE)
    assert_allclose(result.base_value, model.predict(result.baseline[None])[0], rtol=1e-9)
    assert_allclose(result.prediction, model.predict(POSITIVE), atol=1e-10)
    if name == "log":
        assert_allclose(result.baseline, np.exp(X.mean(axis=0)))


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
@pytest.mark.parametrize("name", ["normal", "beside itself", *MIXERS])
def test_shapley_values_are_those_of_the_whole_pipeline_after_saving(name, tmp_path):
    model = make_pipeline((WARPS | MIXERS)[name](), gp()).fit(POSITIVE, y)
    points, options = POSITIVE[:1] * 1.1, {"background": POSITIVE[5:7], "method": "shapley"}
    rows, (weights,), _ = by_enumeration(points, options["background"])
    mean, covariance = latent_posterior(model[-1], model[:-1].transform(rows))
    result = gpattr.explain(reloaded(model, tmp_path), points, uncertainty="covariance", **options)
    assert_allclose(result.mean[0], weights @ mean, atol=1e-10)
    assert_allclose(result.covariance[0], weights @ covariance @ weights.T, atol=1e-10)


@pytest.mark.parametrize("name", ["polynomial", "unit length", "after a projection"])
def test_integrated_gradients_of_mixed_columns_point_to_shapley(name):
    model = make_pipeline(MIXERS[name](), gp()).fit(POSITIVE, y)
    step = "(PolynomialFeatures|Normalizer|PowerTransformer)"
    with pytest.raises(gpattr.UnsupportedModelError, match=f'{step}.*method="shapley"'):
        gpattr.Explainer(model)


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
def test_products_of_categories_and_gaps_are_followed():
    columns = make_column_transformer(
        (OneHotEncoder(), ["town"]), (make_pipeline(SimpleImputer(), StandardScaler()), ["area"])
    )
    model = make_pipeline(columns, prepare.PolynomialFeatures(), BayesianRidge()).fit(GAPPY, PRICES)
    result = gpattr.explain(model, GAPPY, START, method="shapley")
    assert_allclose(result.prediction, model.predict(GAPPY), rtol=1e-9)
    assert_array_equal(result.mean[:, [0, 3]], 0)


@pytest.mark.parametrize("imputer_first", [True, False])
def test_a_gap_is_filled_on_either_side_of_a_transform(imputer_first):
    steps = [SimpleImputer(add_indicator=not imputer_first), prepare.PowerTransformer()]
    model = house_model(numeric=make_pipeline(*steps[:: 1 if imputer_first else -1]))
    assert_right(model.fit(GAPPY, PRICES), house(area=np.nan))
    assert_allclose(gpattr.explain(model, GAPPY).prediction, model.predict(GAPPY), rtol=1e-9)


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray])
def test_a_level_may_also_pass_a_transform_as_a_number(container):
    table = container(pd.DataFrame({"rooms": 1 + np.arange(40) % 4, "area": POSITIVE[:, 0]}))
    columns = make_column_transformer((FunctionTransformer(np.log), [0, 1]), (OneHotEncoder(), [0]))
    model = make_pipeline(columns, gp()).fit(table, y)
    assert_allclose(gpattr.explain(model, table).prediction, model.predict(table), rtol=1e-9)


@pytest.mark.parametrize("output", ["uniform", "normal"])
@pytest.mark.parametrize("offset", [0, 2000])
def test_tied_values_land_on_the_jumps_of_a_quantile_map(offset, output):
    counts = np.random.default_rng(offset).poisson(1.5, size=X.shape) * 0.1 + offset
    quantiles = prepare.QuantileTransformer(n_quantiles=40, output_distribution=output)
    model = make_pipeline(StandardScaler(), quantiles, gp()).fit(counts, y)
    assert_allclose(gpattr.explain(model, counts).prediction, model.predict(counts), atol=1e-8)


def test_a_value_outside_the_domain_is_refused_with_its_place():
    model = house_model(numeric=FunctionTransformer(np.log)).fit(HOUSES, PRICES)
    with pytest.raises(ValueError, match=r"-3 in column 'area' \(row 0\).*\(log\)"):
        gpattr.explain(model, house(area=-3.0))
