"""Categories and missing values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition as decompose
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import IterativeImputer, KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

import gpattr
from tests.support.sklearn_models import (
    GAPPY,
    HOUSES,
    PRICES,
    START,
    assert_baseline_is_the_mean_input,
    assert_right,
    gp,
    house,
    house_model,
    numbers,
)


def test_a_text_column_is_one_attribution_that_sums_with_the_rest():
    model = house_model().fit(HOUSES, PRICES)
    result = gpattr.explain(model, HOUSES, baseline=START.iloc[0])
    assert result.mean.shape == (len(HOUSES), 4)
    change = model.predict(HOUSES) - model.predict(START)
    assert_allclose(result.mean.sum(axis=1), change, atol=1e-10)
    assert not result.mean[HOUSES.town == "Bergen", 2].any()


def test_a_change_of_category_alone_has_the_variance_of_the_change_in_prediction():
    model, moved = house_model().fit(HOUSES, PRICES), START.assign(town="Ås")
    mean, covariance = model.predict(pd.concat([START, moved]), return_cov=True)
    result = gpattr.explain(model, moved, START)
    assert_allclose(result.mean[0], [0, 0, mean[1] - mean[0], 0], rtol=1e-10)
    assert_allclose(result.variance[0], [0, 0, [-1, 1] @ covariance @ [-1, 1], 0], rtol=1e-9)


def imputed_one_hot(**options):
    return make_pipeline(SimpleImputer(**options), OneHotEncoder(handle_unknown="ignore"))


UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}


@pytest.mark.filterwarnings("ignore:Found unknown categories", "ignore::gpattr.UnknownLevelWarning")
@pytest.mark.parametrize(
    ("text", "towns"),
    [
        (OneHotEncoder(drop="first", dtype=np.float32), ["Ås", np.nan]),
        (OneHotEncoder(handle_unknown="ignore"), ["Rome", np.nan]),
        (OneHotEncoder(drop=["Oslo"], handle_unknown="ignore"), ["Rome", "Ås"]),
        (OneHotEncoder(max_categories=3, handle_unknown="infrequent_if_exist"), ["Rome", "Ås"]),
        (OneHotEncoder(categories=[["Oslo", "Bergen"]], handle_unknown="ignore"), ["Ås", np.nan]),
        (make_pipeline(OneHotEncoder(sparse_output=False), decompose.PCA(2)), ["Ås"]),
        (make_pipeline(OneHotEncoder(), StandardScaler(with_mean=False)), ["Ås"]),
        (imputed_one_hot(strategy="most_frequent"), [np.nan, "Rome"]),
        (imputed_one_hot(strategy="constant"), [np.nan, "missing_value"]),
        (OrdinalEncoder(encoded_missing_value=-1), ["Ås", np.nan]),
        (make_pipeline(OrdinalEncoder(**UNKNOWN), SimpleImputer()), ["Rome", np.nan]),
        (
            make_pipeline(
                OrdinalEncoder(**UNKNOWN), SimpleImputer(strategy="median"), OneHotEncoder()
            ),
            ["Rome", "Ås"],
        ),
        (make_union(OneHotEncoder(), MissingIndicator()), [np.nan]),
    ],
    ids=repr,
)
def test_categories_behave_as_in_the_users_encoder(text, towns):
    model = house_model(text, SimpleImputer(), gp(1.5 * RBF(0.8)))
    model[0].set_params(sparse_threshold=0)
    model.steps.insert(1, ("scale", MaxAbsScaler()))
    model.fit(GAPPY, PRICES)
    converted = gpattr.Explainer(model, "mean").model
    for town in towns:
        assert_right(model, house(town=town), converted=converted)
    assert_baseline_is_the_mean_input(model, GAPPY, converted)


def test_a_target_encoder_is_read_as_it_transforms_new_rows():
    model = house_model(TargetEncoder()).fit(HOUSES, PRICES)
    assert_right(model, house(town="Ås"))
    with pytest.warns(gpattr.UnknownLevelWarning, match="Rome"):
        assert_right(model, house(town="Rome"))
    at_mean = model[-1].predict(model[-1].X_train_.mean(axis=0, keepdims=True))
    assert_allclose(gpattr.explain(model, START, baseline="mean").base_value, at_mean[0])


def test_an_imputed_marker_in_text_stands_for_its_fill():
    X = HOUSES.assign(town=GAPPY.town.fillna("?"))
    model = house_model(imputed_one_hot(missing_values="?", strategy="most_frequent"))
    assert_right(model.fit(X, PRICES), house(town="?"))


@pytest.mark.parametrize("town", ["Rome", None])
def test_a_level_that_the_encoder_rejects_is_rejected_by_name(town):
    model = house_model().fit(HOUSES, PRICES)
    with pytest.raises(ValueError, match=r"column 'town' \(row 0\)"):
        gpattr.explain(model, house(town=town))


def test_gaps_are_rejected_where_the_encoder_tells_none_from_nan():
    town = GAPPY.town.astype(object)
    town.iloc[1] = None
    model = house_model(OneHotEncoder(handle_unknown="ignore"))
    model.fit(HOUSES.assign(town=town), PRICES)
    assert_right(model, house())
    with pytest.raises(ValueError, match="missing value in column 'town'"):
        gpattr.explain(model, house(town=None))


@pytest.mark.parametrize(
    "levels",
    [[True, False], [3, 10, 11], [0.5, 1.5]]
    + [np.array(["2020-01-01", "2021-06-01"], f"M8[{unit}]") for unit in ("s", "us", "ns")]
    + [np.array([10**9, 5 * 10**9], "m8[ns]")],
    ids=lambda levels: str(np.asarray(levels).dtype),
)
def test_levels_need_not_be_text(levels):
    X = HOUSES.assign(town=np.resize(levels, len(HOUSES)))
    model = house_model(OneHotEncoder(handle_unknown="ignore")).fit(X, PRICES)
    result = gpattr.explain(model, X, X[:1])
    assert_allclose(result.mean.sum(axis=1), model.predict(X) - model.predict(X[:1]), atol=1e-10)


def test_a_column_may_be_both_a_number_and_a_category():
    X = HOUSES.assign(age=HOUSES.age // 20)
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((StandardScaler(), ["age", "area"]), (encoder, ["age"]))
    model = make_pipeline(columns, gp()).fit(X, PRICES)
    assert_right(model, house(age=3), START.assign(age=1))
    assert_baseline_is_the_mean_input(model, X)
    with pytest.raises(ValueError, match="column 'age'"):
        gpattr.explain(model, house(age=2.5))


@pytest.mark.parametrize(
    "numeric",
    [
        make_pipeline(SimpleImputer(), StandardScaler()),
        make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
        make_pipeline(SimpleImputer(strategy="constant", fill_value=90), MinMaxScaler()),
        make_pipeline(StandardScaler(), SimpleImputer(strategy="median", add_indicator=True)),
        make_pipeline(SimpleImputer(add_indicator=True), decompose.PCA(whiten=True)),
    ],
    ids=repr,
)
def test_missing_numbers_are_imputed_as_the_pipeline_does(numeric):
    model = house_model(numeric=numeric).fit(GAPPY, PRICES)
    converted = gpattr.Explainer(model, "mean").model
    assert_right(model, house(area=np.nan, age=np.nan), converted=converted)
    assert_right(model, house(), START.assign(area=np.nan), converted)
    assert_baseline_is_the_mean_input(model, GAPPY, converted)


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("imputer", [SimpleImputer(), KNNImputer(), IterativeImputer()], ids=repr)
def test_a_column_that_was_empty_in_training_is_zero(imputer):
    X, y = numbers()
    model = make_pipeline(imputer, gp()).fit(X * [1, np.nan, 1], y)
    result = gpattr.explain(model, X)
    assert not result.mean[:, 1].any()
    assert_allclose(result.mean.sum(axis=1) + result.base_value, model.predict(X), atol=1e-10)


@pytest.mark.parametrize("imputer", [KNNImputer(add_indicator=True), IterativeImputer()], ids=repr)
def test_after_a_model_based_imputer_complete_rows_work_and_others_are_refused(imputer):
    model = house_model(numeric=make_pipeline(imputer, StandardScaler())).fit(GAPPY, PRICES)
    assert_right(model, house())
    with pytest.raises(ValueError, match=r"missing value .* 'area'"):
        gpattr.explain(model, house(area=np.nan))
