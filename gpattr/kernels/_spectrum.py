"""Frequencies drawn from a stationary kernel's spectrum: k(d) = k(0) · E[cos(v·d)]."""

import numpy as np

from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array
from gpattr.kernels._base import Constant, Kernel, Power, Product, Sum
from gpattr.kernels._periodic import Periodic, SineOfDistance
from gpattr.kernels._radial import Matern, RationalQuadratic, SquaredExponential


def draw_frequencies(kernel: Kernel, count: int, n_inputs: int, rng: np.random.Generator) -> Array:
    """`count` independent frequencies (count, n_inputs)."""

    def draw(part: Kernel) -> Array:
        return draw_frequencies(part, count, n_inputs, rng)

    if isinstance(kernel, Sum):
        shares = np.array([peak_variance(part, n_inputs) for part in kernel.parts])
        chosen = rng.choice(len(shares), size=count, p=shares / shares.sum())
        return np.stack([draw(part) for part in kernel.parts])[chosen, np.arange(count)]
    if isinstance(kernel, Product):
        return np.sum([draw(part) for part in kernel.parts], axis=0)
    if isinstance(kernel, Power) and kernel.exponent.is_integer():
        return draw(Product((kernel.base,) * int(kernel.exponent)))
    if isinstance(kernel, Periodic):
        return draw(kernel._factors(n_inputs))

    frequencies = np.zeros((count, n_inputs))
    if isinstance(kernel, Constant):
        return frequencies
    if isinstance(kernel, SineOfDistance) and len(kernel._active_dims(n_inputs)) == 1:
        # Harmonic n has weight exp(-c) I_n(c), which is the law of a difference of Poissons.
        counts = rng.poisson(0.5 / kernel.smoothness**2, size=(2, count, 1))
        unit = 2.0 * (counts[0] - counts[1])
    elif isinstance(kernel, (SquaredExponential, Matern, RationalQuadratic)):
        unit = rng.standard_normal((count, len(kernel._active_dims(n_inputs))))
        if isinstance(kernel, Matern):
            unit /= np.sqrt(rng.gamma(kernel.nu, 1 / kernel.nu, size=(count, 1)))
        elif isinstance(kernel, RationalQuadratic):
            unit *= np.sqrt(rng.gamma(kernel.alpha, 1 / kernel.alpha, size=(count, 1)))
    else:
        raise UnsupportedModelError(
            f"Random features need a kernel with a known spectrum, and {kernel!r} has none. Use "
            "SquaredExponential, Matern, RationalQuadratic or Periodic, or their sums and products."
        )
    frequencies[:, kernel._active_dims(n_inputs)] = unit * kernel._scale(n_inputs)
    return frequencies


def peak_variance(kernel: Kernel, n_inputs: int) -> float:
    """k(x, x) of a stationary kernel."""
    return kernel._diagonal(np.zeros((1, n_inputs))).item()
