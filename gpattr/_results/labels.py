"""What a result says about its model and its question. A pickle of it holds no part of either."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpattr._inputs.baselines import Baseline
from gpattr._inputs.groups import Grouping
from gpattr._posterior import Posterior, Sigmoid
from gpattr._results.notes import Notes
from gpattr._results.text import printable, shorten
from gpattr._rules import METHODS, Rule
from gpattr._support.types import Array


@dataclass(frozen=True, eq=False)
class Labels:
    method: str
    title: str
    units: str
    measured_from: str | None
    input_names: list[str]
    #: The names of the result's columns.
    feature_names: list[str]
    grouping: Grouping
    #: For each of `input_names`.
    is_category: list[bool]
    why_no_variance: str | None
    multi_output: bool
    output_names: tuple[str, ...] | None
    #: For each output: the shares of its mixture, and the line under its table.
    shares: list[Array]
    notes: Notes | list[str]
    #: For each output, the least and the most that its prediction can be.
    limits: list[tuple[float, float]]
    takes_gaps: bool
    #: For a summary of rows, how many of them lie far outside the model's data.
    n_outside: int = 0

    @classmethod
    def of(cls, posterior: Posterior, rule: Rule, baseline: Baseline, names: list[str]) -> "Labels":
        return cls(
            method=rule.method,
            title=rule.title,
            units=posterior.link.units,
            measured_from=baseline.description if rule.has_baseline else None,
            input_names=names,
            feature_names=rule.column_names(names),
            grouping=rule.grouping,
            is_category=[feature.levels is not None for feature in posterior.encoding.features],
            why_no_variance=rule.why_no_variance(*posterior.components),
            multi_output=posterior.multi_output,
            output_names=posterior.output_names,
            shares=[mixture.shares for mixture in posterior.outputs],
            notes=Notes(posterior, names, rule.grouping.members, rule.follows_paths),
            limits=[
                getattr(own.components[0].observation.link, "limits", (-np.inf, np.inf))
                for own in posterior.outputs
            ],
            takes_gaps=posterior.takes_gaps,
        )

    def for_output(self, output: int) -> "Labels":
        own = slice(output, output + 1)
        names = self.output_names and self.output_names[own]
        notes = self.notes[own] if isinstance(self.notes, list) else self.notes.for_output(output)
        return replace(
            self,
            multi_output=False,
            output_names=names,
            shares=self.shares[own],
            notes=notes,
            limits=self.limits[own],
        )


def named_units(units: str, names: Sequence[str] | None, output: int = 0) -> str:
    """Such as "log(mpg)" for "log(y)", or "probability of setosa" for "probability"."""
    if not names:
        return units
    name = shorten(printable(names[output]), 40)
    named, count = re.subn(r"\by\b", lambda _: name, units)
    return named if count else f"{units} of {name}"


def output_titles(posterior: Posterior) -> list[str]:
    """What each output predicts, in the target's own units or as a probability."""
    link, names = posterior.link, posterior.output_names
    units = "y" if link.is_regression else link.units
    units = "probability" if isinstance(link, Sigmoid) else units
    if not names and posterior.multi_output:
        names = tuple(f"output {k}" for k in range(len(posterior.outputs)))
    return [named_units(units, names, k) for k in range(len(posterior.outputs))]


def against(measured_from: str | None) -> str:
    return f"Measured against {measured_from}"


def method_title(method: str) -> str:
    return METHODS[method].title
