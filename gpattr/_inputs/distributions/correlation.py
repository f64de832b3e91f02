"""`correlation=`: a matrix, a labelled table, or pairs by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpattr._inputs.groups import position_of
from gpattr._support.checks import as_floats, is_number, refusal
from gpattr._support.types import Array

#: A matrix may miss symmetry, its diagonal or definiteness by this much, as float32 makes it.
_ROUNDING = 1e-6


def read_correlation(correlation: Any, names: list[str], listed: list[int]) -> Array:
    """(D, D). `listed` are the positions of the features in `inputs`, in its order."""
    if isinstance(correlation, str) and correlation == "none":
        return np.eye(len(names))
    if isinstance(correlation, Mapping):
        matrix = _of_pairs(correlation, names)
    elif isinstance(correlation, str):
        raise refusal("correlation", f'must be a matrix, pairs or "none"; got {correlation!r}.')
    else:
        matrix = _of_matrix(correlation, names, listed)
    for is_bad, rule in (
        (np.diag(abs(matrix.diagonal() - 1) > _ROUNDING), "must be 1. Is this a covariance?"),
        (abs(matrix) > 1 + _ROUNDING, "must be from -1 to 1."),
        (abs(matrix - matrix.T) > _ROUNDING, "differs from its mirror image."),
    ):
        for i, j in np.argwhere(is_bad)[:1]:
            entry = f"{matrix[i, j]:g} for {names[i]!r} and {names[j]!r}"
            raise refusal("correlation", f"has {entry}, which {rule}")
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -_ROUNDING * len(names):
        involved = [names[j] for j in np.flatnonzero(abs(vectors[:, 0]) > 0.1)]
        why = "contradict each other, since their matrix is not positive semidefinite"
        raise refusal("correlation", f"is impossible: its entries for {involved} {why}.")
    return (matrix + matrix.T) / 2


def _of_pairs(pairs: Mapping[Any, Any], names: list[str]) -> Array:
    matrix, seen = np.eye(len(names)), set()
    for pair, value in pairs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and is_number(value)):
            raise refusal("correlation", 'must map pairs to numbers, such as {("a", "b"): 0.5}.')
        i, j = (position_of(name, names, "correlation") for name in pair)
        if (j, i) in seen and matrix[i, j] != value:
            raise refusal("correlation", f"has two values for {names[i]!r} and {names[j]!r}.")
        matrix[i, j] = matrix[j, i] = as_floats(value, "correlation")
        seen.add((i, j))
    return matrix


def _of_matrix(given: Any, names: list[str], listed: list[int]) -> Array:
    labels = [label for label in getattr(given, "columns", ()) if isinstance(label, str)]
    # A pandas table's rows may be in another order than its columns.
    if labels and set(getattr(given, "index", ())) == set(labels):
        given = given.loc[labels]
    values = as_floats(given, "correlation")
    positions = [position_of(label, names, "correlation") for label in labels]
    if not positions:
        positions = list(range(len(names))) if values.shape[:1] == (len(names),) else listed
    if values.shape != (len(positions),) * 2:
        size = len(labels) or len(names)
        raise refusal("correlation", f"must have shape {(size, size)}; got {values.shape}.")
    matrix = np.eye(len(names))
    matrix[np.ix_(positions, positions)] = values
    if (
        not labels
        and len(listed) == len(names)
        and (matrix[np.ix_(listed, listed)] != values).any()
    ):
        raise refusal(
            "correlation",
            f"has no labels, and inputs are in another order than the model's {names}. Label it "
            "with a pandas table, or list the inputs in that order.",
        )
    return matrix
