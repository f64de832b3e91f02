"""The plot of a model's predictions on held-out rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpattr._results.check import Check, rows_of, target_of, warn_if_miscalibrated
from gpattr._results.class_check import ClassCheck, rows_tested
from gpattr._support.checks import positive_int, probability
from gpattr.plot import _axes
from gpattr.plot._text import label, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def check(
    report: Check | ClassCheck,
    *,
    output: int | str = 0,
    level: float = 0.95,
    max_points: int = 500,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's prediction and predictive interval against its observed y.

    An interval that misses the diagonal has missed its row, and is marked. Like `gpattr.check`,
    this warns if the coverage is far from 95%.

    For a classifier it draws a reliability plot: how often a class occurs against its probability.

    Parameters
    ----------
    report
        From `gpattr.check`.
    max_points : int
        With more rows than this, a fixed random sample is drawn. The title counts all of them.
    output, level, ax
        As in `bar`.
    """
    if isinstance(report, ClassCheck):
        return _reliability(report, probability(level, "level"), ax)
    if not isinstance(report, Check):
        raise ValueError(
            f"report must come from gpattr.check(model, X, y); got {type(report).__name__}."
        )
    which, report = target_of(report, output), report.output(output)
    level, most = probability(level, "level"), positive_int(max_points, "max_points")
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(report.y)))[:most])
    y, prediction = report.y[rows], report.prediction[rows]
    ax = _axes.prepare(ax, height=5.0)
    gap = " " if report.fold is None else "\n"
    title = f"{rows_of(report)}:{gap}R² {report.r2:.3f}, RMS error {report.rmse:.4g}, "
    if report.why_no_coverage:
        ax.plot(y, prediction, "o", ms=3, color=_axes.LOWERS)
        title, note = title + "coverage unknown", ""
    else:
        low, high = (end[rows] for end in report.interval(level))
        is_inside, faintness = (low <= y) & (y <= high), min(0.6, 6 / np.sqrt(len(rows)))
        for shown, mark, colour, name in (
            (is_inside, "o", _axes.LOWERS, "inside its interval"),
            (~is_inside, "x", _axes.RAISES, "outside"),
        ):
            ax.vlines(y[shown], low[shown], high[shown], color=colour, lw=0.7, alpha=faintness)
            ax.plot(y[shown], prediction[shown], mark, ms=3.5, color=colour, label=name)
        ax.legend(fontsize="small", loc="upper left")
        title, note = title + f"{report.coverage_at(level):.1%} inside", _axes.interval_note(level)
    ax.axline((y[0], y[0]), slope=1, color=_axes.NEUTRAL, lw=1, zorder=1)
    sample = f" ({len(rows):,} rows shown)" if len(rows) < len(report.y) else ""
    _axes.describe(ax, x=f"Observed {which}{sample}", y=f"Prediction{note}", title=title)
    warn_if_miscalibrated(report)
    return ax


def _reliability(report: ClassCheck, level: float, ax: Axes | None) -> Axes:
    ax, (predicted, observed, rows) = _axes.prepare(ax, height=5.0), report.reliability
    ax.plot([0, 1], [0, 1], color=_axes.NEUTRAL, lw=1, zorder=1)
    ax.vlines(predicted, *report.interval(level), color=_axes.LOWERS, lw=1.2)
    ax.plot(predicted, observed, "o", color=_axes.LOWERS)
    for place, n in zip(zip(predicted, observed, strict=True), rows, strict=True):
        ax.annotate(
            f"{n:,.0f}", place, (6, -8), textcoords="offset points", fontsize="x-small", **literal()
        )
    which = label(report.classes[1], line=60) if len(report.classes) == 2 else "the likeliest class"
    scores = f"log loss {report.log_loss:.3f}, AUC {report.auc:.3f}"
    title = f"{rows_tested(len(report.y), report.fold)}:\n{scores}"
    share = f"Share of the rows that had it{_axes.interval_note(level)}"
    _axes.describe(ax, x=f"Probability of {which}, in bins with their rows", y=share, title=title)
    return ax
