"""Weighted frequencies of a stationary kernel, k(d) = E[weight · cos(v·d)], rich in rare ones.

Dense data with little noise pins down every common frequency. What stays uncertain lies so far
out in the spectrum's tail that plain draws never reach it.
"""

import numpy as np
from scipy import special

from gpattr._support.types import Array
from gpattr.kernels._base import Constant, Kernel, Power, Product, Sum
from gpattr.kernels._periodic import SineOfDistance
from gpattr.kernels._radial import Matern, RationalQuadratic, SquaredExponential
from gpattr.kernels._spectrum import peak_variance

#: A tail rarer than this holds less of the prior than double precision resolves.
_RAREST = 1e-15
#: The number of harmonics grows as the inverse of a periodic kernel's smoothness.
_SHARPEST = 1e-4


def has_spectrum(kernel: Kernel, n_inputs: int) -> bool:
    """Whether `weighted_frequencies` takes this one of `simple_terms`."""
    if isinstance(kernel, (Sum, Product)):
        return all(has_spectrum(part, n_inputs) for part in kernel.parts)
    if isinstance(kernel, Power):
        return kernel.exponent.is_integer() and has_spectrum(kernel.base, n_inputs)
    if isinstance(kernel, SineOfDistance):
        return len(kernel._active_dims(n_inputs)) == 1 and kernel.smoothness >= _SHARPEST
    return isinstance(kernel, (Constant, SquaredExponential, Matern, RationalQuadratic))


def weighted_frequencies(
    kernel: Kernel, count: int, n_inputs: int, rng: np.random.Generator, tilt: float = 0.6
) -> tuple[Array, Array]:
    """Frequencies (count, n_inputs) and their weights. A share `tilt` of them seeks the tail."""
    if isinstance(kernel, Power):
        kernel = Product((kernel.base,) * int(kernel.exponent))
    if isinstance(kernel, Product):
        # Weights multiply, so the factors share the tilt or the product would be erratic.
        tilt /= len(kernel.parts)
        factors = [weighted_frequencies(part, count, n_inputs, rng, tilt) for part in kernel.parts]
        return np.sum([v for v, _ in factors], axis=0), np.prod([w for _, w in factors], axis=0)

    frequencies, weights = np.zeros((count, n_inputs)), np.zeros(count)
    if isinstance(kernel, Sum):
        peaks = np.array([peak_variance(part, n_inputs) for part in kernel.parts])
        shares = (1 - tilt) * peaks / (peaks.sum() or 1) + tilt / len(peaks)
        shares /= shares.sum()
        chosen = np.searchsorted(np.cumsum(shares)[:-1], _stratified(count, rng))
        for position, part in enumerate(kernel.parts):
            own = chosen == position
            frequencies[own], found = weighted_frequencies(part, own.sum(), n_inputs, rng, tilt)
            weights[own] = found / shares[position]
        return frequencies, weights
    if isinstance(kernel, Constant):
        return frequencies, weights + kernel.variance

    assert isinstance(kernel, (SquaredExponential, Matern, RationalQuadratic, SineOfDistance))
    columns = kernel._active_dims(n_inputs)
    radii, weights = _radii(kernel, len(columns), count, rng, tilt)
    directions = np.empty((count, len(columns)))
    directions[np.argsort(radii, kind="stable")] = _spread_directions(count, len(columns), rng)
    frequencies[:, columns] = radii[:, None] * directions * kernel._scale(n_inputs)
    return frequencies, kernel.variance * weights


def _spread_directions(count: int, dimension: int, rng: np.random.Generator) -> Array:
    """Uniform unit vectors, each unlike its neighbours in the list, so that none is favoured."""
    signs: Array = rng.choice([-1.0, 1.0], (count, 1))
    if dimension == 2:
        # Golden-ratio steps leave no gap in angle, which dense data in a plane would expose.
        angles = np.pi * (np.arange(count) * (np.sqrt(5) - 1) / 2 + rng.random())
        return signs * np.column_stack([np.cos(angles), np.sin(angles)])
    run = min(dimension, 64)
    frames, _ = np.linalg.qr(rng.standard_normal((count // run + 1, dimension, run)))
    return signs * frames.swapaxes(1, 2).reshape(-1, dimension)[:count].astype(np.float64)


def _radii(
    kernel: Kernel, dimension: int, count: int, rng: np.random.Generator, tilt: float
) -> tuple[Array, Array]:
    """|v| for a length scale of 1, by inverting its tail probability."""
    tail, weights = _tail_probabilities(count, rng, tilt)
    if isinstance(kernel, SineOfDistance):
        # Harmonic ±n has weight exp(-c) I_n(c).
        c = kernel.smoothness**-2
        masses = 2 * special.ive(np.arange(int(10 * np.sqrt(c)) + 30, 0, -1), c)
        harmonics = len(masses) - np.searchsorted(np.cumsum(masses), tail)
        return 2 * harmonics.astype(np.float64), weights
    if isinstance(kernel, Matern):
        # 2ν/(2ν + |v|²) is Beta(ν, dimension/2).
        beta = special.betaincinv(kernel.nu, dimension / 2, tail)
        return np.sqrt(2 * kernel.nu * (1 / beta - 1)), weights
    squares = 2 * special.gammainccinv(dimension / 2, tail)
    if isinstance(kernel, RationalQuadratic):
        # A squared exponential whose precision is a gamma variable.
        tail, own_weights = _tail_probabilities(count, rng, tilt)
        squares *= special.gammainccinv(kernel.alpha, tail) / kernel.alpha
        weights *= own_weights
    return np.sqrt(squares), weights


def _tail_probabilities(count: int, rng: np.random.Generator, tilt: float) -> tuple[Array, Array]:
    """Numbers in (0, 1], a share `tilt` of them even in the logarithm, and uniform's weights."""
    u = _stratified(count, rng)
    tail = np.where(u < tilt, _RAREST ** np.minimum(u / tilt, 1), (1 - u) / (1 - tilt))
    tail = np.maximum(tail, _RAREST)
    return tail, 1 / (1 - tilt - tilt / (tail * np.log(_RAREST)))


def _stratified(count: int, rng: np.random.Generator) -> Array:
    """One uniform number in each of `count` equal parts of [0, 1), in random order."""
    return (rng.permutation(count) + rng.random(count)) / max(count, 1)
