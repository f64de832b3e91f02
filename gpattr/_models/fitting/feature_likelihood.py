"""The marginal likelihood of random features, whose underlying random numbers are held fixed."""

import copy
import dataclasses
from functools import partial

import numpy as np

from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.coordinates import Coordinates, per_feature_entries
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.low_rank import LowRank
from gpattr._models.fitting.search import Search
from gpattr._posterior import FourierBasis
from gpattr._support.types import Array, Indices
from gpattr.kernels import Constant, Kernel
from gpattr.kernels._protocol import Leaf, Product

#: The logarithm of the most that a search may scale the kernel by.
_MOST_FACTOR = 14.0


class Features:
    """Sets of `count` frequencies, each time from the same random numbers."""

    def __init__(self, count: int, origin: Array, rng: np.random.Generator, chunks: Chunks) -> None:
        self.count, self.origin, self._chunks = count, origin, chunks
        self._rng = copy.deepcopy(rng)

    def frequencies(self, kernel: Kernel, n_draws: int) -> Array:
        rng, width = copy.deepcopy(self._rng), len(self.origin)
        return np.stack([kernel._frequencies(self.count, width, rng) for _ in range(n_draws)])

    def amplitude(self, kernel: Kernel) -> float:
        """The prior std of each weight."""
        return float(np.sqrt(kernel._peak_variance(len(self.origin)) / self.count))

    def condition(
        self, V: Array, amplitude: float | Array, noise: float | Array, data: Data
    ) -> LowRank:
        basis = FourierBasis(V, self.origin)
        return LowRank(lambda X: amplitude * basis(X), basis.size, noise, data, self._chunks)


class FeatureLikelihood:
    """The mean log likelihood of `n_draws` draws, for a kernel from `feature_search`."""

    def __init__(
        self, features: Features, n_draws: int, kernel: Kernel, noise: float | Array, data: Data
    ) -> None:
        self._features, self._kernel, self._X = features, kernel, data.X
        self._frequencies = features.frequencies(kernel, n_draws)
        amplitude = features.amplitude(kernel)
        self._models = [features.condition(V, amplitude, noise, data) for V in self._frequencies]
        self.value = float(np.mean([model.log_likelihood for model in self._models]))

    def gradient(self) -> Array:
        kernel, V = self._kernel, self._frequencies
        values = kernel._parameters()
        gradient = np.zeros(len(values) + 1)
        slopes_in_V = np.empty_like(V)
        for draw, model in enumerate(self._models):
            slopes_in_V[draw], noise_slope = model.slopes(partial(self._slopes_of_chunk, model))
            squares = model.weights @ model.weights + np.trace(model.covariance)
            gradient[[0, -1]] += (squares - len(model.weights)) / 2, noise_slope
        for leaf, scales in _frequency_scales(kernel):
            # A leaf adds frequencies proportional to 1/scale, so halving its scales isolates them.
            halved = values.copy()
            halved[scales] /= 2
            own = self._features.frequencies(kernel._with_parameters(halved), len(V)) - V
            slopes = -(slopes_in_V * own).sum(axis=(0, 1))[leaf._active_dims(V.shape[2])]
            gradient[scales] = slopes if len(scales) > 1 else slopes.sum()
        return gradient / len(V)

    def _slopes_of_chunk(self, model: LowRank, rows: slice, A: Array, residual: Array) -> Array:
        """The likelihood's slopes in the frequencies, from these rows."""
        sines, cosines = np.hsplit(A, 2)
        slopes_in_A = np.outer(residual, model.weights) - A @ model.covariance
        in_sines, in_cosines = np.hsplit(slopes_in_A, 2)
        slopes_in_phases = in_sines * cosines - in_cosines * sines
        return slopes_in_phases.T @ (self._X[rows] - self._features.origin)


def feature_search(search: Search, start: Array, features: Features, n_draws: int) -> Search:
    """A search from an exact GP's `start`, whose positions begin with a factor on the kernel.

    Only that factor, the noise and what scales frequencies can move. The rest would change which
    random numbers are drawn, so the likelihood is not smooth in it.
    """
    kernel = Product((Constant(), search.kernel))
    start = np.r_[0.0, start]
    free = [scales for _, scales in _frequency_scales(kernel)]
    is_free = np.isin(np.arange(len(start)), np.concatenate([[0, len(start) - 1], *free]))
    low, high = np.append(-_MOST_FACTOR, search.low), np.append(_MOST_FACTOR, search.high)
    low[~is_free] = high[~is_free] = start[~is_free]
    old = search.coordinates
    kept = is_free[old.lengths + 1]
    return dataclasses.replace(
        search,
        kernel=kernel,
        low=low,
        high=high,
        coordinates=Coordinates(old.lengths[kept] + 1, old.crossover[kept], old.longest[kept]),
        centre=np.r_[0.0, search.centre],
        robust_centre=np.r_[0.0, search.robust_centre],
        starts=[start],
        likelihood=partial(FeatureLikelihood, features, n_draws),
    )


def without_factor(search: Search, position: Array) -> Array:
    """A position of `feature_search` as one of `search`, with the factor in the variances."""
    X = search.data.X[:2]
    # How each parameter follows the kernel's overall variance.
    powers = np.log(search.kernel._range(X, np.e).start / search.kernel._range(X, 1.0).start)
    return position[1:] + position[0] * np.append(powers, 0)


def _frequency_scales(kernel: Kernel) -> list[tuple[Leaf, Indices]]:
    """Each leaf, and where the parameters that divide its frequencies are among the kernel's."""
    return [
        (leaf, entries.get("period", entries["lengthscale"]))
        for leaf, entries in per_feature_entries(kernel)
    ]
