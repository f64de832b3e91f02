"""Growing each estimator's sample until the indices are as exact as they need to be."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpattr._explain.sensitivity.estimators import Estimator, Study, estimators_for
from gpattr._explain.sensitivity.game import Game
from gpattr._inputs.distributions.joint import SobolSequence
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers

#: An index's standard error may be this share of its posterior std, or else this much.
_SHARE_OF_STD, _LEAST_TOLERANCE = 0.2, 0.001
#: An error that is particular to one draw averages out of the mean, and its variance is known well
#: enough to be taken out of the draws' spread. So it may be this share of that.
_MOST_OWN_ERROR = 0.65
#: While that is quick, errors are made this many times smaller than they must be.
_MARGIN = 2.5
#: The work for one output that counts as quick, and the most, in units of `Budget.cost`.
_QUICK_WORK, MOST_WORK = 1.4e9, 6e10
#: Independent scramblings of each sample, whose spread gives its error.
_REPLICATES = 8
#: The points of each estimator's first sample, at least.
_FIRST_POINTS = 1024


class Budget(NamedTuple):
    #: The work for one point, roughly in nanoseconds. A clock would make results vary.
    cost: float
    #: For each of the game's values, whether it must reach its tolerance even if that is slow.
    is_required: np.ndarray
    most_work: float

    @property
    def points_at_once(self) -> int:
        """Enough to hide Python's overhead, and few enough for Ctrl-C and for memory."""
        return int(np.clip(2e7 / self.cost, 256, 2048))


class Estimate(NamedTuple):
    #: (game.size, S), as `Game.indices` gives them.
    indices: Array
    #: (game.size,): the standard error of their posterior mean.
    errors: Array
    #: (game.size,): whether it had to reach its tolerance, and did not.
    is_short: np.ndarray


class _State(NamedTuple):
    indices: Array
    #: (any, game.size): rows whose squares add up to the covariance of the draws' shared error.
    errors: Array
    #: (game.size,): the variance of each draw's own error.
    own_variances: Array
    #: (samples, kinds of error, game.size): each variance, over the square of its tolerance.
    excess: Array


class _Sample:
    def __init__(self, estimator: Estimator, budget: Budget, rng: np.random.Generator) -> None:
        self.estimator, self._rng = estimator, rng
        self._step = _power_of_two(budget.points_at_once / estimator.n_points)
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
        step = min(count, self._step)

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
    study: Study, budget: Budget, rng: np.random.Generator, workers: Workers, bar: Progress
) -> Estimate:
    samples = [_Sample(estimator, budget, rng) for estimator in estimators_for(study)]
    fewest = _fewest_samples(study.chaos.unexplained) / _REPLICATES
    for sample in samples:
        least = _FIRST_POINTS / _REPLICATES / sample.estimator.n_points
        most = _QUICK_WORK / budget.cost / sample.estimator.n_points
        sample.grow(_power_of_two(max(min(fewest, most), least, 2)), workers, bar)

    def refine(weights: Array | float, most_points: float) -> _State:
        while True:
            state = _state(study.game, samples)
            if (chosen := _next(samples, state.excess * weights, most_points)) is None:
                return state
            chosen.grow(chosen.size, workers, bar)

    state = refine(budget.is_required, budget.most_work / budget.cost)
    is_short = (state.excess.sum(axis=0) * budget.is_required > 1).any(axis=0)
    spent = sum(sample.n_points for sample in samples)
    state = refine(_MARGIN**2, max(_QUICK_WORK / budget.cost, 1.25 * spent))
    return Estimate(_corrected(state, rng), np.linalg.norm(state.errors, axis=0), is_short)


def _state(game: Game, samples: list[_Sample]) -> _State:
    values = np.zeros((game.size, samples[0].means.shape[-1]))
    for sample in samples:
        values[sample.estimator.rows] += sample.means.mean(axis=0)
    indices = game.indices(values)
    shared, variances = zip(*(_errors(game, sample, values) for sample in samples), strict=True)
    errors = np.vstack(shared) / np.sqrt(_REPLICATES)
    excess = np.array(variances) / _tolerances(indices) ** 2
    return _State(indices, errors, np.sum(variances, axis=0)[2], excess)


def _fewest_samples(unexplained: Array) -> float:
    """A small sample could miss a residual that is large in few places, and never know it."""
    squares = (unexplained**2).mean()
    return max(32, 4 * (unexplained**4).mean() / squares**2) if squares > _LEAST_TOLERANCE else 32


def _errors(game: Game, sample: _Sample, values: Array) -> tuple[Array, Array]:
    """By the jackknife: typical errors (replicates, rows) that all draws share, and variances.

    Those are (3, rows): for the mean function, for the mean of the draws, and for each draw's own.
    """
    means, shared, variances = sample.means, [], np.zeros((3, game.size))
    indices = game.indices(values)
    for own in means - means.mean(axis=0):
        without = values.copy()
        without[sample.estimator.rows] -= own / (_REPLICATES - 1)
        errors = (game.indices(without) - indices) * np.sqrt(_REPLICATES - 1)
        draws = errors[:, 1:] if values.shape[1] > 1 else errors
        shared.append(draws.mean(axis=1))
        variances += [errors[:, 0] ** 2, shared[-1] ** 2, draws.var(axis=1)]
    return np.array(shared), variances / _REPLICATES


def _tolerances(indices: Array) -> Array:
    tolerances = np.full(len(indices), _LEAST_TOLERANCE)
    tolerances[-1] *= max(indices[-1].mean(), 1e-150)
    if indices.shape[1] > 1:
        tolerances = np.maximum(tolerances, _SHARE_OF_STD * indices[:, 1:].std(axis=1))
    return np.outer([1, 1, _MOST_OWN_ERROR / _SHARE_OF_STD], tolerances)


def _next(samples: list[_Sample], excess: Array, most_points: float) -> _Sample | None:
    """The sample whose doubling does most for the worst error, if any is needed and affordable."""
    excess = excess.reshape(len(samples), -1)
    parts = excess[:, excess.sum(axis=0).argmax()]
    sizes = np.array([sample.n_points for sample in samples])
    # Growing a sample that has little of the error would never end.
    is_useful = (parts > parts.sum() / 4 / len(samples)) & (sizes.sum() + sizes <= most_points)
    if parts.sum() <= 1 or parts[is_useful].sum() < parts.sum() / 4:
        return None
    return samples[int(np.argmax(is_useful * parts / sizes))]


def _corrected(state: _State, rng: np.random.Generator) -> Array:
    """The indices, with the draws' own errors taken out of their spread and the shared one added.

    That leaves their mean as it is.
    """
    of_mean, draws = np.split(state.indices, [1], axis=1)
    if not draws.size:
        return of_mean
    means, variances = draws.mean(axis=1, keepdims=True), np.maximum(draws.var(axis=1), 1e-300)
    kept = np.sqrt(np.maximum(1 - state.own_variances / variances, 1 - _MOST_OWN_ERROR**2))
    normal = rng.standard_normal((len(state.errors), draws.shape[1]))
    shared = state.errors.T @ (normal - normal.mean(axis=1, keepdims=True))
    return np.hstack([of_mean, means + kept[:, None] * (draws - means) + shared])


def _power_of_two(least: float) -> int:
    return 2 ** int(np.ceil(np.log2(max(least, 1))))
