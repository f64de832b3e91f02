"""Choosing the output, rows and features that a plot shows."""

import numbers
from typing import Any, TypeVar

import numpy as np

from gpattr._results.attributions import Attributions
from gpattr._results.labels import named_units
from gpattr._results.pointwise import Pointwise
from gpattr._results.result import Result, position_of_output
from gpattr._results.rows import RowResult, positions_of
from gpattr._results.text import printable, shorten
from gpattr._support.checks import positive_int
from gpattr._support.types import Array, Indices

_Result = TypeVar("_Result", bound=Result)
_Points = TypeVar("_Points", bound=Pointwise)


def one_output(
    result: _Result,
    output: int | str,
    kind: type = Attributions,
    source: str = "gpattr.explain, or from calling an Explainer",
) -> tuple[_Result, str]:
    """The result for one output, and the words for its units. `source` is what makes a `kind`."""
    if not isinstance(result, kind):
        raise ValueError(f"result must come from {source}; got {type(result).__name__}.")
    if isinstance(result, RowResult) and not len(result):
        raise ValueError("result has no rows, so there is nothing to plot.")
    position = position_of_output(result, output)
    units = named_units(result.units, result.output_names, position)
    if result.multi_output and not result.output_names:
        units += f", output {position}"
    return result.output(position), units


def one_row(result: Attributions, row: Any) -> tuple[Attributions, str]:
    """The point at a position or with a label, and a title for it."""
    has_labels = result.index is not None
    if has_labels and not isinstance(row, (numbers.Number, list)) and row in result.index:
        found = positions_of(row, result.index).tolist()
        if len(found) > 1:
            raise ValueError(f"row {row!r} labels {len(found)} rows. Pass one of {found[:5]}.")
        row = found[0]
    if not isinstance(row, numbers.Integral) or not -len(result) <= int(row) < len(result):
        labels = " or a label. For an integer label, plot result.loc[label]" if has_labels else ""
        raise ValueError(f"row must be a position below {len(result):,}{labels}; got {row!r}.")
    point = result[row]
    name = int(row) % len(result) if point.index is None else point.index.tolist()[0]
    return point, f"Row {shorten(printable(name), 40)}"


def sample_rows(result: _Points, max_points: int) -> tuple[_Points, str]:
    """At most `max_points` rows, the same ones each time, and a note if some were left out."""
    if len(result) <= positive_int(max_points, "max_points"):
        return result, ""
    rows = np.sort(np.random.default_rng(0).choice(len(result), max_points, replace=False))
    return result[rows], f"A random {max_points:,} of {len(result):,} rows"


def fold(values: Array, top: Indices, rest: Indices) -> Array:
    """Along the last axis: the `top` features, then the sum of the `rest` if there are any."""
    sums = [values[..., rest].sum(axis=-1, keepdims=True)] if len(rest) else []
    return np.concatenate([values[..., top], *sums], axis=-1)


def rest_label(top: Indices, rest: Indices) -> list[str]:
    if not len(rest):
        return []
    return [f"{len(rest)} other features" if len(top) else f"{len(rest)} features"]
