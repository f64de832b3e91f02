"""Made-up rows on which to compare the rebuilt model with the user's."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from gpattr._adapters.probing import points_near
from gpattr._adapters.sklearn.categories import unknown_level
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.history import is_exact_in
from gpattr._adapters.sklearn.parts import as_frame
from gpattr._adapters.sklearn.tracing import Case, is_value_case
from gpattr._posterior import AffineMap, Component, Feature
from gpattr._posterior.mixing import MixingMap
from gpattr._support.checks import is_number
from gpattr._support.types import Array

#: How far each probe lies from a training input, in standard deviations of those inputs.
_DISTANCES = np.array([1e-3, 1e-3, 0.03, 0.03, 0.3, 0.3, 1.0, 3.0])


def near_the_data(component: Component, encoded: EncodedColumns) -> Array:
    """Encoded rows where the basis functions are not all zero."""
    wanted, _ = points_near(component.basis.landmarks, _DISTANCES)
    inputs = component.inputs
    if isinstance(inputs, MixingMap):
        inputs = _tangent(inputs, encoded)
    return wanted if inputs is None else _consistent(_rows_giving(wanted, inputs, encoded), encoded)


def _tangent(inputs: MixingMap, encoded: EncodedColumns) -> AffineMap:
    """The affine map that is closest to `inputs` near the training mean."""
    mean = encoded.training_mean()
    origin = inputs.stages[0].reads.origin + 1 if mean is None else mean
    steps = 1e-6 * (np.abs(origin) + 1e-3)
    slopes = (inputs(origin + np.diag(steps)) - inputs(origin)).T / steps
    return AffineMap(np.nan_to_num(slopes), origin, np.nan_to_num(inputs(origin)))


def _consistent(rows: Array, encoded: EncodedColumns) -> Array:
    """`rows`, changed so that all the warps of each number hold the results for one value."""
    for feature, span in zip(encoded.encoding.features, encoded.encoding.spans, strict=True):
        for row in rows if feature.warps else ():
            row[span] = feature.blend(_value_near(feature, row[span]))
    return rows


def _value_near(feature: Feature, columns: Array) -> float:
    """A value in every warp's domain and, if possible, away from their jumps and flat ends."""
    starts = np.r_[feature.warps[0].inverse(np.array([columns[0], 0.5])), 1.0][:, None]
    values = np.ravel(starts + (np.abs(starts) + 1e-3) * [0, 1e-3, -1e-3, 1e-7, -1e-7])
    slopes = np.abs([warp.slope(values) for warp in feature.warps])
    is_defined = np.abs([values, *(warp(values) for warp in feature.warps)]).max(axis=0) < 1e30
    has_slope = ((slopes > 1e-30) & (slopes < np.inf)).all(axis=0)
    return values[np.argmax(is_defined * (1 + has_slope))]


def is_in_domain(rows: Array, component: Component) -> Any:
    """Whether the model can take each row. A logarithm after a projection has no value at some."""
    if not isinstance(component.inputs, MixingMap):
        return np.ones(len(rows), dtype=bool)
    return np.isfinite(component.inputs.extended(rows)).all(axis=1)


def _rows_giving(wanted: Array, inputs: AffineMap, encoded: EncodedColumns) -> Array:
    """Complete rows, with one level for each category, whose inputs are near `wanted`."""
    cases = [case for _, case in encoded.symbols]
    usable = np.array([case not in (Case.MISSING, Case.OTHER) for case in cases])
    norms = np.linalg.norm(inputs.matrix, axis=0)
    units = np.divide(usable, norms, out=np.zeros(len(cases)), where=norms > 0)
    system = sparse.csr_array(inputs.matrix * units)
    steps = [lsqr(system, z - inputs.shift, atol=1e-14, btol=1e-14, iter_lim=50)[0] for z in wanted]
    rows = inputs.origin + np.array(steps) * units
    for feature, span in zip(encoded.encoding.features, encoded.encoding.spans, strict=True):
        if feature.levels is not None:
            codes = inputs.matrix[:, span]
            distances = norms[span] ** 2 - 2 * rows[:, span] @ codes.T @ codes
            rows[:, span] = np.arange(feature.width) == distances.argmin(axis=1)[:, None]
    return rows


def every_case(rows: Array, encoded: EncodedColumns) -> Array:
    """Variants of `rows` that hold each level and gap that the encoding accepts."""
    count = max(2, *map(len, encoded.cases))
    varied = rows[np.arange(count) % len(rows)]
    for feature, span in zip(encoded.encoding.features, encoded.encoding.spans, strict=True):
        if feature.levels is not None:
            varied[:, span] = np.arange(count)[:, None] % feature.width == np.arange(feature.width)
        elif feature.accepts_gaps:
            varied[1::2, span] = feature.blend(0.0, gaps=1.0)
    return varied


def far_away(rows: Array, encoded: EncodedColumns) -> Array:
    """Variants of `rows` whose numbers lie far to each side, where a clip would show."""
    is_value = np.array([is_value_case(case) for _, case in encoded.symbols])
    distance = is_value * (np.ptp(rows, axis=0) + np.abs(rows).max(axis=0) + 1)
    return _consistent(rows[0] + np.array([[-1e6], [-10], [10], [1e6]]) * distance, encoded)


def at_jumps(rows: Array, encoded: EncodedColumns, default_dtype: Any) -> Any:
    """A table of `rows`, and of variants with every value at which a step jumps.

    Each number has the dtype of the training rows, or `default_dtype` if no step shows that.
    """
    trace, encoding = encoded.trace, encoded.encoding
    places = {feature: values for feature, values in trace.jumps.items() if values}
    count = max(map(len, places.values()), default=0)
    rows, columns = rows[np.arange(count + len(rows)) % len(rows)], {}
    for feature, span in enumerate(encoding.spans):
        cells = _decoded(rows[:, span], feature, encoded)
        dtype = trace.dtypes.get(feature, default_dtype)
        if feature not in trace.levels:
            if feature in places:
                is_gap = np.isnan(cells) & (np.arange(len(rows)) >= count)
                cells = np.where(is_gap, np.nan, np.resize(places[feature], len(rows)))
            cells = cells.astype(dtype)
        elif (cells := _as_numbers(cells)).dtype != object and is_exact_in(cells, dtype):
            cells = cells.astype(dtype)
        columns[encoding.names[feature] if encoding.named else feature] = cells
    return as_frame(columns)


def as_table(rows: Array, encoded: EncodedColumns) -> Any:
    """Encoded rows as the user would pass them."""
    columns = [_decoded(rows[:, s], j, encoded) for j, s in enumerate(encoded.encoding.spans)]
    if not encoded.encoding.named:
        table = np.column_stack(columns)
        return _as_numbers(table) if encoded.encoding.has_warps else table
    columns = [
        _as_numbers(cells) if j in encoded.trace.origins else cells
        for j, cells in enumerate(columns)
    ]
    return as_frame(dict(zip(encoded.encoding.names, columns, strict=True)))


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    """NumPy takes no logarithm of objects, and levels that are codes need not be objects."""
    return cells.astype(float) if all(map(is_number, cells.flat)) else cells


def _decoded(block: Array, feature: int, encoded: EncodedColumns) -> np.ndarray:
    trace, cases = encoded.trace, encoded.cases[feature]
    if feature not in trace.levels:
        if not cases:
            return np.ones(len(block))  # It may pass a logarithm before it is dropped.
        return np.array([encoded.encoding.features[feature].value_of(row) for row in block])
    levels = trace.levels[feature]
    stand_ins = {
        Case.MISSING: None if feature in trace.gap_is_none else np.nan,
        Case.OTHER: unknown_level(levels),
        **trace.stored_levels.get(feature, {}),
    }
    # An ignored category may still pass an encoder, whose columns a selector then drops.
    choices = np.empty(len(cases) or 1, dtype=object)
    choices[:] = [stand_ins.get(case, case) for case in cases or [*levels, Case.MISSING][:1]]
    return choices[block.argmax(axis=1) if cases else np.zeros(len(block), int)]
