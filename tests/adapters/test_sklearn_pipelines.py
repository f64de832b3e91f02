import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition as decompose
from sklearn import feature_selection as select
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import IterativeImputer, KNNImputer, MissingIndicator, SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from sklearn.svm import SVR

import gpattr
from tests.adapters.test_sklearn_support import (
    assert_matches,
    gp,
    houses,
    latent_posterior,
    numbers,
    numeric_stencil,
    pipeline_stencil,
)

HOUSES, PRICES = houses()
GAPPY = HOUSES.assign(
    area=HOUSES.area.mask(HOUSES.index % 7 == 0), town=HOUSES.town.mask(HOUSES.index % 5 == 0)
)


def house_model(text=None, numeric=None, last=None):
    columns = make_column_transformer(
        (text or OneHotEncoder(), ["town"]), (numeric or StandardScaler(), ["age", "area"])
    )
    return make_pipeline(columns, last or gp())


def house(**changes):
    row = {"id": "new", "area": 150.0, "town": "Oslo", "age": 12} | changes
    return pd.DataFrame([row]).astype({"town": object})


START = house(area=100.0, town="Bergen", age=50)


def assert_right(model, x, baseline=START):
    result = gpattr.explain(model, x, baseline, uncertainty="covariance")
    points, weights = pipeline_stencil(model, x, baseline)
    assert_matches(result, weights, *latent_posterior(model[-1], points))
    assert_allclose(result.prediction, model.predict(x), rtol=1e-9)
    assert_allclose(result.mean.sum(), model.predict(x) - model.predict(baseline), rtol=1e-8)


def assert_baseline_is_the_mean_input(model, X):
    expected = model[-1].predict(np.asarray(model[:-1].transform(X).mean(axis=0)).reshape(1, -1))
    assert_allclose(gpattr.explain(model, X[:1].dropna()).base_value, expected[0], rtol=1e-8)


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False)],
        [StandardScaler(with_std=False)],
        [StandardScaler(copy=False)],
        [MinMaxScaler((-1, 2))],
        [MaxAbsScaler()],
        [RobustScaler(unit_variance=True)],
        [RobustScaler(with_centering=False, with_scaling=False)],
        [decompose.PCA(2, whiten=True)],
        [StandardScaler(), decompose.PCA(3), MinMaxScaler()],
        [decompose.IncrementalPCA(3, whiten=True)],
        [StandardScaler(), decompose.TruncatedSVD(2)],
        [decompose.FastICA(2, random_state=0, tol=0.1)],
        [StandardScaler(), GaussianRandomProjection(3, random_state=0)],
        [StandardScaler(), SparseRandomProjection(3, random_state=0)],
        [select.SelectKBest(select.f_regression, k=2), StandardScaler()],
        [select.VarianceThreshold(2.0)],
        [StandardScaler(), select.SelectFromModel(Ridge(), max_features=2, threshold=0)],
        [select.RFE(Ridge(), n_features_to_select=3)],
        [None, make_pipeline("passthrough", FunctionTransformer(), StandardScaler())],
        [make_union(decompose.PCA(1), make_pipeline(MaxAbsScaler(), StandardScaler()))],
        [FeatureUnion([("a", "passthrough"), ("b", "drop")], transformer_weights={"a": 0.5})],
        [make_column_transformer((MinMaxScaler(), [3, 0]), remainder="passthrough")],
        [make_column_transformer(("passthrough", slice(1, 3)), (RobustScaler(), [-1]))],
        [SimpleImputer(), StandardScaler()],
    ],
    ids=repr,
)
def test_numeric_pipelines_match_finite_differences_of_the_whole_model(steps):
    X, y = numbers(n_features=4)
    X = X * [1, 2, 3, 0.5] + [5, -3, 0, 1]
    model = make_pipeline(*steps, gp()).fit(X.copy(), y)
    result = gpattr.explain(model, X[:1], uncertainty="covariance")
    points, weights = numeric_stencil(X[0], X.mean(axis=0))
    assert_matches(result, weights, *model.predict(points, return_cov=True))


def test_a_column_transformer_that_reorders_and_drops_keeps_the_users_names_and_order():
    model = house_model().fit(HOUSES, PRICES)
    result = gpattr.explain(model, HOUSES)
    assert list(result.feature_names) == ["id", "area", "town", "age"]
    assert not result.mean[:, 0].any() and not result.std[:, 0].any()
    assert_array_equal(result.index, HOUSES.index)
    for other in (HOUSES.iloc[:, ::-1], HOUSES.drop(columns="id"), HOUSES.assign(id=None)):
        assert_array_equal(gpattr.explain(model, other).mean, result.mean)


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


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    ("text", "towns"),
    [
        (OneHotEncoder(), ["Oslo", np.nan]),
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
    for town in towns:
        assert_right(model, house(town=town))
    assert_baseline_is_the_mean_input(model, GAPPY)


def test_a_target_encoder_is_read_as_it_transforms_new_rows():
    model = house_model(TargetEncoder()).fit(HOUSES, PRICES)
    assert_right(model, house(town="Ås"))
    assert_right(model, house(town="Rome"))
    at_mean = model[-1].predict(model[-1].X_train_.mean(axis=0, keepdims=True))
    assert_allclose(gpattr.explain(model, START).base_value, at_mean[0])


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
    [[True, False], [3, 10, 11], [0.5, 1.5], pd.to_datetime(["2020-01-01", "2021-06-01"])],
    ids=["bool", "int", "float", "date"],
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
    assert_right(model, house(area=np.nan, age=np.nan))
    assert_right(model, house(), START.assign(area=np.nan))
    assert_baseline_is_the_mean_input(model, GAPPY)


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


def test_columns_may_be_chosen_by_type_weighted_and_chosen_again():
    first = ColumnTransformer(
        [
            ("numbers", StandardScaler(), make_column_selector(dtype_include="number")),
            ("nothing", MinMaxScaler(), []),
            ("text", "passthrough", ["town"]),
        ],
        transformer_weights={"numbers": 0.7},
    )
    second = make_column_transformer((OneHotEncoder(), [2]), remainder=MaxAbsScaler())
    assert_right(make_pipeline(first, second, gp()).fit(HOUSES, PRICES), house())


def test_a_category_that_a_selector_drops_is_zero():
    model = house_model()
    model.steps.insert(1, ("select", select.VarianceThreshold(0.5)))
    result = gpattr.explain(model.fit(HOUSES, PRICES), HOUSES)
    assert not result.mean[:, 2].any()
    assert_allclose(result.prediction, model.predict(HOUSES), atol=1e-10)


def test_an_array_of_objects_goes_through_by_position():
    columns = make_column_transformer((OneHotEncoder(), [2]), (StandardScaler(), [3, 1]))
    model = make_pipeline(columns, gp()).fit(HOUSES.to_numpy(), PRICES)
    expected = gpattr.explain(house_model().fit(HOUSES, PRICES), HOUSES)
    assert_allclose(gpattr.explain(model, HOUSES.to_numpy()).std, expected.std, rtol=1e-9)


def test_a_sparse_one_hot_encoding_reaches_a_model_that_takes_it():
    columns = make_column_transformer((OneHotEncoder(), ["id"]), (StandardScaler(), ["area"]))
    model = make_pipeline(columns, KernelRidge(kernel="rbf")).fit(HOUSES, PRICES)
    assert model[0].sparse_output_
    assert_baseline_is_the_mean_input(model, HOUSES)
    assert_allclose(gpattr.explain(model, HOUSES).prediction, model.predict(HOUSES), rtol=1e-10)


CONTAINERS = {
    "pandas": lambda X: X,
    "categorical": lambda X: X.astype({"town": "category"}),
    "polars": pl.from_pandas,
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
}


@pytest.mark.parametrize("fitted_on", CONTAINERS)
def test_pandas_polars_and_arrow_give_the_same_answer(fitted_on):
    def fit(X):
        return house_model(numeric=make_pipeline(SimpleImputer(), StandardScaler())).fit(X, PRICES)

    expected = gpattr.explain(fit(GAPPY), GAPPY)
    model = fit(CONTAINERS[fitted_on](GAPPY))
    for convert in CONTAINERS.values():
        result = gpattr.explain(model, convert(GAPPY.iloc[:, ::-1]))
        assert_allclose(result.mean, expected.mean, atol=1e-10)
        assert_allclose(result.std, expected.std, atol=1e-10)
        assert gpattr.explain(model, convert(GAPPY[:0])).mean.shape == (0, 4)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("gaps", [False, True])
def test_steps_may_pass_data_frames_to_each_other(library, gaps):
    def fit(X):
        first = make_column_transformer(
            (SimpleImputer(), ["age", "area"]), ("passthrough", ["town"])
        )
        encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
        second = make_column_transformer((encoder, [2]), remainder=StandardScaler())
        return make_pipeline(first, second, gp()).fit(X, PRICES)

    X = GAPPY if gaps else HOUSES
    expected = gpattr.explain(fit(X), X).mean
    with sklearn.config_context(transform_output=library):
        X = CONTAINERS[library](X)
        assert_allclose(gpattr.explain(fit(X), X).mean, expected, atol=1e-10)


def test_time_stamps_keep_their_digits_through_a_scaler():
    X, y = numbers()
    X = np.round(64 * X)
    near, far = (
        gpattr.explain(make_pipeline(StandardScaler(), gp()).fit(X + t, y), X + t, X[0] + t)
        for t in (0.0, 2.0**40)
    )
    assert_allclose(far.mean, near.mean, atol=1e-7)


@pytest.mark.parametrize("last", [gp(), KernelRidge(kernel="rbf"), BayesianRidge()], ids=repr)
def test_a_float32_pipeline_is_accepted(last):
    X, y = numbers()
    X = (X + 2000).astype(np.float32)
    model = make_pipeline(
        SimpleImputer(), decompose.PCA(svd_solver="full"), MinMaxScaler(), last
    ).fit(X, y)
    assert_allclose(gpattr.explain(model, X).prediction, model.predict(X.astype(float)), atol=1e-6)


def test_the_default_baseline_holds_each_levels_share_of_the_training_rows():
    model = house_model(OneHotEncoder(drop="first", handle_unknown="ignore")).fit(HOUSES, PRICES)
    _, area, town, age = gpattr.explain(model, START).baseline
    assert town == pytest.approx(HOUSES.town.value_counts(normalize=True).to_dict())
    assert (area, age) == pytest.approx((HOUSES.area.mean(), HOUSES.age.mean()))


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), SVR()],
        [MinMaxScaler(), decompose.PCA(2), SVR()],
        [SimpleImputer(), SVR()],
        [RobustScaler(), BayesianRidge()],
        [StandardScaler(with_mean=False), RBFSampler(random_state=0), BayesianRidge()],
        [FrozenEstimator(StandardScaler().fit(numbers()[0] + 1)), gp()],
    ],
    ids=repr,
)
def test_the_training_mean_is_found_in_whichever_step_keeps_it(steps):
    X, y = numbers()
    result = gpattr.explain(make_pipeline(*steps).fit(X + 3, y), X + 3)
    assert_allclose(result.baseline, X.mean(axis=0) + 3, rtol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        house_model(last=SVR()),
        make_pipeline(make_column_transformer((MinMaxScaler(), ["age"])), SVR()),
        house_model(last=BayesianRidge(fit_intercept=False)),
    ],
    ids=["levels", "numbers", "uncentred"],
)
def test_a_baseline_is_asked_for_where_no_step_keeps_the_training_mean(model):
    model.fit(HOUSES, PRICES)
    with pytest.raises(ValueError, match="baseline="):
        gpattr.explain(model, HOUSES)
    assert_allclose(gpattr.explain(model, HOUSES, START).base_value, model.predict(START)[0])


def test_a_saved_pipeline_gives_the_same_bits(tmp_path):
    model = house_model(numeric=make_pipeline(SimpleImputer(), StandardScaler())).fit(GAPPY, PRICES)
    gpattr.save(model, tmp_path / "model")
    loaded = gpattr.explain(gpattr.load(tmp_path / "model"), GAPPY)
    assert_array_equal(loaded.std, gpattr.explain(model, GAPPY).std)


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/scikit_learn_pipeline.py"))
    assert "district" in capsys.readouterr().out
