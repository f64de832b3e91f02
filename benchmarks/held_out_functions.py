"""Test functions for judging the default fit. Never choose a setting by looking at them."""

import numpy as np

from benchmarks.functions import Function, columns, uniform


def currin(X):
    """Smooth, but steep near an edge: the exponential function of Currin et al. (1988)."""
    a, b = columns(X)
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return -np.expm1(-0.5 / b) * ratio


def wing_weight(X):
    """Smooth: a light aircraft's wing, from Forrester, Sóbester and Keane (2008)."""
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = columns(X)
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    loads = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loads + area * paint


def genz_continuous(X):
    """Kinked in every input. This and the next two are Genz's (1987), with constants of ours."""
    return np.exp(-np.abs(X - [0.35, 0.6, 0.45, 0.7, 0.25]) @ [2.5, 1.8, 1.2, 0.6, 0.3])


def genz_discontinuous(X):
    """Two steps, whose heights depend on every input."""
    return (X[..., 0] <= 0.7) * (X[..., 1] <= 0.8) * np.exp(X @ [0.5, 0.8, 0.6, 0.3])


def genz_corner_peak(X):
    """A skewed output."""
    return (1 + X @ [0.9, 0.6, 0.3]) ** -4


def limiting_nutrient(X):
    """Liebig's law of the minimum over Monod's curves: skewed inputs, and oblique kinks."""
    nitrogen, phosphorus, silicon, light, grazers, _ = columns(X)
    supply = np.minimum(nitrogen / (1 + nitrogen), phosphorus / (0.6 + phosphorus))
    supply = np.minimum(supply, silicon / (0.2 + silicon))
    return supply * -np.expm1(-light) - 0.04 * grazers


_WING_RANGES = (
    (150, 200),
    (220, 300),
    (6, 10),
    (-10, 10),
    (16, 45),
    (0.5, 1),
    (0.08, 0.18),
    (2.5, 6),
    (1700, 2500),
    (0.025, 0.08),
)
HELD_OUT = {
    "currin": Function(currin, uniform(*[(0, 1)] * 2)),
    "wing-weight": Function(wing_weight, uniform(*_WING_RANGES)),
    "genz-continuous": Function(genz_continuous, uniform(*[(0, 1)] * 5)),
    "genz-discontinuous": Function(genz_discontinuous, uniform(*[(0, 1)] * 4)),
    "genz-corner-peak": Function(genz_corner_peak, uniform(*[(0, 1)] * 3)),
    "limiting-nutrient": Function(limiting_nutrient, lambda rng, n: rng.gamma(1.5, size=(n, 6))),
}
