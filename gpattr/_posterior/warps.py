"""Monotonic transforms of one number, as plain data: a logarithm, a power, a quantile map."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from gpattr._support.types import Array, Indices

#: scikit-learn's QuantileTransformer keeps this far from the probabilities 0 and 1.
_MARGIN = 1e-7


class Kind(NamedTuple):
    """One kind of step. Each function takes the values and then the step's parameters."""

    forward: Callable[..., Array]
    slope: Callable[..., Array]
    #: Where values share a result, it gives one of them.
    inverse: Callable[..., Array]
    #: None for a table of knots and their probabilities, of any even length.
    n_parameters: int | None = 0


def _yeo_johnson(x: Array, power: float, box_cox: Any = special.boxcox1p) -> Array:
    return np.where(x >= 0, box_cox(np.abs(x), power), -box_cox(np.abs(x), 2 - power))


def _interpolate(x: Array, knots: Array, heights: Array) -> Array:
    """At a repeated knot it takes the middle of the jump."""
    return (np.interp(x, knots, heights) - np.interp(-x, -knots[::-1], -heights[::-1])) / 2


def snapping_distance(ties: Array, knots: Array) -> Array:
    """How close a value must be to each of these repeated knots to count as that knot."""
    return 1e-12 * (np.abs(ties) + np.median(np.abs(knots)))


def _snapped(x: Array, knots: Array) -> Array:
    """The map jumps at a repeated knot, so an earlier step's rounding must not miss one."""
    ties = np.unique(knots[1:][np.diff(knots) == 0])
    if not len(ties):
        return x
    nearest = ties[np.searchsorted((ties[1:] + ties[:-1]) / 2, x)]
    return np.where(np.abs(x - nearest) <= snapping_distance(nearest, knots), nearest, x)


def _quantile(x: Array, *table: float, margin: float = 0.0) -> Array:
    knots, shares = np.reshape(table, (2, -1))
    x = _snapped(x, knots)
    is_low = (x - margin < knots[0]) | (x == knots[0])
    is_high = (x + margin > knots[-1]) | (x == knots[-1])
    return np.where(is_low, 0.0, np.where(is_high, 1.0, _interpolate(x, knots, shares)))


def _plateaus(knots: Array, shares: Array) -> Indices:
    """The first knot of each level piece between two repeated knots: a jump of some width."""
    is_repeated = np.r_[False, np.diff(knots) == 0, False]
    is_level = (np.diff(shares) == 0) & (np.diff(knots) > 0)
    return np.flatnonzero(is_level & is_repeated[:-2] & is_repeated[2:])


def _quantile_slope(x: Array, *table: float) -> Array:
    """The mean of the slopes on the two sides, or NaN at a jump: a repeated knot or a plateau."""
    knots, shares = np.reshape(table, (2, -1))
    slopes = np.r_[0, np.diff(shares) / np.diff(knots), 0]
    slopes[_plateaus(knots, shares) + 1] = np.nan
    left, right = (np.searchsorted(knots, _snapped(x, knots), side) for side in ("left", "right"))
    return np.where(right - left > 1, np.nan, (slopes[left] + slopes[right]) / 2)


def _quantile_inverse(share: Array, *table: float) -> Array:
    """Any share within a jump gives the middle of its plateau."""
    knots, shares = np.reshape(table, (2, -1))
    first = _plateaus(knots, shares)
    knots[first + np.arange(-1, 3)[:, None]] = (knots[first] + knots[first + 1]) / 2
    return np.interp(share, shares, knots)


def _normal_quantile(x: Array, *table: float) -> Array:
    least = _MARGIN - np.spacing(1)
    return special.ndtri(np.clip(_quantile(x, *table, margin=_MARGIN), least, 1 - least))


def _normal_quantile_slope(x: Array, *table: float) -> Array:
    z = _normal_quantile(x, *table)
    is_inside = np.abs(z) < -special.ndtri(_MARGIN)
    return is_inside * _quantile_slope(x, *table) * np.sqrt(2 * np.pi) * np.exp(z * z / 2)


def _soft_round(x: Array, width: float) -> Array:
    return np.floor(x) + special.expit(2 * (x % 1 - 0.5) / width)


#: The names are part of the file format.
KINDS = {
    "affine": Kind(
        lambda x, centre, factor, shift: (x - centre) * factor + shift,
        lambda x, centre, factor, shift: np.full_like(x, factor),
        lambda z, centre, factor, shift: (z - shift) / factor + centre,
        3,
    ),
    "log": Kind(np.log, lambda x: 1 / x, np.exp),
    "log1p": Kind(np.log1p, lambda x: 1 / (1 + x), np.expm1),
    "exp": Kind(np.exp, np.exp, np.log),
    "expm1": Kind(np.expm1, np.exp, np.log1p),
    "sqrt": Kind(np.sqrt, lambda x: 0.5 / np.sqrt(x), np.square),
    "cbrt": Kind(np.cbrt, lambda x: np.cbrt(x) ** -2 / 3, lambda z: z**3),
    "arcsinh": Kind(np.arcsinh, lambda x: 1 / np.hypot(1, x), np.sinh),
    "box_cox": Kind(
        lambda x, power: special.boxcox(np.where(x > 0, x, np.nan), power),
        lambda x, power: x ** (power - 1),
        special.inv_boxcox,
        1,
    ),
    "yeo_johnson": Kind(
        _yeo_johnson,
        lambda x, power: (1 + np.abs(x)) ** (np.sign(x) * (power - 1)),
        lambda z, power: _yeo_johnson(z, power, special.inv_boxcox1p),
        1,
    ),
    "quantile": Kind(_quantile, _quantile_slope, _quantile_inverse, None),
    "normal_quantile": Kind(
        _normal_quantile,
        _normal_quantile_slope,
        lambda z, *table: _quantile_inverse(special.ndtr(z), *table),
        None,
    ),
    "clip": Kind(np.clip, lambda x, low, high: 1.0 * ((low <= x) & (x <= high)), np.clip, 2),
    "kumaraswamy": Kind(
        lambda x, a, b: 1 - (1 - x**a) ** b,
        lambda x, a, b: a * b * x ** (a - 1) * (1 - x**a) ** (b - 1),
        lambda z, a, b: (1 - (1 - np.clip(z, 0, 1)) ** (1 / b)) ** (1 / a),
        2,
    ),
    "float32": Kind(
        lambda x: np.asarray(x, np.float32).astype(np.float64), np.ones_like, np.positive
    ),
    "round": Kind(np.round, np.zeros_like, np.positive),
    "soft_round": Kind(
        _soft_round,
        lambda x, width: 0.5 / width / np.cosh((x % 1 - 0.5) / width) ** 2,
        lambda z, width: z,
        1,
    ),
}


@dataclass(frozen=True)
class Warp:
    """Steps in order, each a name in `KINDS` with its parameters. Without any it is the identity.

    Outside its domain a result is NaN or infinite, which callers look for.
    """

    steps: tuple[tuple[str, tuple[float, ...]], ...] = ()

    def then(self, kind: str, *parameters: float) -> "Warp":
        if (kind, parameters) == ("affine", (0, 1, 0)):
            return self
        return Warp((*self.steps, (kind, tuple(map(float, parameters)))))

    def __call__(self, x: Any) -> Array:
        for kind, parameters in self.steps:
            with np.errstate(all="ignore"):
                x = KINDS[kind].forward(x, *parameters)
        return x

    def slope(self, x: Any) -> Array:
        slope = np.ones_like(x)
        for kind, parameters in self.steps:
            with np.errstate(all="ignore"):
                slope = slope * KINDS[kind].slope(x, *parameters)
                x = KINDS[kind].forward(x, *parameters)
        return slope

    def inverse(self, z: Any) -> Array:
        for kind, parameters in reversed(self.steps):
            with np.errstate(all="ignore"):
                z = KINDS[kind].inverse(z, *parameters)
        return z

    def __str__(self) -> str:
        kinds = (kind for kind, _ in self.steps if kind not in ("affine", "float32"))
        return ", then ".join(kinds).replace("_", " ")
