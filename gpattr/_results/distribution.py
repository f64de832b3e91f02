"""Mixtures of Gaussians, element by element. Components lie along the first axis."""

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from gpattr._support.types import Array


def _average(shares: Array, values: Array) -> Array:
    return np.einsum("c,c...->...", shares, values)


def _standardised(gap: Array, std: Array) -> Array:
    """gap/std, where a point mass exactly at the threshold counts as not above it."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(std > 0, gap / std, np.where(gap > 0, np.inf, -np.inf))


def probability_above(shares: Array, mean: Array, std: Array, threshold: Array | float) -> Array:
    return np.minimum(_average(shares, ndtr(_standardised(mean - threshold, std))), 1)


def density(shares: Array, mean: Array, std: Array, values: Array) -> Array:
    """The density at each of `values` (V,), on a new last axis. A point mass has none: 0."""
    mean, std = mean[..., None], np.where(std > 0, std, np.inf)[..., None]
    with np.errstate(over="ignore"):
        heights = np.exp(-0.5 * ((values - mean) / std) ** 2) / std
    return _average(shares, heights) / np.sqrt(2 * np.pi)


def upper_quantile(shares: Array, mean: Array, std: Array, tail: float) -> Array:
    """The value that the mixture exceeds with probability `tail`."""
    own = mean - ndtri(tail) * std
    if len(shares) == 1:
        return own[0]
    # It lies between the components' own quantiles, and each halving gains a bit.
    low, high = own.min(axis=0), own.max(axis=0)
    for _ in range(48):
        middle = (low + high) / 2
        too_low = probability_above(shares, mean, std, middle) > tail
        low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
    return high


def interval_end(shares: Array, mean: Array, std: Array, sign: int, tail: float) -> Array:
    """The lower end for a sign of -1, and the upper for 1. Adding 0 avoids a negative zero."""
    return sign * upper_quantile(shares, sign * mean, std, tail) + 0.0


def probability_larger(shares: Array, mean: Array, covariance: Array) -> Array:
    """P(|a| > |b|) for pairs with means (C, P, 2) and covariances (C, P, 2, 2).

    That is P(uv > 0) for u = a - b and v = a + b: two quadrants of a bivariate Gaussian,
    which have a closed form in Owen's T function.
    """
    a, b = mean[..., 0], mean[..., 1]
    aa, ab, bb = covariance[..., 0, 0], covariance[..., 0, 1], covariance[..., 1, 1]
    std_u, std_v = (np.sqrt(np.maximum(aa + bb + sign * 2 * ab, 0)) for sign in (-1, 1))
    h, k = _standardised(a - b, std_u), _standardised(a + b, std_v)
    # If u or v is certain, the two are independent.
    below = ndtr(_standardised(b - a, std_u)) * ndtr(_standardised(-a - b, std_v))
    independent = ndtr(h) * ndtr(k) + below
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        h, k = (np.where(z == 0, 1e-150, z) for z in (h, k))
        rho = np.clip((aa - bb) / (std_u * std_v), -1, 1)
        root = np.maximum(np.sqrt(1 - rho**2), 1e-150)
        wedges = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
        correlated = (np.sign(h) == np.sign(k)) - 2 * wedges
    both_vary = (std_u > 0) & (std_v > 0)
    return np.clip(_average(shares, np.where(both_vary, correlated, independent)), 0, 1)
