"""Draws of an exact GP's hyperparameters from their posterior. docs/maths.md has the priors."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpattr._models.fitting.ascent import climb
from gpattr._models.fitting.hyperparameters import best_optimum
from gpattr._models.fitting.likelihood import Likelihood
from gpattr._models.fitting.sampling import Chain, Peaks, split_r_hat
from gpattr._models.fitting.search import NO_VALUE, Search
from gpattr._support.errors import ConvergenceWarning, warn
from gpattr._support.progress import Progress
from gpattr._support.types import Array

#: The priors' standard deviations, in the logarithms.
_KERNEL_STD, _NOISE_STD = 1.5, 2.5
_RANDOM_STARTS = 6
#: A peak this far below the highest, in log density, holds next to nothing.
_NEGLIGIBLE = 12.0
_CHAINS = 4
#: Iterations that tune the step size, and those between two checks of R-hat.
_WARM_UP, _ROUND_LENGTH = 20, 60
#: R-hat below the first is good. Above the second it is reported.
_MIXED, _POORLY_MIXED = 1.1, 1.2


class Draws(NamedTuple):
    #: Positions for `Search.settings`: the most probable one, and the draws (n_draws, P).
    mode: Array
    positions: Array
    r_hat: float


class HyperparameterPosterior:
    """A `Density` in the logarithms. The last is of the noise's excess over its floor."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.exchangeable = search.coordinates.lengths
        self.prior_mean = search.robust_centre
        self.prior_std = np.append(np.full(len(search.low) - 1, _KERNEL_STD), _NOISE_STD)

    def floored(self, position: Array) -> Array:
        """The search's position, which has the floor added to the noise.

        A hard bound would not do: for a y without noise, the chains would stick to it.
        """
        return np.append(position[:-1], np.logaddexp(position[-1], self._search.low[-1]))

    def value(self, position: Array) -> float:
        return self._search.value(self.floored(position)) + self._log_prior(position)

    def value_and_gradient(self, position: Array) -> tuple[float, Array]:
        floored = self.floored(position)
        value, gradient = self._search.value_and_gradient(floored)
        gradient[-1] *= np.exp(position[-1] - floored[-1])
        prior_gradient = (self.prior_mean - position) / self.prior_std**2
        return value + self._log_prior(position), gradient + prior_gradient

    def precision(self, position: Array) -> Array:
        """An estimate of the negated Hessian that is positive definite."""
        floored, search = self.floored(position), self._search
        precision = np.diag(self.prior_std**-2)
        slopes = np.exp(position - floored)
        with suppress(*NO_VALUE):
            information = Likelihood(*search.settings(floored), search.data).information()
            values, vectors = np.linalg.eigh(information * np.outer(slopes, slopes))
            precision += (vectors * np.maximum(values, 0)) @ vectors.T
        return precision

    def _log_prior(self, position: Array) -> float:
        return -0.5 * float(np.sum(((position - self.prior_mean) / self.prior_std) ** 2))


def draw_hyperparameters(
    search: Search, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> Draws:
    density = HyperparameterPosterior(search)
    length = max(_ROUND_LENGTH, 4 * n_draws // _CHAINS)
    with Progress(progress, _WARM_UP + length, "steps") as bar:
        peaks = _find_peaks(density, search, rng)
        if peaks is None:  # Conditioning will fail next, with an error that says what to do.
            return Draws(search.starts[0], search.starts[0][None], np.inf)
        count = len(peaks.positions)
        steps = np.full(count, len(search.low) ** -0.25)
        chains = [
            Chain(density, peaks, peaks.positions[i % count], rng, steps) for i in range(_CHAINS)
        ]

        def iterate(tuning_rate: float = 0.0) -> list[Array]:
            bar.advance()
            return [chain.advance(tuning_rate) for chain in chains]

        for iteration in range(_WARM_UP):
            iterate(1 / np.sqrt(1 + iteration))
        kept: list[list[Array]] = []
        # Few rows give the roughest posteriors and the cheapest steps.
        rounds, enough = (6, _MIXED) if len(search.data.X) <= 200 else (3, _POORLY_MIXED)
        for _ in range(rounds):
            kept += [iterate() for _ in range(length)]
            if (r_hat := split_r_hat(np.array(kept))) < enough:
                break
    if r_hat > _POORLY_MIXED:
        warn(
            f"The chains that draw the hyperparameters mixed poorly (R-hat {r_hat:.2f}, where 1 is "
            "ideal), so error bars may be off. Compare another seed, draw more, or simplify the "
            "kernel.",
            ConvergenceWarning,
        )
    pooled = np.swapaxes(kept, 0, 1).reshape(-1, len(search.low))
    chosen = pooled[(np.arange(1, n_draws + 1) * len(pooled)) // n_draws - 1]
    mode = density.floored(peaks.positions[0])
    return Draws(mode, np.array([density.floored(position) for position in chosen]), r_hat)


def _find_peaks(
    density: HyperparameterPosterior, search: Search, rng: np.random.Generator
) -> Peaks | None:
    """Distinct local maxima, the highest first."""
    scatter = density.prior_std * rng.standard_normal((_RANDOM_STARTS, len(search.low)))
    starts = [best_optimum(search).position, *search.starts, *(density.prior_mean + scatter)]
    low, high = search.low.copy(), search.high
    low[-1] -= 10  # The noise's excess over its floor may be far smaller than the floor.
    optima = [
        climb(density.value_and_gradient, np.clip(start, low, high), low, high, tolerance=0.02)
        for start in starts
    ]
    optima.sort(key=lambda optimum: -optimum.value)
    positions: list[Array] = []
    precisions: list[Array] = []
    for optimum in optima:
        # A peak is new if it is more than two standard deviations from each higher one.
        gaps = (optimum.position - position for position in positions)
        is_new = all(gap @ known @ gap > 4 for gap, known in zip(gaps, precisions, strict=True))
        if is_new and optimum.value > optima[0].value - _NEGLIGIBLE:
            positions.append(optimum.position)
            precisions.append(density.precision(optimum.position))
    return Peaks.of(np.array(positions), np.array(precisions)) if positions else None
