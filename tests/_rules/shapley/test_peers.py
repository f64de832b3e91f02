"""Shapley values of other libraries' models and of real tables, against shap and shapiq."""

import numpy as np
import pandas as pd
import pytest
import shap
import shapiq
import torch
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.gaussian_process import kernels
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import gpattr
from gpattr.kernels import Matern
from tests.support.coalitions import by_enumeration
from tests.support.numerics import BACKENDS, assert_within
from tests.support.regression import by_likelihood
from tests.support.sklearn_models import gp, house_model, houses, numbers

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")


@pytest.fixture(scope="module", params=[None, Matern(np.ones(6), nu=1.5)], ids=["se", "matern"])
def taipei(request, data_folder):
    table = pd.read_csv(data_folder / "real_estate_valuation.csv").to_numpy()[:200, 1:]
    X, y = table[:, :-1], table[:, -1]
    return by_likelihood(request.param, width=6).fit(X, y), X


def test_means_are_shaps_on_a_fitted_table(taipei):
    model, X = taipei
    # shap takes values within 1e-5 of their size as equal, as two longitudes are until centred.
    centre = X.mean(axis=0)
    # With six features it visits every coalition, and so is exact.
    peer = shap.KernelExplainer(lambda Z: model.predict(Z + centre), X[:10] - centre)
    expected = peer.shap_values(X[10:15] - centre, silent=True, l1_reg=False)
    result = gpattr.explain(model, X[10:15], background=X[:10], method="shapley")
    # Prices are about 40, and shap's own sums keep 11 digits of them.
    assert_within(result.to_shap().values, expected, 1e-9)
    assert_within(result.base_value, peer.expected_value, 1e-9)


def test_pairs_are_half_of_shapiqs_index_on_a_fitted_table(taipei):
    model, X = taipei

    def game(coalitions):
        return np.array([model.predict(np.where(S, X[20], X[:5])).mean() for S in coalitions])

    index = shapiq.ExactComputer(game=game, n_players=6)("SII", order=2)
    explainer = gpattr.Explainer(model, background=X[:5], method="shapley")
    matrix = explainer.interactions(X[20]).mean[0]
    pairs = np.transpose(np.triu_indices(6, 1)).tolist()
    assert_within([2 * matrix[i, j] for i, j in pairs], [index[i, j] for i, j in pairs], 1e-9)
    assert_within(matrix.sum(axis=1), [index[(i,)] for i in range(6)], 1e-9)


MODELS = {
    "scaled": lambda: make_pipeline(
        StandardScaler(), gp(kernels.Matern(1.5) + kernels.DotProduct())
    ),
    "pca": lambda: make_pipeline(PCA(2), gp(kernels.RBF(1.5) + kernels.DotProduct())),
    "sigmoid": lambda: SVR(kernel="sigmoid", gamma=0.1),
    "cubic": lambda: KernelRidge(kernel="poly"),
    "periodic in the distance": lambda: KernelRidge(alpha=9, kernel=kernels.ExpSineSquared(3, 20)),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MODELS)
def test_scikit_learns_models_match_their_own_predictions(name, backend):
    X, y = numbers()
    model = MODELS[name]().fit(X, y)
    Z, L, pairs = by_enumeration(X[:2], X[2:5])
    explainer = gpattr.Explainer(model, background=X[2:5], method="shapley", backend=backend)
    result = explainer(X[:2])
    assert_within(result.mean, L @ model.predict(Z), 1e-9)
    assert_within(explainer.interactions(X[:2]).mean, pairs @ model.predict(Z), 1e-9)
    if name in ("scaled", "pca"):
        covariance = model.predict(Z, return_cov=True)[1]
        assert_within(result.variance, (L @ covariance * L).sum(axis=-1), 1e-9)
    if name in ("scaled", "pca") and backend == "native":
        drawn = explainer.importance(X[:1], n_draws=400).draws ** 2
        assert_within(
            drawn.mean(0), result.mean[0] ** 2 + result.variance[0], 4.5 * drawn.std(0) / 20
        )


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_lone_player_of_a_sigmoid_kernel_gets_the_whole_change(backend):
    X, y = numbers()
    model = MODELS["sigmoid"]().fit(X, y)
    options = {"groups": {"all": [0, 1, 2]}, "method": "shapley", "backend": backend}
    result = gpattr.explain(model, X[:2], X[2], **options)
    assert_within(result.mean[:, 0], model.predict(X[:2]) - model.predict(X[2:3]), 1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_category_and_an_imputed_number_are_each_one_player(backend):
    frame, y = houses()
    frame = frame.assign(area=frame["area"].mask(np.arange(len(y)) % 5 == 1))
    model = house_model(numeric=make_pipeline(SimpleImputer(), StandardScaler())).fit(frame, y)
    Z, L, _ = by_enumeration(frame[:6].to_numpy(), frame[6:8].to_numpy())
    expected = L @ model.predict(pd.DataFrame(Z, columns=frame.columns).astype(frame.dtypes))
    result = gpattr.explain(
        model, frame[:6], background=frame[6:8], method="shapley", backend=backend
    )
    assert_within(result.mean, expected, 1e-9)


@pytest.mark.filterwarnings("ignore:Sparse invariant checks are implicitly disabled")
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_output_of_a_botorch_model_has_its_own_posterior(backend):
    X, y = numbers()
    targets = torch.tensor(np.c_[y, 100 * X[:, 0] * y])
    model = SingleTaskGP(torch.tensor(X), targets, input_transform=Normalize(3)).eval()
    Z, L, pairs = by_enumeration(X[:2], X[2:3])
    explainer = gpattr.Explainer(model, X[2], method="shapley", backend=backend)
    result, matrix = explainer(X[:2]), explainer.interactions(X[:2])
    for k in range(2):
        with torch.no_grad():
            posterior = model.posterior(torch.tensor(Z)).distribution[:, k]
            mean, covariance = posterior.mean.numpy(), posterior.covariance_matrix.numpy()
        for found, weights in (result, L), (matrix, pairs):
            assert_allclose(found.mean[..., k], weights @ mean, rtol=1e-7)
            expected = (weights @ covariance * weights).sum(axis=-1)
            assert_allclose(found.output(k).variance, expected, rtol=1e-7)
