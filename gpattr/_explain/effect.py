"""Effects: choosing the rule and the table that a grid makes, and asking the model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpattr._background.reach import grid_for
from gpattr._explain.request import Request
from gpattr._inputs.cells import numbers_of
from gpattr._inputs.grids import Column
from gpattr._inputs.table import Table
from gpattr._posterior import Encoding, Moments
from gpattr._results.effect import Effect, PairEffect
from gpattr._results.labels import Labels
from gpattr._rules import Batch, LocalEffects, PartialDependence, Rule
from gpattr._support.checks import refusal
from gpattr._support.types import Array

#: The sizes of the default grids.
_GRID_VALUES, _PAIR_GRID_VALUES, _BINS = 50, 20, 20
_MOST_PAIR_VALUES, _MOST_EDGES = 10**6, 1001


class EffectQuestion(NamedTuple):
    columns: list[Column]
    #: One for each column.
    grids: list[Table]
    rule: Rule
    #: The points that the rule is given.
    table: Table
    relative: bool


def partial_dependence(columns: list[Column], grid: Any, relative: bool) -> EffectQuestion:
    rule = PartialDependence(columns[0].model.encoding, [c.position for c in columns], relative)
    if len(columns) == 1:
        table = columns[0].read_grid(grid, _GRID_VALUES)
        return EffectQuestion(columns, [table], rule, table, relative)
    grid = (None, None) if grid is None else grid
    is_pair = isinstance(grid, (Sequence, np.ndarray)) and len(grid) == 2
    if not is_pair or any(own is not None and np.isscalar(own) for own in grid):
        why = "must be two lists, one for each feature, such as ([0, 1, 2], None)"
        raise refusal("grid", f"{why}. None is the default for its feature.")
    grids = [c.read_grid(own, _PAIR_GRID_VALUES) for c, own in zip(columns, grid, strict=True)]
    a, b = (own.values()[:, 0] for own in grids)
    if len(a) * len(b) > _MOST_PAIR_VALUES:
        why = f"has {len(a):,} × {len(b):,} values, and the limit is {_MOST_PAIR_VALUES:,} in all."
        raise refusal("grid", why)
    encoding = Encoding(tuple(own.encoding.features[0] for own in grids), named=True)
    cells = dict(zip(encoding.names, [a.repeat(len(b)), np.tile(b, len(a))], strict=True))
    return EffectQuestion(columns, grids, rule, Table(cells, encoding, "grid"), relative)


def local_effects(columns: list[Column], grid: Any, relative: bool) -> EffectQuestion:
    """They are always relative."""
    column, *others = columns
    if others:
        raise ValueError("Accumulated local effects are for one feature. Name one at a time.")
    edges, baseline = column.read_edges(grid, _BINS), column.baseline
    if len(edges) > _MOST_EDGES:
        raise refusal("grid", f"has {len(edges):,} edges, and the limit is {_MOST_EDGES:,}.")
    rule = LocalEffects(
        column.model.encoding,
        column.position,
        (numbers_of(edges.values()[:, 0]), edges.encode()),
        (column.in_background, baseline.encoded),
        Batch(baseline.encoded, baseline.encoded[None], baseline.weights).shares,
    )
    return EffectQuestion(columns, [edges], rule, edges.take(slice(1)), True)


#: By the name that `kind=` takes.
KINDS = {"partial_dependence": partial_dependence, "ale": local_effects}


def _count_outside(question: EffectQuestion) -> int:
    """The points of the grid that lie far outside the model's data, with a warning of them."""
    pairs = zip(question.columns, question.grids, strict=True)
    grids = [grid_for(column.model, column.position, grid) for column, grid in pairs]
    for grid in grids:
        grid.report_outside()
    return math.prod(map(len, grids)) - math.prod(int((~own.is_outside).sum()) for own in grids)


def measure_effect(question: EffectQuestion, request: Request, progress: bool | None) -> Effect:
    def on_grid(values: Array) -> Array:
        return values.reshape(len(values), *map(len, question.grids))

    parts = [
        Moments(on_grid(mean), None if variance is None else on_grid(variance))
        for mean, variance in request.all_unmixed(request.uncertainty, progress)
    ]
    if not all(values is None or np.isfinite(values).all() for part in parts for values in part):
        raise ValueError("The effect overflows. Look for a value such as 1e300 in grid.")
    posterior, baseline = request.posterior, question.columns[0].baseline
    labels = Labels.of(posterior, request.rule, baseline, posterior.encoding.names)
    labels = replace(labels, n_outside=_count_outside(question))
    positions = [column.position for column in question.columns]
    each: dict[str, Any] = {
        "feature": [column.name for column in question.columns],
        "grid": [grid.values()[:, 0] for grid in question.grids],
        "is_category": [labels.is_category[j] for j in positions],
    }
    is_pair = len(positions) == 2
    values = np.atleast_2d(baseline.shown)[:, positions]
    return (PairEffect if is_pair else Effect)(
        labels,
        parts,
        request.base_value,
        **{name: tuple(own) if is_pair else own[0] for name, own in each.items()},
        relative=question.relative,
        baseline_values=values if is_pair else values[:, 0],
        background_weights=None if baseline.weights is None else baseline.weights.copy(),
        _has_background=baseline.is_background,
    )
