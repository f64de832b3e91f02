"""Slopes of every model on every backend, against differences of its own predictions."""

import numpy as np
import pytest
from hypothesis import given

import gpattr
from gpattr._adapters import to_posterior
from gpattr.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from tests.conformance.models import NAMES, POINTS, model, random_features
from tests.conformance.test_properties import problems
from tests.support.numerics import (
    BACKENDS,
    NATIVE_ROUTES,
    allow_far_baselines,
    assert_same_posterior,
    assert_within,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = [allow_far_baselines, pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")]

STEP = 2.0**-14
DIFFERENCES = np.kron(np.eye(3), [1, -1]) / (2 * STEP)


def nudged(point):
    return point + STEP * np.kron(np.eye(3), [[1], [-1]])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_slopes_have_the_posterior_of_central_differences(name, backend):
    fitted = gpattr.FittedModel(to_posterior(model(name)))
    is_rough = name == "matern 1/2"
    uncertainty = "auto" if is_rough else "covariance"
    result = make_explainer(backend, fitted, uncertainty=uncertainty).gradient(POINTS)
    assert result.method == "gradient" and (result.uncertainty == "none") == is_rough
    assert_within(result.prediction, fitted.predict(POINTS), 1e-12)
    for row, point in enumerate(POINTS):
        mean, covariance = fitted.predict(nudged(point), return_cov=True)
        # The second point is a training row, where a rough kernel's differences are first order.
        assert_within(result.mean[row], DIFFERENCES @ mean, 1e-6)
        if not is_rough:
            bound = 1e-3 if name == "matern 3/2" else 1e-5
            assert_within(result.covariance[row], DIFFERENCES @ covariance @ DIFFERENCES.T, bound)


@pytest.mark.native
@given(problems())
def test_the_backends_agree_on_any_problem(problem):
    native, reference = (
        make_explainer(backend, problem.model(), uncertainty="covariance").gradient(problem.points)
        for backend in ("native", "reference")
    )
    # The weights cancel by up to the inverse of the least noise.
    assert_within(native.mean, reference.mean, 1e-9 * np.abs(reference.mean).max() + 1e-12)
    assert_within(native.covariance, reference.covariance, 1e-9 / problem.lengths.min() ** 2)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize(
    "kernel",
    [SquaredExponential(), Matern(), Linear(), Periodic(period=3.0) * RationalQuadratic()],
    ids=["se", "matern", "linear", "product"],
)
def test_every_remainder_of_rows_near_the_data_and_far_from_it(kernel, isa):
    points = smooth_data(5, 2, seed=1)[0] * [[1], [1], [3], [1], [1]] + [[0], [0], [0], [40], [1e4]]
    for n_rows in *range(1, 42, 3), 64, 72, 129:
        X, y = smooth_data(n_rows, 2)
        X[-1] += 40 * (n_rows > 2)
        fitted = fixed_gp(kernel, X, y)
        native, reference = (make_explainer(r, fitted).gradient(points) for r in (isa, "reference"))
        assert_within(native.mean, reference.mean, 1e-9)
        assert_within(native.variance, reference.variance, 1e-9)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("size", [1, 1e7])
def test_batches_of_random_feature_means_are_right_at_any_phase(size, isa):
    fitted, points = random_features(Matern()), size * smooth_data(70, 3, seed=1)[0]
    native, reference = (
        make_explainer(route, fitted, uncertainty="none").gradient(points)
        for route in (isa, "reference")
    )
    assert_same_posterior(native, reference, 1e-10)


@pytest.mark.parametrize("backend", BACKENDS)
def test_time_stamps_keep_their_digits(backend):
    X, y = smooth_data(30, 2)
    X, offset = np.round(X * 2**10) / 2**10, [2.0**31, 0]
    near, far = (
        make_explainer(backend, fixed_gp(Matern(0.7), X + shift, y)).gradient(X[:9] + 0.25 + shift)
        for shift in (0, offset)
    )
    assert_same_posterior(far, near, 1e-11)


@pytest.mark.native
def test_any_thread_count_gives_the_same_bits():
    explainer, points = gpattr.Explainer(model("sum")), smooth_data(300, 3, seed=1)[0]
    one, three = (explainer.gradient(points, n_threads=n) for n in (1, 3))
    np.testing.assert_array_equal([one.mean, one.variance], [three.mean, three.variance])
