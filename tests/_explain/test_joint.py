"""The attribution GP between points. test_oracle.py holds its entries to mpmath."""

import dataclasses

import numpy as np
import pytest
from scipy import stats

import gpattr
from gpattr.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from tests.support.numerics import (
    BACKENDS,
    allow_far_baselines,
    assert_within,
    covariance_scale,
    fixed_gp,
    make_explainer,
    posterior_covariance,
    smooth_data,
)

pytestmark = allow_far_baselines

X, Y = smooth_data(15, 2)
KERNELS = {
    "se": SquaredExponential([0.7, 1.3]),
    "matern 3/2": Matern([0.7, 1.3], nu=1.5),
    "matern 5/2": Matern(0.8),
    "rq": RationalQuadratic(0.9, alpha=0.3),
    "expression": SquaredExponential(2.0) * Periodic(2.0, period=5.0, features=[0]) + Linear(),
}
SE = fixed_gp(KERNELS["se"], X, Y)
POINTS = np.array([[1.0, 0.5], [-0.7, 1.2], [0.3, -1.5]])
#: Baselines and points that make the double integral hard.
PATHS = {
    "fan": ([[0.1, 0.2]] * 3, POINTS),
    "one line": ([[0.0, 0.0]] * 4, [[1, 1], [2, 2], [-1, -1], [1, 1 + 1e-7]]),
    "tiny and long": ([[0.1, 0.2]] * 3, [[0.1, 0.2001], [30, -20], [0.1, 0.2]]),
    "crossing": ([[-2, 0], [0, -2]], [[2, 0.1], [0.3, 2]]),
    "overlapping": ([[-1, -1], [0, 0], [1, 1]], [[1, 1], [2, 2], [-1, -1]]),
    "one end": ([[-1, 0], [0, -2]], [[1, 1], [1, 1]]),
}


@pytest.mark.parametrize("paths", PATHS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_it_sums_to_the_covariance_of_the_changes_in_the_function(kernel, paths):
    model, (starts, ends) = fixed_gp(KERNELS[kernel], X, Y), np.array(PATHS[paths], float)
    explainer = gpattr.Explainer(model, uncertainty="covariance")
    joint = explainer.joint_covariance(ends, baseline=starts)
    change = np.kron([-1, 1], np.eye(len(ends)))
    expected = change @ posterior_covariance(model, np.vstack([starts, ends])) @ change.T
    assert_within(joint.sum(axis=(1, 3)), expected, 1e-9 * (1 + np.abs(expected)))

    own = explainer(ends, baseline=starts).covariance
    assert_within(np.einsum("pipj->pij", joint), own, 1e-9 * covariance_scale(own))
    matrix = joint.reshape(ends.size, ends.size)
    np.testing.assert_array_equal(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix).min() > -1e-9


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_repeated_point_is_perfectly_correlated_with_itself(kernel, backend):
    explainer = make_explainer(backend, fixed_gp(KERNELS[kernel], X, Y))
    joint = explainer.joint_covariance(POINTS[[0, 0]])
    assert_within(joint[0, :, 1], joint[0, :, 0], 1e-10)
    draws = explainer.sample(POINTS[[0, 0]], 20, random_state=0)
    assert_within(draws[:, 0], draws[:, 1], 1e-4)


def test_several_outputs_go_on_the_last_axis():
    models = [SE, fixed_gp(KERNELS["rq"], X, 100 - Y)]
    outputs = tuple(model._posterior.outputs[0] for model in models)
    both = gpattr.Explainer(
        dataclasses.replace(SE._posterior, outputs=outputs, multi_output=True), baseline="mean"
    )
    each = [gpattr.Explainer(model, baseline="mean").joint_covariance(POINTS) for model in models]
    np.testing.assert_array_equal(both.joint_covariance(POINTS), np.stack(each, axis=-1))
    assert both.sample(POINTS, 4).shape == (4, 3, 2, 2)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("mixed", [False, True])
def test_samples_have_the_joint_mean_and_covariance(mixed, backend):
    model = [SE, fixed_gp(KERNELS["rq"], X, -Y)] if mixed else SE
    explainer, count = make_explainer(backend, model), 40_000
    draws, result = explainer.sample(POINTS, count, random_state=0), explainer(POINTS)
    joint, gaps = explainer.joint_covariance(POINTS), draws - result.mean
    # Five standard errors each.
    assert_within(draws.mean(axis=0), result.mean, 5 * result.std / np.sqrt(count))
    bound = 5 * np.sqrt(2 / count) * covariance_scale(joint)
    assert_within(np.tensordot(gaps, gaps, (0, 0)) / count, joint, bound)
    assert_within((draws > 0).mean(axis=0), result.prob_positive(), 2.5 / np.sqrt(count))


def test_one_draw_of_a_mixture_takes_every_point_from_the_same_model():
    models = [
        gpattr.BayesianLinearRegression(noise_variance=1e-4).fit(X, sign * X.sum(axis=1))
        for sign in (1, -1)
    ]
    draws = gpattr.Explainer(models, [0, 0]).sample(POINTS, 200, random_state=0)
    signs = np.sign(draws / POINTS).reshape(200, -1)
    assert (signs == signs[:, :1]).all()
    assert stats.binomtest((signs[:, 0] > 0).sum(), 200).pvalue > 1e-3


def test_a_point_next_to_the_baseline_keeps_its_own_small_spread_beside_a_far_one():
    explainer, points = gpattr.Explainer(SE, [0, 0]), [[1e-9, 0], [3, 2], [0, 0]]
    draws, result = explainer.sample(points, 20_000, random_state=0), explainer(points)
    assert_within(draws.std(axis=0), result.std, 0.03 * result.std)


def test_the_seed_decides_the_samples():
    first, again, other = (gpattr.Explainer(SE).sample(POINTS, random_state=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).all()


def test_no_points_give_empty_arrays():
    explainer = gpattr.Explainer(SE)
    assert explainer.joint_covariance(X[:0]).shape == (0, 2, 0, 2)
    assert explainer.sample(X[:0], 3).shape == (3, 0, 2)


@pytest.mark.parametrize("method", ["joint_covariance", "sample"])
def test_what_cannot_be_done_is_refused(method):
    with pytest.raises(gpattr.TooLargeError, match="fewer points"):
        getattr(gpattr.Explainer(SE), method)(np.zeros((10**6, 2)))
    with pytest.raises(gpattr.UncertaintyUnavailableError, match=r"Mat[eé]rn"):
        getattr(gpattr.Explainer(fixed_gp(Matern(nu=0.5), X, Y)), method)(POINTS)
    with pytest.raises(ValueError, match="row 1"):
        getattr(gpattr.Explainer(SE), method)([[0, 0], [np.inf, 0]])
    with pytest.raises(ValueError, match="too far"):
        getattr(gpattr.Explainer(SE), method)([[0, 1], [1e300, 0]])
