"""The plot of one feature's partial dependence."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpattr._inputs.cells import numbers_of
from gpattr._results.effect import Effect, where_others_are
from gpattr._results.text import printable, value_text
from gpattr._support.checks import probability
from gpattr.plot import _axes
from gpattr.plot._selection import one_output
from gpattr.plot._text import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def effect(
    result: Effect, *, output: int | str = 0, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw a curve with its band, or a dot with its interval for each level of a category.

    A dashed line marks the base value. Ticks along the bottom are the feature's values at the
    baseline, or in the background.

    Parameters
    ----------
    result : Effect
        From `Explainer.effect`.
    output, level, ax
        As in `bar`.
    """
    result, units = one_output(result, output, Effect, "explainer.effect(feature)")
    level = probability(level, "level")
    has_band = result.uncertainty != "none"
    ends = np.array(result.interval(level)) if has_band else np.empty((0, len(result.grid)))
    ax = _axes.prepare(ax)
    if result.is_category:
        x = np.arange(len(result.grid))
        ax.plot(x, result.mean, "o", color=_axes.LOWERS)
        if has_band:
            ax.vlines(x, *ends, color=_axes.LOWERS, lw=1.2)
        _axes.name_levels(ax, [label(value_text(cell), line=24) for cell in result.grid])
        ax.set_xlim(-0.5, len(x) - 0.5)
    else:
        order = np.argsort(values := numbers_of(result.grid))
        marker = "o" if len(order) < 10 else ""
        ax.plot(values[order], result.mean[order], marker=marker, color=_axes.LOWERS)
        if has_band:
            ax.fill_between(values[order], *ends[:, order], color=_axes.SIZE, alpha=0.35, lw=0)
        if (ticks := result.baseline_values) is not None:
            rug, ink = (numbers_of(ticks), np.full(len(ticks), 0.02)), ax.xaxis.label.get_color()
            ax.plot(*rug, "|", color=ink, alpha=0.6, transform=ax.get_xaxis_transform())
    zero = 0 if result.relative else float(result.base_value)
    ax.axhline(zero, color=_axes.NEUTRAL, lw=0.8, ls="--", zorder=0)
    shown = "Change from the base value" if result.relative else "Prediction"
    note = _axes.interval_note(level).replace(" ", "\n", 1) if has_band else ""
    title = f"Partial dependence {printable(where_others_are(result))}"
    _axes.describe(ax, x=label(result.feature, line=60), y=f"{shown} ({units}){note}", title=title)
    return ax
