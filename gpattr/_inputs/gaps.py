"""The values that a gap in a row might have had. An encoded row has NaN in a gap's columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from gpattr._inputs.distributions.dependence import distribution_of
from gpattr._inputs.distributions.joint import InputDistribution, SobolSequence
from gpattr._posterior import Background, Encoding, Posterior
from gpattr._posterior.diagnostics import sample_of
from gpattr._support.cache import Cache
from gpattr._support.memory import blocks
from gpattr._support.types import Array

#: The values that are tried for each gap. Those of a normal column have 96% of its variance.
N_FILLINGS = 32
#: Rounds of filling a table's gaps and estimating its distribution again.
_ROUNDS = 4
_MOST_ROWS = 4096
_imputers = Cache()


@dataclass(frozen=True, eq=False)
class Imputer:
    """It draws a row's gaps given its other values, from the copula of a table's columns."""

    distribution: InputDistribution

    @classmethod
    def of(cls, table: Background, encoding: Encoding) -> "Imputer":
        return cls(distribution_of(table, encoding, list(range(len(encoding.features)))))

    def fillings(self, rows: Array) -> Array:
        """(P, N_FILLINGS, E): equally likely rows, which depend on nothing but the row itself."""
        return self._filled(rows, self._spread_scores[None])

    def completed(self, rows: Array, rng: np.random.Generator) -> Array:
        """A copy, with one random draw in each gap."""
        rows, which = rows.copy(), np.flatnonzero(np.isnan(rows).any(axis=1))
        uniform = rng.random((len(which), 1, len(self.distribution.owners)))
        rows[which] = self._filled(rows[which], self.distribution.copula.scores(uniform))[:, 0]
        return rows

    @cached_property
    def _spread_scores(self) -> Array:
        """Sobol' points, moved to the middles of their cells."""
        count = len(self.distribution.owners)
        uniform = SobolSequence(max(count, 1), np.random.default_rng(0)).take(N_FILLINGS)
        middles = (np.floor(uniform[:, :count] * N_FILLINGS) + 0.5) / N_FILLINGS
        return self.distribution.copula.scores(middles)

    def _filled(self, rows: Array, others: Array) -> Array:
        """`others` are independent scores, (P or 1, fillings, latents)."""
        distribution, (_, count, L) = self.distribution, others.shape
        filled = np.empty((len(rows), count, rows.shape[1]))
        for part in blocks(len(rows), count * rows.shape[1] + L * L):
            own, is_gap = rows[part], np.isnan(rows[part])
            scores = self._scores(own)[:, None]
            unknown = others if len(others) == 1 else others[part]
            drawn = distribution.copula.partners(np.nan_to_num(scores), unknown, ~np.isnan(scores))
            drawn = distribution.rows(drawn.reshape(len(own) * count, L))
            filled[part] = np.where(
                is_gap[:, None], drawn.reshape(len(own), count, -1), own[:, None]
            )
        return filled

    def _scores(self, rows: Array) -> Array:
        """(P, latents), with NaN for a gap."""
        distribution, columns = self.distribution, [np.empty((len(rows), 0))]
        for marginal, span in zip(distribution.marginals, distribution.encoding.spans, strict=True):
            if marginal.latents:
                scores = ndtri(marginal.uniform_of(np.nan_to_num(rows[:, span])))
                columns.append(np.where(np.isnan(rows[:, [span.start]]), np.nan, scores))
        return np.hstack(columns)


def imputer_of(posterior: Posterior) -> Imputer:
    if (sample := posterior.training_sample) is None:
        raise ValueError(
            "X has a missing value (NaN), and this model keeps no sample of rows to tell what it "
            "might have been. Fill or drop such rows first."
        )
    return _imputers.get(sample, None, lambda: Imputer.of(sample, posterior.encoding))


def imputer_for(table: Array, encoding: Encoding) -> Imputer:
    """From a table with gaps, by stochastic expectation maximisation. No column may be empty."""
    # Sorted, the rows' order cannot matter.
    table, rng = table[np.lexsort(table.T)], np.random.default_rng(0)
    rows = sample_of(table, _MOST_ROWS)
    completed = rows.copy()
    for span in encoding.spans:
        present, is_gap = (
            table[~np.isnan(table[:, span.start]), span],
            np.isnan(rows[:, span.start]),
        )
        completed[is_gap, span] = rng.choice(present, is_gap.sum())
    # A filled value is no evidence of dependence.
    n_rows = round(len(rows) * (1 - np.isnan(rows).mean(axis=0).max()))
    for _ in range(_ROUNDS):
        imputer = Imputer.of(replace(Background.of(completed), n_rows=n_rows), encoding)
        completed = imputer.completed(rows, rng)
    return imputer


def central(fillings: Array) -> Array:
    """(P, E): of each row's fillings, the one nearest to their mean."""
    gaps = fillings - fillings.mean(axis=1, keepdims=True)
    distances = (gaps**2 / np.maximum((gaps**2).mean(axis=1, keepdims=True), 1e-300)).sum(axis=2)
    return fillings[np.arange(len(fillings)), distances.argmin(axis=1)]
