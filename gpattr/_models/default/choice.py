"""Choosing the default model for a table: its warps, its rows, its noise and its kernels."""

from dataclasses import dataclass, replace

import numpy as np

from gpattr._models.default.table import Settings, StandardTable
from gpattr._models.default.trial import Trial
from gpattr._models.fitting.draws import Sampler
from gpattr._models.fitting.likelihood import blas_threads_for
from gpattr._models.fitting.sampling import split_r_hat
from gpattr._models.problem import Problem
from gpattr._support.progress import Progress
from gpattr._support.types import Array

#: With more rows than the first, the starts are tried on a sample of the second's size.
_ALL_STARTS_ROWS, _SAMPLE_ROWS = 500, 250
#: Fewer rows than this may hide even a plain signal, so their model is never made flat.
_FEWEST_FOR_FLAT = 20
#: The number of chains, and the iterations that each keeps.
_CHAINS, _CHAIN_ON_MANY_ROWS = (2, 48), (1, 20)
#: For the progress bar: the steps that a search usually takes.
_USUAL_STEPS = 60


@dataclass(frozen=True)
class Choice:
    """In the units of X and y."""

    #: The table with its features warped, without its gross errors, and with its noise's profile.
    problem: Problem
    #: The most probable kernel and noise, and any draws of them.
    mode: Settings
    draws: list[Settings]
    r_hat: float
    #: Whether the rows that were searched look like pure noise.
    is_noise: bool


def choose(
    problem: Problem, most_rows: int, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> Choice:
    """The hyperparameters come from at most `most_rows` rows. Every row is judged."""
    with Progress(progress, _USUAL_STEPS * (1 if n_draws == 1 else 2), "steps") as bar:
        return _choose(problem, most_rows, n_draws, rng, bar)


def _choose(
    problem: Problem, most_rows: int, n_draws: int, rng: np.random.Generator, progress: Progress
) -> Choice:
    table = StandardTable(problem, progress)
    n = len(problem.X)
    trial = table.first_trial(n if n <= _ALL_STARTS_ROWS else _SAMPLE_ROWS)
    for size in _stage_sizes(len(trial.is_kept), min(n, most_rows)):
        earlier, trial = trial, table.trial(size, trial).judged().climbed(trial.position)
        if not earlier.profile.factors:
            trial = trial.with_noise_checked(earlier.position)
    searched = trial
    if n > len(trial.is_kept):
        trial = table.trial(n, replace(trial, may_be_uneven=bool(trial.profile.factors))).judged()

    mode = searched.posterior().bounded(searched.position)
    positions: list[Array] = []
    r_hat = np.nan
    if n_draws > 1 and searched.value > -np.inf:
        positions, r_hat = _draw(searched, n_draws, rng)
    can_be_flat = problem.mean == "constant" and trial.row_noise is None and n >= _FEWEST_FOR_FLAT
    is_noise = can_be_flat and trial.data.sites is None and searched.looks_like_noise()
    detail = searched.share_of_detail(bool(positions))
    draws = [table.settings(position, detail) for position in positions]
    chosen = table.problem_of(trial, searched.noise_shortfall())
    return Choice(chosen, table.settings(mode, detail), draws, r_hat, is_noise)


def _stage_sizes(done: int, n_rows: int) -> list[int]:
    """Ever more rows, so that few steps need all of them."""
    if done >= n_rows:
        return []
    return [*_stage_sizes(done, n_rows // 3), n_rows] if n_rows >= 5 * done else [n_rows]


def _draw(trial: Trial, n_draws: int, rng: np.random.Generator) -> tuple[list[Array], float]:
    """Short chains of a fixed length. The draws need to span the posterior, not to map it."""
    is_cheap = len(trial.is_kept) <= _ALL_STARTS_ROWS
    n_chains, length = _CHAINS if is_cheap else _CHAIN_ON_MANY_ROWS
    with blas_threads_for(len(trial.is_kept)):
        sampler = Sampler(trial.posterior(), list(trial.peaks), n_chains, rng, trial.progress)
        sampler.warm_up(length // 4)
        sampler.run(max(length, 4 * n_draws // n_chains))
    # The joint terms can trade places, so only the noise shows whether the chains agree.
    draws = sampler.draws(n_draws, split_r_hat(np.array(sampler.kept)[..., -1:]))
    return list(draws.positions), draws.r_hat
