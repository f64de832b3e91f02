"""The default background of scikit-learn's, GPyTorch's and BoTorch's models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as pre
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import gpattr
from gpattr import kernels
from tests.support.background import assert_stands_for, ishigami, rows_in
from tests.support.sklearn_models import gp, house_model, houses
from tests.support.torch_models import Exact, gpytorch, torch

# After PCA or products of columns, Shapley values are enumerated in NumPy.
pytestmark = pytest.mark.filterwarnings("ignore:.*has no native code:gpattr.SlowPathWarning")

X, y = ishigami(200)
HOUSES, PRICES = houses(120)
GAPPY = HOUSES.assign(area=HOUSES.area.mask(HOUSES.index % 4 == 0))
OWN = {"kernel": kernels.SquaredExponential(2.0, 4.0), "noise_variance": 0.05, "optimize": False}


def scaled(*steps):
    return make_pipeline(pre.StandardScaler(), *steps)


def then_scaled(step):
    return make_pipeline(step, pre.StandardScaler())


PIPELINES = {
    "one-hot": (house_model(), HOUSES),
    "dropped level": (house_model(pre.OneHotEncoder(drop="first")), HOUSES),
    "unknown levels": (house_model(pre.OneHotEncoder(handle_unknown="ignore")), HOUSES),
    "ordinal": (house_model(pre.OrdinalEncoder()), HOUSES),
    "logarithm": (house_model(numeric=pre.FunctionTransformer(np.log)), HOUSES),
    "quantiles": (house_model(numeric=pre.QuantileTransformer(n_quantiles=30)), HOUSES),
    "indicator": (house_model(numeric=then_scaled(SimpleImputer(add_indicator=True))), GAPPY),
    "whole PCA": (house_model(numeric=scaled(PCA(whiten=True))), HOUSES),
    "own exact": (house_model(last=gpattr.GaussianProcess(**OWN)), HOUSES),
    "own sparse": (house_model(last=gpattr.SparseGP(n_inducing=20, **OWN)), HOUSES),
    "kernel ridge": (house_model(last=KernelRidge(0.1, kernel="rbf")), HOUSES),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_is_measured_from_real_rows_of_the_users_table(name, tmp_path):
    pipeline, table = PIPELINES[name]
    result = assert_stands_for(pipeline.fit(table, PRICES), table, pipeline.predict(table))
    assert result.measured_from.endswith("rows that stand for the training table")
    for _, area, town, age in result.baseline:
        is_same = np.isclose(table.area, area, rtol=1e-6, equal_nan=True)
        assert (is_same & np.isclose(table.age, age) & (table.town == town)).any()
    gpattr.save(pipeline, tmp_path / "model")
    options = {"method": "shapley", "uncertainty": "none"}
    loaded = gpattr.explain(gpattr.load(tmp_path / "model"), table[:25], **options)
    assert_array_equal(loaded.mean, result.mean)


@pytest.mark.parametrize(
    ("pipeline", "table"),
    [
        (house_model(numeric=then_scaled(SimpleImputer())), GAPPY),
        (house_model(pre.TargetEncoder(target_type="continuous")), HOUSES),
        (house_model(last=gpattr.RandomFeatureGP(n_draws=2, random_state=0, **OWN)), HOUSES),
        (house_model(last=make_pipeline(PCA(3), gp())), HOUSES),
    ],
    ids=["filled gaps", "cross-fitted codes", "own random features", "PCA of levels"],
)
def test_rows_that_a_step_blurs_still_stand_for_the_table(pipeline, table):
    assert_stands_for(pipeline.fit(table, PRICES), table, pipeline.predict(table))


def test_a_projection_gives_the_rows_that_its_own_inverse_does():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(150, 2))
    table = np.c_[factors @ rng.normal(size=(2, 4)), np.zeros(150)] + rng.normal(0, 0.3, (150, 5))
    table *= [1, 100, 0.01, 5, 1000]
    pipeline = scaled(PCA(2, whiten=True), gp()).fit(table, factors[:, 0] ** 2 + factors[:, 1])
    rows = assert_stands_for(pipeline, table, pipeline.predict(table)).baseline
    assert_allclose(pipeline[:-1].inverse_transform(pipeline[:-1].transform(rows)), rows, atol=1e-6)


def test_products_of_columns_keep_their_rows():
    pipeline = scaled(pre.PolynomialFeatures(2), gp(RBF(4.0))).fit(X, y)
    assert_stands_for(pipeline, X, pipeline.predict(X), ["shapley"])


def test_every_output_keeps_its_average():
    targets = np.c_[y, 1000 * X[:, 0] ** 2, X[:, 1] * X[:, 2]]
    model = gp(normalize_y=True).fit(X, targets)
    assert_stands_for(model, X, model.predict(X))


def test_probabilities_and_responses_keep_their_averages_too():
    classifier = GaussianProcessClassifier(25 * RBF(1.5), optimizer=None).fit(X, y > 6)
    chances = classifier.predict_proba(X)[:, 1]
    logged = TransformedTargetRegressor(gp(normalize_y=True), func=np.log, inverse_func=np.exp)
    values = logged.fit(X, np.exp(y / 4)).predict(X)
    for model, quantity, own in (classifier, "probability", chances), (logged, "response", values):
        assert_stands_for(model, X, own, ["shapley"], quantity=quantity)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([SVR(C=10)], "the support vectors"),
        ([Nystroem(n_components=150, random_state=0), BayesianRidge()], "Nystroem's sample"),
    ],
)
def test_a_model_that_keeps_some_rows_uses_those_and_names_them(steps, words):
    pipeline = scaled(*steps).fit(X, y)
    result, predictions = gpattr.explain(pipeline, X[:2]), pipeline.predict(X)
    assert words in result.measured_from
    assert abs(result.base_value[0] - predictions.mean()) < 0.1 * predictions.std()


@pytest.mark.parametrize(
    "steps", [[RBFSampler(random_state=0), BayesianRidge()], [pre.Normalizer(), gp()]]
)
def test_a_model_that_keeps_no_rows_takes_the_mean_and_says_so(steps):
    pipeline = scaled(*steps).fit(X, y)
    with pytest.warns(gpattr.BaselineWarning, match="explained against the training mean"):
        result = gpattr.explain(pipeline, X[:2], method="shapley")
    assert result.measured_from == "the training mean"
    assert_allclose(result.baseline, X.mean(axis=0))


def test_pipelines_with_different_transforms_share_real_rows():
    models = [PIPELINES[name][0].fit(HOUSES, PRICES) for name in ("logarithm", "ordinal")]
    predictions = np.mean([model.predict(HOUSES) for model in models], axis=0)
    result = assert_stands_for(models, HOUSES, predictions)
    rows = pd.DataFrame(result.baseline, columns=HOUSES.columns).astype(
        {"area": float, "age": float}
    )
    own = np.mean([model.predict(rows) for model in models], axis=0)
    assert result.base_value[0] == pytest.approx(result.background_weights @ own)


def test_botorch_is_measured_from_raw_rows():
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize

    model = SingleTaskGP(torch.tensor(X), torch.tensor(y)[:, None], input_transform=Normalize(3))
    model.covar_module.lengthscale = 0.25
    predictions = model.posterior(torch.tensor(X)).mean.detach().numpy()[:, 0]
    assert all(
        row in X.tolist() for row in assert_stands_for(model, X, predictions).baseline.tolist()
    )


def test_a_sparse_gpytorch_model_stores_none_of_its_training_rows(tmp_path):
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    points = torch.tensor(ishigami(60, seed=1)[0])
    kernel = gpytorch.kernels.InducingPointKernel(gpytorch.kernels.RBFKernel(), points, likelihood)
    kernel.base_kernel.lengthscale = 1.5
    model = Exact(torch.tensor(X), torch.tensor(y), kernel, None, likelihood).double().eval()
    gpattr.save(model, tmp_path / "model")
    loaded = gpattr.load(tmp_path / "model")
    assert_stands_for(loaded, X, loaded.predict(X))
    inner = X[((X.min(axis=0) < X) & (X.max(axis=0) > X)).all(axis=1)]
    assert rows_in((tmp_path / "model").read_bytes(), inner) == 0
    assert rows_in(pickle.dumps(gpattr.Explainer(model)), inner) == 0
