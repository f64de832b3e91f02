"""A number and a category, for each type of level and each table library."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder

from tests.support.sklearn_models import gp

#: Three levels to fit, and a fourth that stays unknown.
LEVELS = {
    "text": pa.array(list("abcd")),
    "integer": pa.array([3, -1, 7, 0]),
    "large integer": pa.array([2**60 + 4096 * i + 1 for i in range(4)]),
    "float32": pa.array([0.1, 0.2, 0.3, 0.4], pa.float32()),
    "float64": pa.array([0.1, 0.2, 0.3, 0.4]),
    "decimal": pa.array([Decimal(f"0.{i}") for i in range(1, 5)]),
    "date": pa.array([date(2024, 1, day) for day in range(1, 5)]),
    "time stamp": pa.array([datetime(2024, 1, 1, hour) for hour in range(4)]),
    "zoned": pa.array(
        [10**15 + 36 * 10**8 * i for i in range(4)], pa.timestamp("us", "Europe/Oslo")
    ),
    "nanoseconds": pa.array([10**18 + i for i in range(4)], pa.timestamp("ns")),
    "duration": pa.array([timedelta(hours=i) for i in range(4)]),
    "time of day": pa.array([time(hour) for hour in range(4)]),
}
_NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.float32(): pd.Float32Dtype(),
    pa.string(): pd.StringDtype(),
}


def _with_nan(frame):
    """Before pandas 3, a null among texts arrives as None."""
    is_text = pd.api.types.infer_dtype(frame["kind"]) == "string"
    return frame.where(frame.notna(), np.nan) if is_text else frame


CONTAINERS = {
    "pandas": lambda table: _with_nan(table.to_pandas()),
    "pandas with nullable types": lambda table: table.to_pandas(types_mapper=_NULLABLE.get),
    "pandas with categories": lambda table: table.to_pandas().astype({"kind": "category"}),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}
ENCODERS = {
    "one-hot": lambda: OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    "ordinal": lambda: OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    "target": lambda: TargetEncoder(target_type="continuous", cv=2),
}


def level_table(kind, container, codes=(0, 1, 2) * 8):
    """A table with these of the kind's levels, where None is a null, and its target."""
    x = np.linspace(-2, 2, len(codes))
    table = pa.table({"x": x, "kind": LEVELS[kind].take(pa.array(codes, pa.int64()))})
    y = np.sin(x) + 2 * np.array([-1 if code is None else code for code in codes])
    return CONTAINERS[container](table), y


def fitted_on(table, y, encoder=None):
    encoder = encoder or ENCODERS["one-hot"]()
    columns = make_column_transformer((StandardScaler(), ["x"]), (encoder, ["kind"]))
    return make_pipeline(columns, gp()).fit(table, y)
