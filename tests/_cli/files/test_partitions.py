"""Folders named key=value, as Spark, Hive and Arrow write them."""

import pandas as pd
import pytest

import gpattr
from tests.support.command import assert_holds, explained


@pytest.mark.parametrize(
    ("folder", "value"),
    [
        ("007", "007"),
        ("caf%C3%A9%2F2", "café/2"),
        ("a=b", "a=b"),
        ("__HIVE_DEFAULT_PARTITION__", None),
    ],
)
def test_a_folders_value_is_kept_as_its_text(folder, value, model, fitted, table, tmp_path):
    root = tmp_path / "set=1" / "points"
    for kind, rows in table.groupby("kind"):
        (part := root / f"shop={folder}" / f"kind={kind}").mkdir(parents=True)
        rows.drop(columns="kind").to_parquet(part / "id=9.parquet", index=False)
    found = explained(model, root / ".." / "points", "--keep", "shop", "id")
    assert all(pd.isna(shop) if value is None else shop == value for shop in found["shop"])
    assert_holds(found.sort_values("id"), gpattr.explain(fitted, table))
