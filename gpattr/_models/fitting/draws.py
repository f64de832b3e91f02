"""Draws of an exact GP's hyperparameters from their posterior."""

from typing import NamedTuple

import numpy as np

from gpattr._models.fitting.ascent import climb
from gpattr._models.fitting.density import HyperparameterPosterior, Peak
from gpattr._models.fitting.hyperparameters import best_optimum
from gpattr._models.fitting.sampling import Chain, Peaks, split_r_hat
from gpattr._models.fitting.search import Search
from gpattr._support.errors import ConvergenceWarning, warn
from gpattr._support.progress import Progress
from gpattr._support.types import Array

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


class Sampler:
    """Some chains, which start from the peaks in turn, and the iterations that they have kept."""

    def __init__(
        self,
        density: HyperparameterPosterior,
        peaks: list[Peak],
        n_chains: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self._density, self._progress = density, progress
        self._peaks = distinct = _distinct(peaks)
        count = len(distinct.positions)
        steps = np.full(count, len(density.prior_mean) ** -0.25)
        starts = [distinct.positions[i % count] for i in range(n_chains)]
        self._chains = [Chain(density, distinct, start, rng, steps) for start in starts]
        self.kept: list[list[Array]] = []

    def warm_up(self, iterations: int) -> None:
        for iteration in range(iterations):
            self._iterate(1 / np.sqrt(1 + iteration))

    def run(self, iterations: int) -> None:
        self.kept += [self._iterate() for _ in range(iterations)]

    def draws(self, count: int, r_hat: float) -> Draws:
        """Evenly spaced along the chains."""
        pooled = np.swapaxes(self.kept, 0, 1).reshape(-1, len(self._density.prior_mean))
        bounded = self._density.bounded
        chosen = pooled[(np.arange(1, count + 1) * len(pooled)) // count - 1]
        return Draws(bounded(self._peaks.positions[0]), np.array([*map(bounded, chosen)]), r_hat)

    def _iterate(self, tuning_rate: float = 0.0) -> list[Array]:
        self._progress.advance()
        return [chain.advance(tuning_rate) for chain in self._chains]


def draw_hyperparameters(
    search: Search, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> Draws:
    """For a kernel that the user gives. The chains run until they agree, within a limit."""
    density = HyperparameterPosterior(search)
    length = max(_ROUND_LENGTH, 4 * n_draws // _CHAINS)
    with Progress(progress, _WARM_UP + length, "steps") as bar:
        peaks = _find_peaks(density, rng, bar)
        if not peaks:  # Conditioning will fail next, with an error that says what to do.
            return Draws(search.starts[0], search.starts[0][None], np.inf)
        sampler = Sampler(density, peaks, _CHAINS, rng, bar)
        sampler.warm_up(_WARM_UP)
        # Few rows give the roughest posteriors and the cheapest steps.
        rounds, enough = (6, _MIXED) if len(search.data.X) <= 200 else (3, _POORLY_MIXED)
        for _ in range(rounds):
            sampler.run(length)
            if (r_hat := split_r_hat(np.array(sampler.kept))) < enough:
                break
    if r_hat > _POORLY_MIXED:
        warn(
            f"The chains that draw the hyperparameters mixed poorly (R-hat {r_hat:.2f}, where 1 is "
            "ideal), so error bars may be off. Compare another seed, draw more, or simplify the "
            "kernel.",
            ConvergenceWarning,
        )
    return sampler.draws(n_draws, r_hat)


def _find_peaks(
    density: HyperparameterPosterior, rng: np.random.Generator, progress: Progress
) -> list[Peak]:
    search = density.search
    scatter = density.prior_std * rng.standard_normal((_RANDOM_STARTS, len(search.low)))
    starts = [best_optimum(search).position, *search.starts, *(density.prior_mean + scatter)]
    low, high = search.low.copy(), search.high
    low[-1] -= 10  # The noise's excess over its floor may be far smaller than the floor.
    peaks = []
    for start in starts:
        progress.advance(0)
        position, value, _ = climb(
            density.value_and_gradient, start.clip(low, high), low, high, 0.02
        )
        if value > -np.inf:
            found = density.quadratic(position)
            peaks.append(
                Peak(position, value, found.curvature if found else density.prior_precision)
            )
    return peaks


def _distinct(peaks: list[Peak]) -> Peaks:
    """The highest first. A peak is new if it is over two stds from each higher one."""
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.value):
        gaps = ((peak.position - known.position, known.precision) for known in kept)
        is_new = all(gap @ precision @ gap > 4 for gap, precision in gaps)
        if is_new and (not kept or peak.value > kept[0].value - _NEGLIGIBLE):
            kept.append(peak)
    return Peaks.of(np.array([p.position for p in kept]), np.array([p.precision for p in kept]))
