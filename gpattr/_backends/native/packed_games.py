"""A component's games in the terms of the C core."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native.packed_basis import kind_of, pack_leaf
from gpattr._rules.shapley.game import Columns, Game
from gpattr._rules.shapley.products import ProductGame, rate_of
from gpattr._rules.shapley.quadrature import centred_rule, node_counts, widest_spread
from gpattr._rules.shapley.waves import WaveGame
from gpattr._support.types import Array, Indices
from gpattr.kernels._protocol import GaussianMixture

#: As gp_entry in gpattr.h.
_ENTRY = np.dtype(
    [
        ("input", np.intp),
        ("is_periodic", np.intp),
        ("scale", float),
        ("rate", float),
        ("mixed", float),
    ]
)
_ONE_TERM = GaussianMixture(np.zeros(1), np.ones(1), np.zeros(1), np.zeros(1), 0.0)
#: With more players than this, a mixture is cheaper than evaluating every coalition.
_MAX_ENUMERATED_PLAYERS = 7
#: Subtracting the kernel's values over a squared step this short still leaves 11 digits.
_MIN_STEP = 1e-5


class PackedGame(NamedTuple):
    """As gp_game in gpattr.h."""

    is_fourier: bool
    first_entry: Indices
    entries: np.ndarray
    columns: Indices
    variance: float = 1.0
    mixture: GaussianMixture = _ONE_TERM
    enumerated_kind: int = -1
    shape: float = 1.0
    min_step: float = 0.0


class Quadratures(NamedTuple):
    first_node: Indices
    nodes: Array
    weights: Array
    max_slope_sums: Array


class PackedGames(NamedTuple):
    games: _core.Games
    #: Those that the core cannot run.
    others: list[Game]
    #: Roughly the multiply-adds for a row and a baseline, and the most players in a game.
    work: int
    max_players: int
    #: Roughly the factors at all the nodes of B between two paths.
    pair_work: int


def each_game(games: list[Game], columns: Columns) -> Iterator[tuple[Game, PackedGame | None]]:
    """The games that add to these columns, each with its packed form if it has one."""
    for game in games:
        places, own = columns.among(game.players)
        if len(places):
            yield game, _packed(game, np.column_stack([places, *own]), own.are_values)


def pack_games(games: list[Game], columns: Columns) -> PackedGames:
    packed, others, work, pair_work = [], [], 0, 0
    for game, found in each_game(games, columns):
        if found is None:
            others.append(game)
            continue
        packed.append(found)
        n_players, n_terms = len(found.first_entry) - 1, min(len(found.mixture.rates), 50)
        work += 8 * (len(found.entries) + len(found.columns)) * n_terms
        pair_work += n_terms * n_players * (16 + min(-(-n_players // 2), 8) ** 2)
    most = max((len(game.first_entry) - 1 for game in packed), default=1)
    return PackedGames(_core.Games(packed, quadratures_for(most)), others, work, most, pair_work)


def _packed(game: Game, columns: Indices, are_values: bool) -> PackedGame | None:
    if isinstance(game, WaveGame):
        inputs = np.arange(game.basis.n_inputs)
        if not game.owners.are_separate(inputs):
            return None
        entries = [(k, 0, 1.0, 0.0, 0.0) for k in inputs]
        return PackedGame(True, *_by_player(entries, game.owners.of_input, game.players), columns)
    if not isinstance(game, ProductGame) or game.own or game.polynomials or game.mixtures[1:]:
        return None
    K, entries = len(game.player_of_input), []
    for leaf in *game.exponentials, *game.mixtures:
        rates = (0.0, 1.0) if leaf in game.mixtures else (rate_of(leaf), 0.0)
        axes = zip(leaf._active_dims(K) % K, leaf._scale(K), strict=True)
        entries += [(k, leaf._is_periodic, scale, *rates) for k, scale in axes]
    by_player = _by_player(entries, game.player_of_input, game.players)
    packed = PackedGame(False, *by_player, columns, game.variance)
    for leaf in game.mixtures:
        packed = packed._replace(mixture=leaf._mixture or _ONE_TERM)
        is_alone = are_values and not game.exponentials
        if is_alone and len(game.players) <= _MAX_ENUMERATED_PLAYERS and kind_of(leaf):
            own, min_step = pack_leaf(leaf, K), _MIN_STEP / leaf._width**2
            packed = packed._replace(enumerated_kind=own.kind, shape=own.shape, min_step=min_step)
    return packed


def _by_player(
    records: list[tuple], player_of_input: Indices, players: Indices
) -> tuple[Indices, np.ndarray]:
    """Where each player's entries start, and the entries in that order.

    Inputs that no player moves go to the first player.
    """
    entries = np.array(records, _ENTRY)
    ranks = np.searchsorted(players, player_of_input[entries["input"]])
    order = np.argsort(ranks, kind="stable")
    return np.searchsorted(ranks[order], np.arange(len(players) + 1)), entries[order]


@lru_cache(maxsize=16)
def quadratures_for(n_players: int) -> Quadratures:
    counts = node_counts(n_players)
    nodes, weights = map(np.concatenate, zip(*map(centred_rule, counts), strict=True))
    slope_sums = np.array([widest_spread(count) for count in counts])
    return Quadratures(np.cumsum([0, *counts], dtype=np.intp), nodes, weights, slope_sums)
