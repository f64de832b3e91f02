"""Test functions that no kernel of ours drew, and tables made from them.

The default fit was tuned on these. Those in held_out_functions.py are only for judging it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

#: The noise's std in a noisy table, as a share of the function's.
NOISE = 0.2
#: As many rows as a default background usually has.
BACKGROUND_ROWS = 8


class Function(NamedTuple):
    #: Maps (..., D) to (...).
    f: Callable
    #: Maps a generator and a count to that many rows.
    inputs: Callable

    @property
    def std(self):
        return self.f(self.inputs(np.random.default_rng(0), 2000)).std()

    def points(self, count, seed):
        """Rows to explain, which are in no table."""
        return self.inputs(np.random.default_rng([seed, 1]), count)

    def background(self, seed):
        return self.inputs(np.random.default_rng([seed, 2]), BACKGROUND_ROWS)

    def table(self, rows, noise, seed):
        """X and y. X starts with the background, since a default one is made of training rows."""
        rng = np.random.default_rng([seed, 3, rows])
        X = np.vstack([self.background(seed), self.inputs(rng, rows)])[:rows]
        return X, self.f(X) + noise * self.std * rng.standard_normal(rows)


def normal(features):
    return lambda rng, rows: rng.standard_normal((rows, features))


def lognormal(features):
    return lambda rng, rows: rng.lognormal(size=(rows, features))


def uniform(*ranges):
    low, high = np.transpose(ranges)
    return lambda rng, rows: rng.uniform(low, high, (rows, len(ranges)))


def columns(X):
    return np.moveaxis(X, -1, 0)


def two_kinks(X):
    a, b, c, *_ = columns(X)
    return np.abs(a - 0.7) + 2 * np.maximum(b - 0.5, 0) + 0.5 * c


def kink_and_step(X):
    a, b, c, *_ = columns(X)
    return np.abs(a) + 1.5 * (b > 0.3) + 0.5 * a * c


def gate_and_ramp(X):
    a, b, c, d, *_ = columns(X)
    return (a > 0) * (1 + b) + np.maximum(c + d, 0)


def skewed_inputs(X):
    a, b, c, *_ = columns(X)
    return np.log(a) * (1 + 0.5 * np.tanh(c - 1)) + 0.7 * np.sqrt(b)


def skewed_output(X):
    a, b, c, *_ = columns(X)
    return np.exp(0.6 * a + 0.4 * b) + 0.3 * c


def sobol_g(X):
    """The g-function of Saltelli and Sobol' (1995)."""
    a = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])
    return np.prod((np.abs(4 * X - 2) + a) / (1 + a), axis=-1)


def genz_continuous(X):
    """Kinked in every input. This and the next are Genz's (1987), with constants of ours."""
    return np.exp(-np.abs(X - [0.35, 0.6, 0.45, 0.7, 0.25]) @ [2.5, 1.8, 1.2, 0.6, 0.3])


def genz_corner_peak(X):
    """A skewed output."""
    return (1 + X @ [0.9, 0.6, 0.3]) ** -4


def ishigami(X):
    """Ishigami and Homma (1990)."""
    a, b, c = columns(X)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def friedman(X):
    """Friedman, Grosse and Stuetzle (1983)."""
    a, b, c, d, e, *_ = columns(X)
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def borehole(X):
    """The flow of water between two aquifers, by Harper and Gupta (1983)."""
    rw, r, Tu, Hu, Tl, Hl, L, Kw = columns(X)
    log = np.log(r / rw)
    return 2 * np.pi * Tu * (Hu - Hl) / (log * (1 + Tu / Tl) + 2 * L * Tu / (rw**2 * Kw))


BOREHOLE_RANGES = (
    (0.05, 0.15),
    (100, 50_000),
    (63_070, 115_600),
    (990, 1110),
    (63.1, 116),
    (700, 820),
    (1120, 1680),
    (9855, 12_045),
)
#: Most have an input or two that they ignore.
TUNING = {
    "ishigami": Function(ishigami, uniform(*[(-np.pi, np.pi)] * 3)),
    "friedman": Function(friedman, uniform(*[(0, 1)] * 7)),
    "borehole": Function(borehole, uniform(*BOREHOLE_RANGES)),
    "two-kinks": Function(two_kinks, normal(4)),
    "sobol-g": Function(sobol_g, uniform(*[(0, 1)] * 8)),
    "kink-and-step": Function(kink_and_step, normal(4)),
    "gate-and-ramp": Function(gate_and_ramp, normal(5)),
    "skewed-inputs": Function(skewed_inputs, lognormal(4)),
    "skewed-output": Function(skewed_output, normal(4)),
    "genz-continuous": Function(genz_continuous, uniform(*[(0, 1)] * 5)),
    "genz-corner-peak": Function(genz_corner_peak, uniform(*[(0, 1)] * 3)),
}
