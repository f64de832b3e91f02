"""gpattr's own estimators inside scikit-learn's wrappers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.sklearn_models import HOUSES, PRICES, gp, numbers

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.ConvergenceWarning")

X, y = numbers()
FIXED = {"kernel": SquaredExponential(1.5), "noise_variance": 0.05, "optimize": False}
TABLE = HOUSES.drop(columns="id")
ESTIMATORS = {
    "exact": lambda: gpattr.GaussianProcess(**FIXED),
    "sparse": lambda: gpattr.SparseGP(n_inducing=12, **FIXED),
    "random features": lambda: gpattr.RandomFeatureGP(n_frequencies=100, n_draws=3, **FIXED),
    "linear": lambda: gpattr.BayesianLinearRegression(noise_variance=0.05),
}


@pytest.fixture(params=["exact", "random features"])
def estimator(request):
    """One with a single component, and one that is a mixture."""
    return ESTIMATORS[request.param]()


def assert_same(result, expected, factor=1.0):
    assert_allclose(result.mean, factor * expected.mean, atol=1e-9)
    assert_allclose(result.std, factor * expected.std, atol=1e-9)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pipeline_is_its_last_step_on_the_filled_rows(name, tmp_path):
    gappy = np.where(np.arange(X.size).reshape(X.shape) % 7, X, np.nan)
    model = make_pipeline(SimpleImputer(), StandardScaler(), ESTIMATORS[name]()).fit(gappy, y)
    expected = gpattr.explain(model[-1], model[:-1].transform(gappy))
    assert_same(gpattr.explain(model, gappy), expected)
    gpattr.save(model, tmp_path / "model.gpattr")
    assert_same(gpattr.explain(gpattr.load(tmp_path / "model.gpattr"), gappy), expected)


def test_a_search_is_its_best_model(estimator):
    model = GridSearchCV(estimator, {"noise_variance": [9.0, 0.05]}, cv=2).fit(TABLE, PRICES)
    assert_same(gpattr.explain(model, TABLE), gpattr.explain(model.best_estimator_, TABLE))


def test_a_transformed_target_is_undone(estimator):
    model = TransformedTargetRegressor(estimator, transformer=StandardScaler()).fit(TABLE, PRICES)
    expected = gpattr.explain(model.regressor_, TABLE)
    assert_same(gpattr.explain(model, TABLE), expected, PRICES.std())
    model = TransformedTargetRegressor(estimator, func=np.log, inverse_func=np.exp)
    result = gpattr.explain(model.fit(X, np.exp(y)), X[:3], quantity="response")
    assert_allclose(result.prediction, model.predict(X[:3]))


def test_each_output_has_its_own_model(estimator):
    model = MultiOutputRegressor(estimator).fit(X, np.column_stack([y, X[:, 1] ** 2]))
    result = gpattr.explain(model, X, baseline="mean")
    for output, part in enumerate(model.estimators_):
        expected = gpattr.explain(part, X, baseline="mean")
        assert_allclose(result.mean[..., output], expected.mean, atol=1e-9)
        assert_allclose(result.std[..., output], expected.std, atol=1e-9)


def test_text_may_pass_through_to_the_estimator(estimator):
    columns = make_column_transformer(
        (StandardScaler(), ["area", "age"]), ("passthrough", ["town"])
    )
    model = make_pipeline(columns.set_output(transform="pandas"), estimator).fit(HOUSES, PRICES)
    expected = gpattr.explain(model[-1], model[0].transform(HOUSES))
    result = gpattr.explain(model, HOUSES)
    assert_allclose(result.mean[:, [1, 3, 2]], expected.mean, atol=1e-9)
    assert_allclose(result.std[:, [1, 3, 2]], expected.std, atol=1e-9)


def test_the_linear_model_may_follow_a_feature_map():
    last = gpattr.BayesianLinearRegression(noise_variance=0.05)
    model = make_pipeline(RBFSampler(random_state=0), last).fit(X, y)
    assert_allclose(gpattr.explain(model, X, X[0]).prediction, model.predict(X), atol=1e-9)


def test_a_converted_model_keeps_its_units_as_a_last_step():
    scaler = StandardScaler().fit(X)
    logged = TransformedTargetRegressor(gp(), func=np.log, inverse_func=np.exp)
    last = gpattr.Explainer(logged.fit(scaler.transform(X), np.exp(y))).model
    assert gpattr.explain(make_pipeline(scaler, last), X[:3]).units == "log(y)"
