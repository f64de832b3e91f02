"""The attributions of a cohort."""

from dataclasses import dataclass

from gpattr._results.attributions import attribution_rows
from gpattr._results.estimates import Estimates
from gpattr._results.result import PrintedTable
from gpattr._results.text import count
from gpattr._support.types import Array


@dataclass(eq=False, repr=False)
class Average(Estimates):
    """The posterior of a weighted sum of points' attributions, for D features or groups.

    `mean` is (D,), and its variance includes the covariance between the points. Several outputs
    add a last axis to each array.

    Attributes
    ----------
    n_points : int
        The rows of X.
    is_exact : bool
        If False, `std` is an estimate, and within 10%. `mean` is always exact.
    """

    n_points: int
    is_exact: bool
    _weights_sum_to_one: bool

    _DETAILS = "feature_names", "n_points", "is_exact", "base_value", "prediction"

    @property
    def feature_names(self) -> list[str]:
        """The names of the entries of `mean`."""
        return list(self._labels.feature_names)

    @property
    def prediction(self) -> Array:
        """The same weighted sum of the points' predictions: `base_value` plus the sum of `mean`."""
        return self.base_value + self.mean.sum(axis=0)

    def _table(self) -> PrintedTable:
        kind = "averaged" if self._weights_sum_to_one else "summed with weights"
        title = f"{self._labels.title} {kind} over {count(self.n_points, 'row')}"
        std = None if self.uncertainty == "none" else self.std[None]
        labels = [[name] for name in self.feature_names]
        rows = attribution_rows(labels, self.mean[None], std, [self.base_value], [self.prediction])
        table = self._printed(["feature", "attribution"], rows, title)
        return table if self.is_exact else table._replace(caption=f"{table.caption} (to 10%)")
