"""One feature's partial dependence: choosing its grid, and asking the model."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gpattr._explain.request import Request
from gpattr._inputs.baselines import Baseline, OwnBaselines, SharedBaseline
from gpattr._inputs.cells import numbers_of
from gpattr._inputs.table import Table
from gpattr._posterior import Component, Encoding, Moments, Posterior
from gpattr._posterior.mixing import affine_part
from gpattr._results.effect import Effect
from gpattr._results.labels import Labels
from gpattr._support.errors import Argument, Message
from gpattr._support.types import Array

_GRID_VALUES = 50


def read_grid(grid: Any, position: int, name: str, model: Posterior, baseline: Baseline) -> Table:
    """A table of the one feature."""
    feature = dataclasses.replace(model.encoding.features[position], name=name)
    if isinstance(baseline, OwnBaselines):
        raise ValueError(
            "An effect has no points, so it cannot take a baseline for each. Pass one baseline, "
            "or these rows as background=."
        )
    if feature.ignored:
        raise ValueError(f"The model does not read {name!r}, so that feature has no effect.")
    if grid is None and feature.levels is not None:
        grid = [feature.gap if level is None else level for level in feature.levels]
    elif grid is None:
        grid = np.unique(np.linspace(*_range_of(position, name, model, baseline), _GRID_VALUES))
    if isinstance(grid, (str, Mapping)) or not isinstance(grid, Iterable):
        raise ValueError(f"grid must list values of {name!r}, such as [0, 1, 2]; got {grid!r}.")
    cells: Any = grid if hasattr(grid, "__array__") else np.fromiter(grid, dtype=object)
    if np.ndim(cells) != 1:
        raise ValueError(f"grid must be one list of values; got shape {tuple(np.shape(cells))}.")
    table = Table({name: cells}, Encoding((feature,), named=True), "grid")
    if not len(table):
        raise ValueError("grid is empty. List at least one value.")
    table.keep()
    table.report_unknown_levels()
    return table


def _range_of(
    position: int, name: str, model: Posterior, baseline: Baseline
) -> tuple[float, float]:
    """That of the training rows if the model can tell it, and else the background's."""
    encoding, column = model.encoding, model.encoding.spans[position].start
    feature = encoding.features[position]
    if model.training_range is not None:
        values = model.training_range[:, column]
    else:
        values = np.concatenate([_among_centres(c, encoding, column) for c in model.components])
    values = feature.all_warps[0].inverse(values)
    if not np.isfinite(values).any():
        values = numbers_of(baseline.shown.reshape(-1, len(encoding.features))[:, position])
        # The default background's few rows would give too narrow a range.
        if baseline.is_default or len(np.unique(values[np.isfinite(values)])) < 2:
            why = f"The model does not keep the range of {name!r} in its training rows. Pass "
            raise ValueError(Message(why, Argument("grid="), " with the values to try."))
    values = values[np.isfinite(values)]
    return values.min(), values.max()


def _among_centres(component: Component, encoding: Encoding, column: int) -> Array:
    """An encoded column's values at the centres. It is empty if the input map has lost them."""
    basis, inputs = component.basis, component.inputs
    if not len(basis.centres):
        return np.empty(0)
    if inputs is None:
        return basis.centres[:, column]
    inputs, kept = affine_part(inputs)
    centres = basis.centres[:, kept]
    # A missing number is then read as the value that was put in its place.
    matrix = inputs.matrix.copy()
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        if feature.levels is None and feature.accepts_gaps:
            matrix[:, span.stop - 1] = 0
    sizes = np.linalg.norm(matrix, axis=0)
    matrix, wanted = matrix / np.where(sizes > 0, sizes, 1), np.arange(encoding.width) == column
    weights = np.linalg.lstsq(matrix.T, wanted, rcond=None)[0]
    if not np.allclose(weights @ matrix, wanted, atol=1e-8):
        return np.empty(0)
    return (centres - inputs(np.zeros(encoding.width))) @ weights / sizes[column]


def measure_effect(
    request: Request, position: int, relative: bool, progress: bool | None
) -> Effect:
    """The request's table is the grid."""
    found = request.all_unmixed(request.uncertainty, progress)
    parts = [
        Moments(mean[..., 0], None if variance is None else variance[..., 0])
        for mean, variance in found
    ]
    if not all(values is None or np.isfinite(values).all() for part in parts for values in part):
        raise ValueError("The effect overflows. Look for a value such as 1e300 in grid.")
    posterior, baseline, grid = request.posterior, request.baseline, request.table
    assert isinstance(baseline, SharedBaseline)
    labels = Labels.of(posterior, request.rule, baseline, posterior.encoding.names)
    return Effect(
        labels,
        parts,
        request.base_value,
        feature=grid.names[0],
        grid=grid.values()[:, 0],
        is_category=labels.is_category[position],
        relative=relative,
        baseline_values=np.atleast_2d(baseline.shown)[:, position],
        background_weights=None if baseline.weights is None else baseline.weights.copy(),
        _has_background=baseline.is_background,
    )
