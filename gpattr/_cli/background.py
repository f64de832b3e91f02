"""The small tables that rows are compared with: a baseline, or a background and its weights."""

import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._cli.files.features import FeatureReader
from gpattr._cli.files.names import quoted
from gpattr._cli.tables import PointReading, read_options, report_notes, report_reading
from gpattr._inputs.baselines import MAX_BACKGROUND_ROWS
from gpattr._posterior import Encoding, Posterior
from gpattr._support.types import Array


def read_baseline(path: Path, args: Namespace, encoding: Encoding) -> NDArray[Any]:
    rows = _read_rows(_open(path, args, encoding), 1)
    if len(rows) != 1:
        raise ValueError(
            f"--baseline {path} must have exactly one row. To average over several, pass "
            "--background instead."
        )
    return rows


def read_background(
    args: Namespace, posterior: Posterior
) -> tuple[NDArray[Any] | None, Array | None]:
    """Its rows and their weights. Each is None if its flag was not given."""
    path, is_weighted = args.background, args.background_weights is not None
    if path is None:
        if is_weighted:
            raise ValueError(
                "--background-weights names a column of the background. Pass --background too."
            )
        return None, None
    reader = _open(path, args, posterior.encoding, args.background_weights, posterior.takes_gaps)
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


def _open(
    path: Path,
    args: Namespace,
    encoding: Encoding,
    weights: str | None = None,
    takes_gaps: bool = False,
) -> FeatureReader:
    """A reader of the features, and then of the weights if their column is named."""
    # These flags describe POINTS alone.
    options = dataclasses.replace(read_options(args), header=None, names=(), sheet=None)
    options = dataclasses.replace(options, skip_lines=tuple(x for x in options.skip_lines if x[0]))
    if weights is None:
        return PointReading(options).open(path, encoding, takes_gaps=takes_gaps)
    # Dropping the column keeps it from being counted where features match in order.
    reading = PointReading(options, drop=[weights], weights=("--background-weights", weights))
    reader = reading.open(path, encoding, takes_gaps=takes_gaps)
    *columns, column = reader.columns
    for feature, j in zip(encoding.features, columns, strict=True):
        if j == column and not feature.ignored:
            raise ValueError(
                f"--background-weights: column {quoted(feature.name)} of {path} is one of the "
                "model's features. Give the weights a column of their own."
            )
    return reader


def _read_rows(reader: FeatureReader, limit: int, is_weighted: bool = False) -> NDArray[Any]:
    """The rows of a small table, stopping once there are more than `limit`."""
    report_notes(reader.file)
    matrix = np.empty((0, len(reader.columns)))
    for rows in reader:
        if is_weighted:
            reader.check_column(rows, -1, rows.features[-1] >= 0, "A weight must be 0 or more.")
        matrix = np.concatenate([matrix, rows.matrix()])
        if len(matrix) > limit:
            break
    report_reading(reader)
    return matrix
