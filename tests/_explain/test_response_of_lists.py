"""A list of models of log(y) predicts the average of its members' predictions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process.kernels import RBF

import gpattr
from tests.support.sklearn_models import gp, numbers, numeric_stencil
from tests.support.torch_models import torch

X, LOGS = numbers(30)
POINTS, START = X[:4] + 0.4, np.zeros(3)


def logged(regressor, rows=slice(None)):
    model = TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)
    return model.fit(X[rows], np.exp(LOGS[rows]))


@pytest.fixture(scope="module")
def members():
    """The last is a mixture itself, and predicts the exponential of that mixture's mean."""
    features = gpattr.RandomFeatureGP(n_frequencies=5, n_draws=3, optimize=False, random_state=0)
    return [logged(gp(RBF(0.7)), slice(15)), logged(gp(RBF(3.0))), logged(features)]


def average(models, rows):
    return np.mean([model.predict(rows) for model in models], axis=0)


def test_the_response_and_its_attributions_are_those_of_the_average(members, tmp_path):
    gpattr.save(members, tmp_path / "list")
    path, weights = numeric_stencil(POINTS[0], START)
    for model in members, gpattr.load(tmp_path / "list"):
        result = gpattr.explain(model, POINTS, START, quantity="response")
        assert_allclose(result.prediction, average(members, POINTS), rtol=1e-9)
        # Central differences are good to about 1e-6.
        assert_allclose(result.mean[0], weights @ average(members, path), rtol=1e-5)


def test_a_list_within_a_list_counts_as_one_member(members):
    result = gpattr.explain([members[0], members[1:]], POINTS, START, quantity="response")
    expected = (members[0].predict(POINTS) + average(members[1:], POINTS)) / 2
    assert_allclose(result.prediction, expected, rtol=1e-9)


def test_a_check_scores_the_same_prediction(members):
    report = gpattr.check(members, POINTS, np.exp(LOGS[:4]))
    assert_allclose(report.prediction, average(members, POINTS), rtol=1e-9)


@pytest.mark.filterwarnings("ignore:Data .* is not (contained to the unit cube|standardized)")
@pytest.mark.parametrize("order", [1, -1])
def test_a_mean_and_a_median_each_stay_what_they_are(members, order):
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Log

    model = SingleTaskGP(
        torch.tensor(X), torch.tensor(np.exp(LOGS))[:, None], outcome_transform=Log()
    )
    mean = model.posterior(torch.tensor(POINTS)).mean.detach().numpy()[:, 0]
    result = gpattr.explain([model, members[0]][::order], POINTS, START, quantity="response")
    assert_allclose(result.prediction, (mean + members[0].predict(POINTS)) / 2, rtol=1e-8)
