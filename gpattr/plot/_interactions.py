"""The plot of Shapley interactions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._results.interactions import Interactions, entries_of
from gpattr._results.rounding import estimate_formats
from gpattr._support.checks import positive_int, probability
from gpattr.plot import _axes
from gpattr.plot._selection import one_output, one_row, sample_rows
from gpattr.plot._text import label, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def interactions(
    result: Interactions,
    row: Any = None,
    *,
    output: int | str = 0,
    max_features: int = 8,
    level: float = 0.95,
    max_points: int = 2000,
    ax: Axes | None = None,
) -> Axes:
    """Draw the matrix of interactions at one point, or their mean size over all points.

    At one point, a cell has its mean ± std, and is coloured only if its interval leaves out zero.
    Over all points, it has the mean absolute value, and the share of points at which the interval
    leaves out zero. Main effects, on the diagonal, are grey, so that they do not drown the pairs.

    Parameters
    ----------
    result : Interactions
        From `Explainer.interactions`. Pairs that were not chosen stay empty.
    row : position or label, optional
        As in `bar`. The default is all points, or the only one.
    max_features : int
        The most features. Those in the largest pairs are kept.
    max_points : int
        With more points than this, a fixed random sample is summarised.
    output, level, ax
        As in `bar`.
    """
    result, units = one_output(result, output, Interactions, "explainer.interactions(X)")
    level, most = probability(level, "level"), positive_int(max_features, "max_features")
    entries, pairs = entries_of(result)
    title = ""
    if row is not None:
        entries, title = one_row(entries, row)
    elif len(entries) > 1:
        entries, title = sample_rows(entries, max_points)

    is_one = len(entries) == 1
    values = entries.mean[0] if is_one else np.abs(entries.mean).mean(axis=0)
    stds = None if entries.uncertainty == "none" else entries.std
    # The rows' errors are correlated, so averaging over them cannot be relied on to shrink these.
    formats, note = estimate_formats(values, None if stds is None else stds.mean(axis=0), 3), ""
    texts = [number(value) for number, value in zip(formats, values, strict=True)]
    is_clear = np.ones(len(values), dtype=bool)
    if entries.uncertainty != "none":
        low, high = entries.interval(level)
        shares, interval = ((low > 0) | (high < 0)).mean(axis=0), f"{100 * level:.4g}% interval"
        below = [f"{share:.0%}" for share in shares]
        note = f", and the share of rows whose {interval} leaves out 0"
        if is_one:
            below = [f"± {f(std)}" for f, std in zip(formats, entries.std[0], strict=True)]
            is_clear = shares > 0
            note = f" ± std, coloured where the {interval} leaves out 0"
        texts = [f"{text}\n{more}" for text, more in zip(texts, below, strict=True)]

    is_pair = pairs[:, 0] != pairs[:, 1]
    by_size = pairs[np.lexsort((-np.abs(values), ~is_pair))].ravel()
    involved = list(dict.fromkeys(by_size.tolist()))
    place = {feature: k for k, feature in enumerate(sorted(involved[:most]))}
    ax = _matrix_axes(ax, [label(result.feature_names[feature], line=20) for feature in place])
    largest = np.abs(values[is_pair]).max(initial=0) or 1.0
    colours = _axes.sign_colours(values) if is_one else [_axes.SIZE] * len(values)
    style = {"ha": "center", "va": "center", "fontsize": "x-small", **literal()}
    for k, (i, j) in enumerate(pairs.tolist()):
        if i not in place or j not in place:
            continue
        colour, strength = colours[k], abs(values[k]) / largest if is_clear[k] else 0.0
        if i == j:
            colour, strength = _axes.NEUTRAL, 0.4
        for y, x in {(place[i], place[j]), (place[j], place[i])}:
            ax.barh(y, 0.96, 0.96, x - 0.48, color=colour, alpha=0.7 * strength)
            ax.text(x, y, texts[k].replace("-", "−"), **style)
    if len(involved) > most:
        title = "; ".join(filter(None, [title, f"{most} of {len(involved):,} features"]))
    quantity = "Interaction" if is_one else "Mean |interaction|"
    _axes.describe(ax, x=_axes.with_origin(f"{quantity} ({units}){note}", result), title=title)
    ax.xaxis.label.set_fontsize("small")
    return ax


def _matrix_axes(ax: Axes | None, names: list[str]) -> Axes:
    ax, ticks = _axes.prepare(ax, height=2.4 + 0.5 * len(names)), range(len(names))
    ax.set_yticks(ticks, names, fontsize="small", **literal(*names))
    ax.set_xticks(
        ticks,
        names,
        fontsize="small",
        rotation=45,
        ha="right",
        rotation_mode="anchor",
        **literal(*names),
    )
    ax.set(xlim=(-0.5, len(names) - 0.5), ylim=(len(names) - 0.5, -0.5))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax
