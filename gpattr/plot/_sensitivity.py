"""The plot of sensitivity indices."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from gpattr._results.sensitivity import HEADINGS, Sensitivity, leading_kinds, ranking_of
from gpattr._support.checks import positive_int, probability
from gpattr.plot import _axes
from gpattr.plot._selection import one_output
from gpattr.plot._text import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES = {
    "first_order": (_axes.SIZE, "alone"),
    "total": (_axes.LOWERS, "with its interactions"),
    "shapley": ("#E69F00", "its fair share"),
}


def sensitivity(
    result: Sensitivity,
    *,
    output: int | str = 0,
    max_features: int = 10,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw each input's first-order and total index, with their posterior intervals.

    If inputs are dependent, their Shapley effects come first.

    Parameters
    ----------
    result : Sensitivity
        From `Explainer.sensitivity`.
    max_features : int
        The most inputs. The largest are kept.
    output, level, ax
        As in `bar`.
    """
    result, units = one_output(result, output, Sensitivity, "explainer.sensitivity()")
    level, most = probability(level, "level"), positive_int(max_features, "max_features")
    top = np.argsort(-ranking_of(result).mean, kind="stable")[:most]
    kinds, names = leading_kinds(result)[: 3 if result.dependent else 2], result.feature_names
    ax = _axes.prepare(ax, height=2.0 + 0.17 * len(top) * (len(kinds) + 0.5))
    ax, height = _axes.prepare_rows(ax, [label(names[i]) for i in top]), 0.8 / len(kinds)
    for position, kind in enumerate(kinds):
        own, (colour, gloss) = getattr(result, kind), _STYLES[kind]
        rows = np.arange(len(top)) + (position + 0.5) * height - 0.4
        gloss = "what only it explains" if kind == "total" and result.dependent else gloss
        ax.barh(rows, own.mean[top], height, color=colour, label=f"{HEADINGS[kind]}: {gloss}")
        if result.has_posterior:
            _axes.draw_intervals(ax, rows, *(end[top] for end in own.interval(level)))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    ax.set_xlim(left=0)
    note = _axes.interval_note(level) if result.has_posterior else ""
    if len(top) < len(names):
        note += f" ({len(top)} of {len(names)} inputs)"
    assumed = textwrap.fill(result.assumptions, 80)
    _axes.describe(ax, x=f"Share of the variance of {units}{note}\n{assumed}")
    ax.xaxis.label.set_fontsize("small")
    return ax
