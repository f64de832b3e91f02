"""Unbiased estimators of parts of the game's values. The parts add up to the whole.

With F = g + r, a quadratic form is Q(g) + 2 Q(g, r) + Q(r). `Projection` has the first two.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpattr._explain.sensitivity.chaos import Chaos
from gpattr._explain.sensitivity.designs import Design, FirstOrder, Pairs, Totals, Walks
from gpattr._explain.sensitivity.game import Game
from gpattr._inputs.distributions.copula import Copula
from gpattr._support.types import Array

#: Maps scores (P, L) to the functions' values (P, S).
Functions: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Study:
    game: Game
    copula: Copula
    functions: Functions
    chaos: Chaos

    def values(self, scores: Array) -> Array:
        """(..., L) -> (..., S)."""
        return self.functions(scores.reshape(-1, scores.shape[-1])).reshape(*scores.shape[:-1], -1)

    def residuals(self, scores: Array) -> Array:
        flat = scores.reshape(-1, scores.shape[-1])
        residuals = self.chaos.residuals(self.chaos.terms(flat), self.functions(flat))
        return residuals.reshape(*scores.shape[:-1], -1)


class Estimator(ABC):
    #: The rows of the game's values that it adds to.
    rows: slice
    #: For one sample: the uniform numbers that it takes, and the points at which it reads F.
    dimension: int
    n_points: int

    @abstractmethod
    def mean(self, uniform: Array, rng: np.random.Generator) -> Array:
        """(rows, S), over the samples that these uniform numbers (n, dimension) make."""


class Projection(Estimator):
    def __init__(self, study: Study) -> None:
        self._study, self.rows = study, slice(None)
        self.dimension, self.n_points = len(study.copula.latents), 1

    def mean(self, uniform: Array, rng: np.random.Generator) -> Array:
        scores, chaos = self._study.copula.scores(uniform), self._study.chaos
        terms = chaos.terms(scores)
        residuals = chaos.residuals(terms, self._study.functions(scores))
        values = chaos.game_with(terms @ residuals / len(scores))
        values[-1] += (residuals**2).mean(axis=0)
        return values


class PickFreeze(Estimator):
    """Q(r). Two points that share X_u alone have E (r - r')²/2 = V - v(u), as Jansen showed."""

    def __init__(self, study: Study, design: Design) -> None:
        self._study, self._design, self.rows = study, design, design.rows
        self.dimension = 2 * len(study.copula.latents) + design.n_keys
        self.n_points = 2 + len(design.masks)

    def mean(self, uniform: Array, rng: np.random.Generator) -> Array:
        copula, L = self._study.copula, len(self._study.copula.latents)
        first, second, keys = np.split(uniform, [L, 2 * L], axis=1)
        scores, others = copula.scores(first[:, None]), copula.scores(second[:, None])
        masks = self._design.coalitions(keys)[..., self._study.game.players]
        points = np.hstack([scores, others, copula.partners(scores, others, masks)])
        return self._design.mean(*self._game(points, masks, rng), keys)

    def _game(
        self, points: Array, masks: np.ndarray, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """`points` (n, 2 + coalitions, L) are a base, an independent one, and the partners."""
        residuals = self._study.residuals(points)
        halves = (residuals[:, 1:] - residuals[:, :1]) ** 2 / 2
        return halves[:, :1] - halves[:, 1:], halves[:, :1]


class Ties(PickFreeze):
    """The other estimators know a score, where the game knows only the value that it gives.

    So v(u) is less by the variance of E[F | scores] among the scores that give the same values.
    """

    def __init__(self, study: Study, design: Design) -> None:
        super().__init__(study, design)
        self.n_points = 1 + 3 * len(design.masks)

    def _game(
        self, points: Array, masks: np.ndarray, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        scores, partners = points[:, :1], points[:, 2:]
        shifts = self._study.copula.shifts(scores, masks, rng)
        # Where only known scores move, no value changes.
        samples, coalitions = np.nonzero((shifts * ~masks).any(axis=-1))
        shifts, partners = shifts[samples, coalitions], partners[samples, coalitions]
        moved = [scores[samples, 0] + shifts, partners, partners + shifts]
        found = self._study.values(np.vstack([scores[:, 0], *moved]))
        base, shifted, partner, shifted_partner = np.split(
            found, len(scores) + len(samples) * np.arange(3)
        )
        values = np.zeros((len(scores), masks.shape[1], found.shape[1]))
        values[samples, coalitions] = (shifted - base[samples]) * (partner - shifted_partner) / 2
        return values, np.zeros((len(scores), 1, found.shape[1]))


class IndependentPairs(Estimator):
    """Q(r) for every pair, from two points for each player (Saltelli, 2002).

    The change when i moves from x' to x, times that when j moves from x to x', has the mean
    v(i, j) - v(i) - v(j).
    """

    def __init__(self, study: Study) -> None:
        game, self._study = study.game, study
        members, places = np.unique(game.pairs, return_inverse=True)
        self._first, self._second = places.reshape(-1, 2).T
        self._masks = np.vstack(
            [np.zeros(len(game.players), bool), members[:, None] == game.players]
        )
        self.rows, self.dimension = game.rows[3], 2 * len(game.players)
        self.n_points = 2 * len(self._masks)

    def mean(self, uniform: Array, rng: np.random.Generator) -> Array:
        both = self._study.copula.scores(uniform.reshape(len(uniform), 2, 1, -1))
        residuals = self._study.residuals(np.where(self._masks, both[:, ::-1], both))
        forth, back = (residuals[:, :, 1:] - residuals[:, :, :1]).transpose(1, 3, 2, 0)
        products = forth @ back.swapaxes(1, 2) / len(uniform)
        return (products + products.swapaxes(1, 2))[:, self._first, self._second].T / 2


def estimators_for(study: Study) -> list[Estimator]:
    game, copula = study.game, study.copula
    designs, pairs = [FirstOrder(game), Totals(game), Walks(game)], []
    if len(game.pairs) and len(copula.dependent):
        designs.append(Pairs(game))
    elif len(game.pairs):
        pairs.append(IndependentPairs(study))
    kinds = [PickFreeze, Ties] if copula.is_tied.any() else [PickFreeze]
    return [
        Projection(study),
        *(kind(study, design) for kind in kinds for design in designs),
        *pairs,
    ]
