import runpy
from itertools import product

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition as decompose
from sklearn import feature_selection as select
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from sklearn.svm import SVR

import gpattr
from tests.support import ROOT
from tests.support.sklearn_models import (
    GAPPY,
    HOUSES,
    PRICES,
    START,
    assert_baseline_is_the_mean_input,
    assert_matches,
    assert_right,
    gp,
    house,
    house_model,
    numbers,
    numeric_stencil,
)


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
    ids=lambda steps: "-".join(type(step).__name__ for step in steps),
)
def test_numeric_pipelines_match_finite_differences_of_the_whole_model(steps):
    X, y = numbers(n_features=4)
    X = X * [1, 2, 3, 0.5] + [5, -3, 0, 1]
    model = make_pipeline(*steps, gp()).fit(X.copy(), y)
    result = gpattr.explain(model, X[:1], baseline="mean", uncertainty="covariance")
    points, weights = numeric_stencil(X[0], X.mean(axis=0))
    assert_matches(result, weights, *model.predict(points, return_cov=True))


def test_a_column_transformer_that_reorders_and_drops_keeps_the_users_names_and_order():
    model = house_model().fit(HOUSES, PRICES)
    explainer = gpattr.Explainer(model)
    result = explainer(HOUSES)
    assert list(result.feature_names) == ["id", "area", "town", "age"]
    assert not result.mean[:, 0].any() and not result.std[:, 0].any()
    assert_array_equal(result.index, HOUSES.index)
    for other in (HOUSES.iloc[:, ::-1], HOUSES.drop(columns="id"), HOUSES.assign(id=None)):
        assert_array_equal(explainer(other).mean, result.mean)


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


def test_pandas_polars_and_arrow_give_the_same_answer():
    def explainer(X):
        numeric = make_pipeline(SimpleImputer(), StandardScaler())
        return gpattr.Explainer(house_model(numeric=numeric).fit(X, PRICES))

    explainers = [explainer(convert(GAPPY)) for convert in CONTAINERS.values()]
    expected = explainers[0](GAPPY)
    for explain, convert in product(explainers, CONTAINERS.values()):
        result = explain(convert(GAPPY.iloc[:, ::-1]))
        assert_allclose(result.mean, expected.mean, atol=1e-10)
        assert_allclose(result.std, expected.std, atol=1e-10)
        assert explain(convert(GAPPY[:0])).mean.shape == (0, 4)


@pytest.mark.parametrize(
    ("library", "gaps"), [("pandas", True), ("polars", True), ("polars", False)]
)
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


def test_the_training_mean_holds_each_levels_share_of_the_rows():
    model = house_model(OneHotEncoder(drop="first", handle_unknown="ignore")).fit(HOUSES, PRICES)
    _, area, town, age = gpattr.explain(model, START, baseline="mean").baseline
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
    result = gpattr.explain(make_pipeline(*steps).fit(X + 3, y), X + 3, baseline="mean")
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
    runpy.run_path(str(ROOT / "examples/scikit_learn_pipeline.py"))
    assert "district" in capsys.readouterr().out
