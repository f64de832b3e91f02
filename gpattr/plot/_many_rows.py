"""Plots with a dot for each point."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._inputs.cells import as_codes
from gpattr._inputs.groups import position_of
from gpattr._results.attributions import Attributions
from gpattr._results.text import count, split_largest
from gpattr._support.checks import positive_int, probability
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.plot import _axes
from gpattr.plot._selection import one_output, rest_label, sample_rows
from gpattr.plot._text import label, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def beeswarm(
    result: Attributions,
    *,
    output: int = 0,
    max_features: int = 10,
    max_points: int = 2000,
    ax: Axes | None = None,
) -> Axes:
    """Draw every point's mean attributions, a line for each feature, coloured by its value.

    Parameters
    ----------
    result : Attributions
    output : int
        Which output, for a model with several.
    max_features : int
        The most lines. Features that do not fit are summed in the last.
    max_points : int
        The most points. Of more, a random sample is drawn; all of them set the features' order.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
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
    _axes.describe(
        ax, x=f"Mean attribution ({units}){_axes.method_note(result.method)}", title=title
    )
    return ax


def dependence(
    result: Attributions,
    feature: int | str = 0,
    *,
    color: int | str | None = None,
    output: int = 0,
    max_points: int = 1000,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw one feature's attribution against its value, with an interval for each point.

    Parameters
    ----------
    result : Attributions
    feature : name or position
    color : name or position, optional
        A numeric feature whose value colours the dots, to show an interaction.
    output, max_points, ax
        As in `beeswarm`.
    level : float
        The probability within an interval.

    Returns
    -------
    matplotlib.axes.Axes
    """
    result, units = one_output(result, output)
    level = probability(level, "level")
    sample, title = sample_rows(result, max_points)
    column, cells = _column(sample, feature, "feature")
    x, categories = _positions(cells)
    shades = None
    if color is not None:
        color_column, color_cells = _column(sample, color, "color")
        shades, levels = as_codes(color_cells)
        if levels:
            raise ValueError(f"color must be a numeric feature, but {color!r} is a category.")

    ax, note = _axes.prepare(ax), ""
    ax.axhline(0, color=_axes.NEUTRAL, lw=0.8, zorder=0)
    if sample.uncertainty != "none":
        low, high = (end[:, column] for end in sample.interval(level))
        opacity = np.clip(6 / np.sqrt(len(x)), 0.1, 0.7)
        ax.vlines(x, low, high, color=_axes.NEUTRAL, lw=1, alpha=opacity, zorder=1)
        note = _axes.interval_note(level).replace(" ", "\n", 1)
    if shades is None:
        ax.scatter(x, sample.mean[:, column], s=12, color=_axes.LOWERS, linewidths=0)
    else:
        _dots(ax, x, sample.mean[:, column], shades)
        name = label(sample.feature_names[color_column], line=45)
        ax.figure.colorbar(ax.collections[-1], ax=ax, aspect=35).set_label(name, **literal(name))
    if categories:
        crowded = len(categories) * max(map(len, categories)) > 60
        ax.set_xticks(
            range(len(categories)), categories, rotation=90 * crowded, **literal(*categories)
        )
    if gaps := int(np.isnan(x).sum()):
        title = "; ".join(filter(None, [title, f"{count(gaps, 'row')} with no value left out"]))
    name = label(sample.feature_names[column], line=60)
    _axes.describe(
        ax, x=name, y=f"Attribution ({units}){note}{_axes.method_note(result.method)}", title=title
    )
    return ax


def _column(sample: Attributions, feature: int | str, argument: str) -> tuple[int, np.ndarray]:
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
    return values + jitter, [label("missing" if x is None else x, line=24) for x in levels]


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
