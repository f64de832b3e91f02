"""Our models among scikit-learn's tools."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gpattr
from gpattr.kernels import Custom, Linear, Matern, Periodic, Polynomial
from tests.formats import pickles
from tests.support import ROOT
from tests.support.numerics import smooth_data

X, Y = smooth_data(30, 3)
WEIGHTS = np.arange(30.0) % 4
#: The checks make some fifty fits, which are quick without a search for hyperparameters.
ESTIMATORS = [
    gpattr.GaussianProcess(optimize=False),
    gpattr.SparseGP(n_inducing=100, optimize=False),
    gpattr.RandomFeatureGP(n_frequencies=50, n_draws=1, optimize=False),
    gpattr.RandomFeatureGP(n_frequencies=20, optimize=False),
    gpattr.BayesianLinearRegression(),
]
EXPECTED_FAILURES = {"check_fit2d_predict1d": "A 1-D X is one row, and programs rely on that."}

# The random features are few, to be quick.
pytestmark = pytest.mark.filterwarnings("ignore:.*Raise n_frequencies:gpattr.CalibrationWarning")
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


def gp(kernel):
    return gpattr.GaussianProcess(kernel, noise_variance=0.05, optimize=False)


def scores_by_hand(estimator, weights=None):
    scores = []
    for train, test in KFold(3).split(X):
        predicted = estimator.fit(X[train], Y[train]).predict(X[test])
        shares = None if weights is None else weights[test]
        scores.append(r2_score(Y[test], predicted, sample_weight=shares))
    return scores


@every_estimator
@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
def test_scikit_learns_checks_pass_but_for_those_in_the_manual(estimator):
    results = check_estimator(estimator, expected_failed_checks=EXPECTED_FAILURES, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "xfail"}
    assert failed == EXPECTED_FAILURES.keys()
    assert all(name in (ROOT / "docs/models.md").read_text() for name in failed)


@every_estimator
def test_an_unfitted_model_raises_the_error_of_both_libraries(estimator):
    with pytest.raises(NotFittedError) as caught:
        clone(estimator).predict(X)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), gpattr.NotFittedError)


@pytest.mark.parametrize("weights", [None, WEIGHTS, list(WEIGHTS > 1)])
@pytest.mark.parametrize("y", [Y, Y[:, None], np.ones(30)])
def test_the_score_is_scikit_learns(y, weights):
    model = gp(Matern()).fit(X, Y)
    expected = r2_score(y, model.predict(X), sample_weight=weights)
    assert model.score(X, y, sample_weight=weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("weights", [WEIGHTS[1:], -WEIGHTS, 0 * WEIGHTS, WEIGHTS + np.nan])
def test_the_score_refuses_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        gp(Matern()).fit(X, Y).score(X, Y, weights)


@every_estimator
def test_a_pipeline_is_scored_under_metadata_routing(estimator):
    options = {"cv": 3, "error_score": "raise"}
    weighted = {"params": {"sample_weight": WEIGHTS}, **options}
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, clone(estimator))
        assert_allclose(cross_val_score(pipeline, X, Y, **options), scores_by_hand(pipeline))
        # Weights that nobody asked for are refused, by scikit-learn 1.7.0 with a TypeError.
        with pytest.raises((UnsetMetadataPassedError, TypeError), match="sample_weight"):
            cross_val_score(clone(estimator), X, Y, **weighted)
        asking = pickle.loads(pickle.dumps(pipeline[-1].set_score_request(sample_weight=True)))
        assert_allclose(cross_val_score(asking, X, Y, **weighted), scores_by_hand(asking, WEIGHTS))
        expected = r2_score(Y, pipeline.predict(X), sample_weight=WEIGHTS)
        assert pipeline.score(X, Y, sample_weight=WEIGHTS) == pytest.approx(expected, abs=1e-12)


def cauchy(power):
    return Custom(pickles.cauchy, pickles.cauchy_gradient, parameters={"power": power})


@pytest.mark.parametrize(
    ("key", "make", "values"),
    [
        ("nu", lambda nu: Matern(2.0, nu=nu), [0.5, 2.5]),
        ("lengthscale", lambda scale: Matern(scale, nu=1.5), [1.0, [1.0, 2.0, 3.0]]),
        ("degree", lambda degree: Polynomial(degree, lengthscale=3.0), [2, 3]),
        ("k1__variance", lambda variance: variance * Matern(), [0.1, 2.0]),
        ("k3", lambda part: Linear() + Periodic() + part, [Matern(), Linear() * Matern()]),
        ("k2__k1__nu", lambda nu: Linear() + Matern(nu=nu) * Periodic(), [0.5, 2.5]),
        ("base__nu", lambda nu: Matern(nu=nu) ** 2, [0.5, 2.5]),
        ("exponent", lambda exponent: Matern() ** exponent, [2, 3]),
        ("parameters__power", cauchy, [1.0, 2.0]),
    ],
)
def test_a_grid_search_reaches_into_the_kernel(key, make, values):
    def pipeline(value):
        return make_pipeline(StandardScaler(), gp(make(value)))

    grid = {f"gaussianprocess__kernel__{key}": values}
    search = GridSearchCV(pipeline(values[0]), grid, cv=3, error_score="raise").fit(X, Y)
    expected = [np.mean(scores_by_hand(pipeline(value))) for value in values]
    assert abs(expected[0] - expected[1]) > 1e-4
    assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=1e-12)


def test_a_kernel_is_set_before_its_arguments_and_is_not_changed_in_place():
    kernel = Matern(nu=2.5)
    model = gp(None).set_params(kernel__nu=0.5, kernel=kernel)
    assert (model.kernel.nu, kernel.nu) == (0.5, 2.5)
    again = gpattr.GaussianProcess(**model.get_params())
    assert_array_equal(again.fit(X, Y).predict(X), gp(Matern(nu=0.5)).fit(X, Y).predict(X))


@pytest.mark.parametrize(
    ("kernel", "key", "words"),
    [
        (None, "kernel__nu", "needs a kernel"),
        (Matern(), "kernel__length_scale", "It has .*'lengthscale'"),
        (Matern() + Linear(), "kernel__nu", r"It has \['k1', 'k2'\]"),
        (Matern() + Linear(), "kernel__k1", "must be a kernel"),
        (Matern(), "kernel__nu__x", "has none"),
        (Matern(), "kernel__variance", "must be positive"),
        (Matern(), "kernels__nu", "has no argument"),
    ],
)
def test_a_wrong_key_says_why_and_changes_nothing(kernel, key, words):
    model = gp(kernel)
    with pytest.raises(ValueError, match=words):
        model.set_params(optimize=True, **{key: -1.0})
    assert model.kernel is kernel and not model.optimize
