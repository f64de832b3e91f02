"""The distribution of whole rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtr

from gpattr._inputs.distributions.copula import Copula
from gpattr._inputs.distributions.marginals import Marginal
from gpattr._posterior import Encoding
from gpattr._support.types import Array, Indices

#: The most features that may vary. Work and memory grow with their square.
MOST_INPUTS = 200


@dataclass(frozen=True, eq=False)
class InputDistribution:
    encoding: Encoding
    #: One for each feature.
    marginals: list[Marginal]
    #: (D, D), between the normal scores of the features' first latents.
    correlation: Array

    @cached_property
    def owners(self) -> Indices:
        """For each latent, the position of its feature."""
        counts = [len(marginal.latents) for marginal in self.marginals]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def copula(self) -> Copula:
        features, firsts = np.unique(self.owners, return_index=True)
        correlation = np.eye(len(self.owners))
        correlation[np.ix_(firsts, firsts)] = self.correlation[np.ix_(features, features)]
        return Copula.of([own for each in self.marginals for own in each.latents], correlation)

    @property
    def dependent_sets(self) -> list[list[int]]:
        """The positions of the features that vary together, set by set."""
        features = np.unique(self.owners)
        return [
            features[own].tolist()
            for own in linked_sets(self.correlation[np.ix_(features, features)] != 0)
        ]

    def rows(self, scores: Array) -> Array:
        """(P, E) encoded rows, from (P, latents) scores of the copula."""
        rows, uniform = np.empty((len(scores), self.encoding.width)), ndtr(scores)
        for position, span in enumerate(self.encoding.spans):
            rows[:, span] = self.marginals[position].at(uniform[:, self.owners == position])
        return rows


def linked_sets(links: np.ndarray) -> list[Indices]:
    """The connected sets of two or more, for a square matrix of links."""
    count, labels = connected_components(links, directed=False)
    return [own for k in range(count) if len(own := np.flatnonzero(labels == k)) > 1]


class SobolSequence:
    """Scrambled Sobol' points. The first call, and the total so far, should be a power of 2."""

    def __init__(self, dimension: int, rng: np.random.Generator) -> None:
        from scipy.stats import qmc  # It would nearly double the time of `import gpattr`.

        self._engine = qmc.Sobol(dimension, seed=int(rng.integers(2**63)))

    def take(self, count: int) -> Array:
        return self._engine.random(count)
