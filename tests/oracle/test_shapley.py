"""Shapley values and interactions on every backend and instruction set, against enumeration."""

from functools import cache

import numpy as np
import pytest

from tests.oracle import shapley, stored
from tests.oracle.test_oracle import kernel_of
from tests.support.numerics import (
    CPU_ROUTES,
    allow_far_baselines,
    assert_within,
    fixed_gp,
    make_explainer,
    on_routes,
)

pytestmark = [allow_far_baselines, pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")]

PROBLEMS, ANSWERS = {case["name"]: case for case in shapley.problems()}, stored("shapley")
TOLERANCE = 1e-10


@cache
def fitted(name):
    case = PROBLEMS[name]
    return fixed_gp(kernel_of(case["kernel"]), case["X"], case["y"], shapley.NOISE)


def explainer_for(case, route, uncertainty):
    options = {"method": "shapley", "background": case["background"], "uncertainty": uncertainty}
    return make_explainer(route, fitted(case["name"]), **options)


def assert_answers(mean, variance, expected):
    """Each entry to its own scale. The oracle's own zeros are below 1e-60."""
    scales = {key: TOLERANCE * np.abs(expected[key]) + 1e-60 for key in expected}
    assert_within(mean.ravel(), expected["mean"], scales["mean_scale"])
    if variance is not None:
        assert_within(variance.ravel(), expected["variance"], scales["prior_variance"])


@on_routes(PROBLEMS, CPU_ROUTES, on_the_gpu=[name for name in PROBLEMS if name.endswith("/se")])
def test_values_match_enumeration(name, route):
    case, answer = PROBLEMS[name], ANSWERS[name]
    players, points = case["players"], np.array(case["points"])
    for level in "none", "variance", "covariance":
        result = (explainer := explainer_for(case, route, level))(points)
        variance = None if level == "none" else result.variance[:, players]
        assert_answers(result.mean[:, players], variance, answer["values"])
        assert not np.delete(result.mean, players, axis=1).any()

    size, shape = len(answer["joint"]), (len(points), len(players)) * 2
    lower = np.array([row + [0] * (size - len(row)) for row in answer["joint"]])
    stds = np.sqrt(np.abs(answer["values"]["prior_variance"]))
    expected = (lower + np.tril(lower, -1).T).reshape(shape)
    bound = (TOLERANCE * np.outer(stds, stds) + 1e-60).reshape(shape)
    assert_within(explainer.joint_covariance(points)[:, players][..., players], expected, bound)
    own = (np.einsum("pipj->pij", array) for array in (expected, bound))
    assert_within(result.covariance[:, players][..., players], *own)


@pytest.mark.parametrize("route", CPU_ROUTES)
@pytest.mark.parametrize("name", PROBLEMS)
def test_interactions_match_enumeration(name, route):
    case = PROBLEMS[name]
    explainer = explainer_for(case, route, "variance")
    result = explainer.interactions(np.array(case["points"]), shapley.pairs_of(case))
    assert_answers(result.mean, result.variance, ANSWERS[name]["pairs"])


def test_the_stored_answers_are_the_generators():
    assert list(ANSWERS) == list(PROBLEMS)
    assert shapley.answers(PROBLEMS["near/matern12"]) == ANSWERS["near/matern12"]
