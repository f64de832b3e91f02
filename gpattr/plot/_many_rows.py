"""Plots with a dot for each point."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._inputs.cells import as_codes
from gpattr._inputs.groups import position_of
from gpattr._results.attributions import Attributions
from gpattr._results.gradients import Gradients
from gpattr._results.pointwise import Pointwise, is_category
from gpattr._results.result import outside_line
from gpattr._results.text import count, distinct_texts, split_largest
from gpattr._support.checks import positive_int, probability
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.plot import _axes
from gpattr.plot._selection import one_output, rest_label, sample_rows
from gpattr.plot._text import label, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: One for each colour of a level, so that the levels differ in grey print too.
_MARKERS = "osD^vPX*"


def beeswarm(
    result: Attributions,
    *,
    output: int | str = 0,
    max_features: int = 10,
    max_points: int = 2000,
    ax: Axes | None = None,
) -> Axes:
    """Draw every point's mean attributions, a line for each feature, coloured by its value.

    A category, a group or a missing value is grey.

    Parameters
    ----------
    result : Attributions
        From `gpattr.explain`, or from calling an `Explainer`.
    output : position or name
        Which output, for a model with several.
    max_features : int
        The most lines. Features that do not fit are summed in the last.
    max_points : int
        The most points. Of more, a random sample is drawn; all of them set the features' order.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    result, units = one_output(result, output)
    sizes = np.sum([np.abs(result.mean[rows]).sum(0) for rows in blocks(*result.mean.shape)], 0)
    top, rest = split_largest(sizes, positive_int(max_features, "max_features"))
    sample, title = sample_rows(result, max_points)
    names, values = sample.feature_names, sample.feature_values
    lines = [(sample.mean[:, i], _shades(values[:, i])) for i in top]
    if len(rest):
        lines.append((sample.mean[:, rest].sum(axis=1), np.full(len(sample), np.nan)))

    ax = _axes.prepare_rows(ax, [label(names[i]) for i in top] + rest_label(top, rest))
    ax.axvline(0, color=_axes.NEUTRAL, lw=0.8, zorder=0)
    bin_width = np.ptp([mean for mean, _ in lines]) / 100 or 1.0
    for line, (mean, shades) in enumerate(lines):
        _dots(ax, mean, line + 0.4 * _swarm(mean / bin_width), shades, vmin=0, vmax=1)
    if any(np.isfinite(shades).any() for _, shades in lines):
        key = ax.figure.colorbar(ax.collections[-1], ax=ax, aspect=35, label="Feature value")
        key.set_ticks([0, 1], labels=["low", "high"])
    _axes.describe(ax, x=_axes.with_origin(f"Mean attribution ({units})", result), title=title)
    return ax


def dependence(
    result: Attributions | Gradients,
    feature: int | str = 0,
    *,
    color: int | str | None = None,
    output: int | str = 0,
    max_points: int = 1000,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw one feature's attribution or slope against its value, with an interval for each point.

    Parameters
    ----------
    result : Attributions or Gradients
        From calling an `Explainer`, or from its `gradient`.
    feature : name or position
        The feature along the x axis.
    color : name or position, optional
        A feature whose value or level colours the dots, to show an interaction. Of more than
        eight levels, the rarest share grey.
    output, max_points, ax
        As in `beeswarm`.
    level : float
        The probability within an interval.
    """
    result, units = one_output(result, output, Pointwise)
    level = probability(level, "level")
    sample, title = sample_rows(result, max_points)
    column, cells = _column(sample, feature, "feature")
    x, categories = _positions(cells)
    if not isinstance(sample, Gradients):
        shown, method = f"Attribution ({units})", f"\n{_axes.method_line(result)}"
    elif sample.has_slope[column]:
        shown, method = f"Slope ({units} per unit)", ""
    else:
        raise ValueError(f"feature {feature!r} is a category, and has no slope to draw.")
    colouring = None if color is None else _column(sample, color, "color")

    ax, note = _axes.prepare(ax), ""
    ax.axhline(0, color=_axes.NEUTRAL, lw=0.8, zorder=0)
    if sample.uncertainty != "none":
        low, high = (end[:, column] for end in sample.interval(level))
        opacity = np.clip(6 / np.sqrt(len(x)), 0.1, 0.7)
        ax.vlines(x, low, high, color=_axes.NEUTRAL, lw=1, alpha=opacity, zorder=1)
        note = _axes.interval_note(level).replace(" ", "\n", 1)
    if colouring is None:
        ax.scatter(x, sample.mean[:, column], s=12, color=_axes.LOWERS, linewidths=0)
    else:
        _coloured_dots(ax, x, sample, column, *colouring)
    if categories:
        _axes.name_levels(ax.xaxis, categories)
    if gaps := int(np.isnan(x).sum()):
        title = "; ".join(filter(None, [title, f"{count(gaps, 'row')} with no value left out"]))
    name = label(sample.feature_names[column], line=60)
    if isinstance(sample, Attributions):
        name += f"\n{_axes.baseline_line(sample)}"
    name = "\n".join(filter(None, [name, outside_line(result)]))
    _axes.describe(ax, x=name, y=f"{shown}{note}{method}", title=title)
    return ax


def _coloured_dots(
    ax: Axes, x: Array, sample: Pointwise, column: int, by: int, cells: np.ndarray
) -> None:
    """With a colour bar for a number, and a legend for a category."""
    y, name = sample.mean[:, column], sample.feature_names[by]
    codes, levels = as_codes(cells)
    if not levels and is_category(sample, by):
        found = np.unique(codes)
        codes, levels = np.searchsorted(found, codes).astype(float), distinct_texts(found)
    if not levels:
        _dots(ax, x, y, codes)
        name = label(name, line=45)
        ax.figure.colorbar(ax.collections[-1], ax=ax, aspect=35).set_label(name, **literal(name))
        return
    # The commonest levels get a colour each, and the others share grey.
    top, rest = split_largest(np.bincount(codes.astype(int)).astype(float), len(_MARKERS))
    groups = list(np.sort(top))
    labels = [label(_level_text(levels[k]), line=20) for k in groups]
    if len(rest):
        groups.append(rest)
        labels.append(f"{len(rest)} other levels")
    labels.append(label(name, line=20))
    marks = []
    for group, colour, marker in zip(groups, _axes.LEVEL_COLOURS, _MARKERS, strict=False):
        own = np.isin(codes, group)
        marks.append(ax.scatter(x[own], y[own], s=14, color=colour, marker=marker, linewidths=0))
    legend = ax.legend(
        marks, [" "] * len(marks), title=" ", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    # Set afterwards, since a legend drops a label that starts with an underscore.
    for text, words in zip([*legend.get_texts(), legend.get_title()], labels, strict=True):
        text.set(text=words, **literal(words))


def _level_text(level: Any) -> Any:
    return "missing" if level is None else level


def _column(sample: Pointwise, feature: int | str, argument: str) -> tuple[int, np.ndarray]:
    column = position_of(feature, sample.feature_names, argument)
    if len(sample.group_members[column]) > 1:
        raise ValueError(
            f"{argument} {sample.feature_names[column]!r} is a group, which has no one value. "
            "Plot one of its columns from result.regroup(None)."
        )
    return column, sample.feature_values[:, column]


def _positions(cells: np.ndarray) -> tuple[Array, list[str]]:
    """Places along an axis, and for a category the labels of 0, 1, ..."""
    values, levels = as_codes(cells)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(cells)) if levels else 0
    return values + jitter, [label(_level_text(x), line=24) for x in levels]


def _shades(cells: np.ndarray) -> Array:
    """0 at the 5th percentile and 1 at the 95th, so that an outlier does not use up the colours."""
    values, levels = as_codes(cells)
    if levels or np.isnan(values).all():
        return np.full(len(cells), np.nan)
    for low, high in np.nanpercentile(values, [[5, 95], [0, 100]]):
        if high > low:
            return np.clip((values - low) / (high - low), 0, 1)
    return 0 * values + 0.5


def _swarm(x: Array) -> Array:
    """Offsets within ±1 that stack the dots of each unit bin of `x` around the line."""
    shuffled = np.random.default_rng(0).permutation(len(x))
    bins = np.round(x)
    order = shuffled[np.argsort(bins[shuffled], kind="stable")]
    depth = np.empty(len(x))
    depth[order] = np.arange(len(x)) - np.searchsorted(bins[order], bins[order])
    layer = np.ceil(depth / 2)
    return np.where(depth % 2, layer, -layer) / max(layer.max(), 4)


def _dots(ax: Axes, x: Array, y: Array, shades: Array, **limits: Any) -> None:
    """Dots in the colour map, and in grey where the shade is NaN."""
    from matplotlib import colormaps

    colours = colormaps[_axes.COLOUR_MAP].with_extremes(bad=_axes.NEUTRAL)
    ax.scatter(x, y, 12, shades, cmap=colours, plotnonfinite=True, linewidths=0, **limits)
