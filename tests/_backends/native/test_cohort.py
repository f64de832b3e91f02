"""The prior of a weighted sum of Shapley values, which the C core sums over pairs of paths."""

import numpy as np
import pytest

from gpattr.kernels import Matern, Periodic, SquaredExponential
from tests.support.numerics import (
    INSTRUCTION_SETS,
    allow_far_baselines,
    assert_within,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = [pytest.mark.native, allow_far_baselines]

WEIGHTS = np.array([0.5, -1.0, 2.0, 0.25, -0.75])
KERNELS = {
    "squared exponential": SquaredExponential([1.0, 2.0, 0.7]),
    "short": SquaredExponential(0.03),
    "long": SquaredExponential(1e4),
    "sum": SquaredExponential(features=[0, 2]) + Matern(0.8, nu=1.5, features=[1]),
    "product": Periodic(period=1.3, features=[0]) * Matern(1.5),
}


def assert_matches_the_joint_covariance(model, points, **options):
    reference = make_explainer("reference", model, method="shapley", **options)
    expected = np.einsum("p,piqi,q->i", WEIGHTS, reference.joint_covariance(points), WEIGHTS)
    for isa in INSTRUCTION_SETS:
        found = make_explainer(isa, model, method="shapley", **options).average(points, WEIGHTS)
        assert found.is_exact
        assert_within(found.variance, expected, 1e-10 * expected)


@pytest.mark.parametrize("n_baselines", [1, 3])
@pytest.mark.parametrize("name", KERNELS)
def test_each_kind_of_product(name, n_baselines):
    X, y = smooth_data(20, 3)
    options = {"background": X[:n_baselines], "background_weights": [1, 5, 2][:n_baselines]}
    points = np.vstack([X[0], X[5:8] + 0.1, 40 * X[8]])
    assert_matches_the_joint_covariance(fixed_gp(KERNELS[name], X, y), points, **options)


@pytest.mark.parametrize("step", [1e-7, 1.0])
def test_many_features_and_short_steps(step):
    X, y = smooth_data(20, 30)
    model, points = fixed_gp(SquaredExponential(4.0), X, y), X[0] + step * X[1:6]
    assert_matches_the_joint_covariance(model, points, baseline=X[0], groups={"two": [3, 7]})


def test_hundreds_of_points_with_a_hundred_features_are_exact():
    (X, y), points = smooth_data(20, 100), smooth_data(2, 100, seed=1)[0]
    explainer = make_explainer(
        "native", fixed_gp(SquaredExponential(8.0), X, y), X[0], method="shapley"
    )
    many, two = explainer.average(np.tile(points, (100, 1))), explainer.average(points)
    assert many.is_exact
    assert_within(many.std, two.std, 1e-10 * two.std)
