"""What an explainer adds to its model's file: its baseline, its groups and its options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpattr._inputs.baselines import MAX_BACKGROUND_ROWS, SharedBaseline
from gpattr._posterior import Encoding, Feature
from gpattr._storage.container import Record, Writer, numbered, require, typed
from gpattr._storage.encoding import read_level, write_level
from gpattr._storage.records import are_shares
from gpattr._support.checks import is_missing, is_number
from gpattr._support.types import Array


class Settings(NamedTuple):
    """Each is the argument of `Explainer` by that name, but a baseline may be a background."""

    baseline: SharedBaseline | None
    groups: dict[str, list[Any]]
    method: str
    quantity: str
    uncertainty: str
    tol: float | None


def write_settings(settings: Settings, encoding: Encoding, writer: Writer) -> Record:
    writer.version = max(writer.version, 4)  # An earlier reader would drop them without a word.
    groups = {
        name: [own if isinstance(own, str) else int(own) for own in columns]
        for name, columns in settings.groups.items()
    }
    baseline = settings.baseline and _write_baseline(settings.baseline, encoding, writer)
    return settings._asdict() | {"baseline": baseline, "groups": groups}


def read_settings(record: Record, arrays: list[Array], encoding: Encoding) -> Settings:
    """`Explainer` checks the options, as it does a user's."""
    stored = record["baseline"]
    baseline = None if stored is None else _read_baseline(stored, arrays, encoding)
    return Settings(baseline, *(record[name] for name in Settings._fields[1:]))


def _write_baseline(baseline: SharedBaseline, encoding: Encoding, writer: Writer) -> Record:
    rows = np.atleast_2d(baseline.cells)
    return {
        "rows": writer.array(baseline.encoded),
        "weights": writer.array(baseline.weights),
        "cells": [list(map(_write_cell, encoding.features, row)) for row in rows],
        "is_background": baseline.is_background,
        "names": baseline.own_names,
        "description": baseline.description,
    }


def _read_baseline(record: Record, arrays: list[Array], encoding: Encoding) -> SharedBaseline:
    rows, features = numbered(arrays, record["rows"]), encoding.features
    weights = None if record["weights"] is None else numbered(arrays, record["weights"])
    is_background, names = typed(record, "is_background", bool), record["names"]
    most = MAX_BACKGROUND_ROWS if is_background else 1
    require(rows.shape[1:] == (encoding.width,) and 1 <= len(rows) <= most, "rows")
    require(weights is None or (weights.shape == (len(rows),) and are_shares(weights)), "weights")
    require(names is None or list(map(type, names)) == [str] * len(features), "names")
    listed = typed(record, "cells", list)
    flat = [_read_cell(*pair) for row in listed for pair in zip(features, row, strict=True)]
    cells = np.fromiter(flat, float if all(map(is_number, flat)) else object)
    cells = cells.reshape((len(rows), len(features)) if is_background else len(features))
    return SharedBaseline(rows, cells, names, weights, typed(record, "description", str))


def _write_cell(feature: Feature, cell: Any) -> Any:
    """A column that the model does not read may hold anything, such as people's names."""
    if feature.ignored or is_missing(cell):
        return None
    if isinstance(cell, Mapping):
        pairs = tuple((None if is_missing(k) else k, float(share)) for k, share in cell.items())
        return {"shares": write_level(pairs, feature.name)}
    return float(cell) if feature.levels is None else write_level(cell, feature.name)


def _read_cell(feature: Feature, stored: Any) -> Any:
    if stored is None:
        return np.nan if feature.levels is None else feature.gap
    if isinstance(stored, dict) and "shares" in stored:
        return dict(read_level(stored["shares"]))
    return read_level(stored)
