"""Results whose posterior is a Gaussian, or a mixture of Gaussians, for each number."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from gpattr._results import distribution
from gpattr._results.labels import named_units
from gpattr._results.result import PrintedTable, Result
from gpattr._support.checks import probability
from gpattr._support.errors import UncertaintyUnavailableError
from gpattr._support.types import Array, Uncertainty

#: A function of a mixture's shares (C,), and its components' means and stds (C, ...).
Summary: TypeAlias = Callable[[Array, Array, Array], Array]


class GaussianResult(Result):
    if TYPE_CHECKING:

        @property
        def mean(self) -> Array: ...

    @property
    @abstractmethod
    def uncertainty(self) -> Uncertainty: ...

    @property
    @abstractmethod
    def variance(self) -> Array: ...

    @property
    def std(self) -> Array:
        """The posterior standard deviations, in the shape of `mean`."""
        return np.sqrt(self.variance)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central posterior intervals, each in the shape of `mean`."""
        end = partial(distribution.interval_end, tail=(1 - probability(level, "level")) / 2)
        return self._summary(partial(end, sign=-1)), self._summary(partial(end, sign=1))

    def prob_positive(self) -> Array:
        """The posterior probability that each entry of `mean` is above zero."""
        return self._summary(partial(distribution.probability_above, threshold=0.0))

    @abstractmethod
    def _summary(self, of: Summary) -> Array:
        """In the shape of `mean`."""

    def _require(self, uncertainty: Uncertainty) -> None:
        if self.uncertainty not in (uncertainty, "covariance"):
            not_asked = f"it was not computed. Explain with uncertainty={uncertainty!r}"
            reason = self._labels.why_no_variance or not_asked
            raise UncertaintyUnavailableError(f"There is no {uncertainty}: {reason}.")

    def _statistics(self, level: float) -> dict[str, Array]:
        if self.uncertainty == "none":
            probability(level, "level")
            return {"mean": self.mean}
        low, high = self.interval(level)
        return {"mean": self.mean, "std": self.std, "low": low, "high": high}

    @property
    def _std_or_none(self) -> Array | None:
        return None if self.uncertainty == "none" else self.std

    def _printed(
        self, header: list[str], rows: list[list[str]], title: str, units: str = "units of {}"
    ) -> PrintedTable:
        """The table of one output, with a caption that says what its cells are."""
        caption = f"{title}, in {units.format(named_units(self.units, self.output_names))}"
        if self.uncertainty == "none":
            return PrintedTable(header, rows, f"{caption}: means only")
        return PrintedTable(header, rows, f"{caption}: mean ± std", self._labels.notes[0])
