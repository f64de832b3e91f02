"""The look that all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpattr._results.labels import against, method_title
from gpattr._results.result import Result, outside_line
from gpattr._results.text import printable
from gpattr._support.errors import import_extra
from gpattr._support.types import Array
from gpattr.plot._text import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Vermilion and two blues of the Okabe-Ito palette, which colour-blind readers can tell apart.
RAISES, LOWERS, SIZE, NEUTRAL = "#D55E00", "#0072B2", "#56B4E9", "#999999"
COLOUR_MAP, DOUBT_MAP = "viridis", "Oranges"
#: The whole of that palette, with grey last.
LEVEL_COLOURS = (LOWERS, RAISES, "#009E73", "#CC79A7", "#E69F00", SIZE, "#000000", NEUTRAL)


def prepare(ax: Axes | None, height: float = 4.0, width: float = 7.0) -> Axes:
    """The caller's Axes, or those of a new figure that makes room for its labels."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    elif not isinstance(ax, import_extra("matplotlib.axes", "plot").Axes):
        raise ValueError(f"ax must be one matplotlib Axes; got {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def prepare_rows(ax: Axes | None, labels: list[str]) -> Axes:
    """Axes with one labelled row for each label, at y = 0, 1, ... from the top."""
    lines = 1 + max(text.count("\n") for text in labels)
    ax = prepare(ax, height=1.3 + len(labels) * (0.14 + 0.14 * lines))
    ax.set_yticks(range(len(labels)), labels, **literal(*labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def name_levels(axis: Axis, labels: list[str]) -> None:
    """At 0, 1, ..."""
    inches = axis.axes.bbox.width / axis.axes.figure.dpi
    crowded = axis is axis.axes.xaxis and len(labels) * max(map(len, labels)) > 11 * inches
    axis.set_ticks(range(len(labels)), labels, rotation=90 if crowded else 0, **literal(*labels))


def describe(ax: Axes, *, x: str | None = None, y: str | None = None, title: str = "") -> None:
    if x is not None:
        ax.set_xlabel(x, **literal(x))
    if y is not None:
        ax.set_ylabel(y, **literal(y))
    if title:
        ax.set_title(title, fontsize="medium", **literal(title))


def draw_intervals(ax: Axes, rows: np.ndarray, low: Array, high: Array) -> None:
    # Centred on the interval, since a mixture's interval need not hold its mean.
    ink = ax.xaxis.label.get_color()
    ax.errorbar(
        (low + high) / 2, rows, xerr=(high - low) / 2, fmt="none", ecolor=ink, capsize=2.5, lw=1
    )


def write_beside(ax: Axes, texts: list[str]) -> None:
    """A column of numbers at the right edge, where no bar can run into them."""
    for row, text in enumerate(texts):
        ax.annotate(
            text.replace("-", "−"),
            (1, row),
            xycoords=("axes fraction", "data"),
            xytext=(6, 0),
            textcoords="offset points",
            va="center",
            **literal(),
        )


def sign_colours(values: Array) -> list[str]:
    return np.where(values < 0, LOWERS, RAISES).tolist()


def interval_note(level: float) -> str:
    return f", with {100 * level:.4g}% intervals"


def method_line(result: Result) -> str:
    return f"Method: {method_title(result.method)}"


def baseline_line(result: Result) -> str:
    return printable(against(result.measured_from))


def with_origin(text: str, result: Result) -> str:
    """An axis's label, with two more lines that say how the numbers were made."""
    lines = text, method_line(result), baseline_line(result), outside_line(result)
    return "\n".join(filter(None, lines))
