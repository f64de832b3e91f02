import pickle
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as prepare
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFE
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ARDRegression, BayesianRidge
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

import gpattr
from gpattr._adapters.sklearn import transformers
from tests.support.sklearn_models import gp, houses, numbers

X, y = numbers()
POSITIVE = np.exp(y) + 2


def assert_same(result, expected, factor=1.0):
    assert_allclose(result.mean, factor * expected.mean, rtol=1e-8, atol=1e-10)
    assert_allclose(result.std, np.abs(factor) * expected.std, rtol=1e-8)


def assert_refused(model, match):
    with pytest.raises(gpattr.UnsupportedModelError, match=match):
        gpattr.Explainer(model)


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV])
@pytest.mark.filterwarnings("ignore:The total space")
def test_a_search_is_explained_as_its_best_model(search):
    pipeline = make_pipeline(StandardScaler(), gp())
    model = search(pipeline, {"gaussianprocessregressor__alpha": [9.0, 0.03]}, cv=2).fit(X, y)
    expected = gpattr.explain(make_pipeline(StandardScaler(), gp(alpha=0.03)).fit(X, y), X)
    assert_same(gpattr.explain(model, X), expected)
    assert_same(gpattr.explain(model.predict, X), expected)


def test_wrappers_nest_in_any_order_and_under_metadata_routing():
    table, prices = houses()
    columns = make_column_transformer((OneHotEncoder(), ["town"]), (StandardScaler(), ["area"]))
    expected = gpattr.explain(
        make_pipeline(columns, gp(normalize_y=True)).fit(table, prices), table
    )
    scaled = TransformedTargetRegressor(gp(), transformer=StandardScaler())
    with sklearn.config_context(enable_metadata_routing=True):
        for model in (
            make_pipeline(columns, GridSearchCV(scaled, {}, cv=2)),
            TransformedTargetRegressor(make_pipeline(columns, gp()), transformer=StandardScaler()),
        ):
            assert_same(gpattr.explain(model.fit(table, prices), table), expected)


@pytest.mark.parametrize(
    "target",
    [
        {},
        {"transformer": StandardScaler()},
        {"transformer": MinMaxScaler(clip=True)},
        {"transformer": make_pipeline(prepare.RobustScaler(), prepare.MaxAbsScaler())},
        {"func": lambda y: 5 - y / 1000, "inverse_func": lambda f: 1000 * (5 - f)},
    ],
    ids=["none", "standard", "minmax", "chain", "negative"],
)
def test_an_affine_target_stacks_on_normalize_y_and_gives_the_units_of_y(target):
    Y = np.column_stack([y, 50 * X[:, 1] + 9])
    result = gpattr.explain(TransformedTargetRegressor(gp(normalize_y=True), **target).fit(X, Y), X)
    assert_same(result, gpattr.explain(gp(normalize_y=True).fit(X, Y), X))
    assert result.units == "y"


@pytest.mark.parametrize(
    ("func", "inverse", "units"),
    [
        (np.log, np.exp, "log(y)"),
        (np.log1p, np.expm1, "log(y + 1)"),
        (np.log10, lambda f: 10**f, "log10(y)"),
        (np.log2, np.exp2, "log2(y)"),
        (lambda y: np.log(y - 1.5), lambda f: np.exp(f) + 1.5, "log(y - 1.5)"),
    ],
)
def test_a_log_target_is_explained_in_log_units_and_says_so(func, inverse, units):
    model = TransformedTargetRegressor(gp(), func=func, inverse_func=inverse).fit(X, POSITIVE)
    result = gpattr.explain(model, X)
    assert_same(result, gpattr.explain(gp().fit(X, func(POSITIVE)), X))
    assert_allclose(result.prediction, func(model.predict(X)), atol=1e-10)
    assert result.units == units and units in repr(result)


def test_a_standardised_log_target_is_in_log_units():
    target = make_pipeline(FunctionTransformer(np.log, np.exp), StandardScaler())
    model = TransformedTargetRegressor(gp(), transformer=target).fit(X, POSITIVE)
    result = gpattr.explain(model, X)
    assert_same(result, gpattr.explain(gp(normalize_y=True).fit(X, np.log(POSITIVE)), X))
    assert result.units == "log(y)"


def test_a_multi_output_regressor_joins_models_with_their_own_preprocessing():
    Y = np.column_stack([X[:, 0] + 0.1 * y, X[:, 2] + 0.1 * y])
    part = make_pipeline(StandardScaler(), RFE(BayesianRidge(), n_features_to_select=1))
    model = MultiOutputRegressor(part).fit(X, Y)
    result = gpattr.explain(model, X)
    for output, column in enumerate([0, 2]):
        assert_same(result.output(output), gpattr.explain(model.estimators_[output], X))
        assert_array_equal(np.flatnonzero(result.mean[0, :, output]), [column])


def test_the_model_and_the_librarys_settings_are_left_as_they_were():
    table, prices = houses()
    encoder = OneHotEncoder(drop="first", handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["town"]), (StandardScaler(copy=False), ["area"]))
    model = make_pipeline(columns, gp()).fit(table, prices)

    def state():
        random = np.random.get_state()[1].tolist()
        return pickle.dumps(model), sklearn.get_config(), np.geterr(), random

    before = state()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gpattr.explain(model, table)
    assert state() == before


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (GaussianProcessRegressor(), "GaussianProcessRegressor"),
        (GaussianProcessClassifier(), "GaussianProcessClassifier"),
        (ARDRegression(), "ARDRegression"),
        (KernelRidge(), "KernelRidge"),
        (SVR(), "SVR"),
        (make_pipeline(StandardScaler(), gp()), "StandardScaler"),
        (make_pipeline(StandardScaler().fit(X), gp()), "GaussianProcessRegressor"),
        (make_pipeline(RBFSampler(), BayesianRidge()), "RBFSampler"),
        (make_pipeline(make_column_transformer((PCA(), [0])), gp()), "ColumnTransformer"),
        (GridSearchCV(gp(), {}), "GridSearchCV"),
        (TransformedTargetRegressor(gp()), "TransformedTargetRegressor"),
    ],
)
def test_an_unfitted_part_is_refused_by_name(model, name):
    assert_refused(model, f"{name} is not fitted")


def test_parts_fitted_on_different_columns_are_refused():
    narrow = X[:, :2]
    for rest in ([gp().fit(narrow, y)], [PCA().fit(narrow), gp().fit(narrow, y)]):
        assert_refused(make_pipeline(StandardScaler().fit(X), *rest), "fitted on 2 columns")


class Squash(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.clip(X, -1e9, 1e9)


class ClippedScaler(StandardScaler):
    def transform(self, X):
        return np.clip(super().transform(X), -1e9, 1e9)


class Doubled(RBF):
    def __call__(self, X, Y=None, eval_gradient=False):
        return 2 * super().__call__(X, Y)


class NeverNegative(GaussianProcessRegressor):
    def predict(self, X, **options):
        return np.maximum(super().predict(X, **options), -1e9)


@pytest.mark.parametrize(
    ("step", "match"),
    [
        (FunctionTransformer(np.tanh), "FunctionTransformer: its function tanh"),
        (FunctionTransformer(lambda X: np.where(X == -999, 0, X)), "FunctionTransformer"),
        (MinMaxScaler(clip=True), "MinMaxScaler: with clip=True"),
        (Squash(), "Squash"),
        (ClippedScaler(), "ClippedScaler: it overrides transform"),
        (KernelPCA(kernel="rbf"), "KernelPCA"),
        (make_column_transformer((prepare.Binarizer(), [0])), "Binarizer"),
        (SimpleImputer(missing_values=-999), "missing_values=-999"),
        (make_pipeline(StandardScaler(), SimpleImputer(missing_values=0)), "SimpleImputer"),
        (make_pipeline(StandardScaler(), OneHotEncoder(sparse_output=False)), "OneHotEncoder"),
        (make_union(RBFSampler(), "passthrough"), "RBFSampler: it is not a direct step"),
        (RBFSampler(), "RBFSampler: the estimator after it is not linear"),
    ],
)
def test_a_transformer_that_is_not_affine_is_refused_by_name(step, match):
    assert_refused(make_pipeline(step, gp()).fit(X, y), match)


@pytest.mark.parametrize(
    ("model", "match"),
    [
        (RandomForestRegressor(2), "RandomForestRegressor"),
        (make_pipeline(StandardScaler(), PCA()), "PCA"),
        (NeverNegative(optimizer=None), "NeverNegative: it overrides predict"),
        (gp(RBF() + Doubled()), "Doubled: gpattr does not know"),
        (gp(RBF(50.0) ** -1), "exponent must be positive"),
        (gp(Matern(nu=0.2)), "Matern.*nu must lie"),
        (KernelRidge(kernel="laplacian"), "KernelRidge: its kernel is 'laplacian'"),
        (SVR(kernel=lambda A, B: A @ B.T), "SVR: its kernel is '<lambda>'"),
        (make_pipeline(Nystroem("cosine", n_components=3), BayesianRidge()), "Nystroem"),
        (SVC(), "SVC: with 3 classes"),
        (GaussianProcessClassifier(multi_class="one_vs_one", optimizer=None), "one_vs_one"),
        (GridSearchCV(gp(), {}, refit=False, cv=2), "refit=False"),
    ],
)
def test_an_estimator_out_of_reach_is_refused_by_name(model, match):
    assert_refused(model.fit(X, np.digitize(y, [-0.5, 0.5])), match)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        (FunctionTransformer(np.sqrt, np.square), "sqrt"),
        (FunctionTransformer(np.positive, lambda f: np.maximum(f, -1e6)), "positive"),
        (FunctionTransformer(np.log, lambda f: np.exp(f).clip(max=1e9)), "log"),
        (prepare.QuantileTransformer(n_quantiles=5), "QuantileTransformer"),
        (prepare.PowerTransformer(), "PowerTransformer"),
        (PCA(), "PCA"),
    ],
)
def test_any_other_target_transformer_is_refused_by_name(target, name):
    Y = np.column_stack([POSITIVE, X[:, 0] ** 2 + 1])
    model = TransformedTargetRegressor(gp(), transformer=target).fit(X, Y)
    assert_refused(model, f"target transformer {name}")


@pytest.mark.filterwarnings("ignore:Singular matrix")
def test_a_model_that_predicts_rounding_noise_is_refused_with_the_remedy():
    stamps = 1.7e9 + 1e3 * X[:, :1]
    model = KernelRidge(1e-9, kernel="rbf", gamma=1e-5).fit(stamps, y)
    assert_refused(model, "rounding errors .* scale its inputs")


def test_a_subclass_that_only_fits_differently_is_accepted():
    class Lazy(GaussianProcessRegressor):
        def _constrained_optimization(self, obj_func, initial_theta, bounds):
            return initial_theta, obj_func(initial_theta)[0]

    model = Lazy(1.5 * RBF(1.7), alpha=0.05).fit(X, y)
    assert_same(gpattr.explain(model, X), gpattr.explain(gp().fit(X, y), X))


def test_a_method_replaced_on_the_instance_is_refused():
    model = gp().fit(X, y)
    model.predict = lambda X, **options: np.zeros(len(X))
    assert_refused(model, "overrides predict")


@pytest.mark.parametrize("what", ["mean", "covariance"])
def test_the_probes_catch_a_library_that_predicts_otherwise(monkeypatch, what):
    """As a later scikit-learn might. The length scale is too short for probes off the data."""
    table, prices = houses()
    columns = make_column_transformer((OneHotEncoder(), ["town"]), (StandardScaler(), ["area"]))
    model = make_pipeline(columns, gp(RBF(0.01))).fit(table, prices)
    stock = GaussianProcessRegressor.predict

    def predict(self, X, return_cov=False):
        mean, covariance = stock(self, X, return_cov=True)
        mean = mean * (1.001 if what == "mean" else 1)
        covariance = covariance + 0.001 * (covariance - self.kernel_(X)) * (what == "covariance")
        return (mean, covariance) if return_cov else mean

    monkeypatch.setattr(GaussianProcessRegressor, "predict", predict)
    assert_refused(model, f"its {what} is off")


def test_the_probes_catch_a_clip_that_the_rules_miss(monkeypatch):
    model = make_pipeline(MinMaxScaler(clip=True), gp(RBF(0.01))).fit(X, y)
    unclipped = MinMaxScaler().fit(X)

    def careless(step, columns, trace):
        return transformers._scaler(unclipped, columns, trace)

    monkeypatch.setitem(transformers._TRACERS, MinMaxScaler, careless)
    assert_refused(model, "its preprocessing is off")
