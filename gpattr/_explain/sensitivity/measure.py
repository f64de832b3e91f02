"""The sensitivity of each output: drawing its functions, and sampling their game."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpattr._backends import Backend
from gpattr._explain.draws.functions import DrawnFunctions, count_of_draws, warn_if_unresolved
from gpattr._explain.sensitivity.chaos import Chaos
from gpattr._explain.sensitivity.estimators import Study
from gpattr._explain.sensitivity.game import Game, as_shares
from gpattr._explain.sensitivity.sampling import MOST_WORK, Budget, Estimate, estimate
from gpattr._inputs.distributions.joint import InputDistribution, SobolSequence
from gpattr._inputs.distributions.reading import Assumptions
from gpattr._inputs.groups import read_pairs
from gpattr._posterior import Mixture, Posterior
from gpattr._results.labels import Labels
from gpattr._results.sensitivity import Sensitivity
from gpattr._rules import Batch, Value
from gpattr._support.checks import refusal
from gpattr._support.errors import ConvergenceWarning, warn
from gpattr._support.memory import blocks
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array, Indices
from gpattr._support.workers import Workers

#: With more players than this, pairs are left out unless they are asked for.
_MOST_FOR_PAIRS = 20
_MOST_PAIRS = 1225
#: The points to which the chaos expansion is fitted.
_PILOT_POINTS = 2048


def _chosen_pairs(pairs: Any, names: list[str]) -> Indices:
    """(pairs, 2), each once and with the lower position first."""
    if pairs is None or isinstance(pairs, (bool, np.bool_)):
        wanted = len(names) <= _MOST_FOR_PAIRS if pairs is None else pairs
        chosen = np.column_stack(np.triu_indices(len(names) * int(wanted), 1))
    else:
        chosen = np.unique(np.sort(read_pairs(pairs, names)), axis=0)
    for alone in chosen[chosen[:, 0] == chosen[:, 1], 0][:1]:
        raise refusal(
            "pairs", f"pairs {names[alone]!r} with itself. That is its first-order index."
        )
    if len(chosen) > _MOST_PAIRS:
        why = f"asks for {len(chosen):,} pairs, and the limit is {_MOST_PAIRS:,}"
        raise refusal("pairs", f"{why}. List those among the features with large total indices.")
    return chosen


@dataclass(frozen=True)
class SensitivityRequest:
    #: What is explained, and the model behind it, which differs for a `quantity`.
    posterior: Posterior
    model: Posterior
    backend: Backend
    distribution: InputDistribution
    assumptions: Assumptions
    labels: Labels
    #: As the user gave them.
    pairs: Any
    #: For one output, in about nanoseconds.
    most_work: float = MOST_WORK

    def run(self, n_draws: int, rng: np.random.Generator, progress: bool | None) -> Sensitivity:
        players = self.labels.grouping.column_of_feature[self.distribution.owners]
        names = self.labels.feature_names
        game = Game(len(names), players, _chosen_pairs(self.pairs, names))
        rule = Value(self.posterior.encoding)
        n_draws = count_of_draws(n_draws, self.posterior, rule, 2 * _PILOT_POINTS + 64 * game.size)
        with Progress(progress, None) as bar:
            found = [self._estimate(own, game, n_draws, rng, bar) for own in self.posterior.outputs]
        indices, errors, are_short = map(np.array, zip(*found, strict=True))
        if are_short.any():
            shares = np.c_[errors[:, :-1], errors[:, -1] / indices[:, -1].mean(axis=1)]
            warn(
                "Sampling stopped at its limit of work, with a standard error of up to "
                f"{shares[are_short].max():.1g} of the variance. Intervals include that. It "
                "happens with rough models of dependent features, and with very long tails.",
                ConvergenceWarning,
            )
        labels = replace(self.labels, method="sensitivity", title="Variance-based sensitivity")
        of_mean, draws = indices[..., 0], indices[..., 1:].swapaxes(1, 2)
        return Sensitivity(labels, of_mean, draws, errors, game.pairs, self.assumptions)

    def _estimate(
        self, mixture: Mixture, game: Game, n_draws: int, rng: np.random.Generator, bar: Progress
    ) -> Estimate:
        rule, copula = Value(self.posterior.encoding), self.distribution.copula
        backend = self.backend.with_threads(self.backend.n_threads)
        drawn = DrawnFunctions(backend, mixture, n_draws, rng, in_pairs=True)
        n_workers = 1 if drawn.inducing else backend.n_workers(rule, list(mixture.components))
        if n_workers > 1:
            backend = backend.with_threads(1)

        def functions(scores: Array) -> Array:
            rows = self.distribution.rows(scores)
            # Inducing points are placed between each row and its baseline.
            batch = Batch(rows, rows[::-1, None])
            with single_threaded_blas(0), np.errstate(over="ignore", invalid="ignore"):
                values = drawn.answers(rule, backend, batch)[:, 0]
            if not np.abs(values).max() < 1e75:
                raise ValueError("The prediction overflows. Look for a huge range in inputs.")
            return values

        is_independent, is_required = not len(copula.dependent), np.ones(game.size, dtype=bool)
        # Pairs of dependent inputs would take ten times as long as all the rest.
        is_required[game.rows[3]] = is_independent or self.pairs is not None
        budget = Budget(_cost_of_a_point(self.model, n_draws), is_required, self.most_work)
        scores = copula.scores(SobolSequence(len(copula.latents), rng).take(_PILOT_POINTS))
        parts = [scores[rows] for rows in blocks(len(scores), 1, budget.points_at_once)]
        with single_threaded_blas(n_workers), Workers(n_workers) as workers:
            chaos = Chaos(copula, game, scores, np.vstack(list(workers.map(functions, parts))), rng)
            found = estimate(Study(game, copula, functions, chaos), budget, rng, workers, bar)
        warn_if_unresolved([drawn], "The rest counts as an interaction of all the features.")
        # BLAS rounds equal rows unequally, which would leave a trace of a column that is dropped.
        is_dropped = ~self._is_read()
        for rows in game.rows[:3] if is_independent else game.rows[1:2]:
            found.indices[rows][is_dropped] = 0
        return found._replace(
            indices=_within_bounds(found.indices, game, is_independent)[:, drawn.order]
        )

    def _is_read(self) -> np.ndarray:
        """For each player, whether it reaches the inputs of any of the model's components."""
        is_read = np.zeros(len(self.labels.feature_names), dtype=bool)
        players = self.labels.grouping.column_of_feature[self.model.encoding.owners]
        for inputs in (component.inputs for component in self.model.components):
            is_read[players if inputs is None else players[inputs.pattern.any(axis=0)]] = True
        return is_read


def _cost_of_a_point(model: Posterior, n_draws: int) -> float:
    bases = [component.basis for component in model.outputs[0].components]
    kernel_values = sum(basis.size * max(len(basis.terms), 1) for basis in bases)
    of_draws = 20 * n_draws + 5000 * len(bases) if n_draws else 0
    return 2.5 * kernel_values + of_draws + 200 * (model.encoding.width + 4)


def _within_bounds(indices: Array, game: Game, is_independent: bool) -> Array:
    """Sampling error can take an index just past a bound that its true value obeys."""
    first, total, shapley, pairs = game.rows
    bounded = np.vstack([np.clip(indices[:-1], 0, 1), np.maximum(indices[-1], 0)])
    bounded[shapley] = as_shares(bounded[shapley])
    if is_independent:
        bounded[total] = np.maximum(bounded[first], bounded[total])
    else:
        bounded[pairs] = indices[pairs]
    return bounded
