"""Features and their categories as JSON records. The names here are part of the file format."""

import datetime
import decimal
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from gpattr._posterior import Encoding, Feature
from gpattr._storage.container import Record, require, typed
from gpattr._storage.input_maps import read_warps, write_warp
from gpattr._support.checks import is_number
from gpattr._support.errors import UnsupportedModelError, import_extra

#: Levels that JSON lacks: for each tag, the class and the ways to text and back.
#: A datetime is also a date, so it comes first.
_TAGGED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda span: str(span // datetime.timedelta(microseconds=1)),
        lambda text: datetime.timedelta(microseconds=int(text)),
    ),
}


def write_encoding(encoding: Encoding) -> Record:
    return {"features": list(map(_write_feature, encoding.features)), "named": bool(encoding.named)}


def read_encoding(record: Record) -> Encoding:
    return Encoding(tuple(map(_read_feature, record["features"])), typed(record, "named", bool))


def _write_feature(feature: Feature) -> Record:
    record: Record = {
        "name": feature.name,
        "levels": None if feature.levels is None else write_level(feature.levels, feature.name),
        "accepts_gaps": bool(feature.accepts_gaps),
        "ignored": bool(feature.ignored),
    }
    if feature.gap_marker != "any":
        record["gap_marker"] = feature.gap_marker
    if feature.warps:
        record["warps"] = list(map(write_warp, feature.warps))
    return record


def _read_feature(record: Record) -> Feature:
    feature = Feature(
        typed(record, "name", str),
        None if record["levels"] is None else read_level(typed(record, "levels", list)),
        accepts_gaps=typed(record, "accepts_gaps", bool),
        ignored=typed(record, "ignored", bool),
        gap_marker=record.get("gap_marker", "any"),
        warps=read_warps(record) if "warps" in record else (),
    )
    require(feature.gap_marker in ("any", "nan", "none"), "gap_marker")
    if feature.warps and (feature.ignored or feature.levels is not None):
        raise ValueError("a feature that is not a number has a transform")
    return feature


def write_level(level: Any, column: str) -> Any:
    plain = level.item() if isinstance(level, np.generic) else level
    if isinstance(level, (np.datetime64, np.timedelta64)) and isinstance(plain, int):
        plain = level  # Nanoseconds, which must not pass for a number.
    if plain is None or isinstance(plain, (str, int)):
        return plain
    if isinstance(plain, float) and math.isfinite(plain):
        return plain
    if isinstance(plain, tuple):
        return [write_level(part, column) for part in plain]
    # What pandas.cut makes. If there is one, pandas has been imported.
    interval = getattr(sys.modules.get("pandas"), "Interval", ())
    if isinstance(plain, interval) and is_number(plain.left):
        return {"interval": write_level((plain.left, plain.right, plain.closed), column)}
    for tag, (kind, to_text, from_text) in _TAGGED.items():
        # A cell must still find its level after loading; nanoseconds, for one, would be lost.
        if isinstance(plain, kind) and plain in {from_text(to_text(plain))}:
            return {tag: to_text(plain)}
    raise UnsupportedModelError(
        f"The model cannot be saved: column {column!r} has the category {level!r}, of a kind "
        f"({type(level).__name__}) that a model file cannot hold. Convert that column to text "
        "and fit again."
    )


def read_level(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(read_level, stored))
    if not isinstance(stored, dict):
        return stored
    ((tag, value),) = stored.items()
    if tag == "interval":
        return import_extra("pandas", "pandas").Interval(*read_level(value))
    return _TAGGED[tag][2](value)
