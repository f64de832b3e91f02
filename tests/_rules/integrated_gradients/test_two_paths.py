"""The native prior between any two paths, against nested quadrature of its definition."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpattr
from gpattr.kernels import (
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from tests.support.numerics import (
    INSTRUCTION_SETS,
    allow_far_baselines,
    assert_within,
    cauchy_kernel,
    covariance_scale,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = allow_far_baselines

KERNELS = {
    "se": SquaredExponential(),
    "matern 5/2": Matern(),
    "matern 3/2": Matern(nu=1.5),
    "heavy tail": RationalQuadratic(alpha=0.05),
    "light tail": RationalQuadratic(alpha=20.0),
}
EXPRESSIONS = {
    "periodic": Periodic([0.8, 2.0], period=[2.5, 40.0]),
    "seasonal": Matern(3.0, features=[0]) * Periodic(period=2.0, features=[0]) + Matern(),
    "rough product": Matern(nu=1.5) * RationalQuadratic([1.0, 3.0], 2.0),
    "times a polynomial": (SquaredExponential() + 0.5) * Polynomial(2, 0.7, features=[1]),
    "power": (Matern(2.0) + Linear(0.3, lengthscale=9.0, offset=4.0)) ** 2.5,
}
#: Two starts, and then two ends.
SHAPES = {
    "crossing": [[-1, -1], [1, -0.7], [1, 1.2], [-0.8, 1]],
    "parallel": [[0, 0], [0.3, 0.01], [2, 0], [2.5, 0.01]],
    "overlapping": [[0, 0], [3, 3], [2, 2], [1, 1]],
    "in a chain": [[0, 0], [1, 0.5], [1, 0.5], [0.2, 2]],
    "one start": [[0, 0], [0, 0], [2, 0.1], [3, -1]],
    "one end": [[1, 2], [-1, 0.5], [0, 0], [0, 0]],
    "one is short": [[0.5, 1e-7], [0, 0], [0.5 + 1e-9, 2e-9], [1, 0.01]],
    "one stands still": [[0.5, 0.5], [0, 0], [0.5, 0.5], [1, 0.3]],
    "long": [[-40, -30], [35, -50], [45, 20], [-30, 60]],
    "far apart": [[0, 0], [500, 0], [1, 1], [501, -1]],
}


def assert_same_prior(kernel, starts, ends, routes=INSTRUCTION_SETS):
    """The one training row is so noisy that the joint covariance is the prior's."""
    fitted = fixed_gp(kernel, np.zeros((1, starts.shape[1])), [0.0], noise=1e30)
    reference = make_explainer("reference", fitted).joint_covariance(ends, starts)
    for route in routes:
        native = make_explainer(route, fitted).joint_covariance(ends, starts)
        assert_within(native, reference, 1e-10 * covariance_scale(reference) + 1e-40)


@pytest.mark.native
@pytest.mark.parametrize("name", KERNELS)
def test_every_way_that_two_paths_can_meet(name):
    for shape in SHAPES.values():
        assert_same_prior(KERNELS[name], *np.reshape(shape, (2, 2, 2)))


@pytest.mark.native
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_products_and_powers_wherever_short_paths_meet(name):
    for shape in list(SHAPES.values())[:-2]:
        assert_same_prior(EXPRESSIONS[name], *np.reshape(shape, (2, 2, 2)))


@pytest.mark.native
@given(st.sampled_from(list(KERNELS)), st.integers(1, 9), st.floats(-5, 1), st.integers(0, 999))
def test_random_paths_of_any_length_in_features_of_unequal_reach(name, D, size, seed):
    rng = np.random.default_rng(seed)
    paths = rng.normal(size=(2, 2, D)) * 10 ** (size - rng.uniform(0, 2, D))
    assert_same_prior(KERNELS[name], *paths, ["native"])


@pytest.mark.native
def test_a_background_is_the_average_of_its_rows_on_any_threads():
    (X, y), kernel = smooth_data(20, 3), Matern([1.0, 2.0], features=[0, 2]) + SquaredExponential()
    fitted, groups = fixed_gp(kernel, X, y), {"pair": [0, 1]}
    one, three = (
        gpattr.Explainer(fitted, background=X[:2], groups=groups, n_threads=n) for n in (1, 3)
    )
    joint = one.joint_covariance(X[2:])
    np.testing.assert_array_equal(three.joint_covariance(X[2:]), joint)
    reference = gpattr.Explainer(fitted, groups=groups, backend="reference")
    each = reference.joint_covariance(X[[5, 5, 19, 19]], X[[0, 1, 0, 1]]).reshape(2, 2, 2, 2, 2, 2)
    assert_within(joint[[3, 17]][:, :, [3, 17]], each.mean(axis=(1, 4)), 1e-11)


@pytest.mark.parametrize(
    ("kernel", "method"), [(cauchy_kernel(), "integrated_gradients"), (Matern(), "shapley")]
)
def test_pairs_that_stay_in_numpy_are_announced_before_the_work(kernel, method):
    X, y = smooth_data(200, 3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*has no native code")
        warnings.simplefilter("ignore", gpattr.ExtrapolationWarning)
        explainer = gpattr.Explainer(fixed_gp(kernel, X[:9], y[:9]), method=method)
        explainer.joint_covariance(X[:3])
        with pytest.raises(gpattr.SlowPathWarning, match="between 200 points runs in NumPy"):
            explainer.joint_covariance(X)


def test_a_progress_bar_counts_the_pairs(capsys):
    X, y = smooth_data(20, 3)
    gpattr.Explainer(fixed_gp(Matern(), X, y)).joint_covariance(X, progress=True)
    assert "210/210" in capsys.readouterr().err
