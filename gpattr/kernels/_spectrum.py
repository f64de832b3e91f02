"""Sampling tools for the spectra that kernels carry.

A stationary kernel is a mean over frequencies v: k(x, y) = E[weight · cos(v·(x - y))]. Plain draws
have equal weights. But dense data with little noise pins down every common frequency, and what
stays uncertain lies so far out in the spectrum's tail that plain draws never reach it. Weighted
draws therefore take a share, `tilt`, of their frequencies from the tail (importance sampling).
"""

from typing import NamedTuple

import numpy as np

from gpattr._support.types import Array

TILT = 0.6
#: A tail rarer than this holds less of the prior than double precision resolves.
_RAREST = 1e-15


class Waves(NamedTuple):
    """F random functions f = Σ_s coefficients[s] · exp(i frequencies[s]·(x - origin)).

    They stand for the kernel E[weight · Re f(x) conj f(y)]. For a stationary one, f is one wave.
    """

    frequencies: Array  # (F, S, K)
    coefficients: np.ndarray  # (F, S)
    weights: Array  # (F,)

    def take(self, which: slice | np.ndarray) -> "Waves":
        return Waves(*(values[which] for values in self))

    def squares(self, on_basis: Array) -> Array:
        """weight · |L f|², (..., F), from a functional L of every sine and then every cosine."""
        sines, cosines = np.split(on_basis, 2, axis=-1)
        waves = (cosines + 1j * sines).reshape(*on_basis.shape[:-1], *self.coefficients.shape)
        return self.weights * np.abs((waves * self.coefficients).sum(axis=-1)) ** 2


def tail_probabilities(count: int, rng: np.random.Generator, tilt: float) -> tuple[Array, Array]:
    """Numbers in (0, 1], and the weights that make up for their not being uniform.

    A share `tilt` of them is spread evenly in the logarithm.
    """
    u = stratified(count, rng)
    tail = np.where(u < tilt, _RAREST ** np.minimum(u / tilt, 1), (1 - u) / (1 - tilt))
    tail = np.maximum(tail, _RAREST)
    return tail, 1 / (1 - tilt - tilt / (tail * np.log(_RAREST)))


def stratified(count: int, rng: np.random.Generator) -> Array:
    """One uniform number in each of `count` equal parts of [0, 1), in random order."""
    return (rng.permutation(count) + rng.random(count)) / max(count, 1)


def spread_directions(count: int, dimension: int, rng: np.random.Generator) -> Array:
    """Uniform unit vectors, each unlike its neighbours in the list, so that none is favoured."""
    signs: Array = rng.choice([-1.0, 1.0], (count, 1))
    if dimension == 2:
        # Golden-ratio steps leave no gap in angle, which dense data in a plane would expose.
        angles = np.pi * (np.arange(count) * (np.sqrt(5) - 1) / 2 + rng.random())
        return signs * np.column_stack([np.cos(angles), np.sin(angles)])
    run = min(dimension, 64)
    frames, _ = np.linalg.qr(rng.standard_normal((count // run + 1, dimension, run)))
    return signs * frames.swapaxes(1, 2).reshape(-1, dimension)[:count].astype(np.float64)
