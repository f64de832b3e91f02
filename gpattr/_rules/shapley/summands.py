"""Cutting a component into summands, and choosing the game that serves each."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from gpattr._posterior import Component, DerivedMean, FourierBasis, Mean, MixingMap
from gpattr._rules.shapley.enumeration import (
    MOST_PLAYERS,
    MOST_PLAYERS_OF_A_MEAN,
    EnumeratedGame,
    require_few_players,
)
from gpattr._rules.shapley.game import Game, Players
from gpattr._rules.shapley.products import ProductGame
from gpattr._rules.shapley.waves import WaveGame
from gpattr._support.types import Array, Indices
from gpattr.kernels import Constant, Kernel
from gpattr.kernels._protocol import DotProduct, Leaf, Product, is_polynomial


@dataclass(frozen=True, eq=False)
class Summands:
    games: list[Game]
    #: (K, N): the slopes of the basis functions' linear part, if they have one.
    slopes: Array | None = None
    #: (K,): the prior stds of a linear kernel's slopes.
    slope_stds: Array | None = None
    #: The game of a mean function that is not linear in the encoded columns.
    mean: Game | None = None


def summands_of(component: Component, owners: Players) -> Summands:
    basis, K = component.basis, component.basis.n_inputs
    everyone = owners.moving(np.arange(K))
    enumerated = partial(EnumeratedGame, everyone, owners, component.inputs)
    mean: Game | None = enumerated(partial(_as_column, component.mean), 1)
    if isinstance(component.inputs, MixingMap):
        what = f"a model whose columns are mixed by {component.inputs.cause.split(',')[0]}"
        require_few_players(len(everyone), MOST_PLAYERS, what, has_alternative=False)
        return Summands([enumerated(basis, basis.size, component.prior)], mean=mean)
    if component.mean.is_linear:
        mean = None
    elif isinstance(component.mean, DerivedMean):
        require_few_players(len(everyone), MOST_PLAYERS, "a quantity other than the mean")
    else:
        require_few_players(len(everyone), MOST_PLAYERS_OF_A_MEAN, "your own mean function")
    if basis.is_derived:
        return Summands([enumerated(basis, basis.size)], mean=mean)
    if isinstance(basis, FourierBasis):
        return Summands([WaveGame(everyone, owners, basis)], mean=mean)
    if basis.is_linear:
        return Summands([], np.eye(K, basis.size), mean=mean)

    games: list[Game] = []
    variances = np.zeros(K)
    for term in basis.varying_terms:
        if is_polynomial(term) and term._degree == 1:
            variances[term._active_dims(K)] += term.variance * term._scale(K) ** 2
        elif len(players := owners.moving(_inputs(term, K))):
            games += _games(term, players, component, owners)
    if not variances.any():
        return Summands(games, mean=mean)
    return Summands(games, (basis.centres * variances).T, np.sqrt(variances), mean)


def _as_column(mean: Mean, Z: Array) -> Array:
    return mean(Z)[:, None]


def _games(term: Kernel, players: Indices, component: Component, owners: Players) -> list[Game]:
    """The products that the term multiplies out into, or else one game that is enumerated."""
    centres, K = component.basis.centres, component.basis.n_inputs
    is_separate = owners.are_separate(_inputs(term, K))
    products = term._multiplied_out() if is_separate else None
    games = [_product_game(factors, centres, owners) for factors in products or ()]
    factored = [game for game in games if game is not None]
    # Each mixture multiplies the work by about 100, so corners are cheaper than a second one.
    most_mixtures = 2 if len(players) > MOST_PLAYERS else 1
    factored = [game for game in factored if len(game.mixtures) <= most_mixtures]
    if games and len(factored) == len(games):
        return [game for game in factored if len(game.players)]
    names = " and ".join(sorted({type(leaf).__name__ for leaf in term._varying_leaves()}))
    why = "follows a step that mixes them, as PCA does"
    if is_separate:
        why = "does not factor over them"
    require_few_players(len(players), MOST_PLAYERS, f"a {names} kernel, which {why},")
    function = partial(term._gram, Y=centres)
    return [EnumeratedGame(players, owners, component.inputs, function, len(centres), term)]


def _product_game(factors: list[Kernel], centres: Array, owners: Players) -> ProductGame | None:
    """None if some factor that several players move is no product over them."""
    K, variance = centres.shape[1], 1.0
    exponentials: list[Leaf] = []
    mixtures: list[Leaf] = []
    polynomials: list[DotProduct] = []
    own: list[tuple[int, Kernel]] = []
    n_mixtures = sum(factor._mixture is not None for factor in factors)
    for factor in factors:
        inputs = _inputs(factor, K)
        players = owners.moving(inputs)
        if isinstance(factor, Constant):
            pass
        elif factor._is_gaussian or (factor._is_periodic and len(inputs) == 1):
            exponentials.append(cast(Leaf, factor))
        elif factor._mixture is not None and (n_mixtures == 1 or len(players) > 1):
            mixtures.append(cast(Leaf, factor))
        elif len(players) <= 1:
            own.append((int(players[0]) if len(players) else -1, factor))
            continue
        elif is_polynomial(factor) and not polynomials:
            polynomials.append(factor)
        else:
            return None
        variance *= cast("Constant | Leaf", factor).variance
    players = owners.moving(_inputs(Product(tuple(factors)), K))
    parts = tuple(exponentials), tuple(mixtures), tuple(polynomials), tuple(own)
    return ProductGame(players, owners.of_input, centres, variance, *parts)


def _inputs(kernel: Kernel, n_inputs: int) -> Indices:
    used = [leaf._active_dims(n_inputs) for leaf in kernel._varying_leaves()]
    return np.unique(np.concatenate([np.empty(0, np.intp), *used]) % n_inputs)
