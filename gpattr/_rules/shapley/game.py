"""The game v(S) = f(x on S, b elsewhere), for one summand f of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpattr._posterior import Component
from gpattr._support.types import Array, Indices

#: In place of a second player: the column is the first one's Shapley value.
VALUE = -1


class Columns(NamedTuple):
    """What is reported: Shapley values, or entries of the matrix of interactions.

    Off its diagonal, an entry is half the pair's interaction index. On it, the main effect is
    what those leave of the Shapley value.
    """

    first: Indices
    second: Indices

    @property
    def are_values(self) -> bool:
        return bool((self.second == VALUE).all())

    def among(self, players: Indices) -> "tuple[Indices, Columns]":
        """The positions of the columns that involve only these sorted players, and those columns.

        In the second result a player is its position in `players`.
        """
        is_value = self.second == VALUE
        kept = np.isin(self.first, players) & (is_value | np.isin(self.second, players))
        first, second = (np.searchsorted(players, side[kept]) for side in self)
        return np.flatnonzero(kept), Columns(first, np.where(is_value[kept], VALUE, second))


@dataclass(frozen=True, eq=False)
class Players:
    """Who moves each encoded column, and so each of a component's inputs."""

    of_encoded: Indices  # (E,)
    #: (K, E): the inputs' slopes, or None if they are the encoded columns. After a step that is
    #: not linear, it only marks what each input depends on.
    matrix: Array | None

    def moving(self, inputs: Indices) -> Indices:
        """The players who move any of these inputs, sorted."""
        encoded = inputs if self.matrix is None else self.matrix[inputs].any(axis=0)
        return np.unique(self.of_encoded[encoded])

    @cached_property
    def of_input(self) -> Indices:
        """The one player who moves each input. It is -1 if several do, as after PCA, or none."""
        if self.matrix is None:
            return self.of_encoded
        found = (self.of_encoded[row != 0] for row in self.matrix)
        return np.array([own[0] if len(own) and not np.ptp(own) else -1 for own in found], np.intp)

    def are_separate(self, inputs: Indices) -> bool:
        """Whether no input among these mixes players."""
        return not len(self.moving(inputs[self.of_input[inputs] < 0]))


class Move(NamedTuple):
    """One point and its M baselines, encoded and as a component's inputs."""

    point: Array  # (E,)
    baselines: Array  # (M, E)
    end: Array  # (K,)
    starts: Array  # (M, K)
    shares: Array  # (M,)

    @classmethod
    def of(cls, component: Component, point: Array, baselines: Array, shares: Array) -> "Move":
        end, starts = component.to_inputs(point), component.to_inputs(baselines)
        return cls(point, baselines, end, starts, shares)


class Game(ABC):
    """A summand's share of A and B, before the component's scale.

    In the methods, `active` lists the players whose values differ between the point and some
    baseline, and `columns` refers to players by their positions in that list.
    """

    #: The players that the summand depends on, sorted. The others get exactly 0.
    players: Indices

    @abstractmethod
    def of_basis(self, active: Indices, columns: Columns, move: Move) -> Array:
        """A at one point, (columns, N)."""

    def prior(
        self, active: Indices, columns: Columns, move: Move, other: Move, full: bool
    ) -> Array:
        """B between two points: (columns, columns) if `full`, else its diagonal."""
        raise NotImplementedError("Only a kernel has a prior.")

    def seconds_for_a_prior(self, n_pairs: int) -> float:
        """Roughly what `prior` takes for so many pairs of baselines."""
        return 1e-3 + 1e-8 * n_pairs * 4.0 ** len(self.players)
