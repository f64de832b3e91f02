"""A Gaussian copula: standard normal scores, of which some are correlated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from gpattr._inputs.distributions.marginals import Marginal
from gpattr._support.types import Array, Indices

#: A score is tied if its cells hide more than this share of its variance.
_HIDDEN_VARIANCE = 0.01
#: Rounds of the Gibbs sampler that moves tied scores within their cells.
_SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Copula:
    """Arrays of scores end in an axis of L latents. A mask says which of them are known."""

    latents: list[Marginal]
    #: The d latents that are correlated with another.
    dependent: Indices
    correlation: Array  # (d, d), positive definite

    @classmethod
    def of(cls, latents: list[Marginal], correlation: Array, floor: float = 1e-7) -> "Copula":
        """`correlation` is (L, L). Its eigenvalues are raised to `floor`."""
        dependent = np.flatnonzero(np.count_nonzero(correlation, axis=1) > 1)
        values, vectors = np.linalg.eigh(correlation[np.ix_(dependent, dependent)])
        covariance = (vectors * np.maximum(values, floor)) @ vectors.T
        stds = np.sqrt(covariance.diagonal())
        return cls(latents, dependent, covariance / np.outer(stds, stds))

    @cached_property
    def root(self) -> np.ndarray:
        """The dependent scores are this times independent ones."""
        return np.linalg.cholesky(self.correlation)

    @cached_property
    def is_tied(self) -> np.ndarray:
        """(d,): whether a value, such as a level, stands for a wide range of scores."""
        latents = (self.latents[j] for j in self.dependent)
        hidden = [1 - latent.masses @ latent.scores**2 for latent in latents]
        return np.array(hidden) > _HIDDEN_VARIANCE

    def scores(self, uniform: Array) -> Array:
        """From independent uniform numbers."""
        scores = ndtri(np.clip(uniform, 1e-12, 1 - 1e-12))
        scores[..., self.dependent] = scores[..., self.dependent] @ self.root.T
        return scores

    def precision(self, masks: np.ndarray) -> Array:
        """(..., d, d): that of the known dependent scores, with zeros for the others."""
        return _inverse_within(self.correlation, masks[..., self.dependent])

    def partners(self, scores: Array, others: Array, masks: np.ndarray) -> Array:
        """Draws that share the known scores, and are otherwise independent of `scores`.

        `others` are independent draws, which Matheron's update conditions.
        """
        partners, own = np.where(masks, scores, others), self.dependent
        moves = _apply(self.precision(masks), scores[..., own] - others[..., own])
        conditioned = others[..., own] + moves @ self.correlation
        partners[..., own] = np.where(masks[..., own], scores[..., own], conditioned)
        return partners

    def shifts(self, scores: Array, masks: np.ndarray, rng: np.random.Generator) -> Array:
        """Changes that draw the known scores again but keep their values. The others follow."""
        own, tied = self.dependent, np.flatnonzero(self.is_tied)
        low, high = np.stack([self._cell(own[j], scores[..., own[j]]) for j in tied], axis=-1)
        precision, is_free = self.precision(masks), masks[..., own[tied]]
        among_tied = precision[..., tied[:, None], tied]
        # Steps along the axes suit narrow cells, and those along the covariance high correlations.
        axes = np.eye(len(tied)) * is_free[..., None]
        directions = np.concatenate([axes, _inverse_within(among_tied, is_free)], axis=-2)
        slopes = _apply(precision[..., tied, :], scores[..., own])
        steps = np.zeros(slopes.shape)
        for direction in list(np.moveaxis(directions, -2, 0)) * _SWEEPS:
            pull = _apply(among_tied, direction)
            curvature = np.maximum((direction * pull).sum(axis=-1), 1e-300)
            peak = -(direction * slopes + pull * steps).sum(axis=-1) / curvature
            # One number for all of a point's masks makes their differences far less noisy.
            uniform = rng.random(scores.shape[:-1])
            lengths = _step_length(direction, low - steps, high - steps, peak, curvature, uniform)
            steps += lengths[..., None] * direction
        shifts = np.zeros((*steps.shape[:-1], scores.shape[-1]))
        followed = _apply(precision[..., tied], steps) @ self.correlation
        # The known scores get their own steps, since rounding could move one out of its cell.
        shifts[..., own] = np.where(masks[..., own], 0, followed)
        shifts[..., own[tied]] += steps
        return shifts

    def _cell(self, latent: int, scores: Array) -> Array:
        """How far each score lies from the two ends of its cell, (2, ...)."""
        marginal = self.latents[latent]
        cells = marginal.cells_of(ndtr(scores))
        return ndtri(marginal.edges[[cells, cells + 1]]) - scores


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _inverse_within(matrices: Array, masks: np.ndarray) -> Array:
    """The inverse of the rows and columns that each mask keeps, with zeros elsewhere."""
    kept = masks[..., :, None] & masks[..., None, :]
    return kept * np.linalg.inv(np.where(kept, matrices, np.eye(masks.shape[-1])))


def _step_length(
    direction: Array, low: Array, high: Array, peak: Array, curvature: Array, uniform: Array
) -> Array:
    """A normal t with this peak and curvature, given that t · direction is from low to high."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ends = np.array([low, high]) / direction
    shortest, longest = np.fmax.reduce(ends.min(axis=0), -1), np.fmin.reduce(ends.max(axis=0), -1)
    root = np.sqrt(curvature)
    first, last = ndtr((shortest - peak) * root), ndtr((longest - peak) * root)
    lengths = peak + ndtri(first + (last - first) * uniform) / root
    lengths = np.clip(lengths, shortest, longest)
    return np.where(np.isfinite(lengths), lengths, 0)
