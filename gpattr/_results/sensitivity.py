"""Each input's share of the prediction's variance."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpattr._inputs.distributions.reading import Assumptions
from gpattr._results.assumptions import assumption_line, caveats, input_of
from gpattr._results.draws import interval_of_draws
from gpattr._results.labels import Labels, named_units
from gpattr._results.notes import feature_list
from gpattr._results.result import PrintedTable, Result
from gpattr._results.rounding import interval_cells
from gpattr._results.sensitivity_indices import OutputVariance, PairIndices, SensitivityIndices
from gpattr._results.text import split_largest
from gpattr._support.errors import Message
from gpattr._support.types import Array, Indices

_KINDS = "first_order", "total", "shapley"
HEADINGS = {"first_order": "first order", "total": "total", "shapley": "Shapley effect"}
_PRINTED_FEATURES = 20
#: A pair with less of the variance than this is not worth a line.
_NOTABLE_PAIR = 0.01


@dataclass(eq=False, repr=False)
class Sensitivity(Result):
    """How the variance of the prediction divides among D inputs, with a posterior for each share.

    Its members are `SensitivityIndices`. `to_frame` and `interval` have a row for each of their
    entries: the first-order indices, the totals, the Shapley effects, the pairs and the variance.
    """

    _labels: Labels
    #: Their last axis has those rows. `_draws` is (outputs, S, rows).
    _of_mean: Array
    _draws: Array
    _errors: Array
    _pairs: Indices
    _assumptions: Assumptions

    _DETAILS = "feature_names", "inputs", "dependent", "assumptions"

    @property
    def feature_names(self) -> list[str]:
        """The inputs: any groups, then the other features."""
        return list(self._labels.feature_names)

    @property
    def has_posterior(self) -> bool:
        """If False the model has means only, and so have the indices."""
        return self._labels.why_no_variance is None

    @property
    def first_order(self) -> SensitivityIndices:
        """The share of the variance that would go if this input alone were known."""
        return self._member("first_order")

    @property
    def total(self) -> SensitivityIndices:
        """The share that would remain if every other input were known."""
        return self._member("total")

    @property
    def shapley(self) -> SensitivityIndices:
        """Shapley effects. They sum to 1, also for inputs that are dependent."""
        return self._member("shapley")

    @property
    def pairs(self) -> SensitivityIndices:
        """Second-order indices, (D, D).

        Each is what knowing both inputs explains beyond their first-order indices, so it can be
        negative for dependent inputs. The diagonal is 0, and a pair that was not chosen is NaN.
        """
        return PairIndices(*self._part("pairs", 3 * len(self.feature_names), -1), self._pairs)

    @property
    def variance(self) -> SensitivityIndices:
        """The variance of the function over the inputs. It leaves out the observations' noise."""
        return OutputVariance(*self._part("variance", -1, None))

    @property
    def inputs(self) -> list[str]:
        """For each input, the distribution that was assumed."""
        return [input_of(self._assumptions, members) for members in self._labels.grouping.members]

    @property
    def dependent(self) -> list[list[str]]:
        """The sets of features that vary together. It is empty if all are independent."""
        return [[self._assumptions.names[j] for j in own] for own in self._assumptions.dependent]

    @property
    def assumptions(self) -> str:
        """Where the inputs' distribution comes from, in a sentence or two."""
        return assumption_line(self._assumptions)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central posterior intervals, for the rows of `to_frame`."""
        self.total._require_posterior()
        return interval_of_draws(self._outputs_last(self._draws), level)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The result as lists, numbers and text, ready for JSON, with a dict for each member."""
        whole, rows = super().to_dict(level), self._statistics(level)
        plain = {
            kind: getattr(self, kind).to_dict(level) for kind in (*_KINDS, "pairs", "variance")
        }
        return {name: value for name, value in whole.items() if name not in rows} | plain

    def _member(self, kind: str) -> SensitivityIndices:
        start = _KINDS.index(kind) * len(self.feature_names)
        return SensitivityIndices(*self._part(kind, start, start + len(self.feature_names)))

    def _part(
        self, kind: str, start: int, stop: int | None
    ) -> tuple[Labels, Array, Array, str, Array]:
        arrays = self._of_mean, self._draws, self._errors
        of_mean, draws, errors = (values[..., start:stop] for values in arrays)
        return self._labels, of_mean, draws, kind, errors

    def _for_output(self, position: int) -> "Sensitivity":
        own = slice(position, position + 1)
        return replace(
            self,
            _labels=self._labels.for_output(position),
            _of_mean=self._of_mean[own],
            _draws=self._draws[own],
            _errors=self._errors[own],
        )

    def _keys(self) -> dict[str, Any]:
        names, (first, second) = np.array(self.feature_names, dtype=object), self._pairs.T
        kinds = np.array([*_KINDS, "pairs", "variance"], dtype=object)
        return {
            "kind": kinds.repeat([len(names)] * 3 + [len(first), 1]),
            "feature": np.r_[np.tile(names, 3), names[first], [None]],
            "other": np.r_[[None] * 3 * len(names), names[second], [None]],
        }

    def _statistics(self, level: float) -> dict[str, Array]:
        rows = SensitivityIndices(*self._part("total", 0, None))._statistics(level)
        rows.pop("prob_first", None)
        return rows

    def _origin(self) -> str:
        return self.assumptions

    def _table(self) -> PrintedTable:
        D, names, rows = len(self.feature_names), self.feature_names, self._statistics(0.95)

        def cells_of(part: slice) -> list[str]:
            columns = (rows[key][part] if key in rows else None for key in ("mean", "low", "high"))
            return interval_cells(*columns)

        cells, (variance,) = cells_of(slice(-1)), cells_of(slice(-1, None))
        kinds = leading_kinds(self)
        starts = [_KINDS.index(kind) * D for kind in kinds]
        top, rest = split_largest(ranking_of(self).mean, _PRINTED_FEATURES)
        header = ["feature", *(HEADINGS[kind] for kind in kinds)]
        lines = [[names[i], *(cells[start + i] for start in starts)] for i in top]
        if self._assumptions.given:
            header, inputs = [*header, "input"], self.inputs
            lines = [[*line, inputs[i]] for line, i in zip(lines, top, strict=True)]
        if len(rest):
            lines.append([f"{len(rest)} smaller features"])

        caption = f"Shares of the variance of {named_units(self.units, self.output_names)}"
        caption += f", which is {variance}"
        caption += ": means and 95% intervals" if self.has_posterior else ": values only"
        notes = caveats(self._assumptions)
        pairs = rows["mean"][3 * D : -1]
        if not self.dependent and pairs.max(initial=0) >= _NOTABLE_PAIR:
            pair = feature_list(self._pairs[pairs.argmax()].tolist(), names)
            notes.insert(0, f"The strongest pair is {pair}: {cells[3 * D + int(pairs.argmax())]}.")
        spaced = [part for note in (*notes, self._labels.notes[0]) if note for part in (" ", note)]
        return PrintedTable(header, lines, caption, Message(*spaced[1:]))


def leading_kinds(result: Sensitivity) -> tuple[str, ...]:
    """Dependent inputs put Shapley effects first, since only those still sum to 1."""
    return ("shapley", *_KINDS[:2]) if result.dependent else _KINDS


def ranking_of(result: Sensitivity) -> SensitivityIndices:
    return result.shapley if result.dependent else result.total
