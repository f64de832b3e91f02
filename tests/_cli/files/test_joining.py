"""Inputs in one file and outputs in another."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpattr._cli.files import text
from tests._cli.test_problems import FLAGS, assert_fits, follow
from tests.support.command import FEATURES, refusal, succeeds

FIT = ["fit", "in.csv", "out.csv", "--target=price", *FLAGS]


@pytest.fixture(autouse=True, params=[200, 2**21], ids=["many batches", "one batch"])
def in_a_folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", request.param)


def save(inputs, outputs, **options):
    inputs.to_csv("in.csv", index=False)
    outputs.to_csv("out.csv", index=False, **options)


def test_files_without_a_shared_column_stand_side_by_side_in_either_order(table):
    outputs = table[["price"]].assign(rent=np.arange(60) ** 1.5)
    save(table[FEATURES], outputs, sep=";", decimal=",")
    for files in ["in.csv", "out.csv"], ["out.csv", "in.csv"]:
        said = succeeds("fit", *files, *FIT[3:]).err
        assert "row by row" in said and "'rent' is an output, in out.csv, and is left out" in said
        assert_fits(table)
        assert "Check on 60 rows" in succeeds("check", "new", *files).out


def test_sheets_and_parquet_files_join_too(table):
    with pd.ExcelWriter("book.xlsx") as book:
        table[FEATURES].to_excel(book, sheet_name="design", index=False)
        table[["price"]].to_excel(book, sheet_name="results", index=False)
    succeeds("fit", "book.xlsx", "--sheet=design", "--sheet=results", *FIT[3:])
    assert_fits(table)
    table[FEATURES[:2]].to_parquet("a.parquet")
    table[["kind"]].astype("category").to_parquet("b.parquet")
    table[["price"]].to_parquet("c.parquet")
    succeeds("fit", "a.parquet", "b.parquet", "c.parquet", *FIT[3:])
    assert_fits(table)


@pytest.mark.parametrize(
    "keys", [[f"m{k}" for k in range(60)], 10**17 + np.arange(60), np.arange(60) ** 2]
)
def test_a_shared_key_joins_rows_in_any_order_and_is_no_feature(keys, table):
    outputs = table[["price"]].assign(MEMBER=keys).sample(frac=1, random_state=0)
    save(table[FEATURES].assign(member=keys), outputs)
    assert "joined on 'member'" in succeeds(*FIT).err
    assert_fits(table)


def test_a_key_matches_by_value_and_may_be_an_index_or_several_columns(table):
    save(table[["id", *FEATURES]], table[["price"]].assign(id=np.arange(60.0))[::-1])
    succeeds(*FIT)
    assert_fits(table)
    save(table[FEATURES], table[["age", "floor area", "price"]][::-1])
    succeeds(*FIT)
    assert_fits(table)
    table[FEATURES].to_csv("in.csv")
    table[["price"]][::-1].to_csv("out.csv")
    succeeds(*FIT)
    assert_fits(table)


def test_a_run_without_outputs_is_named_and_can_be_left_out(table):
    save(table[["id", *FEATURES]], table[["id", "price"]].drop(40))
    error = refusal(*FIT)
    assert "in.csv: row 41 (line 42), which out.csv lacks" in error
    follow(error)
    assert_fits(table.drop(40))
    prices = [*map(str, table["price"][:40]), "", *map(str, table["price"][41:])]
    table[FEATURES].to_csv("in.csv", index=False)
    Path("out.csv").write_text("\n".join(["price", *prices]))
    follow(refusal(*FIT))
    assert_fits(table.drop(40))


def test_a_bad_cell_is_placed_in_its_own_file(table):
    outputs = table[["id", "price"]].astype(object)[::-1]
    outputs.loc[57, "price"] = "crashed"
    save(table[["id", *FEATURES]], outputs)
    assert "out.csv: row 3 (line 4), column 'price' has 'crashed'" in refusal(*FIT)


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (lambda rows: rows[["price"]][:59], "they have 60 and 59 rows"),
        (lambda rows: rows[["kind", "price"]], "in 'kind', which the files share"),
        (lambda rows: rows[["id", "price"]].iloc[[0, 1, 1]], "out.csv: row 3 (line 4) repeats '1'"),
        (lambda rows: rows[["price"]].assign(id=range(1, 61)), "has '60' in 'id'"),
        (lambda rows: rows[["price"]].assign(id=None), "is empty in 'id'"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(outputs, cause, table):
    save(table[["id", *FEATURES]], outputs(table))
    assert cause in refusal(*FIT)
