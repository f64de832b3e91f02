"""Shapley values as a `Rule`: the sum of those of each summand's game."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpattr._inputs.groups import Grouping
from gpattr._posterior import Component, Encoding, Moments
from gpattr._rules.rule import Batch, Rule
from gpattr._rules.shapley.game import VALUE, Columns, Game, Move, Players
from gpattr._rules.shapley.linear import LinearGame
from gpattr._rules.shapley.summands import Summands, summands_of
from gpattr._support.cache import Cache
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices


class Shapley(Rule):
    """L_i F is player i's Shapley value in the game F(x on S, b elsewhere), averaged over b.

    A player is a feature or a group, with all its encoded columns. Methods that take `games` leave
    the component's other games to the caller.
    """

    method, title = "shapley", "Shapley values"
    is_complete = True

    def __init__(self, encoding: Encoding, grouping: Grouping | None = None) -> None:
        super().__init__(encoding, grouping)
        self.columns = Columns(np.arange(self.n_columns), np.full(self.n_columns, VALUE))
        self._player_of_encoded = self.grouping.column_of_feature[encoding.owners]
        self._cache = Cache()

    def prepare(self, component: Component) -> None:
        self.summands(component)

    def summands(self, component: Component) -> Summands:
        return self._cache.get(
            component, "summands", lambda: summands_of(component, self._players(component))
        )

    def places(self, count: int, rng: np.random.Generator) -> Array:
        """Corners, with every size of coalition as likely as any other."""
        is_in = rng.random((count, len(self.grouping.members))) < rng.uniform(-0.1, 1.1, (count, 1))
        return is_in[:, self._player_of_encoded].astype(float)

    def values_in_A(self, component: Component, n_baselines: int) -> int:
        return self.width(component) * max(component.basis.size, n_baselines)

    def of_basis(
        self, component: Component, batch: Batch, games: Sequence[Game] | None = None
    ) -> Array:
        summands = self.summands(component)
        A = np.zeros((len(batch), self.n_columns, component.basis.size))
        self._add_games(component, batch, summands.games if games is None else games, A)
        if summands.slopes is not None:
            A += self._linear(component).of_slopes(summands.slopes, batch)
        A *= component.scale
        return A

    def of_weights(
        self, component: Component, batch: Batch, games: Sequence[Game] | None = None
    ) -> Array:
        summands = self.summands(component)
        mean = np.zeros((len(batch), self.n_columns))
        games = summands.games if games is None else games
        for p in range(len(batch) if games else 0):
            A = np.zeros((1, self.n_columns, component.basis.size))
            self._add_games(component, batch[p : p + 1], games, A)
            mean[p] = A[0] @ component.weights
        if summands.slopes is not None:
            slopes = summands.slopes @ component.weights[:, None]
            mean += self._linear(component).of_slopes(slopes, batch)[..., 0]
        return component.scale * mean

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        if (game := self.summands(component).mean) is not None:
            found = np.zeros((*mean_out.shape, 1))
            self._add_games(component, batch, [game], found)
        elif component.mean.is_constant:
            return
        else:
            slopes = component.mean.slope_at(component.basis.origin[None]).T
            found = self._linear(component).of_slopes(slopes, batch)
        mean_out += component.scale * found[..., 0]

    def add_prior(
        self, component: Component, batch: Batch, out: Moments, games: Sequence[Game] | None = None
    ) -> None:
        if component.prior is None:
            return
        assert out.spread is not None
        summands, full = self.summands(component), out.spread.ndim == 3
        games = summands.games if games is None else games
        for p, move in enumerate(_moves(component, batch) if games else ()):
            self._add_between(component, games, move, move, out.spread[p])
        if summands.slope_stds is not None:
            stds = component.scale * summands.slope_stds
            for rows in blocks(len(batch), self.width(component) * len(stds)):
                U = self._linear(component).prior_root(stds, batch[rows])
                out.spread[rows] += np.einsum("pik,pjk->pij" if full else "pik,pik->pi", U, U)

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        if component.prior is None:
            return
        summands, skipped = self.summands(component), len(batch) - len(rows_out)
        moves = list(_moves(component, batch)) if summands.games else []
        for p, (move, row) in enumerate(zip(moves[skipped:], rows_out, strict=False), skipped):
            for q, other in enumerate(moves[: p + 1]):
                self._add_between(component, summands.games, move, other, row[:, q])
        if summands.slope_stds is not None:
            U = self._linear(component).prior_root(component.scale * summands.slope_stds, batch)
            rows_out += np.tensordot(U[skipped:], U, (2, 2))

    def seconds_for_a_pair(self, component: Component, n_baselines: int) -> float:
        games = self.summands(component).games if component.prior is not None else []
        return sum(game.seconds_for_a_prior(n_baselines**2) for game in games)

    def _players(self, component: Component) -> Players:
        inputs = component.inputs
        return Players(self._player_of_encoded, None if inputs is None else inputs.pattern)

    def _linear(self, component: Component) -> LinearGame:
        return self._cache.get(
            component, "linear", lambda: LinearGame.of(self._players(component), self.columns)
        )

    def _add_games(
        self, component: Component, batch: Batch, games: Sequence[Game], A_out: Array
    ) -> None:
        for A, move in zip(A_out, _moves(component, batch) if games else (), strict=False):
            for game, active, places, columns in self._active_games(games, move):
                A[places] += game.of_basis(active, columns, move)

    def _add_between(
        self, component: Component, games: Sequence[Game], move: Move, other: Move, B_out: Array
    ) -> None:
        full = B_out.ndim == 2
        for game, active, places, columns in self._active_games(games, move, other):
            B = game.prior(active, columns, move, other, full)
            B_out[np.ix_(*[places] * B.ndim)] += component.scale**2 * B

    def _active_games(
        self, games: Sequence[Game], *moves: Move
    ) -> Iterator[tuple[Game, Indices, Indices, Columns]]:
        """Each game with its active players, and the positions and the columns that it adds to.

        A player whose values equal every baseline's changes no other's value, and is left out.
        """
        differs = np.any([(move.baselines != move.point).any(axis=0) for move in moves], axis=0)
        for game in games:
            active = np.intersect1d(game.players, self._player_of_encoded[differs])
            places, columns = self.columns.among(active)
            if len(places):
                yield game, active, places, columns


class ShapleyInteractions(Shapley):
    """Entries of the matrix whose rows sum to the Shapley values. `pairs` is (columns, 2)."""

    is_complete = False

    def __init__(self, encoding: Encoding, grouping: Grouping, pairs: Indices) -> None:
        super().__init__(encoding, grouping)
        self.columns, self.n_columns = Columns(*pairs.T), len(pairs)

    def column_names(self, input_names: list[str]) -> list[str]:
        names = self.grouping.names(input_names)
        return [f"{names[i]}:{names[j]}" for i, j in zip(*self.columns, strict=True)]


def _moves(component: Component, batch: Batch) -> Iterator[Move]:
    for p, point in enumerate(batch.points):
        yield Move.of(component, point, batch.baselines[p % len(batch.baselines)], batch.shares)
