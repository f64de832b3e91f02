"""The line under a result, which says what its reader must know about the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpattr._posterior import MixingMap, Posterior
from gpattr._posterior.diagnostics import (
    MOST_ROWS_FOR_DRAWS,
    Diagnostics,
    collinear_features,
    idle_features,
    sample_of,
)
from gpattr._results.text import printable, shorten
from gpattr._support.errors import Argument, Message

_NAMES_SHOWN = 6


@dataclass(frozen=True, eq=False)
class Notes:
    """One for each output, found when it is read. It pickles as a list, without the model."""

    posterior: Posterior
    names: list[str]
    groups: Sequence[Sequence[int]]
    follows_paths: bool = False

    def __getitem__(self, output: int) -> str:
        note, trials = self._on_fit(output), self.posterior.trials
        if trials and trials.is_stand_in:
            return Message(f"This explains {trials.origin}.", " " * bool(note), note)
        return note

    def _on_fit(self, output: int) -> str:
        diagnostics = self.posterior.diagnostics
        if diagnostics and diagnostics.for_output(output).found_nothing:
            return "Note: the fit found nothing but noise, so the model is flat."
        note = note_on(self.posterior, output, self.names, self.groups)
        features = self.posterior.encoding.features
        warped = [j for j, feature in enumerate(features) if any(map(str, feature.warps))]
        if not (self.follows_paths and warped):
            return note
        bent = (
            f" model transforms {feature_list(warped, self.names)}, and the path from the baseline "
            "is straight after that transform."
        )
        return Message(note, f" The{bent}") if note else f"Note: the{bent}"

    def for_output(self, output: int) -> "Notes":
        return replace(self, posterior=self.posterior.for_output(output))

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return list, ([self[output] for output in range(len(self.posterior.outputs))],)


def note_on(
    posterior: Posterior, output: int, names: list[str], groups: Sequence[Sequence[int]] = ()
) -> str:
    """One line, or none. `groups` are the features that are reported as one."""
    diagnostics = posterior.diagnostics or _diagnostics_from_centres(posterior, output)
    is_grouped = any(set(diagnostics.collinear) <= set(members) for members in groups)
    collinear = () if is_grouped else diagnostics.collinear
    findings = []
    if diagnostics.idle:
        findings.append(f"the fit switched off {feature_list(diagnostics.idle, names)}")
    if collinear:
        findings.append(f"{feature_list(collinear, names)} are nearly collinear")
    if not findings:
        return ""
    found, as_one = f"Note: {', and '.join(findings)}", Message("as one with ", Argument("groups="))
    if diagnostics.has_draws:
        return Message(found, ", so the data cannot tell them apart. Report them ", as_one, ".")
    remedy = ["Fit with ", Argument("the default GaussianProcess()")]
    if diagnostics.is_large:
        remedy.append(" on a sample of the rows")
    if collinear:
        remedy += [", or report the collinear ones ", as_one]
    return Message(found, ", so error bars may be too narrow. ", *remedy, ".")


def feature_list(features: Sequence[int], names: list[str]) -> str:
    """Such as "'a', 'b' and 3 more"."""
    shown = [f"'{shorten(printable(names[j]), 40)}'" for j in features[:_NAMES_SHOWN]]
    if len(features) > _NAMES_SHOWN:
        shown.append(f"{len(features) - _NAMES_SHOWN:,} more")
    *others, last = shown
    return f"{', '.join(others)} and {last}" if others else last


def _diagnostics_from_centres(posterior: Posterior, output: int) -> Diagnostics:
    """For a model from elsewhere, whose centres stand in for its training rows."""
    component, *others = posterior.outputs[output].components
    basis, owners = component.basis, posterior.encoding.owners
    if component.prior is None or isinstance(component.inputs, MixingMap):
        return Diagnostics()
    if component.inputs is not None:
        sources = [np.unique(owners[row != 0]) for row in component.inputs.matrix]
        # An input that mixes features, as after PCA, says nothing of any one of them.
        mixed = {feature for found in sources if len(found) > 1 for feature in found}
        owners = np.array([f[0] if len(f) == 1 and f[0] not in mixed else -1 for f in sources])
    rows = sample_of(basis.centres)
    idle: tuple[int, ...] = ()
    if not others:
        noise = component.observation.noise
        variance = component.latent.predict(rows[:256]).var() + (noise.variance if noise else 0)
        idle = idle_features(component.prior, rows, owners, np.sqrt(variance), noise)
    collinear = collinear_features(rows, owners)
    return Diagnostics(idle, collinear, bool(others), basis.size > MOST_ROWS_FOR_DRAWS)
