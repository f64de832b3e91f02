"""The interface of a backend, and the parts of the theorem that all backends share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpattr._posterior import Component, KernelBasis, LinearMean
from gpattr._rules.integrated_gradients import prior
from gpattr._rules.integrated_gradients.gradients import mean_function_gradients
from gpattr._rules.integrated_gradients.paths import Paths
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Uncertainty
from gpattr.kernels._simplify import simple_terms


class Moments(NamedTuple):
    mean: Array  # (P, G)
    #: None, variances (P, G) or covariances (P, G, G).
    spread: Array | None


class Backend(ABC):
    """Attributions of one component: mean = Aᵀα and covariance = B + (RA)ᵀ diag(s) (RA)."""

    def __init__(self, component: Component) -> None:
        self.component = component
        basis = component.basis
        self.terms = (
            simple_terms(basis.kernel, basis.n_inputs) if isinstance(basis, KernelBasis) else []
        )
        self.prior_terms = self.terms if component.has_prior else []
        #: The terms whose B `_fill` leaves out.
        self._priors_left = self.prior_terms

    @abstractmethod
    def basis_attributions(self, paths: Paths, n_threads: int) -> Array:
        """A, (P, G, N): the attributions of every basis function."""

    @abstractmethod
    def _fill(self, paths: Paths, level: Uncertainty, n_threads: int, out: Moments) -> None:
        """Write the moments, less the prior mean and the B of `_priors_left`."""

    def weighted_attributions(self, paths: Paths, weights: Array, n_threads: int) -> Array:
        """Aᵀ `weights` (N, S), as (P, G, S): the attributions of S functions on this basis."""
        result = np.empty((len(paths), paths.readout.n_columns, weights.shape[1]))
        for rows in blocks(len(paths), paths.readout.n_columns * len(weights)):
            result[rows] = np.tensordot(self.basis_attributions(paths[rows], n_threads), weights, 1)
        return result

    def batch_unit(self, n_columns: int, n_legs: int, level: Uncertainty) -> int:
        """Batches cut at multiples of this many points give the same bits as a whole one."""
        return 1

    def moments(
        self, paths: Paths, level: Uncertainty, n_threads: int, mean_out: Array | None = None
    ) -> Moments:
        """The means go into `mean_out` if it is C-ordered, which spares fast models a copy."""
        P, G = len(paths), paths.readout.n_columns
        mean = mean_out if mean_out is not None and mean_out.flags.carray else np.empty((P, G))
        spread = None if level == "none" else np.empty((P, G) if level == "variance" else (P, G, G))
        self._fill(paths, level, n_threads, Moments(mean, spread))
        self.add_prior_mean(paths, mean)
        if spread is None:
            return Moments(mean, None)
        for term in self._priors_left:
            for rows in blocks(len(paths), G * G):
                B = prior.at_each_point(term, paths[rows])
                spread[rows] += variances_of(B) if spread.ndim == 2 else (B + B.swapaxes(1, 2)) / 2
        # Where the data leaves almost nothing of the prior, rounding can leave less than that.
        variances = variances_of(spread)
        np.maximum(variances, 0, out=variances)
        return Moments(mean, spread)

    def add_prior_mean(self, paths: Paths, mean_out: Array) -> None:
        function = self.component.mean
        if not isinstance(function, LinearMean) or function.slope is not None:
            mean_out += paths.read(mean_function_gradients(function, *paths.flat()))

    def joint_covariance(self, paths: Paths, n_threads: int) -> Array:
        """The covariance between all points and columns, (P, G, P, G)."""
        factor, P, G = self.component.factor, len(paths), paths.readout.n_columns
        assert factor is not None
        V: Array = np.empty((P, G, len(factor.signs)))
        for rows in blocks(P, G * self.component.basis.size):
            V[rows] = self.basis_attributions(paths[rows], n_threads) @ factor.matrix.T
        V = V.reshape(P * G, len(factor.signs))
        joint = np.empty((P * G, P * G))
        for rows in blocks(P * G, max(V.shape)):
            joint[rows] = (V[rows] * factor.signs) @ V.T
        for term in self.prior_terms:
            prior.add_between_points(term, paths, joint.reshape(P, G, P, G))
        np.fill_diagonal(joint, np.maximum(joint.diagonal(), 0))
        return ((joint + joint.T) / 2).reshape(P, G, P, G)


def variances_of(spread: Array) -> Array:
    """A writable view (P, G) of the variances in `Moments.spread`."""
    return spread if spread.ndim == 2 else np.einsum("pii->pi", spread)
