"""Giving a model its default background and its sample. docs/maths.md describes the method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpattr._background.centres import rows_at_centres, training_rows
from gpattr._background.choice import MOST_ROWS_READ, choose_background
from gpattr._background.inversion import read_back
from gpattr._background.sample import sample_for
from gpattr._posterior import AffineMap, Background, DeferredBackground, Posterior
from gpattr._posterior.background import TRAINING_TABLE, pooled
from gpattr._posterior.diagnostics import sample_of
from gpattr._posterior.joining import selection_of
from gpattr._support.types import Array


def for_population(
    posterior: Posterior, find: Callable[[], Background | None], *, is_private: bool = False
) -> Posterior:
    """The model, with a background and a sample that will be chosen for what `find` gives.

    If `is_private`, both are made up, so that they reveal none of those rows.
    """

    def choose() -> Background | None:
        population = find()
        return population and choose_background(posterior, population, is_private)

    posterior_with_sample = with_sample(posterior, find, is_private=is_private)
    return replace(posterior_with_sample, background=DeferredBackground(choose))


def with_sample(
    posterior: Posterior, find: Callable[[], Background | None], *, is_private: bool = False
) -> Posterior:
    """As `for_population`, for the sample alone."""
    encoding = posterior.encoding

    def choose() -> Background | None:
        population = find()
        return population and sample_for(population, encoding, is_private)

    return replace(posterior, sample=DeferredBackground(choose))


def for_rows(
    posterior: Posterior, *tables: Array, stands_for: str = TRAINING_TABLE, is_private: bool = False
) -> Posterior:
    """`for_population`, for the encoded rows of each output's table."""
    rows = sample_of(np.vstack(tables) if tables[1:] else tables[0], MOST_ROWS_READ).copy()
    n_rows = min(len(rows), max(map(len, tables)))
    population = replace(Background.of(rows, stands_for), n_rows=n_rows)
    return for_population(posterior, lambda: population, is_private=is_private)


def for_stored(posterior: Posterior) -> Posterior:
    """A model that was stored without a background or a sample gets them from its centres."""

    def stand_ins() -> Background | None:
        has_table = posterior.training_mean is not None
        return rows_at_centres(posterior, "inducing points") if has_table else None

    whole = posterior
    if posterior.background is None:
        whole = for_population(posterior, lambda: training_rows(posterior))
    if posterior.sample is None:
        return with_sample(whole, lambda: training_rows(posterior) or stand_ins())
    return replace(whole, sample=posterior.sample)


def for_mixture(mixture: Posterior, members: list[Posterior]) -> Posterior:
    """A list of models, with a background for all its members' rows. Each counts equally."""

    def joined(member: Posterior, rows: Background | None) -> Background | None:
        if rows is None or member.encoding.features == mixture.encoding.features:
            return rows
        selection = selection_of(member.encoding, mixture.encoding)
        inputs = AffineMap(selection, np.zeros(selection.shape[1]), np.zeros(len(selection)))
        return read_back(rows, inputs, mixture)

    def backgrounds() -> Background | None:
        return pooled([joined(m, training_rows(m) or m.default_background) for m in members])

    def samples() -> Background | None:
        return pooled([joined(member, member.training_sample) for member in members])

    return with_sample(for_population(mixture, backgrounds), samples)
