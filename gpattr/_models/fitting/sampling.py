"""Drawing from a density with several peaks: Hamiltonian Monte Carlo, and jumps.

The curvature of each peak gives a mass matrix. Each iteration draws which one to use, by the
peaks' shares of the density at the chain's position. That choice is an auxiliary variable, so
every acceptance ratio includes its probability.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtri

from gpattr._support.types import Array, Indices

_LEAPFROG_STEPS = 5
_TARGET_ACCEPTANCE = 0.7
#: Each peak's share falls off as a Student density, so that a broad peak does not own all tails.
_STUDENT_DOF = 4


class Density(Protocol):
    """A log density whose prior is normal, with independent entries."""

    prior_mean: Array
    prior_std: Array
    #: Entries that may trade places, each as its offset from the prior's mean.
    exchangeable: Indices

    def value(self, position: Array) -> float: ...
    def value_and_gradient(self, position: Array) -> tuple[float, Array]: ...


class Peaks(NamedTuple):
    """Peak k is near a normal density: positions[k] + roots[k] @ z for a standard normal z."""

    positions: Array  # (C, P)
    roots: Array  # (C, P, P), symmetric
    inverse_roots: Array
    log_volumes: Array  # (C,), log det of each root

    @classmethod
    def of(cls, positions: Array, precisions: Array) -> "Peaks":
        values, vectors = np.linalg.eigh(precisions)
        roots, inverses = (
            (vectors * values[:, None] ** power) @ vectors.transpose(0, 2, 1)
            for power in (-0.5, 0.5)
        )
        return cls(positions, roots, inverses, -np.log(values).sum(axis=1) / 2)

    def log_shares(self, position: Array) -> Array:
        z = np.einsum("cij,cj->ci", self.inverse_roots, position - self.positions)
        falloff = np.log1p((z**2).sum(axis=1) / _STUDENT_DOF)
        logs = -self.log_volumes - (_STUDENT_DOF + z.shape[1]) / 2 * falloff
        return logs - np.logaddexp.reduce(logs)


@dataclass
class Chain:
    density: Density
    peaks: Peaks
    position: Array
    rng: np.random.Generator
    #: The leapfrog's step size for each peak. All chains share and tune one array.
    steps: Array

    def __post_init__(self) -> None:
        self._value = self.density.value(self.position)
        self._gradient: Array | None = None

    def advance(self, tuning_rate: float = 0.0) -> Array:
        """One iteration. A positive rate tunes the step, so such iterations are not to be kept."""
        self._jump_between_peaks()
        self._exchange()
        self._redraw_one()
        peak = self._draw_peak()
        acceptance = self._leapfrog(peak)
        self.steps[peak] *= np.exp(tuning_rate * (acceptance - _TARGET_ACCEPTANCE))
        return self.position

    def _draw_peak(self) -> int:
        logs = self.peaks.log_shares(self.position)
        return int(np.argmax(logs + self.rng.gumbel(size=len(logs))))

    def _accept(
        self, proposal: Array, log_factor: float, found: tuple[float, Array] | None = None
    ) -> float:
        """Metropolis's rule, where `log_factor` is all of the ratio but the two densities."""
        value, gradient = found or (self.density.value(proposal), None)
        log_ratio = value - self._value + log_factor
        probability = float(np.exp(min(log_ratio, 0))) if np.isfinite(log_ratio) else 0.0
        if self.rng.random() < probability:
            self.position, self._value, self._gradient = proposal, value, gradient
        return probability

    def _leapfrog(self, peak: int) -> float:
        root, position = self.peaks.roots[peak], self.position
        if self._gradient is None:
            self._gradient = self.density.value_and_gradient(position)[1]
        # The curvature in a length scale is far higher where its feature matters, so steps vary.
        step = self.steps[peak] * np.exp(self.rng.uniform(-0.7, 0.4))
        first = self.rng.standard_normal(len(position))
        momentum, gradient = first, self._gradient
        for _ in range(_LEAPFROG_STEPS):
            momentum = momentum + step / 2 * root @ gradient
            position = position + step * root @ momentum
            value, gradient = self.density.value_and_gradient(position)
            if value == -np.inf:
                return 0.0
            momentum = momentum + step / 2 * root @ gradient
        shares = self.peaks.log_shares(position)[peak] - self.peaks.log_shares(self.position)[peak]
        energy = (first @ first - momentum @ momentum) / 2
        return self._accept(position, energy + shares, (value, gradient))

    def _jump_between_peaks(self) -> None:
        """Propose the same standardised place on another peak."""
        peaks, count = self.peaks, len(self.peaks.positions)
        if count > 1:
            here = self._draw_peak()
            there = (here + self.rng.integers(1, count)) % count
            z = peaks.inverse_roots[here] @ (self.position - peaks.positions[here])
            proposal = peaks.positions[there] + peaks.roots[there] @ z
            shares = peaks.log_shares(proposal)[there] - peaks.log_shares(self.position)[here]
            self._accept(proposal, shares + peaks.log_volumes[there] - peaks.log_volumes[here])

    def _exchange(self) -> None:
        """Propose to swap two entries, so that a feature can take over from a correlated one."""
        if len(self.density.exchangeable) > 1:
            pair = self.rng.choice(self.density.exchangeable, 2, replace=False)
            proposal, mean = self.position.copy(), self.density.prior_mean
            proposal[pair] = mean[pair] + (self.position - mean)[pair[::-1]]
            self._accept(proposal, 0.0)

    def _redraw_one(self) -> None:
        """Propose one entry from its prior, which can switch a feature on or off in one move."""
        j = self.rng.integers(len(self.position))
        mean, std = self.density.prior_mean[j], self.density.prior_std[j]
        proposal, z = self.position.copy(), self.rng.standard_normal()
        proposal[j] = mean + std * z
        self._accept(proposal, (z**2 - ((self.position[j] - mean) / std) ** 2) / 2)


def split_r_hat(draws: Array) -> float:
    """The largest rank-normalised split R-hat of the P entries, for (iterations, chains, P)."""
    from scipy.stats import rankdata  # It would nearly double the time of `import gpattr`.

    half = len(draws) // 2
    halves = np.concatenate([draws[:half], draws[half : 2 * half]], axis=1)
    ranks = rankdata(halves.reshape(-1, draws.shape[2]), axis=0)
    z = ndtri((ranks - 0.5) / len(ranks)).reshape(halves.shape)
    within, between = z.var(axis=0, ddof=1).mean(axis=0), z.mean(axis=0).var(axis=0, ddof=1)
    ratios = np.divide(between, within, out=np.full_like(within, half), where=within > 0)
    return float(np.sqrt((half - 1) / half + ratios.max()))
