"""The vector functions against mpmath, at the bounds that src_c/simd/elementary.h states."""

from functools import cache

import numpy as np
import pytest
from mpmath import mp, mpf

from gpattr._backends.native import _core
from tests.support.numerics import INSTRUCTION_SETS, assert_within

pytestmark = [pytest.mark.native, pytest.mark.parametrize("isa", INSTRUCTION_SETS)]


def erfcx(x):
    if x > 1e9:  # the asymptotic series' next term is below 1e-18
        return 1 / (x * mp.sqrt(mp.pi))
    return mp.exp(x * x) * mp.erfc(x)


#: The true function and the bound in ULP: of the result, or of 1 for the sine and cosine.
FUNCTIONS = {
    "EXP": (mp.exp, 2),
    "EXPM1": (mp.expm1, 10),
    "LOG1P": (mp.log1p, 4),
    "ERFCX": (erfcx, 6),
    "SIN": (mp.sin, 2),
    "COS": (mp.cos, 2),
}


def arguments(name):
    """Spread evenly and by decade, and on both sides of where the argument's reduction steps."""
    rng = np.random.default_rng(0)
    if name.startswith("EXP"):
        seams = np.log(2) * np.r_[np.arange(-70, 70) / 32, np.arange(-1000, 1000, 37) + 0.5]
        small = np.geomspace(1e-300, 1, 300)
        parts = [rng.uniform(-708, 709, 1500), rng.normal(0, 0.4, 1500), small, -small, [-708, 709]]
    elif name in ("SIN", "COS"):
        seams = np.pi / 4 * np.r_[np.arange(-40, 40), rng.integers(1, 1_300_000, 200)]
        huge = np.geomspace(2.0**20, 1e300, 200)
        parts = [rng.normal(0, 5, 1500), rng.uniform(-(2**20), 2**20, 1500), huge, -huge]
    else:
        seams = np.sqrt(2) * 2.0 ** np.arange(60) - 1
        parts = [
            rng.exponential(1, 1500),
            rng.uniform(0, 30, 600),
            np.geomspace(1e-300, 1e300, 601),
        ]
    return np.concatenate([*parts, seams, np.nextafter(seams, np.inf), [0.0]])


@cache
def truth(name):
    """The arguments, and each result as a float and what that leaves over."""
    x = arguments(name)
    with mp.workdps(50):
        exact = [FUNCTIONS[name][0](mpf(value)) for value in x]
        return x, np.array(exact, float), np.array([value - float(value) for value in exact], float)


def evaluate(isa, name, x):
    y = np.full(len(x), np.nan)
    _core.elementary(isa, _core.Function[name], np.array(x, float), y)
    return y


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_error_is_within_the_stated_ulp(isa, name):
    x, high, low = truth(name)
    ulp = np.spacing(1.0 if name in ("SIN", "COS") else np.abs(high))
    assert_within((evaluate(isa, name, x) - high) / ulp, low / ulp, FUNCTIONS[name][1])


def test_exp_underflows_to_nothing(isa):
    x = -np.r_[np.linspace(708.4, 800, 500), np.geomspace(800, 1e308, 100), np.inf]
    y = evaluate(isa, "EXP", x)
    assert ((y >= 0) & (y < np.finfo(float).tiny)).all()
    assert (evaluate(isa, "EXPM1", x) == -1).all()


# log1p is defined for x >= 0 alone. test_conformance.py shows that overflow is still refused.
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "LOG1P"])
def test_nan_is_not_turned_into_a_number(isa, name):
    assert np.isnan(evaluate(isa, name, [1.0, np.nan])).tolist() == [False, True]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_length_gives_the_same_bits(isa, name):
    x = np.linspace(0.1, 20, 70)
    whole = evaluate(isa, name, x)
    for length in range(1, len(x)):
        np.testing.assert_array_equal(evaluate(isa, name, x[-length:]), whole[-length:])
