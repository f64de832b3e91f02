"""Error bars of probabilities and responses, against closed forms and a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor

import gpattr
from tests.support.classes import latent, yes_or_no
from tests.support.numerics import by_differences, smooth_data

BASELINE = np.array([0.1, 0.4, -0.2])


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
def test_the_std_of_a_response_is_that_of_a_difference_of_lognormals(method):
    X, y = smooth_data(30, 3)
    last = GaussianProcessRegressor(alpha=0.1, optimizer=None)
    model = TransformedTargetRegressor(last, func=np.log, inverse_func=np.exp).fit(X, np.exp(y))
    point = np.array([[1.2, 0.4, -0.2]])  # One feature moves, so it has the whole change.
    mean, covariance = model.regressor_.predict(np.vstack([point, BASELINE]), return_cov=True)
    signed = np.exp(mean + np.diag(covariance) / 2) * [1, -1]
    result = gpattr.explain(model, point, BASELINE, quantity="response", method=method)
    # 128 draws give a std to 6%, and to less for a skewed quantity.
    assert_allclose(result.std[0], [np.sqrt(signed @ np.expm1(covariance) @ signed), 0, 0], 0.25)


def test_intervals_hold_the_true_attributions_of_a_probability():
    points = yes_or_no(15, seed=9)[0]
    places, L = by_differences(BASELINE, points, 200, 1e-6)
    truth, held, widths = L @ ndtr(latent(places)), [], []
    for seed in range(3):
        model = gpattr.GaussianProcessClassifier().fit(*yes_or_no(150, seed))
        result = gpattr.explain(model, points, BASELINE, quantity="probability")
        change = model.predict_proba(points)[:, 1] - model.predict_proba([BASELINE])[:, 1]
        assert_allclose(result.mean.sum(axis=1), change, atol=1e-10)
        low, high = result.interval()
        held.append((low <= truth) & (truth <= high))
        widths.append(result.std.mean())
    assert np.mean(held) >= 0.9 and np.mean(widths) < 0.15
