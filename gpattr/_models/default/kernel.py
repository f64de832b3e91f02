"""The default kernel and its prior, for columns and a target of about unit spread.

    k = Σ_g s_g [SE(r_g) + w_g SE(4 r_g) + w_g² SE(16 r_g)] + Σ_j a_j Matérn 3/2(feature j alone)

Each of the two joint terms g has its own length scales, so that they can follow different groups
of features. Its w sets its roughness: near 0 it is analytic, and at 1/64 it is like a Matérn 3/2.
Unlike a Matérn kernel, it keeps the closed forms of Integrated Gradients and of Shapley values.
"""

import numpy as np

from gpattr._backends.native.gram import FINER_COPIES, SCALE_RATIO, RadialSum
from gpattr._backends.native.packed_basis import pack_leaf
from gpattr._models.fitting.coordinates import Coordinates
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.density import HyperparameterPosterior
from gpattr._models.fitting.hyperparameters import NOISE_FLOOR
from gpattr._models.fitting.search import Search
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel, Matern, SquaredExponential
from gpattr.kernels._protocol import Sum

_N_JOINT = 2
#: The most that w can be. It is that of a function with steps. Anything rougher is noise.
_ROUGHEST = 0.25
#: Classes hardly tell a large function from a huge one, so log s and log a get a narrower prior.
_SPREADS_FOR_CLASSES = 0.4, 0.6


class DefaultKernel:
    """`owners` gives each column's feature. The columns of a category share their length scales."""

    def __init__(self, owners: Indices) -> None:
        self._owners, D = owners, owners.max() + 1
        sizes = [_N_JOINT, _N_JOINT, _N_JOINT * D, D, D, 1]
        places = np.split(np.arange(sum(sizes)), np.cumsum(sizes[:-1]))
        #: Where s, w, the joint length scales (2, D), a and the features' own length scales lie in
        #: a position. The noise is last.
        self._s, self._w, lengths, self._a, self._own_lengths, _ = places
        self._lengths = lengths.reshape(_N_JOINT, D)
        self._size = sum(sizes)
        self._mean, self._covariance = self._prior()
        self._native = self._tied_sum()

    @property
    def starts(self) -> list[Array]:
        """A smooth, noisy function, and then a detailed one with little noise."""
        smooth, detailed = self._mean.copy(), self._mean.copy()
        smooth[-1] += 1
        detailed[self._lengths] -= 1.3
        detailed[self._own_lengths] -= 0.7
        detailed[-1] -= 1
        return [smooth, detailed]

    def posterior(self, data: Data, row_noise: Array | None) -> HyperparameterPosterior:
        low, high = self._mean - np.inf, self._mean + np.inf
        low[-1] = np.log(NOISE_FLOOR)
        lengths = self._lengths[0]
        coordinates = Coordinates(lengths, high[lengths], high[lengths])
        centre = self._mean
        search = Search(self._native, row_noise, data, low, high, coordinates, centre, centre, [])
        ceilings = high.copy()
        ceilings[self._w] = np.log(_ROUGHEST)
        spreads = np.ones(self._size)
        if data.sides.all():
            spreads[self._s], spreads[self._a] = _SPREADS_FOR_CLASSES
        covariance = self._covariance * np.outer(spreads, spreads)
        return HyperparameterPosterior(search, covariance, ceilings)

    def written_out(self, position: Array, column_scales: Array, variance: float) -> Kernel:
        """The kernel at a position, for columns of these scales and a target of this variance."""
        values, owners = np.exp(position), self._owners
        terms: list[Kernel] = []
        for s, w, lengths in zip(
            values[self._s], values[self._w], values[self._lengths], strict=True
        ):
            scales = lengths[owners] * column_scales
            for m in range(1 + FINER_COPIES):
                terms.append(SquaredExponential(scales / SCALE_RATIO**m, variance * s * w**m))
        for j, (a, length) in enumerate(
            zip(values[self._a], values[self._own_lengths], strict=True)
        ):
            columns = np.flatnonzero(owners == j)
            scale = length * column_scales[columns[0]]
            terms.append(Matern(scale, variance * a, 1.5, features=columns.tolist()))
        return Sum(tuple(terms))

    def _tied_sum(self) -> RadialSum:
        owners, unit = self._owners, np.eye(self._size, self._size - 1)
        joint = pack_leaf(SquaredExponential(), len(owners))._replace(is_multiscale=True)
        leaves, ties = [joint] * _N_JOINT, []
        for s, w, lengths in zip(self._s, self._w, self._lengths, strict=True):
            ties += [unit[s], -unit[lengths[owners]], unit[w]]
        for j, (a, length) in enumerate(zip(self._a, self._own_lengths, strict=True)):
            columns = np.flatnonzero(owners == j)
            leaves.append(pack_leaf(Matern(nu=1.5, features=columns.tolist()), len(owners)))
            ties += [unit[a], -unit[[length] * len(columns)]]
        return RadialSum(leaves, np.vstack(ties), np.exp(self._mean[:-1]))

    def _prior(self) -> tuple[Array, Array]:
        """The mean and covariance of a position, which holds logarithms."""
        D, mean, unit = len(self._a), np.empty(self._size), np.eye(self._size)
        mean[self._s] = 0, -3
        mean[self._w] = -3.5
        # Rows lie about √D apart.
        mean[self._lengths] = np.log(D) / 2 + np.array([[1.0], [0.5]])
        mean[self._a] = -1 - np.log(D)
        mean[self._own_lengths] = 0.4
        mean[-1] = -3.5
        lengths, a, own_lengths = unit[self._lengths], unit[self._a], unit[self._own_lengths]
        # Each row is an independent standard normal cause, and holds what that moves.
        causes = np.vstack(
            [
                3 * unit[self._s],
                2 * unit[self._w],
                # A term that is short in every feature imitates noise, so this cause is weak.
                0.6 * lengths.sum(axis=1),
                np.vstack(lengths),
                # A feature that matters little in one term is likely to in the others too.
                lengths.sum(axis=0) - 1.5 * a,
                # A smooth function switches off all the features' own terms at one price.
                2 * a.sum(axis=0),
                1.3 * a,
                0.7 * own_lengths.sum(axis=0),
                0.8 * own_lengths,
                3 * unit[-1],
            ]
        )
        return mean, causes.T @ causes
