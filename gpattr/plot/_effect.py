"""The plots of an effect: a curve for one feature, and a map for two."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._inputs.cells import numbers_of
from gpattr._results.effect import Effect, PairEffect, title_of, where_others_are, zero_of
from gpattr._results.result import outside_line
from gpattr._results.text import distinct_texts, printable
from gpattr._support.checks import probability
from gpattr._support.types import Array
from gpattr.plot import _axes
from gpattr.plot._selection import one_output
from gpattr.plot._text import label, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def effect(
    result: Effect, *, output: int | str = 0, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Draw a curve with its band, or a dot with its interval for each level of a category.

    A dashed line marks the base value. Ticks along the bottom are the feature's values at the
    baseline, or in the background.

    A pair of features gets a contour map, with dots for those rows. Half the width of its interval
    is mapped beside it, in the right half of `ax`.

    Parameters
    ----------
    result : Effect
        From `Explainer.effect`.
    output, level, ax
        As in `bar`.
    """
    result, units = one_output(result, output, Effect, "explainer.effect(feature)")
    level, has_band = probability(level, "level"), result.uncertainty != "none"
    shown = f"{quantity_of(result)} ({units})"
    title = f"{title_of(result)} {printable(where_others_are(result))}"
    if isinstance(result, PairEffect):
        return _maps(result, level, shown, title, ax)
    ax = _axes.prepare(ax)
    draw_curve(ax, result, level)
    note = _axes.interval_note(level).replace(" ", "\n", 1) if has_band else ""
    x = f"{label(result.feature, line=60)}\n{outside_line(result)}".rstrip("\n")
    _axes.describe(ax, x=x, y=f"{shown}{note}", title=title)
    return ax


def quantity_of(result: Effect) -> str:
    return f"Change from the {zero_of(result)}" if result.relative else "Prediction"


def draw_curve(ax: Axes, result: Effect, level: float) -> None:
    has_band = result.uncertainty != "none"
    ends = np.array(result.interval(level)) if has_band else np.empty((0, len(result.grid)))
    x, order = _places(ax.xaxis, result.grid, result.is_category)
    if result.is_category:
        ax.plot(x, result.mean, "o", color=_axes.LOWERS)
        if has_band:
            ax.vlines(x, *ends, color=_axes.LOWERS, lw=1.2)
        ax.set_xlim(-0.5, len(x) - 0.5)
    else:
        ax.plot(x, result.mean[order], marker="o" if len(x) < 10 else "", color=_axes.LOWERS)
        if has_band:
            ax.fill_between(x, *ends[:, order], color=_axes.SIZE, alpha=0.35, lw=0)
        if (ticks := result.baseline_values) is not None:
            rug, ink = (numbers_of(ticks), np.full(len(ticks), 0.02)), ax.xaxis.label.get_color()
            on_bottom = ax.get_xaxis_transform()
            ax.plot(*rug, "|", color=ink, alpha=_faintness(len(ticks)), transform=on_bottom)
    zero = 0 if result.relative else float(result.base_value)
    ax.axhline(zero, color=_axes.NEUTRAL, lw=0.8, ls="--", zorder=0)


def draw_map(ax: Axes, result: PairEffect, values: Array, **style: Any) -> Any:
    """The first feature runs across. Returns what a colour bar takes."""
    axes = zip((ax.xaxis, ax.yaxis), result.grid, result.is_category, strict=True)
    (x, across), (y, up) = (_places(*own) for own in axes)
    heights = values[np.ix_(across, up)].T
    if any(result.is_category) or min(heights.shape) < 2:
        return ax.pcolormesh(x, y, heights, shading="nearest", **style)
    filled = ax.contourf(x, y, heights, 12, **style)
    if (rows := result.baseline_values) is not None:
        dots: dict[str, Any] = {"ms": 2.5, "color": "black", "mec": "white", "mew": 0.3}
        ax.plot(*map(numbers_of, rows.T), "o", alpha=_faintness(len(rows)), **dots)
        ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    return filled


def half_widths(result: PairEffect, level: float) -> Array:
    low, high = result.interval(level)
    return (high - low) / 2


def doubt_title(level: float) -> str:
    return f"Uncertainty: ± of the {100 * level:.4g}% interval"


def _maps(result: PairEffect, level: float, shown: str, title: str, ax: Axes | None) -> Axes:
    has_band = result.uncertainty != "none"
    ax = _axes.prepare(ax, height=4.4, width=11.0 if has_band else 6.0)
    panels = [(ax, result.mean, _axes.COLOUR_MAP, shown, title)]
    if has_band:
        whole = ax.get_subplotspec()
        if whole is None:
            raise ValueError("ax must be a subplot, since a pair's plot divides it in two.")
        halves = whole.subgridspec(1, 2)
        ax.set_subplotspec(halves[0])
        beside = _axes.prepare(ax.figure.add_subplot(halves[1]))
        panels.append(
            (beside, half_widths(result, level), _axes.DOUBT_MAP, "±", doubt_title(level))
        )
    for own, values, colours, bar_label, heading in panels:
        bar = own.figure.colorbar(draw_map(own, result, values, cmap=colours), ax=own)
        bar.set_label(bar_label, **literal(bar_label))
        x, y = (label(name, line=45) for name in result.feature)
        if own is ax and result.n_outside:
            x += f"\n{label(outside_line(result), line=45)}"
        _axes.describe(own, x=x, y=y, title=label(heading, line=45))
    return ax


def _places(axis: Any, grid: np.ndarray, is_category: bool) -> tuple[Array, np.ndarray]:
    """Where a grid lies on an axis, in rising order, and that order. Levels get their labels."""
    if not is_category:
        order = np.argsort(values := numbers_of(grid))
        return values[order], order
    _axes.name_levels(axis, [label(text, line=24) for text in distinct_texts(grid)])
    return np.arange(float(len(grid))), np.arange(len(grid))


def _faintness(count: int) -> float:
    return min(0.6, 6 / np.sqrt(count))
