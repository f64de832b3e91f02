"""A few numbers with their posterior, which do not belong to single points."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from gpattr._posterior import Moments, mixture_moments
from gpattr._results.gaussians import GaussianResult, Summary
from gpattr._results.labels import Labels
from gpattr._support.types import Array, Uncertainty

_Self = TypeVar("_Self", bound="Estimates")


@dataclass(eq=False, repr=False)
class Estimates(GaussianResult):
    _labels: Labels
    #: For each output, the means and variances (C, ...) under each of its components.
    _parts: list[Moments]
    _base_values: Array  # (outputs,)

    @property
    def uncertainty(self) -> Uncertainty:
        """What was computed beside the means: "none" or "variance"."""
        return "none" if self._parts[0].spread is None else "variance"

    @property
    def mean(self) -> Array:
        """The posterior means."""
        pairs = zip(self._labels.shares, self._parts, strict=True)
        return self._outputs_last([np.tensordot(shares, part.mean, 1) for shares, part in pairs])

    @property
    def variance(self) -> Array:
        """The posterior variances, in the shape of `mean`."""

        def mixed(shares: Array, mean: Array, std: Array) -> Array:
            return mixture_moments(shares, map(Moments, mean.copy(), std**2)).variances

        return self._summary(mixed)

    @property
    def base_value(self) -> Array:
        """The prediction at the baseline, or its average over the background."""
        return self._outputs_last(self._base_values)

    def _for_output(self: _Self, position: int) -> _Self:
        return replace(
            self,
            _labels=self._labels.for_output(position),
            _parts=[self._parts[position]],
            _base_values=self._base_values[[position]],
        )

    def _summary(self, of: Summary) -> Array:
        self._require("variance")
        pairs = zip(self._labels.shares, self._parts, strict=True)
        return self._outputs_last(
            [of(shares, own.mean, np.sqrt(own.variances)) for shares, own in pairs]
        )
