"""The native series along a path, one centre at a time, against mpmath and the reference."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpattr._adapters import to_posterior
from gpattr._backends import BACKENDS
from gpattr._rules import Batch, IntegratedGradients
from gpattr.kernels import Matern, RationalQuadratic, SquaredExponential
from tests.support.numerics import (
    INSTRUCTION_SETS,
    allow_far_baselines,
    assert_within,
    fixed_gp,
    make_explainer,
)

pytestmark = [allow_far_baselines, pytest.mark.native]

#: In units of 1/√(2ν), on both sides of each limit in matern.h and of each polynomial's range.
LENGTHS = [1e-9, 1e-3, 0.0216, 0.0218, 0.9, 2.1, 5.9, 11, 19, 25.9, 26.1, 45, 300]
SIDEWAYS = [0, 1e-12, 1e-5, 0.02, 1, 2.999, 3.001, 7, 60]


def mean_gradients(nu, centres, h, name):
    """Along the first axis from 0 to h. A column is divided by its step, which is 0 sideways."""
    posterior = to_posterior(fixed_gp(Matern(np.sqrt(2 * nu), nu=nu), centres, 0 * centres[:, 0]))
    rule, batch = IntegratedGradients(posterior.encoding), Batch(h[None], np.zeros((1, 1, 2)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPATTR_ISA", "" if name == "reference" else name)
        backend = BACKENDS["reference" if name == "reference" else "native"]()
    return backend.of_basis(rule, posterior.components[0], batch)[0] / h[:, None]


def exact_gradient(nu, p, q, h):
    """Along the path, and across it towards the centre; then the mean of ψ."""
    p, q, h = map(mpmath.mpf, (p, q, h))

    def k(r):
        return (1 + r + r * r / 3 * (nu == 2.5)) * mpmath.exp(-r)

    def psi(t):
        r = mpmath.hypot(q, t - p)
        return ((1 + r) / 3 if nu == 2.5 else 1) * mpmath.exp(nearest - r)

    place = min(max(p, 0), h)
    nearest = mpmath.hypot(q, place - p)
    cuts = {min(max(place + side * gap, 0), h) for side in (1, -1) for gap in (0, q, 1, 5, h)}
    # Only the difference of k below needs the extra digits.
    with mpmath.workdps(17):
        integral = mpmath.quad(psi, sorted(cuts))
    mean_psi = integral / h * mpmath.exp(-nearest)
    return (k(mpmath.hypot(q, h - p)) - k(mpmath.hypot(q, p))) / h, q * mean_psi, mean_psi


@pytest.mark.parametrize("h", LENGTHS)
@pytest.mark.parametrize("nu", [1.5, 2.5])
def test_each_centres_gradient_matches_mpmath(nu, h):
    places = [(p, q) for p in (-5.99, -6.01, 0, 0.3 * h, h + 1) for q in SIDEWAYS[::2]]
    places += [(0.45 * h, q) for q in SIDEWAYS[1::2]] + [(-40, 0), (-40, 60)]
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    with mpmath.workdps(32):
        found = np.array([exact_gradient(nu, p, q, h) for p, q in places], float)
    exact = found[:, :2] @ turn
    # The series lose e⁶ ULP, and turning the axes moves a centre by a few ULP of the path.
    bound = 1e-12 * np.linalg.norm(exact, axis=1)[:, None] + 1e-15 * h * found[:, 2:]
    for isa in INSTRUCTION_SETS:
        assert_within(mean_gradients(nu, np.array(places) @ turn, h * turn[0], isa).T, exact, bound)


@given(st.sampled_from([1.5, 2.5]), st.floats(-3, 2.5), st.integers(1, 300), st.integers(0, 999))
def test_any_mixture_of_near_and_far_centres(nu, size, count, seed):
    rng = np.random.default_rng(seed)
    h = 10**size * np.array([0.6, 0.8])
    centres = rng.random((count, 1)) * h + rng.normal(size=(count, 2)) * rng.uniform(0, 8)
    expected = mean_gradients(nu, centres, h, "reference")
    for isa in INSTRUCTION_SETS:
        # The reference's own quadrature is held to 1e-10.
        bound = 1e-10 * np.linalg.norm(expected, axis=0)
        assert_within(mean_gradients(nu, centres, h, isa), expected, bound)


@pytest.mark.parametrize("spread", [1e-6, 0.1, 0.5, 1, 2, 3.5, 6, 12])
@pytest.mark.parametrize(
    "kernel", [SquaredExponential(), Matern(), Matern(nu=1.5), RationalQuadratic()], ids=repr
)
def test_a_backgrounds_prior_at_every_range_of_its_series(kernel, spread):
    rows = spread * np.random.default_rng(0).normal(size=(12, 3)) * [1, 0.6, 0.01]
    model = fixed_gp(kernel, np.zeros((1, 3)), [0.0], noise=1e30)
    for groups in None, {"outer": [0, 2]}:
        options = {"background": rows[1:], "groups": groups}
        expected = make_explainer("reference", model, **options)(rows[:2]).variance
        for isa in INSTRUCTION_SETS:
            found = make_explainer(isa, model, **options)(rows[:2]).variance
            assert_within(found, expected, 1e-11 * expected)


def test_a_background_of_several_chunks_has_the_variance_of_its_sum():
    rows = np.random.default_rng(0).normal(size=(262, 2))
    kernel, change = Matern(0.7), np.r_[1, np.full(261, -1 / 261)]
    model = fixed_gp(kernel, np.zeros((1, 2)), [0.0], noise=1e30)
    for isa in INSTRUCTION_SETS:
        result = make_explainer(isa, model, background=rows[1:], groups={"all": [0, 1]})(rows[0])
        assert_within(result.variance, change @ kernel(rows) @ change, 1e-12)
