"""Choosing the output, rows and features that a plot shows."""

import numbers
from typing import Any, TypeVar

import numpy as np

from gpattr._results.attributions import Attributions
from gpattr._results.pointwise import Pointwise
from gpattr._results.result import named_units
from gpattr._results.rows import positions_of
from gpattr._results.text import printable, shorten
from gpattr._support.checks import positive_int
from gpattr._support.types import Array, Indices

_Result = TypeVar("_Result", bound=Pointwise)


def one_output(
    result: _Result, output: int | str, kind: type = Attributions
) -> tuple[_Result, str]:
    """The result for one output, and the words for its units."""
    if not isinstance(result, kind):
        raise ValueError(
            "result must come from gpattr.explain, or from calling an Explainer; "
            f"got {type(result).__name__}."
        )
    if not len(result):
        raise ValueError("result has no rows, so there is nothing to plot.")
    return result.output(output), units_of(result, output)


def units_of(result: Any, output: int | str) -> str:
    if names := result.output(output).output_names:
        return named_units(result.units, names)
    return result.units + f", output {int(output) % result.n_outputs}" * result.multi_output


def one_row(result: Attributions, row: Any) -> tuple[Attributions, str]:
    """The point at a position or with a label, and a title for it."""
    has_labels = result.index is not None
    if has_labels and not isinstance(row, (numbers.Number, list)) and row in result.index:
        found = positions_of(row, result.index).tolist()
        if len(found) > 1:
            raise ValueError(f"row {row!r} labels {len(found)} rows. Pass one of {found[:5]}.")
        row = found[0]
    if not isinstance(row, numbers.Integral) or not -len(result) <= int(row) < len(result):
        labels = " or a label. For an integer label, plot result.loc[label]" * has_labels
        raise ValueError(f"row must be a position below {len(result):,}{labels}; got {row!r}.")
    point = result[row]
    name = int(row) % len(result) if point.index is None else point.index.tolist()[0]
    return point, f"Row {shorten(printable(name), 40)}"


def sample_rows(result: _Result, max_points: int) -> tuple[_Result, str]:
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
    return [f"{len(rest)} {'other ' * bool(len(top))}features"] if len(rest) else []
