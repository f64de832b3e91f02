"""Radial kernels as sums of squared exponentials, which factor over the features."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, loggamma

from gpattr._support.types import Array

#: The trapezoid rule's relative error in the kernel's slope.
_ALIASING = 3e-13
#: The share of 1 - k that the terms left out at either end may carry.
_TRUNCATION = 2e-14
#: The largest |log u| on the grid. This resolves distances from 1e-35 to 1e35 length scales.
_RANGE = 160.0
#: The same error for single precision, and the weight that is left out at either end.
_SHORT_ALIASING, SHORT_TRUNCATION = 5e-8, 1e-10
#: exp(-x) is below rounding from here on.
_VANISHED = 37.0


class GaussianMixture(NamedTuple):
    """k = Σ weights · exp(-rates · r²), with the rates ascending."""

    rates: Array
    weights: Array
    #: The total weight before each term, and after it. `between` adds it to the end terms.
    heads: Array
    tails: Array
    #: Terms at either end are dropped if they change 1 - k by less than this times min(r², 1).
    negligible: float

    def between(self, least_r2: float, most_r2: float) -> tuple[Array, Array]:
        """The rates and weights that serve r = 0 and every r² in this range."""
        rates, weights, heads, tails, negligible = self
        first = np.argmax((heads + weights) * np.minimum(1, rates * max(most_r2, 1)) > negligible)
        # An interaction of two short steps is of the second order in r².
        is_last = (rates * least_r2 > _VANISHED) | (tails <= negligible * min(least_r2, 1) ** 2)
        last = max(first, np.argmax(is_last))
        weights = weights[first : last + 1].copy()
        weights[0] += heads[first]
        weights[-1] += tails[last]
        return rates[first : last + 1], weights


@lru_cache(maxsize=64)
def gamma_mixture(
    shape: float, direction: int, width: float = 1.0, aliasing: float = _ALIASING
) -> GaussianMixture:
    """The mean of exp(-u^direction · r²/2), for a gamma variable u of this shape and of mean 1.

    `direction` is 1 or -1, and `width` is the kernel's. The trapezoid rule in t = log u converges
    geometrically.
    """
    negligible = _TRUNCATION * width**2

    def excess(frequency: float) -> float:
        """By Poisson's formula, the error is the integrand's Fourier transform at 2π/step."""
        if shape > 1e6:  # The gamma functions would cancel, and the density is normal.
            return -(frequency**2) / (2 * shape) - np.log(aliasing / 2)
        size = loggamma(shape + 1 + 1j * frequency).real - gammaln(shape + 1)
        return size - np.log(aliasing / 2)

    step = 2 * np.pi / brentq(excess, 1, 100 + 10 * np.sqrt(shape))
    count = int(min(_RANGE / step, 1000))
    log_rates = step * np.arange(-count, count + 1)
    t = direction * log_rates
    rates, weights = np.exp(log_rates) / 2, np.exp(shape * (t - np.expm1(t)))
    # Below a shape of 1 the grid misses some of the mass, and above it the constant cancels.
    total = weights.sum() if shape > 1 else np.exp(gammaln(shape) + shape) / shape**shape / step
    weights /= total
    kept = weights * np.maximum(rates, 1) ** 2 > negligible / 8
    rates, weights = rates[kept], weights[kept]
    # What the grid misses of a small α lies at rates that are as good as 0.
    missing = max(0.0, 1 - weights.sum()) if direction > 0 and shape < 1 else 0.0
    heads = missing + np.r_[0, np.cumsum(weights[:-1])]
    tails = np.r_[np.cumsum(weights[:0:-1])[::-1], 0]
    return GaussianMixture(rates, weights, heads, tails, negligible)


def short_gamma_mixture(shape: float, direction: int) -> tuple[Array, Array]:
    """The rates and weights of a mixture that is as accurate as single precision."""
    rates, weights, heads, tails, _ = gamma_mixture(shape, direction, 1.0, _SHORT_ALIASING)
    kept = np.flatnonzero(np.minimum(heads, tails) + weights > SHORT_TRUNCATION)
    weights = weights[kept]
    weights[0] += heads[kept[0]]
    weights[-1] += tails[kept[-1]]
    return rates[kept], weights
