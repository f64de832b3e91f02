"""Choosing the output, rows and features that a plot shows."""

from typing import Any

import numpy as np

from gpattr._results.attributions import Attributions
from gpattr._results.importance import Importance
from gpattr._support.checks import positive_int
from gpattr._support.types import Array, Indices


def one_output(result: Any, output: int) -> tuple[Attributions, str]:
    """The result for one output, and the words for its units."""
    if not isinstance(result, Attributions):
        raise ValueError(
            f"result must come from gpattr.explain or an Explainer; got {type(result).__name__}."
        )
    if not len(result):
        raise ValueError("result has no rows, so there is nothing to plot.")
    return result.output(output), units_of(result, output)


def units_of(result: Attributions | Importance, output: int) -> str:
    return result.units + f", output {output % result.n_outputs}" * result.multi_output


def sample_rows(result: Attributions, max_points: int) -> tuple[Attributions, str]:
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
