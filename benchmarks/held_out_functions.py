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


def otl_circuit(X):
    """The midpoint voltage of a push-pull circuit, by Ben-Ari and Steinberg (2007)."""
    b1, b2, feedback, c1, c2, gain = columns(X)
    load = gain * (c2 + 9)
    through_base = (12 * b2 / (b1 + b2) + 0.74) * load
    return (through_base + 11.35 * feedback + 0.74 * feedback * load / c1) / (load + feedback)


def cone(X):
    """A sharp peak, with a kink all around its foot."""
    return np.maximum(1 - np.linalg.norm(X[..., :3] * [1.0, 0.7, 0.5], axis=-1), 0)


def genz_discontinuous(X):
    """Two steps, whose heights depend on every input, after Genz (1987)."""
    return (X[..., 0] <= 0.7) * (X[..., 1] <= 0.8) * np.exp(X @ [0.5, 0.8, 0.6, 0.3])


def limiting_nutrient(X):
    """Liebig's law of the minimum over Monod's curves: skewed inputs, and oblique kinks."""
    nitrogen, phosphorus, silicon, light, grazers, _ = columns(X)
    supply = np.minimum(nitrogen / (1 + nitrogen), phosphorus / (0.6 + phosphorus))
    supply = np.minimum(supply, silicon / (0.2 + silicon))
    return supply * -np.expm1(-light) - 0.04 * grazers


WING_RANGES = (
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
    "wing-weight": Function(wing_weight, uniform(*WING_RANGES)),
    "genz-discontinuous": Function(genz_discontinuous, uniform(*[(0, 1)] * 4)),
    "limiting-nutrient": Function(limiting_nutrient, lambda rng, n: rng.gamma(1.5, size=(n, 6))),
    "otl-circuit": Function(
        otl_circuit, uniform((50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))
    ),
    "cone": Function(cone, uniform(*[(-1, 1)] * 4)),
}
