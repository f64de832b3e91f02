"""What a result says about its model and its question. A pickle of it holds no part of either."""

from dataclasses import dataclass, replace

from gpattr._inputs.baselines import Baseline
from gpattr._inputs.groups import Grouping
from gpattr._posterior import Posterior
from gpattr._results.notes import Notes
from gpattr._rules import Rule
from gpattr._support.types import Array


@dataclass(frozen=True, eq=False)
class Labels:
    method: str
    title: str
    units: str
    measured_from: str
    input_names: list[str]
    #: The names of the result's columns.
    feature_names: list[str]
    grouping: Grouping
    #: For each of `input_names`.
    is_category: list[bool]
    why_no_variance: str | None
    output_shape: tuple[int, ...]
    output_names: tuple[str, ...] | None
    #: For each output: the shares of its mixture, and the line under its table.
    shares: list[Array]
    notes: Notes | list[str]

    @classmethod
    def of(cls, posterior: Posterior, rule: Rule, baseline: Baseline, names: list[str]) -> "Labels":
        return cls(
            rule.method,
            rule.title,
            posterior.link.units,
            baseline.description,
            names,
            rule.column_names(names),
            rule.grouping,
            [feature.levels is not None for feature in posterior.encoding.features],
            rule.why_no_variance(*posterior.components),
            posterior.output_shape,
            posterior.output_names,
            [mixture.shares for mixture in posterior.outputs],
            Notes(posterior, names, rule.grouping.members),
        )

    def for_output(self, output: int) -> "Labels":
        own = slice(output, output + 1)
        names = self.output_names and self.output_names[own]
        notes = self.notes[own] if isinstance(self.notes, list) else self.notes.for_output(output)
        return replace(
            self, output_shape=(), output_names=names, shares=self.shares[own], notes=notes
        )
