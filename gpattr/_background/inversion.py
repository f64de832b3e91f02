"""Reading encoded rows back from a model's inputs, through the map that made those."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpattr._posterior import Background, Encoding, InputMap, MixingMap, Posterior
from gpattr._posterior.mixing import affine_part
from gpattr._support.types import Array

#: Inputs agree if they differ by less than this share of their range. It allows for float32.
_SAME = 1e-4


def read_back(
    at_inputs: Background,
    inputs: InputMap | None,
    posterior: Posterior,
    scales: Array | None = None,
) -> Background | None:
    """The same rows before the input map, or None if it has lost them.

    A projection, such as PCA, loses some directions. Given the encoded columns' `scales` as they
    entered it, the rows are those nearest to the training mean in these scales.
    """
    if inputs is None:
        return at_inputs
    encoding, (affine, kept) = posterior.encoding, affine_part(inputs)
    start = affine.origin if posterior.training_mean is None else posterior.training_mean
    unknowns = _unknowns(encoding, affine.matrix, start)
    rows = _solve(unknowns, at_inputs.rows[:, kept] - affine(unknowns.start), scales)
    if rows is None:
        return None
    _make_valid(rows, encoding, unknowns)
    if not np.isfinite(rows).all():
        return None
    if isinstance(inputs, MixingMap) and not agree(inputs(rows), at_inputs.rows, at_inputs.rows):
        return None
    return replace(at_inputs, rows=rows)


class _Unknowns(NamedTuple):
    """The encoded columns, as the unknowns of a linear system."""

    #: (inputs, columns), with zeros in the columns that stay at `start`.
    matrix: Array
    start: Array
    #: (categories, columns): each category's levels add up to 1.
    level_sums: Array
    #: Which columns are numbers that the model reads.
    is_number: np.ndarray


def _unknowns(encoding: Encoding, matrix: Array, start: Array) -> _Unknowns:
    matrix, start = matrix.copy(), start.copy()
    sums, is_number = [], np.zeros(encoding.width, dtype=bool)
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        columns = np.arange(span.start, span.stop)
        # The last column marks an unknown level or a gap. No training row has an unknown level, and
        # a gap that was filled in looks like any other value, so in those cases it stays 0.
        if feature.accepts_gaps and (feature.levels or _is_filled_in(matrix[:, span])):
            matrix[:, columns[-1]] = start[columns[-1]] = 0
        if feature.accepts_gaps:
            columns = columns[:-1]
        if feature.levels:
            sums.append(np.isin(np.arange(encoding.width), columns))
        else:
            is_number[columns] = matrix[:, columns].any(axis=0)
    return _Unknowns(matrix, start, np.reshape(sums, (len(sums), encoding.width)), is_number)


def _solve(unknowns: _Unknowns, input_steps: Array, scales: Array | None) -> Array | None:
    """The rows nearest to the start that move the inputs by these steps."""
    matrix, start, level_sums, is_number = unknowns
    system = np.vstack([matrix, level_sums])
    wanted = np.c_[input_steps, np.tile(1 - level_sums @ start, (len(input_steps), 1))]
    wanted[:, ~system.any(axis=1)] = 0
    sizes = np.linalg.norm(system, axis=0)
    sizes = np.where(sizes > 0, sizes, 1)
    if scales is not None:
        sizes = np.where(scales > 0, scales, sizes)
    elif (
        is_number.any() and np.linalg.matrix_rank((system / sizes)[:, is_number]) < is_number.sum()
    ):
        return None
    lengths = np.maximum(np.linalg.norm(system / sizes, axis=1), 1e-300)
    return start + (wanted / lengths) @ np.linalg.pinv(system / sizes / lengths[:, None]).T / sizes


def _make_valid(rows: Array, encoding: Encoding, unknowns: _Unknowns) -> None:
    """Round levels and gap indicators in place, and make each feature's warped columns agree."""
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        own = rows[:, span]
        n_levels, n_warps = len(feature.levels or ()), len(feature.all_warps)
        if n_levels:
            _round_to_levels(own[:, :n_levels], unknowns.matrix[:, span][:, :n_levels])
        elif unknowns.is_number[span].any():
            own[:, n_warps:] = own[:, n_warps:].round().clip(0, 1)
            own[...] = feature.completed(own, unknowns.is_number[span])


def agree(first: Array, second: Array, rows: Array) -> bool:
    """Whether two sets of inputs are the same, on the scale of these rows of inputs."""
    tolerance = _SAME * np.ptp(rows, axis=0) + 1e-7 * np.abs(rows).max(axis=0)
    return bool(np.all(np.abs(first - second) <= tolerance))


def _is_filled_in(block: Array) -> bool:
    """Whether the model takes a gap, the last column, for some value of the feature."""
    sizes = np.linalg.norm(block, axis=0)
    directions = block / np.where(sizes > 0, sizes, 1)
    rank = np.linalg.matrix_rank(directions, 1e-9)
    return rank == np.linalg.matrix_rank(directions[:, :-1], 1e-9)


def _round_to_levels(shares: Array, codes: Array) -> None:
    """A row gets a level whose `codes` (inputs, levels) give the same inputs as its shares."""
    products, sizes = shares @ (codes.T @ codes), (codes**2).sum(axis=0)
    distances = (products * shares).sum(axis=1)[:, None] - 2 * products + sizes
    is_level = distances.min(axis=1) <= _SAME**2 * sizes.max()
    shares[is_level] = np.arange(len(sizes)) == distances.argmin(axis=1)[is_level, None]
