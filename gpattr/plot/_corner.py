"""The corner plot of one- and two-way effects."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._results.effect import Effect, where_others_are
from gpattr._results.text import printable
from gpattr._support.checks import positive_int, probability
from gpattr._support.errors import import_extra
from gpattr.plot import _axes
from gpattr.plot._effect import doubt_title, draw_curve, draw_map, half_widths
from gpattr.plot._selection import one_output
from gpattr.plot._text import label, literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FEATURES = 12


def effects(
    explainer: Any,
    features: Any = None,
    *,
    output: int | str = 0,
    max_features: int = 6,
    level: float = 0.95,
) -> Figure:
    """Draw each feature's partial dependence on the diagonal, and each pair's map below it.

    The map of a pair's uncertainty is in the mirror position, above the diagonal. All curves share
    one scale, and so do all maps of one kind. Unlike the other plots, this returns a new Figure.

    Parameters
    ----------
    explainer : Explainer
        Its `effect` gives each panel.
    features : list of names or positions, optional
        At most 12. The default is all, or the `max_features` whose curves vary most.
    output, level
        As in `bar`.
    """
    if not callable(getattr(explainer, "effect", None)):
        raise ValueError(f"explainer must be a gpattr.Explainer; got {type(explainer).__name__}.")
    level, most = probability(level, "level"), positive_int(max_features, "max_features")
    curves, units, note = _curves(explainer, features, output, min(most, _MOST_FEATURES))
    D, names, first = len(curves), [curve.feature for curve in curves], curves[0]
    maps = {
        (i, j): explainer.effect((names[i], names[j]), progress=False).output(output)
        for i, j in combinations(range(D), 2)
    }
    pyplot = import_extra("matplotlib.pyplot", "plot")
    size = (3.0 + 1.9 * D, 1.6 + 1.7 * D)
    figure, grid = pyplot.subplots(D, D, figsize=size, layout="constrained", squeeze=False)

    for i, curve in enumerate(curves):
        draw_curve(_axes.prepare(grid[i, i]), curve, level)
        _axes.describe(grid[i, i], x=label(names[i], line=22))
        if i:
            grid[i, i].sharey(grid[0, 0])
    grid[0, 0].autoscale(axis="y")
    _axes.describe(grid[0, 0], y="Prediction")
    means = {(j, i): own.mean for (i, j), own in maps.items()}
    kinds = [(means, _axes.COLOUR_MAP, f"Prediction ({units})")]
    if first.uncertainty != "none":
        doubts = {place: half_widths(own, level) for place, own in maps.items()}
        kinds.append((doubts, _axes.DOUBT_MAP, doubt_title(level)))
    for panels, colours, title in kinds if maps else ():
        norm = pyplot.Normalize(
            min(map(np.min, panels.values())), max(map(np.max, panels.values()))
        )
        for place, values in panels.items():
            own = maps[min(place), max(place)]
            draw_map(grid[place], own, values, cmap=colours, norm=norm)
            x, y = (label(name, line=22) for name in own.feature)
            _axes.describe(grid[place], x=x, y=y)
        scale = pyplot.cm.ScalarMappable(norm, colours)
        bar = figure.colorbar(scale, ax=grid, shrink=0.6, aspect=30, pad=0.01)
        bar.set_label(title, **literal(title))
    for ax in grid.flat:
        ax.tick_params(labelsize="small")
        ax.set_visible(ax.has_data())
    bands = _axes.interval_note(level) if first.uncertainty != "none" else ""
    title = f"Partial dependence of {units}{bands}{note}\n{printable(where_others_are(first))}"
    figure.suptitle(title, fontsize="medium", **literal(title))
    return figure


def _curves(
    explainer: Any, features: Any, output: int | str, most: int
) -> tuple[list[Effect], str, str]:
    """The chosen features' effects, the words for their units, and a note on any left out."""
    if features is None:
        own = explainer.model._posterior.encoding.features
        features = [j for j, feature in enumerate(own) if not feature.ignored]
    elif isinstance(features, str) or not 0 < np.size(features) <= _MOST_FEATURES:
        raise ValueError(f"features must list from 1 to {_MOST_FEATURES} features.")
    else:
        most = len(features)
    found = [one_output(explainer.effect(j, progress=False), output, Effect) for j in features]
    # A default grid is dense where the rows are, so its spread is about the effect's size.
    kept = np.sort(np.argsort([-curve.mean.std() for curve, _ in found], kind="stable")[:most])
    note = f" ({most} of {len(found)} features)" if most < len(found) else ""
    return [found[k][0] for k in kept], found[0][1], note
