"""A row with gaps as several equally likely rows, whose answers are then joined into one."""

from typing import NamedTuple

import numpy as np

from gpattr._inputs.gaps import N_FILLINGS, imputer_of
from gpattr._posterior import Moments, Posterior
from gpattr._rules import Batch
from gpattr._support.types import Array, Indices


class Filled(NamedTuple):
    """A batch in which each row with gaps is replaced by its fillings."""

    batch: Batch
    #: For each row of the original: how many it has become.
    counts: Indices

    @classmethod
    def of(cls, posterior: Posterior, batch: Batch, count: int = N_FILLINGS) -> "Filled | None":
        """None if there are no gaps. The first 2ⁿ fillings of a row are evenly spread too."""
        if not (posterior.takes_gaps and np.isnan(batch.points).any()):
            return None
        has_gap = np.isnan(batch.points).any(axis=1)
        counts = np.where(has_gap, count, 1)
        filled = batch[np.repeat(np.arange(len(batch)), counts)]
        fillings = imputer_of(posterior).fillings(batch.points[has_gap])[:, :count]
        filled.points[has_gap.repeat(counts)] = fillings.reshape(-1, fillings.shape[2])
        return cls(filled, counts)

    @property
    def starts(self) -> Indices:
        return np.cumsum(self.counts) - self.counts

    def mean(self, values: Array) -> Array:
        """Over each row's fillings, which lie along the first axis."""
        return (np.add.reduceat(values, self.starts).T / self.counts).T

    def moments(self, found: Moments) -> Moments:
        """The doubt about the gaps joins that about the function."""
        mean = self.mean(found.mean)
        if found.spread is None:
            return Moments(mean, None)
        gaps = found.mean - mean.repeat(self.counts, axis=0)
        between = gaps**2 if found.spread.ndim == 2 else gaps[:, :, None] * gaps[:, None]
        return Moments(mean, self.mean(found.spread + between))

    def covariance(self, joint: Array, own: Array) -> Array:
        """From the fillings' (Q, G, Q, G) and each row's own (P, G, G). Gaps are independent."""
        rows = np.arange(len(self.counts))
        contracted = self.mean(self.mean(joint).transpose(2, 3, 0, 1))
        contracted[rows, :, rows] = own
        return contracted

    def one_for_each_draw(self, answers: Array) -> Array:
        """(Q, G, 1 + S) -> (P, G, 1 + S). The mean function, which comes first, averages them."""
        rows = (
            self.starts[:, None]
            + (np.arange(answers.shape[2]) + self.starts[:, None]) % self.counts[:, None]
        )
        chosen = np.take_along_axis(answers, rows[:, None], axis=0)
        chosen[..., 0] = self.mean(answers[..., 0])
        return chosen


def predict_with_gaps(posterior: Posterior, output: int, points: Array) -> Array:
    """In NumPy."""
    filled, mixture = (
        Filled.of(posterior, Batch(points, points[None, :1])),
        posterior.outputs[output],
    )
    return filled.mean(mixture.predict(filled.batch.points)) if filled else mixture.predict(points)
