"""Cutting a component into summands, and choosing the game that serves each."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gpattr._posterior import (
    Component,
    DerivedMean,
    FourierBasis,
    KernelBasis,
    LinearMean,
    Mean,
    MixingMap,
)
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
from gpattr.kernels import Constant, Kernel, Linear, Polynomial, SquaredExponential
from gpattr.kernels._protocol import (
    Leaf,
    Product,
    SineOfDistance,
    gaussian_mixture,
    multiplied_out,
    simple_terms,
)


@dataclass(frozen=True, eq=False)
class Summands:
    games: list[Game]
    #: (K, N): the slopes of the basis functions' linear part, if they have one.
    slopes: Array | None = None
    #: (K,): the prior stds of a linear kernel's slopes.
    slope_stds: Array | None = None
    #: For a mean function of the user's.
    mean: Game | None = None


def summands_of(component: Component, owners: Players) -> Summands:
    basis, K = component.basis, component.basis.n_inputs
    everyone, mean = owners.moving(np.arange(K)), None
    if isinstance(component.inputs, MixingMap):
        what = f"a model whose columns are mixed by {component.inputs.cause.split(',')[0]}"
        require_few_players(len(everyone), MOST_PLAYERS, what, has_alternative=False)
        game = partial(EnumeratedGame, everyone, owners, component.inputs)
        whole = game(basis, basis.size, component.prior)
        return Summands([whole], mean=game(partial(_as_column, component.mean), 1))
    if not isinstance(component.mean, LinearMean):
        if isinstance(component.mean, DerivedMean):
            require_few_players(len(everyone), MOST_PLAYERS, "a quantity other than the mean")
        require_few_players(len(everyone), MOST_PLAYERS_OF_A_MEAN, "your own mean function")
        mean = EnumeratedGame(
            everyone, owners, component.inputs, partial(_as_column, component.mean), 1
        )
    if isinstance(basis, FourierBasis):
        return Summands([WaveGame(everyone, owners, basis)], mean=mean)
    if not isinstance(basis, KernelBasis):
        return Summands([], np.eye(K, basis.size), mean=mean)

    games: list[Game] = []
    variances = np.zeros(K)
    for term in simple_terms(basis.kernel, K):
        if isinstance(term, Linear) or (isinstance(term, Polynomial) and term.degree == 1):
            variances[term._active_dims(K)] += term.variance * term._scale(K) ** 2
        elif len(players := owners.moving(_inputs(term, K))):
            games += _games(term, players, component, owners)
    if not variances.any():
        return Summands(games, mean=mean)
    return Summands(games, (basis.centres * variances).T, np.sqrt(variances), mean)


def _as_column(mean: Mean, Z: Array) -> Array:
    return mean(Z)[:, None]


def _games(term: Kernel, players: Indices, component: Component, owners: Players) -> list[Game]:
    assert isinstance(component.basis, KernelBasis)
    centres, K = component.basis.centres, component.basis.n_inputs
    is_separate = owners.are_separate(_inputs(term, K))
    products = multiplied_out(term) if is_separate else None
    games = [_product_game(factors, centres, owners) for factors in products or ()]
    factored = [game for game in games if game is not None]
    # Each mixture multiplies the work by about 100, so corners are cheaper than a second one.
    most_mixtures = 1 + (len(players) > MOST_PLAYERS)
    factored = [game for game in factored if len(game.mixtures) <= most_mixtures]
    if games and len(factored) == len(games):
        return [game for game in factored if len(game.players)]
    names = " and ".join(sorted({type(leaf).__name__ for leaf in term._leaves()} - {"Constant"}))
    why = (
        "does not factor over them"
        if is_separate
        else "follows a step that mixes them, as PCA does"
    )
    require_few_players(len(players), MOST_PLAYERS, f"a {names} kernel, which {why},")
    function = partial(term._gram, Y=centres)
    return [EnumeratedGame(players, owners, component.inputs, function, len(centres), term)]


def _product_game(factors: list[Kernel], centres: Array, owners: Players) -> ProductGame | None:
    K, variance = centres.shape[1], 1.0
    exponentials: list[Leaf] = []
    mixtures: list[Leaf] = []
    polynomials: list[Linear | Polynomial] = []
    own: list[tuple[int, Kernel]] = []
    n_mixtures = sum(gaussian_mixture(factor) is not None for factor in factors)
    for factor in factors:
        inputs = _inputs(factor, K)
        players = owners.moving(inputs)
        is_periodic = isinstance(factor, SineOfDistance) and len(inputs) == 1
        if isinstance(factor, Constant):
            pass
        elif isinstance(factor, Leaf) and (is_periodic or type(factor) is SquaredExponential):
            exponentials.append(factor)
        elif (
            isinstance(factor, Leaf)
            and gaussian_mixture(factor)
            and (n_mixtures == 1 or players[1:].size)
        ):
            mixtures.append(factor)
        elif len(players) <= 1:
            own.append((int(players[0]) if len(players) else -1, factor))
            continue
        elif isinstance(factor, (Linear, Polynomial)) and not polynomials:
            polynomials.append(factor)
        else:
            return None
        variance *= factor.variance
    players = owners.moving(_inputs(Product(tuple(factors)), K))
    parts = tuple(exponentials), tuple(mixtures), tuple(polynomials), tuple(own)
    return ProductGame(players, owners.of_input, centres, variance, *parts)


def _inputs(kernel: Kernel, n_inputs: int) -> Indices:
    used = [leaf._active_dims(n_inputs) for leaf in kernel._leaves() if isinstance(leaf, Leaf)]
    return np.unique(np.concatenate([np.empty(0, np.intp), *used]) % n_inputs)
