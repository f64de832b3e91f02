"""Means with their spreads, and those of a mixture."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpattr._support.errors import RoundingWarning, warn
from gpattr._support.types import Array, Uncertainty

#: A variance below this share of its data term is mostly that term's rounding. As in gpattr.h.
_LEAST_VARIANCE = 1e-13


class Moments(NamedTuple):
    mean: Array  # (..., G)
    #: None, variances (..., G) or covariances (..., G, G).
    spread: Array | None

    @classmethod
    def empty(
        cls, shape: tuple[int, ...], uncertainty: Uncertainty, mean: Array | None = None
    ) -> "Moments":
        """`mean` is used for the means if it is C-ordered."""
        if mean is None or not mean.flags.carray:
            mean = np.empty(shape)
        spread_shape = shape if uncertainty == "variance" else (*shape, shape[-1])
        return cls(mean, None if uncertainty == "none" else np.empty(spread_shape))

    @property
    def variances(self) -> Array:
        """A writable view (..., G) into the spread."""
        assert self.spread is not None
        is_diagonal = self.spread.ndim == self.mean.ndim
        return self.spread if is_diagonal else np.einsum("...ii->...i", self.spread)


def mixture_moments(shares: Array, components: Iterable[Moments]) -> Moments:
    """The mean of the spreads plus the spread of the means, in the first component's arrays."""
    pairs = zip(shares.tolist(), components, strict=True)
    seen, (mean, spread) = next(pairs)
    # A running mean keeps memory flat and avoids the cancellation of E[m²] - E[m]².
    for share, component in pairs:
        seen += share
        weight, gap = share and share / seen, component.mean - mean
        mean += weight * gap
        if spread is not None and component.spread is not None:
            added = gap * gap if spread.ndim == gap.ndim else gap[..., None] * gap[..., None, :]
            added *= 1 - weight
            added += component.spread
            added *= weight
            spread *= 1 - weight
            spread += added
    return Moments(mean, spread)


def check_rounding(variances: Array, data_term: Array) -> None:
    """Warn if the data's negative term has all but cancelled the prior."""
    # Far below zero there was no prior, and the data term is the rounding of a 0 in A.
    if ((variances < -_LEAST_VARIANCE * data_term) & (variances > data_term / 2)).any():
        warn_of_rounding()


def warn_of_rounding() -> None:
    warn(
        "Some error bars are too small to compute: the data has shrunk them more than three "
        "million times, so rounding decides their digits and may make them 0. Read them as "
        "practically zero, or fit the model with more noise.",
        RoundingWarning,
    )
