"""Classifiers with several margins, and subclasses that predict as their parent does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC, OneClassSVM

import gpattr
from tests.support.sklearn_models import numbers, numeric_stencil

X, y = numbers()
LABELS = np.array(["low", "mid", "top", "zenith"])[
    np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75]))
]
CLASSES = ["low", "mid", "top", "zenith"]
PAIRS = [
    "low vs mid",
    "low vs top",
    "low vs zenith",
    "mid vs top",
    "mid vs zenith",
    "top vs zenith",
]


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (SVC(decision_function_shape="ovo"), PAIRS),
        (NuSVC(kernel="linear", decision_function_shape="ovo"), PAIRS),
        (OneVsRestClassifier(SVC()), CLASSES),
        (OneVsRestClassifier(make_pipeline(StandardScaler(), SVC(kernel="poly"))), CLASSES),
        (OneClassSVM(), None),
    ],
)
def test_margins_are_the_decision_function_by_name(model, names, tmp_path):
    points, weights = numeric_stencil(X[0], X[1])
    expected = weights @ model.fit(X, LABELS).decision_function(points)
    gpattr.save(model, tmp_path / "model.gpattr")
    for source in (model, gpattr.load(tmp_path / "model.gpattr")):
        result = gpattr.explain(source, X[:1], X[1])
        assert_allclose(result.mean[0], expected, atol=1e-6)
        assert result.units == "margin"
        assert names is None or list(result.output_names) == names


@pytest.mark.parametrize("labels", [LABELS, y > 0, np.column_stack([y > 0, X[:, 1] > 0])])
def test_one_vs_rest_keeps_the_probabilities_of_its_gaussian_processes(labels):
    model = OneVsRestClassifier(GaussianProcessClassifier(optimizer=None)).fit(X, labels)
    found = gpattr.explain(model, X[:2], quantity="probability").prediction.reshape(2, -1)
    assert_allclose(found, model.predict_proba(X[:2])[:, -found.shape[1] :], atol=1e-9)


@pytest.mark.parametrize("model", [SVC(), OneVsOneClassifier(SVC())])
def test_votes_are_refused_with_the_setting_to_use(model):
    with pytest.raises(gpattr.UnsupportedModelError, match=r"votes.*decision_function_shape='ovo'"):
        gpattr.Explainer(model.fit(X, LABELS))


def test_the_labels_of_an_outlier_detector_are_refused():
    with pytest.raises(gpattr.UnsupportedModelError, match="labels"):
        gpattr.Explainer(OneClassSVM().fit(X).predict)


class AddingRBF(RBF):
    def __add__(self, other):
        return super().__add__(other)


class Surrogate(GaussianProcessRegressor):
    """As in scikit-optimize: the noise leaves the kernel after the fit, and predict is its own."""

    def fit(self, X, y):
        super().fit(X, y).kernel_.set_params(k2=WhiteKernel(0.0))
        return self

    def predict(self, X, return_std=False):
        cross = self.kernel_(X, self.X_train_)
        if not return_std:
            return cross @ self.alpha_
        explained = (np.linalg.solve(self.L_, cross.T) ** 2).sum(axis=0)
        return cross @ self.alpha_, np.sqrt(self.kernel_.diag(X) - explained)


@pytest.mark.parametrize("tol", [None, 1e-2])
def test_a_subclass_that_predicts_as_its_parent_is_explained(tol):
    model = Surrogate(AddingRBF(1.7) + WhiteKernel(0.05), optimizer=None).fit(X, y)
    plain = GaussianProcessRegressor(RBF(1.7), alpha=0.05 + 1e-10, optimizer=None).fit(X, y)
    result, expected = (gpattr.explain(source, X, tol=tol) for source in (model, plain))
    assert_allclose(result.mean, expected.mean, atol=1e-8)
    assert_allclose(result.std, expected.std, atol=1e-8)


def inflated(predict, X, return_std):
    mean, std = predict(X, return_std=True)
    return (mean, 1.1 * std) if return_std else mean


@pytest.mark.parametrize(
    "change",
    [
        lambda predict, X, return_std: predict(X.clip(-8, 8) / 50),
        lambda predict, X, return_std: predict(X).round(3),
        lambda predict, X, return_std: predict(X).clip(max=1e12),
        inflated,
    ],
)
def test_a_subclass_that_predicts_otherwise_is_named_with_its_module(change):
    def predict(self, X, return_std=False):
        return change(super(namesake, self).predict, X, return_std)

    members = {"predict": predict, "__module__": "tuner"}
    namesake = type("GaussianProcessRegressor", (GaussianProcessRegressor,), members)
    with pytest.raises(gpattr.UnsupportedModelError, match=r"tuner\.GaussianProcessRegressor: it"):
        gpattr.Explainer(namesake(optimizer=None).fit(X, y))
