"""Naming groups of features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from tests.support.interface import X, fit, frame
from tests.support.results import linear_case


@pytest.mark.parametrize("members", [["a", "c"], [2, 0], ("a", -1), np.array([0, 2]), {"a", "c"}])
def test_members_go_by_name_or_by_position(members):
    result = gpattr.explain(fit(frame()), X[3:8], groups={"ends": members})
    assert result.feature_names == ["ends", "b"]
    assert list(map(sorted, result.group_members)) == [[0, 2], [1]]


def test_a_group_of_a_linear_model_has_the_textbook_variance():
    case = linear_case(4)
    result = gpattr.explain(case.model, case.X, groups={"all": case.X.columns})
    expected = np.einsum("pi,ij,pj->p", case.steps, case.covariance, case.steps)
    assert_allclose(result.variance[:, 0], expected, rtol=1e-9)


def test_groups_come_first_and_only_a_lone_feature_has_a_value():
    result = gpattr.explain(fit(frame()), X, groups={"last": "c", "a": ["a", "b"]})
    assert result.feature_names == ["last", "a"]
    assert result.input_names == ["a", "b", "c"]
    assert_array_equal(result.feature_values, np.c_[X[:, 2], np.full(40, np.nan)])


def test_regrouping_equals_explaining_with_those_groups():
    model, groups = fit(frame()), {"g": ["b", "c"]}
    again = gpattr.explain(model, X, groups={"h": ["a", "b"]})[2:9].regroup(groups)
    assert_allclose(again.std, gpattr.explain(model, X[2:9], groups=groups).std, atol=1e-12)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": ["a", "b"], "h": [1]}, "column 'b' is in 'g' and again in 'h'"),
        ({"g": ["c", -1]}, "overlap"),
        ({"g": ["z"]}, r"groups\['g'\] has the unknown column 'z'"),
        ({"g": [3]}, "unknown column 3"),
        ({"g": [1.0]}, "unknown column 1.0"),
        ({"g": [True, False, True]}, "unknown column True"),
        ({"g": []}, "is empty"),
        ({"a": ["b", "c"]}, "name of a column outside it"),
        ([["a", "b"]], "must map names to columns"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        gpattr.Explainer(fit(frame()), groups=groups)
