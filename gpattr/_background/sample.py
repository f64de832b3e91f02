"""The rows that a model keeps to show how its features vary, for sensitivity and effects."""

from dataclasses import replace

import numpy as np

from gpattr._background.choice import MOST_ROWS_READ
from gpattr._background.probes import Probing
from gpattr._inputs.distributions.dependence import distribution_of
from gpattr._inputs.distributions.joint import MOST_INPUTS, SobolSequence
from gpattr._inputs.distributions.marginals import values_of
from gpattr._posterior import Background, Encoding, Posterior
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array

#: A wide table keeps fewer rows, so that they take at most 8 MB.
_MOST_VALUES = 2**20
_MADE_UP_ROWS = _EFFECT_ROWS = 512
#: A made-up row holds no number that fewer training rows than this share.
_LEAST_SHARED = 5


def sample_for(population: Background, encoding: Encoding, is_private: bool) -> Background | None:
    """Distinct rows, in sorted order. A private model's are made up."""
    most = min(MOST_ROWS_READ, max(_MOST_VALUES // max(encoding.width, 1), 64))
    if is_private and len(encoding.features) > MOST_INPUTS:
        return None
    if is_private:
        with single_threaded_blas():
            rows = _made_up(_distinct(population), encoding)
        population = Background.of(rows, population.stands_for)
    return _distinct(population).thinned(most)


def rows_for_effects(posterior: Posterior) -> Background | None:
    """An effect costs little for each row, so it takes far more of them than an attribution."""
    sample = posterior.training_sample
    if sample is None or len(sample.rows) <= _EFFECT_ROWS:
        return sample
    with np.errstate(all="ignore"):
        predictions = Probing(posterior).predictions(sample.rows)
    return sample.thinned(_EFFECT_ROWS, predictions[:, 0])


def _distinct(table: Background) -> Background:
    rows, owners = np.unique(table.rows, axis=0, return_inverse=True)
    weights = np.bincount(owners.ravel(), table.weights) / table.weights.sum()
    return replace(table, rows=rows, weights=weights)


def _made_up(table: Background, encoding: Encoding) -> Array:
    """Draws from a copula of the blurred columns. No draw belongs to any one row of the table."""
    blurred = replace(table, rows=_blurred(table, encoding))
    distribution = distribution_of(blurred, encoding, list(range(len(encoding.features))))
    if not (n_latents := len(distribution.owners)):
        return blurred.rows[:1]
    uniform = SobolSequence(n_latents, np.random.default_rng(0)).take(_MADE_UP_ROWS)
    return distribution.rows(distribution.copula.scores(uniform))


def _blurred(table: Background, encoding: Encoding) -> Array:
    """Each rare number becomes the mean of a run of its neighbours in its column."""
    rows = table.rows.copy()
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        if feature.levels or feature.ignored:
            continue
        present = np.flatnonzero(~np.isnan(values_of(feature, rows[:, span])))
        order = present[np.argsort(rows[present, span.start], kind="stable")]
        values, weights = rows[order, span.start], table.weights[order]
        runs = np.arange(len(order)) * max(len(order) // _LEAST_SHARED, 1) // max(len(order), 1)
        means = np.bincount(runs, values * weights) / np.bincount(runs, weights)
        _, cells, counts = np.unique(values, return_inverse=True, return_counts=True)
        rows[order, span.start] = np.where(counts[cells] < _LEAST_SHARED, means[runs], values)
        rows[:, span] = feature.completed(rows[:, span], np.arange(feature.width) == 0)
    return rows
