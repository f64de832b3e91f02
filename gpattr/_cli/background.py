"""The small tables that rows are compared with: a baseline, or a background and its weights."""

import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._cli.files.features import FeatureReader, match_features
from gpattr._cli.files.names import quoted, select
from gpattr._cli.files.opening import open_file
from gpattr._cli.files.table import ReadOptions
from gpattr._cli.tables import PointReading, read_options, report_notes, report_reading
from gpattr._inputs.baselines import MAX_BACKGROUND_ROWS
from gpattr._posterior import Encoding, Feature
from gpattr._support.types import Array


def read_baseline(path: Path, args: Namespace, encoding: Encoding) -> NDArray[Any]:
    rows = _read_rows(PointReading(_options(args)).open(path, encoding), 1)
    if len(rows) != 1:
        raise ValueError(
            f"--baseline {path} must have exactly one row. To average over several, pass "
            "--background instead."
        )
    return rows


def read_background(
    args: Namespace, encoding: Encoding
) -> tuple[NDArray[Any] | None, Array | None]:
    """Its rows and their weights. Each is None if its flag was not given."""
    path, is_weighted = args.background, args.background_weights is not None
    if path is None:
        if is_weighted:
            raise ValueError(
                "--background-weights names a column of the background. Pass --background too."
            )
        return None, None
    if is_weighted:
        reader = _open_weighted(path, _options(args), encoding, args.background_weights)
    else:
        reader = PointReading(_options(args)).open(path, encoding)
    rows = _read_rows(reader, MAX_BACKGROUND_ROWS, is_weighted)
    if not 1 <= len(rows) <= MAX_BACKGROUND_ROWS:
        raise ValueError(
            f"--background {path} must have from 1 to {MAX_BACKGROUND_ROWS:,} rows. "
            "A random sample of 20 to 100 is usually enough."
        )
    if not is_weighted:
        return rows, None
    if not (weights := rows[:, -1].astype(float)).any():
        raise ValueError(
            f"--background-weights: every weight in {path} is 0. Give some row a positive one."
        )
    return rows[:, :-1], weights


def _options(args: Namespace) -> ReadOptions:
    # Where the header is, and what it says, is known only of POINTS.
    return dataclasses.replace(read_options(args), header=None, names=(), sheet=None)


def _open_weighted(
    path: Path, options: ReadOptions, encoding: Encoding, typed: str
) -> FeatureReader:
    """A reader of the features and then the weights."""
    file = open_file(path, options, [f.name for f in encoding.features if not f.ignored])
    # An empty name would match a column without one, such as an index.
    chosen = select([typed], file.names, path, "--background-weights") if typed.strip() else []
    if len(chosen) != 1:
        raise ValueError(f"--background-weights takes one column, not {len(chosen)}.")
    column, name = chosen[0], file.names[chosen[0]]
    # Where features match by order, they must not count this column.
    columns = match_features(encoding, file, (), chosen)
    if any(j == column and not f.ignored for f, j in zip(encoding.features, columns, strict=True)):
        raise ValueError(
            f"--background-weights: column {quoted(name)} of {path} is one of the model's "
            "features. Give the weights a column of their own."
        )
    return FeatureReader(file, [*encoding.features, Feature(name)], [*columns, column])


def _read_rows(reader: FeatureReader, limit: int, is_weighted: bool = False) -> NDArray[Any]:
    """The rows of a small table, stopping once there are more than `limit`."""
    report_notes(reader.file)
    matrix = np.empty((0, len(reader.columns)))
    for rows in reader:
        if is_weighted:
            reader.require_last(rows, rows.features[-1] >= 0, "A weight must be 0 or more.")
        matrix = np.concatenate([matrix, rows.matrix()])
        if len(matrix) > limit:
            break
    report_reading(reader)
    return matrix
