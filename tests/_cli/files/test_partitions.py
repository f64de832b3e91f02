"""Folders of Parquet files, also named key=value as Spark, Hive and Arrow write them."""

import pandas as pd
import pytest

import gpattr
from tests.support.command import assert_holds, explained, succeeds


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


@pytest.mark.parametrize("name", ["b.parquet.gzip", "b.snappy.parquet", "b.PQ.zst", "b"])
def test_a_part_is_read_under_any_usual_name(name, model, fitted, table, tmp_path):
    (root := tmp_path / "points").mkdir()
    table[:20].to_parquet(root / "a.parquet")
    table[20:].to_parquet(root / name, compression="gzip")
    assert_holds(explained(model, root), gpattr.explain(fitted, table))
    if name != "b":
        assert_holds(explained(model, root / name), gpattr.explain(fitted, table[20:]))


def test_files_that_are_no_parts_are_counted(model, table, tmp_path):
    (root := tmp_path / "points").mkdir()
    table.to_parquet(root / "a.parquet")
    for name in ("b.csv", "_SUCCESS", ".a.parquet.crc"):
        (root / name).touch()
    (root / "c.parquet").symlink_to("gone.parquet")
    said = succeeds("explain", model, root, "-o", tmp_path / "out.csv").err
    assert "2 file(s) are not Parquet parts, and are not read: 'b.csv', 'c.parquet'" in said
