"""The plot of global importance."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpattr._results.draws import interval_of_draws
from gpattr._results.importance import Importance
from gpattr._results.rounding import interval_formats
from gpattr._results.text import split_largest
from gpattr._support.checks import positive_int, probability
from gpattr.plot import _axes
from gpattr.plot._selection import fold, one_output, rest_label
from gpattr.plot._text import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def importance(
    result: Importance,
    *,
    output: int | str = 0,
    max_features: int = 10,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw each feature's mean absolute attribution, with its posterior interval.

    A diamond marks the importance of the posterior mean. A bar that reaches far beyond its
    diamond is mostly uncertainty. A model without variances gets bars for the posterior mean.

    Parameters
    ----------
    result : Importance
        From `Explainer.importance`.
    output, max_features, level, ax
        As in `bar`. The last bar adds up the importances of the features that do not fit.
    """
    result, units = one_output(result, output, Importance, "explainer.importance(X)")
    level = probability(level, "level")
    sizes = result.mean if result.has_posterior else result.of_mean
    top, rest = split_largest(sizes, positive_int(max_features, "max_features"))
    lengths = fold(sizes, top, rest)
    rows = np.arange(len(lengths))

    names = [label(result.feature_names[i]) for i in top] + rest_label(top, rest)
    ax, note = _axes.prepare_rows(ax, names), ""
    bars = ax.barh(rows, lengths, 0.62, color=_axes.SIZE)
    low = high = None
    if result.has_posterior:
        # Sums within each draw keep the correlation between the folded features.
        of_mean, draws = fold(result.of_mean, top, rest), fold(result.draws, top, rest)
        low, high = interval_of_draws(draws, level)
        _axes.draw_intervals(ax, rows, low, high)
        (marks,) = ax.plot(of_mean, rows, "D", color=_axes.RAISES, mec="white", ms=6, zorder=3)
        ax.legend(
            [bars, marks],
            ["with uncertainty", "without uncertainty"],
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=2,
            frameon=False,
            fontsize="small",
            borderaxespad=0,
        )
        note = _axes.interval_note(level)
    formats = interval_formats(lengths, low, high, 3)
    _axes.write_beside(ax, [number(size) for number, size in zip(formats, lengths, strict=True)])
    _axes.describe(ax, x=_axes.with_origin(f"Mean |attribution| ({units}){note}", result))
    return ax
