"""Growing each estimator's sample until the indices are as exact as they need to be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpattr._explain.sensitivity.estimators import Estimator, Study, estimators_for
from gpattr._inputs.distributions.joint import SobolSequence
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers

#: An index may be off by this share of its posterior std, or else by this much.
SHARE_OF_STD, LEAST_TOLERANCE = 0.2, 0.001
#: The tolerance is this many standard errors.
_STANDARD_ERRORS = 2.0
#: An error that is particular to one draw averages out, and adds only its square to the variance.
#: It may be this many tolerances.
_OWN_ERROR = 1.5
#: Independent scramblings of each sample, whose spread gives its error.
_REPLICATES = 8
#: About this many points are read in one step.
POINTS_AT_ONCE = 1024


class Estimate(NamedTuple):
    #: (game.size, S), as `Game.indices` gives them.
    indices: Array
    #: (game.size,): the standard error of their posterior mean.
    errors: Array
    is_converged: bool


class _Sample:
    def __init__(self, estimator: Estimator, rng: np.random.Generator) -> None:
        self.estimator, self._rng = estimator, rng
        self._sequences = [SobolSequence(estimator.dimension, rng) for _ in range(_REPLICATES)]
        self._sums: list[Array | float] = [0.0] * _REPLICATES
        #: Of each replicate.
        self.size = 0

    @property
    def n_points(self) -> int:
        return _REPLICATES * self.size * self.estimator.n_points

    @property
    def means(self) -> Array:
        """(replicates, rows, S)."""
        return np.array(self._sums) / self.size

    def grow(self, count: int, workers: Workers, bar: Progress) -> None:
        """`count` is a power of 2."""
        step = min(count, _power_of_two(POINTS_AT_ONCE / 2 / self.estimator.n_points))

        def tasks() -> Iterator[tuple[Array, np.random.Generator]]:
            for sequence in self._sequences * (count // step):
                yield sequence.take(step), np.random.default_rng(self._rng.integers(2**63))

        def run(task: tuple[Array, np.random.Generator]) -> Array:
            with single_threaded_blas(0):
                return self.estimator.mean(*task)

        for position, mean in enumerate(workers.map(run, tasks())):
            self._sums[position % _REPLICATES] += step * mean
            bar.advance(step * self.estimator.n_points)
        self.size += count


def estimate(
    study: Study, most_points: float, rng: np.random.Generator, workers: Workers, bar: Progress
) -> Estimate:
    samples = [_Sample(estimator, rng) for estimator in estimators_for(study)]
    fewest = _fewest_samples(study.chaos.unexplained) / _REPLICATES
    for sample in samples:
        # Where a sample is one point, it may as well fill a step.
        least = POINTS_AT_ONCE / 4 / sample.estimator.n_points
        sample.grow(_power_of_two(max(fewest, least)), workers, bar)
    while True:
        values = np.zeros((study.game.size, study.chaos.unexplained.shape[1]))
        for sample in samples:
            values[sample.estimator.rows] += sample.means.mean(axis=0)
        indices = study.game.indices(values)
        # (samples, kinds of error, rows)
        variances = np.array([_error_variances(study, sample, values) for sample in samples])
        excess = (variances / _allowed_errors(indices) ** 2).reshape(len(samples), -1)
        worst = excess[:, excess.sum(axis=0).argmax()]
        spare = most_points - sum(sample.n_points for sample in samples)
        gains = [own / s.n_points * (s.n_points <= spare) for own, s in zip(worst, samples, strict=True)]
        if worst.sum() <= 1 or not max(gains) * most_points > 0.5:
            return Estimate(indices, np.sqrt(variances[:, 1].sum(axis=0)), worst.sum() <= 1)
        chosen = samples[int(np.argmax(gains))]
        chosen.grow(chosen.size, workers, bar)


def _fewest_samples(unexplained: Array) -> float:
    """A small sample could miss a residual that is large in few places, and never know it."""
    squares = (unexplained**2).mean(axis=0).mean()
    if squares < LEAST_TOLERANCE / 2:
        return 32
    return max(32, 4 * (unexplained**4).mean() / squares**2)


def _error_variances(study: Study, sample: _Sample, values: Array) -> Array:
    """By the jackknife: for the mean function, for the mean over the draws, and for each draw."""
    means, without = sample.means, []
    for own in means - means.mean(axis=0):
        changed = values.copy()
        changed[sample.estimator.rows] -= own / (_REPLICATES - 1)
        without.append(study.game.indices(changed))
    errors = (without - np.mean(without, axis=0)) * np.sqrt(_REPLICATES - 1)
    draws = errors[..., 1:] if values.shape[1] > 1 else errors
    shared = draws.mean(axis=-1)
    return np.mean([errors[..., 0] ** 2, shared**2, draws.var(axis=-1)], axis=1)


def _allowed_errors(indices: Array) -> Array:
    tolerances = np.full(len(indices), LEAST_TOLERANCE)
    tolerances[0] *= max(indices[0].mean(), 1e-150)
    if indices.shape[1] > 1:
        tolerances = np.maximum(tolerances, SHARE_OF_STD * indices[:, 1:].std(axis=1))
    return np.outer([1 / _STANDARD_ERRORS, 1 / _STANDARD_ERRORS, _OWN_ERROR], tolerances)


def _power_of_two(least: float) -> int:
    return 2 ** int(np.ceil(np.log2(max(least, 1))))
