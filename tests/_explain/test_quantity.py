"""Quantities of gpattr's and scikit-learn's models, against differences of their own numbers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, WhiteKernel
from sklearn.inspection import partial_dependence
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import gpattr
from gpattr._adapters import to_posterior
from gpattr.kernels import Matern, SquaredExponential
from tests.conformance import models
from tests.support.numerics import (
    BACKENDS,
    allow_far_baselines,
    assert_within,
    by_differences,
    fixed_gp,
    smooth_data,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::gpattr.SlowPathWarning",
    "error::gpattr.RoundingWarning",
    "error::gpattr.ConvergenceWarning",
)

X, Y = smooth_data(30, 3)
POINTS, BASELINE = smooth_data(2, 3, seed=1)[0], np.array([0.3, -0.4, 0.2])
LABELS = np.array(["low", "mid", "top"])[np.digitize(Y, [-0.4, 0.4])]


def assert_explains(function, model, quantity, tolerance=1e-6, **options):
    """`function` gives the model's own number, (P,) or (P, outputs)."""
    result = gpattr.explain(model, POINTS, BASELINE, quantity=quantity, **options)
    places, L = by_differences(BASELINE, POINTS, 96, 1e-4)
    assert_within(result.mean, L @ function(places), tolerance)
    assert_within(result.prediction, function(POINTS), 1e-10)
    assert_within(result.mean.sum(axis=1), function(POINTS) - function(BASELINE[None]), 1e-8)
    assert result.uncertainty == "none" or quantity in ("probability", "response")
    return result


def classifier(labels, kernel=None):
    last = GaussianProcessClassifier(kernel or 30 * RBF(1.5), optimizer=None)
    return make_pipeline(StandardScaler(), last).fit(X, labels)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", models.NAMES)
def test_every_models_std(name, backend):
    fitted = gpattr.FittedModel(to_posterior(models.model(name)))
    result = assert_explains(lambda Z: fitted.predict(Z, True)[1], fitted, "std", backend=backend)
    assert result.units == "std of y"


def test_a_white_kernel_counts_as_it_does_in_the_models_own_std(tmp_path):
    gp = GaussianProcessRegressor(RBF(1.5) + WhiteKernel(0.2), optimizer=None, normalize_y=True)
    gp.fit(X, np.c_[Y, 9 * X[:, 0]])
    gpattr.save(gp, tmp_path / "model")
    for model in gp, gpattr.load(tmp_path / "model"):
        assert_explains(lambda Z: gp.predict(Z, return_std=True)[1], model, "std")


@pytest.mark.parametrize("kernel", [None, 5 * RBF() + DotProduct() + WhiteKernel(0.5)])
def test_probabilities_are_those_of_predict_proba(kernel, tmp_path):
    binary, three = classifier(LABELS == "top", kernel), classifier(LABELS, kernel)
    result = assert_explains(lambda Z: binary.predict_proba(Z)[:, 1], binary, "probability")
    assert "probability of True" in str(result)
    gpattr.save(three, tmp_path / "model")
    for model in three, gpattr.load(tmp_path / "model"):
        result = assert_explains(three.predict_proba, model, "probability")
        assert_array_equal(result.output("mid").mean, result.mean[..., 1])


@pytest.mark.parametrize("last", [GaussianProcessRegressor(alpha=0.1, optimizer=None), SVR()])
@pytest.mark.parametrize("pair", [(np.log1p, np.expm1), (np.log10, lambda f: 10**f)])
def test_the_response_is_the_models_own_prediction(last, pair):
    model = TransformedTargetRegressor(last, func=pair[0], inverse_func=pair[1]).fit(X, np.exp(Y))
    assert assert_explains(model.predict, model, "response").units == "y"


def test_every_other_question_may_be_asked_of_a_quantity():
    model = classifier(LABELS == "top")
    explainer = gpattr.Explainer(model, background=X[:4], quantity="probability")
    explainer = pickle.loads(pickle.dumps(explainer))
    own, each = (lambda Z: model.predict_proba(Z)[:, 1]), explainer(POINTS, n_threads=2)
    assert_within(each.mean.sum(axis=1), own(POINTS) - own(X[:4]).mean(), 1e-8)
    slopes = [(own(POINTS + step) - own(POINTS - step)) / 2e-4 for step in 1e-4 * np.eye(3)]
    assert_within(explainer.gradient(POINTS).mean, np.transpose(slopes), 1e-6)
    peer = partial_dependence(model, X[:4], [1], response_method="predict_proba")
    assert_within(explainer.effect(1, peer["grid_values"][0]).mean, peer["average"][0], 1e-10)
    assert_within(explainer.average(POINTS).mean, each.mean.mean(axis=0), 1e-9)
    assert_within(explainer.importance(POINTS).of_mean, np.abs(each.mean).mean(axis=0), 1e-9)
    assert_within(each.regroup({"all": [0, 1, 2]}).mean[:, 0], each.mean.sum(axis=1), 1e-9)
    assert_within(explainer.model.predict(POINTS), gpattr.explain(model, POINTS).prediction, 1e-10)


def test_shapley_values_of_a_quantity_average_over_the_orders():
    model = fixed_gp(Matern(), X[:, :2], Y)
    result = gpattr.explain(model, [1, 2], [0, 0.5], quantity="std", method="shapley")
    none, first, second, both = model.predict([[0, 0.5], [1, 0.5], [0, 2], [1, 2]], True)[1]
    expected = [first - none + both - second, second - none + both - first]
    assert_allclose(2 * result.mean[0], expected)


@pytest.mark.parametrize("noise", [1e-6, 1e-10, 0.0])
def test_a_path_through_noise_free_rows_keeps_the_symmetry_and_the_sum(noise):
    # The std falls to a kink at each of the three rows, and both features are alike.
    rows = np.array([[0.0, 0], [1, 1], [2.3, 2.3]])
    model = fixed_gp(SquaredExponential(), rows, [0, 1, 0.5], noise)
    result = gpattr.explain(model, [3, 3], rows[0], quantity="std")
    half = (model.predict([[3, 3]], return_std=True)[1][0] - noise**0.5) / 2
    assert_within(result.mean[0], [half, half], 1e-6)


@allow_far_baselines
def test_a_dip_in_the_middle_of_a_very_long_path_is_found():
    # Passing beside a lone row, the std falls through one feature and rises through the other.
    model = fixed_gp(SquaredExponential(), [[0.5, -0.5]], [1.0])
    near, far = (gpattr.explain(model, [5 * s] * 2, -3 * s, quantity="std") for s in (3, 900))
    places, L = by_differences(np.full(2, -9.0), np.full((1, 2), 15.0), 200, 1e-4)
    assert np.abs(near.mean).min() > 0.1
    assert_within(near.mean, L @ model.predict(places, return_std=True)[1], 1e-6)
    assert_within(far.mean, near.mean, 1e-8)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (models.model("se"), {"quantity": "variance"}, "quantity must be one of"),
        (models.model("se"), {"quantity": np.std}, "quantity must be one of"),
        (models.model("se"), {"quantity": "probability"}, 'quantity="probability".*no classifier'),
        (models.model("se"), {"quantity": "response"}, 'quantity="response".*gives y'),
        (
            models.model("se"),
            {"quantity": "std", "uncertainty": "variance"},
            "std of y.*not random",
        ),
        (SVR().fit(X, Y), {"quantity": "std"}, 'quantity="std".*SVR has no posterior'),
        (SVC().fit(X, Y > 0), {"quantity": "probability"}, "Explain its margin"),
        (classifier(Y > 0, RBF() + WhiteKernel() * DotProduct()), {"quantity": "std"}, "White"),
        (
            fixed_gp(Matern(), *smooth_data(9, 15)),
            {"quantity": "std", "method": "shapley"},
            "is 14",
        ),
    ],
)
def test_a_combination_that_is_not_supported_is_refused_by_name(model, options, message):
    with pytest.raises(ValueError, match=message):
        gpattr.Explainer(model, **options)
