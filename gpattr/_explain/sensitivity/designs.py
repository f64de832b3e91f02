"""For each kind of index: the coalitions at which a sample reads v, and what it makes of them."""

from abc import ABC, abstractmethod

import numpy as np

from gpattr._explain.sensitivity.game import Game
from gpattr._support.types import Array


class Design(ABC):
    #: The rows of the game's values that it gives.
    rows: slice
    #: (coalitions, players).
    masks: np.ndarray
    #: The uniform numbers that choose a sample's own coalitions.
    n_keys = 0

    def coalitions(self, keys: Array) -> np.ndarray:
        """(n or 1, coalitions, players)."""
        return self.masks[None]

    @abstractmethod
    def mean(self, values: Array, variance: Array, keys: Array) -> Array:
        """From each sample's v(u), (n, coalitions, S), and its V, (n, 1, S)."""


class FirstOrder(Design):
    def __init__(self, game: Game) -> None:
        self.rows, self.masks = game.rows[0], game.alone

    def mean(self, values: Array, variance: Array, keys: Array) -> Array:
        return values.mean(axis=0)


class Totals(Design):
    def __init__(self, game: Game) -> None:
        self.rows, self.masks = game.rows[1], ~game.alone

    def mean(self, values: Array, variance: Array, keys: Array) -> Array:
        return (variance - values).mean(axis=0)


class Walks(Design):
    """The players join in the order of their keys, and each is credited with its step in v."""

    def __init__(self, game: Game) -> None:
        self.rows, self.n_keys = game.rows[2], game.n_players
        self.masks = np.tri(game.n_players - 1, game.n_players, dtype=bool)

    def coalitions(self, keys: Array) -> np.ndarray:
        return self.masks[:, _ranks(keys)].swapaxes(0, 1)

    def mean(self, values: Array, variance: Array, keys: Array) -> Array:
        steps = np.diff(np.concatenate([0 * variance, values, variance], axis=1), axis=1)
        return steps[np.arange(len(keys))[:, None], _ranks(keys)].mean(axis=0)


class Pairs(Design):
    """For dependent inputs. It reads the members alone too, whose errors offset the pair's."""

    def __init__(self, game: Game) -> None:
        members, places = np.unique(game.pairs, return_inverse=True)
        self._members = len(game.pairs) + places.reshape(-1, 2)
        self.rows, self.masks = game.rows[3], np.vstack([game.in_pairs, game.alone[members]])

    def mean(self, values: Array, variance: Array, keys: Array) -> Array:
        means = values.mean(axis=0)
        return means[: len(self._members)] - means[self._members].sum(axis=1)


def _ranks(keys: Array) -> np.ndarray:
    return np.argsort(np.argsort(keys, axis=1), axis=1)
