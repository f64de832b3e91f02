"""`GaussianProcessClassifier`, against sampling, scikit-learn and a known truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import gpattr
from gpattr import GaussianProcessClassifier
from gpattr.kernels import SquaredExponential
from tests.support.classes import latent, yes_or_no

KERNEL = SquaredExponential(1.5, 2.0)


def fixed(**options):
    return GaussianProcessClassifier(KERNEL, optimize=False, **options)


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
def test_every_check_of_scikit_learn_passes():
    results = check_estimator(GaussianProcessClassifier(optimize=False), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_probabilities_match_importance_sampling_from_the_prior():
    # Opposite rows have opposite classes, so the fitted prior mean is 0.
    half, rng = np.array([[0.3], [0.8], [1.1], [1.9]]), np.random.default_rng(0)
    X, signs = np.vstack([half, -half]), np.array([1, -1, 1, 1, -1, 1, -1, -1])
    points = np.array([[-1.5], [0.2], [1.4]])
    F = rng.multivariate_normal(np.zeros(11), KERNEL(np.vstack([X, points])), 400_000)
    weights = ndtr(signs * F[:, :8]).prod(axis=1)
    expected = np.average(ndtr(F[:, 8:]), axis=0, weights=weights)
    assert_allclose(fixed().fit(X, signs).predict_proba(points)[:, 1], expected, atol=0.01)


def test_the_sparse_model_is_close_to_the_exact_one():
    (X, y), points = yes_or_no(400), yes_or_no(50, seed=1)[0]
    exact, sparse = fixed().fit(X, y), fixed(n_inducing=150).fit(X, y)
    assert gpattr.Explainer(sparse).rank <= 151
    assert_allclose(sparse.predict_proba(points), exact.predict_proba(points), atol=0.02)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_default_fit_beats_boosting_and_nears_the_truth(seed):
    (X, y), (points, observed) = yes_or_no(200, seed), yes_or_no(2000, seed=9)
    loss = log_loss(observed, GaussianProcessClassifier().fit(X, y).predict_proba(points))
    boosting = HistGradientBoostingClassifier(max_iter=30).fit(X, y)
    assert loss < log_loss(observed, boosting.predict_proba(points))
    assert loss < 1.2 * log_loss(observed, ndtr(latent(points)))


def test_copies_count_once_and_replicates_count_in_full():
    (X, y), rows = yes_or_no(40), np.r_[:40, :15]
    plain, copied = (GaussianProcessClassifier().fit(X[own], y[own]) for own in (rows[:40], rows))
    assert copied.copied_rows_.tolist() == list(range(40, 55))
    assert_allclose(copied.predict_proba(X), plain.predict_proba(X), atol=0.05)
    sites, hits = {"site": ["north", "south"] * 100}, np.tile([1, 0] * 9 + [0, 0], 10)
    chances = GaussianProcessClassifier().fit(sites, hits).predict_proba(sites)[:2, 1]
    assert_allclose(chances, [0.9, 0], atol=0.04)


def test_three_classes_have_probabilities_that_sum_to_one_and_survive_storage(tmp_path):
    X = pd.DataFrame(yes_or_no(90)[0], columns=list("abc"))
    y = pd.cut(X["a"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "top"]).rename("grade")
    model = GaussianProcessClassifier(n_draws=1).fit(X, y)
    assert model.classes_.tolist() == ["low", "mid", "top"] and model.score(X, y) > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    gpattr.save(model, tmp_path / "model")
    for copy in gpattr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert str(copy) == str(model) and copy.target_name_ == "grade"
        assert_array_equal(copy.predict(X), model.predict(X))
    result = gpattr.explain(model, X[:2], "mean", quantity="probability")
    assert_allclose(result.mean.sum(axis=1) + result.base_value, model.predict_proba(X[:2]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["yes"] * 20, "only one class, 'yes'"),
        (np.linspace(0, 1, 20), "continuous"),
        (["yes", "no", None, "no"] * 5, "missing value.*row 2"),
        (np.eye(20, 2), "one column"),
    ],
)
def test_an_impossible_target_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        fixed().fit(yes_or_no(20)[0], y)


def test_a_regression_points_to_the_classifier():
    X, y = yes_or_no(30)
    with pytest.raises(ValueError, match="GaussianProcessClassifier"):
        gpattr.GaussianProcess().fit(X, y)
    with pytest.warns(gpattr.TargetWarning, match="only the values 0 and 1"):
        gpattr.GaussianProcess(optimize=False).fit(X, y == "yes")
