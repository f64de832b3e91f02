"""Giving a model its default background. docs/maths.md describes the method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpattr._background.centres import training_rows
from gpattr._background.choice import MOST_ROWS_READ, choose_background
from gpattr._background.inversion import read_back
from gpattr._posterior import AffineMap, Background, DeferredBackground, Posterior
from gpattr._posterior.background import TRAINING_TABLE, pooled
from gpattr._posterior.diagnostics import sample_of
from gpattr._posterior.joining import selection_of
from gpattr._support.types import Array


def for_population(
    posterior: Posterior, find: Callable[[], Background | None], *, is_private: bool = False
) -> Posterior:
    """The model, with a background that will be chosen for the rows that `find` gives.

    If `is_private`, the background is made of blends, so that it reveals none of those rows.
    """

    def choose() -> Background | None:
        population = find()
        return population and choose_background(posterior, population, is_private)

    return replace(posterior, background=DeferredBackground(choose))


def for_rows(
    posterior: Posterior, rows: Array, stands_for: str = TRAINING_TABLE, *, is_private: bool = False
) -> Posterior:
    """The model, with a background that will be chosen for these encoded rows."""
    population = Background.of(sample_of(rows, MOST_ROWS_READ).copy(), stands_for)
    return for_population(posterior, lambda: population, is_private=is_private)


def for_stored(posterior: Posterior) -> Posterior:
    """A model that was stored without a background gets one, if its centres are its rows."""
    if posterior.background is not None:
        return posterior
    return for_population(posterior, lambda: training_rows(posterior))


def for_mixture(mixture: Posterior, members: list[Posterior]) -> Posterior:
    """A list of models, with a background for all its members' rows. Each counts equally."""

    def rows_of(member: Posterior) -> Background | None:
        rows = training_rows(member) or member.default_background
        if rows is None or member.encoding.features == mixture.encoding.features:
            return rows
        selection = selection_of(member.encoding, mixture.encoding)
        inputs = AffineMap(selection, np.zeros(selection.shape[1]), np.zeros(len(selection)))
        return read_back(rows, inputs, mixture)

    return for_population(mixture, lambda: pooled(list(map(rows_of, members))))
