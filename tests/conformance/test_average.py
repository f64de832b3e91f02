"""Cohorts of every model by either method, against the joint covariance of their points."""

import numpy as np
import pytest

from gpattr._explain import average
from tests.conformance.models import NAMES, X, model
from tests.support.numerics import BACKENDS, assert_within, make_explainer, smooth_data

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")

POINTS, WEIGHTS = smooth_data(4, 3, seed=3)[0], np.array([0.7, -1.5, 0.0, 2.0])


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
@pytest.mark.parametrize("name", NAMES)
def test_small_cohorts_are_exact_and_large_ones_within_a_tenth(name, method, monkeypatch):
    explainer = make_explainer("native", model(name), baseline="mean", method=method)
    each, result = explainer(POINTS), explainer.average(POINTS, WEIGHTS)
    assert result.method == method and result.uncertainty == each.uncertainty
    assert_within(result.mean, WEIGHTS @ each.mean, 1e-12)
    assert_within(result.prediction, WEIGHTS @ each.prediction, 1e-11)
    if each.uncertainty == "none":
        return
    variance = np.einsum("p,piqi,q->i", WEIGHTS, explainer.joint_covariance(POINTS), WEIGHTS)
    assert result.is_exact
    assert_within(result.variance, variance, 1e-11)

    monkeypatch.setattr(average, "_EXACT_SECONDS", -1)
    sampled = explainer.average(POINTS, WEIGHTS)
    assert_within(sampled.mean, result.mean, 0)
    assert_within(sampled.std, variance**0.5, (1e-7 if sampled.is_exact else 0.1) * variance**0.5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
@pytest.mark.parametrize("start", [{"background": X[:2]}, {"baseline": X[:4]}], ids=["rows", "own"])
def test_backgrounds_own_baselines_and_groups_carry_over(start, method, backend, monkeypatch):
    options = {"method": method, "groups": {"pair": [0, 2]}, **start}
    explainer = make_explainer(backend, model("linear mean"), **options)
    each, joint = explainer(POINTS), explainer.joint_covariance(POINTS)
    std = np.sqrt(np.einsum("p,piqi,q->i", WEIGHTS, joint, WEIGHTS))
    for seconds, tolerance in (np.inf, 1e-10), (-1, 0.1):
        monkeypatch.setattr(average, "_EXACT_SECONDS", seconds)
        result = explainer.average(POINTS, WEIGHTS)
        assert result.feature_names == ["pair", "x1"]
        assert_within(result.base_value, WEIGHTS @ each.base_value, 1e-11)
        assert_within(result.std, std, tolerance * std)
