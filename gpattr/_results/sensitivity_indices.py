"""One kind of sensitivity index, or the variance that the indices share out."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from gpattr._results.draws import Draws
from gpattr._results.result import PrintedTable
from gpattr._support.types import Array, Indices

_Self = TypeVar("_Self", bound="SensitivityIndices")


@dataclass(eq=False, repr=False)
class SensitivityIndices(Draws):
    """One member of a `Sensitivity`, with its posterior.

    The shapes below are for D inputs. `Sensitivity.pairs` has (D, D) in place of (D,), and
    `Sensitivity.variance` has one number. A model with several outputs adds a last axis to each.

    Attributes
    ----------
    kind : str
        The name of the member, such as "first_order".
    """

    kind: str
    _errors: Array  # (outputs, D)

    _NAME = "index"
    _DETAILS = "kind", "feature_names"

    @property
    def mean(self) -> Array:
        """(D,): the posterior mean, or `of_mean` for a model without a posterior."""
        return super().mean if self.has_posterior else self.of_mean

    @property
    def sampling_error(self) -> Array:
        """(D,): the standard error that sampling the inputs leaves in `mean`."""
        return self._outputs_last(self._arranged(self._errors))

    def _for_output(self: _Self, position: int) -> _Self:
        return replace(super()._for_output(position), _errors=self._errors[[position]])

    def _statistics(self, level: float) -> dict[str, Array]:
        return {"mean": self.mean} | super()._statistics(level)

    def _title(self, units: str) -> str:
        return f"{TITLES[self.kind]}: shares of the variance of {units}"


@dataclass(eq=False, repr=False)
class PairIndices(SensitivityIndices):
    _pairs: Indices

    def _arranged(self, values: Array) -> Array:
        D, (first, second) = len(self.feature_names), self._pairs.T
        matrices = np.full((*values.shape[:-1], D, D), np.nan)
        matrices[..., range(D), range(D)] = 0
        matrices[..., first, second] = matrices[..., second, first] = values
        return matrices

    def _keys(self) -> dict[str, Any]:
        names = np.array(self.feature_names, dtype=object)
        return {"feature": names[:, None], "other": names}

    def _table(self) -> PrintedTable:
        names = self.feature_names
        if not len(self._pairs):
            return PrintedTable(["pair"], [], "No pairs were chosen. Ask for them with pairs=")
        return _as_list(self, [f"{names[i]} and {names[j]}" for i, j in self._pairs])._table()


class OutputVariance(SensitivityIndices):
    def _arranged(self, values: Array) -> Array:
        return values[..., 0]

    def _keys(self) -> dict[str, Any]:
        return {}

    def _table(self) -> PrintedTable:
        table = _as_list(self, ["variance"])._table()
        header = ["", "mean", *table.header[2:-1]] if self.has_posterior else ["", "value"]
        return PrintedTable(
            header, [table.rows[0][: len(header)]], "The variance of the prediction"
        )


TITLES = {
    "first_order": "First-order indices",
    "total": "Total indices",
    "shapley": "Shapley effects",
    "pairs": "Second-order indices",
    "variance": "Variance",
}


def _as_list(own: SensitivityIndices, names: list[str]) -> SensitivityIndices:
    labels = replace(own._labels, feature_names=names)
    return SensitivityIndices(labels, own._of_mean, own._draws, own.kind, own._errors)
