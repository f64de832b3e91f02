"""The scales on which the default fit sees its columns and its target."""

import numpy as np

from gpattr._inputs.training import robust_spread
from gpattr._posterior import Encoding, Warp
from gpattr._posterior.diagnostics import sample_of
from gpattr._support.types import Array

#: With this spread, two levels of a category lie as far apart as the two values of a 0/1 column.
_LEVEL_SPREAD = 0.7
#: A column may be warped if it is more skewed than the first, with more values than the second.
_SKEWED, _FEW_VALUES = 1.0, 4


def column_spreads(X: Array, encoding: Encoding) -> Array:
    features = [encoding.features[owner] for owner in encoding.owners]
    pairs = zip(features, X.T, strict=True)
    return np.array([_LEVEL_SPREAD if f.levels else robust_spread(x) for f, x in pairs])


def rounded(values: Array) -> Array:
    """To seven digits. Standardised values then have the same bits whatever their units were.

    A sampler would magnify a difference in the last bit into different draws.
    """
    mantissas, exponents = np.frexp(np.round(values, 9))
    return np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents)


def unskewing_warp(x: Array) -> Warp | None:
    """For a skewed column, the warp that makes it most nearly symmetric.

    It is like a logarithm in the long tail, but is defined for every number. It keeps the column's
    median and spread, so that length scales stay roughly in the column's units.
    """
    spread = robust_spread(x)
    sample = rounded((sample_of(np.sort(x)) - np.median(x)) / spread)
    skewness = _skewness(sample) if len(np.unique(sample)) > _FEW_VALUES else 0.0
    if abs(skewness) <= _SKEWED:
        return None
    sign = np.sign(skewness)
    distances = sign * sample - np.min(sign * sample)
    rates = np.logspace(-1, 2, 31)
    rate = rates[np.argmin([abs(_skewness(np.arcsinh(1 + rate * distances))) for rate in rates])]
    short_end = x.min() if sign > 0 else x.max()
    warp = Warp().then("affine", short_end, sign * rate / spread, 1.0).then("arcsinh")
    warped = warp(x)
    return warp.then(
        "affine", np.median(warped), sign * spread / robust_spread(warped), np.median(x)
    )


def _skewness(values: Array) -> float:
    return float(np.mean((values - values.mean()) ** 3) / values.var() ** 1.5)
