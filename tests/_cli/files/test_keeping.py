"""Columns that pass from the input to the output, in any type and of any size."""

import decimal
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpattr._cli.files import binary
from gpattr._cli.files.opening import open_file
from gpattr._cli.files.table import ReadOptions
from tests.support.command import FEATURES, houses, refusal, succeeds


def explain(model, *parts, output="out.csv"):
    """The command's arguments for a folder whose parts have these columns to keep."""
    (folder := model.parent / "parts").mkdir()
    for i, cells in enumerate(parts):
        table = pa.table(houses(len(cells))[FEATURES]).append_column("note", cells)
        pq.write_table(table, folder / f"{i}.parquet")
    return ["explain", model, folder, "--keep", "note", "-o", model.parent / output]


def written(arguments):
    succeeds(*arguments)
    if arguments[-1].suffix == ".parquet":
        return pq.read_table(arguments[-1])["note"].to_pylist()
    return list(pd.read_csv(arguments[-1], dtype=str, keep_default_na=False)["note"])


def arrow_type(name):
    if not hasattr(pa, "json_") and name in ("json_", "uuid", "string_view", "binary_view"):
        pytest.skip("this pyarrow cannot store the type in Parquet")
    return getattr(pa, name)()


@pytest.mark.parametrize(
    "name", ["large_string", "string_view", "binary", "large_binary", "binary_view", "json_"]
)
def test_a_formula_stays_text_in_any_type(name, model):
    cells = pa.array(["=1+1", None, "-2"], arrow_type(name))
    assert written(explain(model, cells)) == ["'=1+1", "", "-2"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([b"=1+1"], pa.binary(4)), "'=1+1"),
        (pa.array([b"@sum"], pa.large_binary()).dictionary_encode(), "'@sum"),
        (pa.array([decimal.Decimal("-1.50")]), "-1.50"),
        (pa.array([19_783], pa.date32()), "2024-03-01"),
        (pa.array([None]), ""),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_other_types_are_written_as_they_read(cells, expected, model):
    assert written(explain(model, cells)) == [expected]


@pytest.mark.parametrize("name", ["string_view", "binary_view"])
def test_a_view_keeps_its_type_and_its_place_when_rows_are_skipped(name, model):
    arguments = explain(model, pa.array(["x", "y"], arrow_type(name)), output="out.parquet")
    succeeds(*arguments, "--skip-missing", "--missing", houses(2)["floor area"][0])
    assert pq.read_table(arguments[-1])["note"] == pa.chunked_array([["y"]], arrow_type(name))


def test_a_uuid_is_written_in_its_usual_form(model):
    text = "3d0a4f6e-1b2c-4d5e-8f90-a1b2c3d4e5f6"
    cells = pa.array([uuid.UUID(text).bytes, None], arrow_type("uuid"))
    assert written(explain(model, cells)) == [text, ""]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([b"\xff"]),
        pa.array([[1, 2]]),
        pa.array([{"a": "=1"}]),
        pa.array(pd.period_range("2024-01", periods=1, freq="M").array),
    ],
    ids=["bytes", "list", "struct", "period"],
)
def test_what_is_no_text_names_its_column_and_goes_into_parquet(cells, model):
    arguments = explain(model, cells)
    assert "Column 'note' holds" in refusal(*arguments)
    assert written([*arguments[:-1], model.parent / "out.parquet"]) == cells.to_pylist()


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([None]), pa.array(["x"]), [None, "x"]),
        (pa.array([None]), pa.array([[1]]), [None, [1]]),
        (pa.array([None]), pa.array(["x"]).dictionary_encode(), [None, "x"]),
        (pa.array([None], pa.float64()), pa.array(["x"]), [None, "x"]),
        (pa.array([1], pa.int8()), pa.array([2**40]), [1, 2**40]),
        (pa.array([1]), pa.array([0.5]), [1, 0.5]),
        (pa.array([1]), pa.array(["007"]), ["1", "007"]),
        (pa.array(["x"]).dictionary_encode(), pa.array(["y"]), ["x", "y"]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parts_may_differ_in_a_kept_columns_type(first, second, expected, model):
    assert written(explain(model, first, second, output="out.parquet")) == expected


def test_an_identifier_is_never_rounded_to_suit_another_part(model):
    line = refusal(*explain(model, pa.array([2**60 + 1]), pa.array([0.5])))
    assert "column 'note' holds int64 in one part" in line


@pytest.mark.parametrize("form", ["different", "repeated", "categories", "late", "records"])
def test_batches_of_long_texts_are_bounded_in_bytes(form, tmp_path, monkeypatch):
    monkeypatch.setattr(binary, "BATCH_BYTES", 2**16)
    monkeypatch.setattr(binary, "_STEP_ROWS", 16)
    texts = [f"{i if form == 'different' else 0:01000}" for i in range(2000)]
    if form == "late":
        texts = [""] * 2000 + texts
    if form == "records":
        np.save(path := tmp_path / "in.npy", np.array(texts, dtype=[("note", "U1000")]))
    else:
        cells = pa.array(texts).dictionary_encode() if form == "categories" else texts
        pq.write_table(pa.table({"note": cells}), path := tmp_path / "in.parquet")
    batches = [b.columns[0].to_pylist() for b in open_file(path, ReadOptions()).batches([0])]
    assert [text for batch in batches for text in batch] == texts
    assert max(len("".join(batch)) for batch in batches) <= 2**16 + 16 * 1000
