"""Plots of one point's attributions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._results.attributions import Attributions, interval_of_sum, limits_of, typical_baseline
from gpattr._results.baseline import Typical
from gpattr._results.rounding import interval_formats, number_format
from gpattr._results.text import split_largest, value_text
from gpattr._support.checks import positive_int, probability
from gpattr._support.errors import UncertaintyUnavailableError
from gpattr._support.types import Array, Indices
from gpattr.plot import _axes
from gpattr.plot._selection import fold, one_output, one_row, rest_label
from gpattr.plot._text import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def bar(
    result: Attributions,
    row: Any = 0,
    *,
    output: int | str = 0,
    max_features: int = 10,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw one point's attributions, largest first, with error bars if there are variances.

    Parameters
    ----------
    result : Attributions
        From `gpattr.explain`, or from calling an `Explainer`.
    row : position or label
        An integer is a position in `result`. For an integer label, pass ``result.loc[label]``.
    output : position or name
        Which output, for a model with several.
    max_features : int
        The most bars. Features that do not fit are summed in the last, whose error bar is that
        of their sum.
    level : float
        The probability within an error bar.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    """
    terms = _Terms.of(result, row, output, max_features, level)
    ax = _axes.prepare_rows(ax, terms.labels)
    terms.draw(ax, np.arange(len(terms.mean)), starts=np.zeros(len(terms.mean)))
    ax.axvline(0, color=_axes.NEUTRAL, lw=0.8, zorder=0)
    _axes.write_beside(ax, terms.signed_means())
    text = f"Attribution ({terms.units}){terms.note}"
    _axes.describe(ax, x=_axes.with_origin(text, terms.point), title=terms.title)
    return ax


def waterfall(
    result: Attributions,
    row: Any = 0,
    *,
    output: int | str = 0,
    max_features: int = 10,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw the steps from the base value to one point's prediction. Arguments are as in `bar`.

    Each step is labelled with the feature's value and its baseline, and has its own error bar.
    The one at the prediction is that of the total change, with the covariance between the steps.
    """
    terms = _Terms.of(result, row, output, max_features, level)
    n_steps = len(terms.mean)
    totals = terms.base_value + np.r_[0, np.cumsum(terms.mean)]
    typical, labels = typical_baseline(terms.point), []
    if typical is not None:
        labels = [_label_with_baseline(terms.point, i, typical) for i in terms.features]
    labels += terms.labels[len(labels) :]
    ax = _axes.prepare_rows(ax, ["Base value", *labels, "Prediction"])
    terms.draw(ax, 1 + np.arange(n_steps), starts=totals[:-1])
    above = np.arange(n_steps + 1)
    ax.vlines(totals, above, above + 1, color=_axes.NEUTRAL, lw=0.8, zorder=0)
    ax.plot(totals[[0, -1]], [0, n_steps + 1], "D", color=ax.xaxis.label.get_color(), ms=5)
    change = f"Total change {_signed(value_text(terms.mean.sum(), 3))}"
    low, high = _interval_of_sum(terms.point, range(len(terms.point.feature_names)), level)
    # A small probability would be 0.00 among the steps' decimals.
    values = terms.base_value, terms.point.prediction[0]
    sizes = np.minimum(np.abs(terms.mean).max(), [10 * abs(value) or np.inf for value in values])
    formats = [number_format(size, 3) for size in sizes]
    if not np.isnan(low):
        low, high = np.clip([low, high], *(np.array(limits_of(terms.point)) - totals[0]))
        ink = ax.xaxis.label.get_color()
        ax.plot(totals[0] + np.array([low, high]), [n_steps + 1] * 2, "|-", color=ink, lw=1, ms=7)
        formats = interval_formats(terms.mean.sum(), low, high, 3) * 2
        texts = map(formats[0], (terms.mean.sum(), low, high))
        change = "Total change {}, interval {} to {}".format(*map(_signed, texts))
    start, end = (number(value) for number, value in zip(formats, values, strict=True))
    _axes.write_beside(ax, [start, *terms.signed_means(), end])
    text = f"Prediction ({terms.units}){terms.note}\n{change.replace('-', '−')}"
    _axes.describe(ax, x=_axes.with_origin(text, terms.point), title=terms.title)
    return ax


@dataclass(frozen=True)
class _Terms:
    """One point's largest attributions, and then the sum of the rest."""

    point: Attributions
    #: Those with a line of their own.
    features: Indices
    labels: list[str]
    mean: Array
    interval: Array | None  # (2, terms)
    base_value: float
    units: str
    note: str
    title: str

    @classmethod
    def of(
        cls, result: Attributions, row: Any, output: int | str, max_features: int, level: float
    ) -> _Terms:
        result, units = one_output(result, output)
        level = probability(level, "level")
        point, title = one_row(result, row)
        mean = point.mean[0]
        top, rest = split_largest(np.abs(mean), positive_int(max_features, "max_features"))
        interval, note = None, ""
        if point.uncertainty != "none":
            interval, note = np.array(point.interval(level))[:, 0, top], _axes.interval_note(level)
            if len(rest):
                interval = np.c_[interval, _interval_of_sum(point, rest.tolist(), level)]
                if np.isnan(interval[0, -1]):
                    note += " for single features"
        return cls(
            point=point,
            features=top,
            labels=_labels(point, top) + rest_label(top, rest),
            mean=fold(mean, top, rest),
            interval=interval,
            base_value=point.base_value[0],
            units=units,
            note=note,
            title=title if len(result) > 1 or point.index is not None else "",
        )

    def draw(self, ax: Axes, rows: Indices, starts: Array) -> None:
        ax.use_sticky_edges = False
        ax.barh(rows, self.mean, 0.62, starts, color=_axes.sign_colours(self.mean))
        if self.interval is not None:
            _axes.draw_intervals(ax, rows, *(starts + self.interval))

    def signed_means(self) -> list[str]:
        ends = (None, None) if self.interval is None else self.interval
        formats = interval_formats(self.mean, ends[0], ends[1], 3)
        return [_signed(number(value)) for number, value in zip(formats, self.mean, strict=True)]


def _interval_of_sum(point: Attributions, columns: Sequence[int], level: float) -> Array:
    """(2,). It is NaN without variances, and where a pickle has left out the covariances."""
    try:
        return interval_of_sum(point, columns, level)[:, 0]
    except UncertaintyUnavailableError:
        return np.full(2, np.nan)


def _signed(text: str) -> str:
    return text if text.startswith("-") else f"+{text}"


def _labels(point: Attributions, features: Indices) -> list[str]:
    """Each name with its value. A group of several columns has no one value."""
    names, values = point.feature_names, point.feature_values[0]
    members = point.group_members
    return [
        label(names[i], f" = {value_text(values[i], 4)}" if len(members[i]) == 1 else "")
        for i in features
    ]


def _label_with_baseline(point: Attributions, feature: int, typical: list[Typical]) -> str:
    """A background shows its mean, or a level if all its rows have it."""
    name, members = point.feature_names[feature], point.group_members[feature]
    if len(members) > 1:
        return label(name)
    value, (start, is_mean) = point.feature_values[0, feature], typical[members[0]]
    kind = "baseline mean" if is_mean else "baseline"
    # Dates and coordinates differ only in their later digits.
    digits = next((n for n in range(4, 11) if value_text(value, n) != value_text(start, n)), 4)
    return f"{label(name, f' = {value_text(value, digits)}')}\n({kind} {value_text(start, digits)})"
