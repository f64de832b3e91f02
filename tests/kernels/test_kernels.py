"""Kernels: values, derivatives, spectra, simplification and bad arguments."""

import dataclasses
import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import kernels as sk
from sklearn.metrics.pairwise import polynomial_kernel, sigmoid_kernel

from gpattr import UnsupportedModelError
from gpattr.kernels import (
    Constant,
    Custom,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from gpattr.kernels._dot import Sigmoid
from gpattr.kernels._jet import Pairs
from gpattr.kernels._periodic import SineOfDistance

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 7, 3))
W = RNG.normal(size=(7, 7))
LENGTHS = np.array([0.7, 1.3, 2.9])
# Central differences with this step are good to about STEP², and rounding adds 1e-16 / STEP.
STEP = 1e-5


def cauchy(x, y, width):
    return 1 / (1 + np.sum((x - y) ** 2, axis=-1) / width)


def cauchy_gradient(x, y, width):
    return -2 * (x - y) * cauchy(x, y, width)[..., None] ** 2 / width


def cauchy_hessian(x, y, width):
    k, d = cauchy(x, y, width)[..., None, None], (x - y) / width
    return 2 * k**2 / width * np.eye(x.shape[-1]) - 8 * k**3 * d[..., :, None] * d[..., None, :]


def custom(function=cauchy, gradient=cauchy_gradient, hessian=cauchy_hessian, **options):
    return Custom(function, gradient, hessian, parameters={"width": 2.0}, **options)


STATIONARY = {
    "isotropic": SquaredExponential(1.4, 2.0),
    "ard": SquaredExponential(LENGTHS, 2.0),
    "subset": SquaredExponential([0.8, 1.9], features=[2, 0]),
    **{f"matern {nu}": Matern(LENGTHS, 1.5, nu) for nu in (0.5, 0.8, 1.5, 2.0, 2.5, 7.3)},
    "rational": RationalQuadratic(LENGTHS, 0.6, 0.8),
    "periodic": Periodic(1.2, 0.9, 2.5),
    "periodic ard": Periodic([0.9, 1.6], 1.1, [2.0, 3.3], features=[0, 2]),
    "sum": SquaredExponential(0.8) + 3 * Matern(LENGTHS) + 0.5,
    "product": RationalQuadratic(2.0) * Periodic(period=3.0, features=[1]) * 2,
    "gaussians": SquaredExponential(LENGTHS, 2.0) * SquaredExponential(1.1, features=[1]),
    "square": (Matern(2.0) + 1) ** 2,
}
KERNELS = {
    **STATIONARY,
    "linear": Linear(0.7, lengthscale=LENGTHS, offset=0.4),
    "cubic": Polynomial(3, 0.5, 0.2, lengthscale=LENGTHS),
    "first degree": Polynomial(1, features=[1]),
    "sigmoid": Sigmoid(lengthscale=LENGTHS, offset=0.3),
    "mixed": Linear(features=[0]) * Matern(LENGTHS) + Polynomial(lengthscale=2.0),
    "linear cubed": Linear(0.5, lengthscale=2.0, offset=1.5) ** 3,
    "root": RationalQuadratic(LENGTHS, 2.0, 1.5) ** 0.5 + SquaredExponential(2.0, 3.0) ** 1.5,
    "nested": 2 * (3 * (Matern() + 1) * (Linear() + SquaredExponential())),
    "custom": custom(lengthscale=LENGTHS, variance=1.3),
    "custom stationary": custom(stationary=True, features=[2, 1]),
}
every_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)


def differences(function, size):
    """The derivative of function(step) at step = 0, in a new last axis."""
    steps = STEP * np.eye(size)
    return np.stack([(function(step) - function(-step)) / (2 * STEP) for step in steps], axis=-1)


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (SquaredExponential(LENGTHS, 2.0), 2.0 * sk.RBF(LENGTHS)),
        *[(Matern(LENGTHS, 3.0, nu), 3.0 * sk.Matern(LENGTHS, nu=nu)) for nu in (0.5, 1.5, 2.5, 4)],
        (RationalQuadratic(1.3, 2.0, 0.6), 2.0 * sk.RationalQuadratic(1.3, 0.6)),
        (Linear(2.0, offset=9.0), 2.0 * sk.DotProduct(3.0)),
        (Polynomial(3), sk.DotProduct(1.0) ** 3),
        (Polynomial(4, 0.5, 3.0), lambda a, b: 3 * polynomial_kernel(a, b, 4, 1.0, 0.5)),
        (Sigmoid(lengthscale=2.0, offset=0.3), lambda a, b: sigmoid_kernel(a, b, 0.25, 0.3)),
        (
            Periodic(0.8, 2.0, 3.0, features=[0, 2]),
            lambda a, b: (
                2 * np.prod([sk.ExpSineSquared(0.8, 3.0)(a[:, [i]], b[:, [i]]) for i in (0, 2)], 0)
            ),
        ),
        (
            Matern([1.0, 2.0], features=[-1, 0]),
            lambda a, b: sk.Matern([2, 1], nu=2.5)(a[:, ::2], b[:, ::2]),
        ),
        (
            (SquaredExponential() + 2) ** 2 * Linear() + np.float64(3) * Matern(nu=1.5),
            (sk.RBF() + 2) ** 2 * sk.DotProduct(0.0) + 3 * sk.Matern(),
        ),
        (sum([Constant(2.0), Matern(nu=1.5)]), 2 + sk.Matern()),
        (custom(), sk.RationalQuadratic(1.0, 1.0)),
    ],
)
def test_values_match_scikit_learn(kernel, expected):
    assert_allclose(kernel(X, Y), expected(X, Y), rtol=1e-12)


@pytest.mark.parametrize("nu", [0.5, 0.7, 1.0, 1.5, 2.0, 2.5, 3.0, 7.3, 20.0])
@pytest.mark.parametrize("r", [1e-7, 1e-3, 0.1, 1.0, 30.0])
def test_matern_and_its_fall_match_mpmath(nu, r):
    with mpmath.workdps(50):
        s = mpmath.sqrt(2 * mpmath.mpf(nu)) * r
        k = 2 * (s / 2) ** nu * mpmath.besselk(nu, s) / mpmath.gamma(nu)
        value, fall = float(k), float(1 - k)
    kernel = Matern(nu=nu)
    assert_allclose(kernel([[0.0]], [[r]]), value, rtol=1e-12)
    # The fall is needed only for variances, and for general nu it is a quadrature.
    if nu > 1:
        assert_allclose(kernel._fall(np.array([r * r])), fall, rtol=1e-11)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (SquaredExponential(), lambda r: mpmath.exp(-(r**2) / 2)),
        (RationalQuadratic(alpha=0.25), lambda r: (1 + 2 * r**2) ** -0.25),
        (SineOfDistance(smoothness=0.5), lambda r: mpmath.exp(-8 * mpmath.sin(r) ** 2)),
    ],
)
@pytest.mark.parametrize("r", [1e-9, 1e-3, 2.0])
def test_the_fall_keeps_its_digits_at_small_distances(kernel, formula, r):
    with mpmath.workdps(50):
        expected = float(1 - formula(mpmath.mpf(r)))
    assert_allclose(kernel._fall(np.array([r * r])), expected, rtol=1e-14)


@every_kernel
def test_jets_match_finite_differences(kernel):
    def jet(x, y):
        return kernel._jet(Pairs.of(x, y), 2)

    value, dx, dy, dxy = jet(X, Y)
    close = {"rtol": 1e-7, "atol": 1e-8}
    assert_allclose(value, kernel(X, Y).diagonal(), rtol=1e-12)
    assert_allclose(dx, differences(lambda step: jet(X + step, Y).value, 3), **close)
    assert_allclose(dy, differences(lambda step: jet(X, Y + step).value, 3), **close)
    assert_allclose(dxy, differences(lambda step: jet(X, Y + step).dx, 3), **close)
    assert_array_equal(kernel._jet(Pairs.of(X, Y), 1).dx, dx)


@every_kernel
def test_jets_at_coincident_points_are_the_limit(kernel):
    at = kernel._jet(Pairs.of(X, X), 2)
    assert np.isfinite(at.dx).all()
    if not any(leaf._why_not_smooth for leaf in kernel._leaves()):
        # Matérn 3/2's second derivative has a kink, so the error is of the order of the gap.
        assert_allclose(at.dxy, kernel._jet(Pairs.of(X, X + 1e-9), 2).dxy, rtol=1e-6, atol=1e-6)


@every_kernel
@pytest.mark.parametrize("other", [X, Y], ids=["same rows", "other rows"])
def test_sensitivities_match_finite_differences(kernel, other):
    values = kernel._parameters()

    def total(step):
        return np.sum(W * kernel._with_parameters(values * np.exp(step))(X, other), axis=1)

    expected = differences(total, len(values))
    assert_allclose(kernel._sensitivity(X, other, W), expected, rtol=1e-7, atol=1e-7)


def test_an_outlier_does_not_spoil_the_sensitivity_of_the_other_rows():
    kernel, spoilt = SquaredExponential(LENGTHS), X.copy()
    spoilt[0, 0] = 1e12
    expected = kernel._sensitivity(X[1:], Y, W[1:])
    assert_allclose(kernel._sensitivity(spoilt, Y, W)[1:], expected, rtol=1e-12)


@every_kernel
def test_each_parameter_has_a_start_inside_its_bounds(kernel):
    start, low, high = kernel._range(np.column_stack([X[:, :2], np.full(7, 0.1)]), 4.0)
    assert start.shape == kernel._parameters().shape
    assert np.all((low > 0) & (low < start) & (start < high) & np.isfinite(high))


@pytest.mark.parametrize("kernel", STATIONARY.values(), ids=STATIONARY)
def test_time_stamps_lose_no_digits(kernel):
    a, b = np.round(X * 64) / 64, np.round(Y * 64) / 64
    assert_allclose(kernel(a + 2.0**31, b + 2.0**31), kernel(a, b), rtol=1e-14)


@pytest.mark.parametrize("kernel", STATIONARY.values(), ids=STATIONARY)
def test_frequencies_average_to_the_kernel(kernel):
    count = 40_000
    V = kernel._frequencies(count, 3, np.random.default_rng(1))
    estimate = np.cos(0.5 * (X - Y) @ V.T).mean(axis=1)
    expected = kernel(0.5 * X, 0.5 * Y).diagonal() / kernel._peak_variance(3)
    # A cosine's std is below 1, so this is more than four standard errors.
    assert_allclose(estimate, expected, rtol=0, atol=4 / np.sqrt(count))


@pytest.mark.parametrize("kernel", STATIONARY.values(), ids=STATIONARY)
def test_weighted_frequencies_average_to_the_kernel(kernel):
    count, simple = 10_000, kernel._simplified(3)
    assert simple._has_spectrum(3)
    V, weights = simple._weighted_frequencies(count, 3, np.random.default_rng(1))
    samples = weights * np.cos(0.5 * (X - Y) @ V.T)
    error = np.abs(samples.mean(axis=1) - kernel(0.5 * X, 0.5 * Y).diagonal())
    assert np.all(error < 4 * samples.std(axis=1) / np.sqrt(count))


@pytest.mark.parametrize("name", ["linear", "mixed", "custom"])
def test_a_kernel_without_a_spectrum_is_refused(name):
    with pytest.raises(UnsupportedModelError, match="spectrum"):
        KERNELS[name]._frequencies(5, 3, np.random.default_rng(0))


@every_kernel
def test_simple_terms_sum_to_the_kernel(kernel):
    terms = kernel._simple_terms(3)
    expected = kernel(X, Y)
    assert (
        np.abs(sum(term(X, Y) for term in terms) - expected).max() < 1e-13 * np.abs(expected).max()
    )
    assert not any(isinstance(leaf, Periodic) for term in terms for leaf in term._leaves())


@pytest.mark.parametrize(
    ("kernel", "kinds"),
    [
        (KERNELS["gaussians"], [SquaredExponential]),
        (KERNELS["sum"], [SquaredExponential, Matern, Constant]),
        (KERNELS["linear cubed"], [Polynomial]),
        (KERNELS["root"], [RationalQuadratic, SquaredExponential]),
        (0 * Matern(LENGTHS) + 2, [Constant, Constant]),
        (2 * (Matern() + 3) + Constant(2.0) ** 2, [Matern, Constant, Constant]),
    ],
)
def test_simplification_finds_the_cheap_form(kernel, kinds):
    assert [type(term) for term in kernel._simple_terms(3)] == kinds


@every_kernel
def test_kernels_pickle(kernel):
    assert_array_equal(pickle.loads(pickle.dumps(kernel))(X, Y), kernel(X, Y))


def test_kernels_are_immutable_and_own_their_arrays():
    lengths = LENGTHS.copy()
    kernel = Matern(lengths)
    lengths[0] = 9
    assert_array_equal(kernel.lengthscale, LENGTHS)
    with pytest.raises(dataclasses.FrozenInstanceError):
        kernel.variance = 2.0
    with pytest.raises(ValueError, match="read-only"):
        kernel.lengthscale[0] = 9


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SquaredExponential(0), "lengthscale must be positive"),
        (lambda: SquaredExponential([1, -2]), r"lengthscale\[1\] is -2"),
        (lambda: SquaredExponential([1, np.nan]), "lengthscale has a missing value"),
        (lambda: SquaredExponential("wide"), "lengthscale must hold numbers"),
        (lambda: SquaredExponential([]), "lengthscale must be a number or a list"),
        (lambda: SquaredExponential([[1.0]]), "lengthscale must be a number or a list"),
        (lambda: SquaredExponential(1e-200), "lengthscale must lie between"),
        (lambda: SquaredExponential(variance=np.inf), "variance has an infinite value"),
        (lambda: SquaredExponential(variance=[1, 2]), "variance must be one number"),
        (lambda: SquaredExponential([1, 2])(X), "lengthscale has 2 values.*3 features"),
        (lambda: SquaredExponential(features=[3])(X), "features include 3"),
        (lambda: SquaredExponential(features=["age"])(X), "features include 'age'"),
        (lambda: SquaredExponential(features=[2, -1])(X), "twice"),
        (lambda: SquaredExponential(features=[]), "features must list"),
        (lambda: SquaredExponential(features=0.5), "features must list"),
        (lambda: SquaredExponential(features=[True, False]), "features must list"),
        (lambda: SquaredExponential()(X, Y[:, :2]), "X and Y must be"),
        (lambda: Matern(nu=np.inf), "use SquaredExponential"),
        (lambda: RationalQuadratic(alpha=0), "alpha must be positive"),
        (lambda: Periodic(period=-1), "period must be positive"),
        (lambda: Polynomial(2.5), "degree must be a whole number"),
        (lambda: Linear(offset=[1, 2]), "offset must be one number"),
        (lambda: -1 * Matern(), "variance must be zero or positive"),
        (lambda: Matern() ** 0, "exponent must be positive"),
        (lambda: Custom(cauchy, None), "gradient must be a function"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_kernel_does_not_combine_with_text():
    with pytest.raises(TypeError, match="kernel or a number"):
        Matern() + "noise"


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (Matern(nu=0.5) * Linear() + 1, "not twice differentiable"),
        (Linear(offset=-1), "not positive definite"),
        (Polynomial(offset=-1), "not positive definite"),
        (custom(hessian=None), "no cross_hessian"),
    ],
)
def test_a_kernel_says_why_it_gives_no_variance(kernel, reason):
    assert any(reason in f"{k._why_indefinite} {k._why_not_smooth}" for k in kernel._leaves())


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (custom(gradient=lambda x, y, width: -cauchy_gradient(x, y, width)), "gradient fails"),
        (custom(hessian=lambda x, y, width: 1.01 * cauchy_hessian(x, y, width)), "hessian fails"),
        (custom(gradient=cauchy), "gradient returned shape"),
        (custom(function=lambda x, y, width: cauchy(x, y, width) * np.nan), "NaN"),
        (Custom(lambda x, y: x.sum(-1), lambda x, y: np.ones_like(x)), "not symmetric"),
        (Custom(lambda x, y: (x * y).sum(-1), lambda x, y: y, stationary=True), "not stationary"),
    ],
)
def test_a_wrong_custom_kernel_is_refused(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel._verify(X)
