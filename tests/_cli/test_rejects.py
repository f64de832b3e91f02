"""With --rejects, bad rows go to a file with their reasons, and the others are kept."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gpattr
from gpattr._cli import streaming
from tests.support.command import FEATURES, assert_holds, refusal, succeeds

#: By row, counted from 1: a column, its bad cell, and words of the reason.
FAULTS = {
    1: ("age", "old", "not a number"),
    17: ("kind", "castle", "never saw"),
    18: ("floor area", "inf", "infinite"),
    60: ("kind", "=1+1", "never saw"),
}
READERS = {
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "xlsx": partial(pd.read_excel, engine="calamine"),
}


@pytest.fixture
def dirty(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = table.astype(str)
    for row, (column, cell, _) in FAULTS.items():
        cells.loc[row - 1, column] = cell
    cells.loc[16, "age"] = None  # A gap in a rejected row is not one that is kept.
    cells.to_csv("dirty.csv", index=False)
    return cells


def good(table):
    return table.drop([row - 1 for row in FAULTS])


@pytest.mark.parametrize("form", READERS)
def test_bad_rows_are_listed_and_the_rest_are_explained(form, model, fitted, table, dirty):
    arguments = "explain", model, "dirty.csv", "-o", "out.parquet", "--keep=id"
    assert "dirty.csv: row " in refusal(*arguments)
    for _ in range(2):  # It replaces its own file.
        said = succeeds(*arguments, f"--rejects=bad.{form}").err
    assert "rejected 4 row(s)" in said and "have a gap" not in said
    out, bad = pd.read_parquet("out.parquet"), READERS[form](f"bad.{form}", **reading(form))
    assert_holds(out, gpattr.explain(fitted, good(table)[FEATURES]))
    assert list(out["id"]) == list(good(table)["id"]) and list(bad["reject_row"]) == list(FAULTS)
    for (_, row), (column, cell, words) in zip(bad.iterrows(), FAULTS.values(), strict=True):
        assert row[column].removeprefix("'") == cell and row["reject_file"] == "dirty.csv"
        assert words in row["reject_reason"] and repr(column) in row["reject_reason"]
    assert bad["kind"].iloc[-1] == ("'=1+1" if form == "csv" else "=1+1")


def reading(form):
    return {} if form == "parquet" else {"dtype": dict.fromkeys(FEATURES, str)}


def test_predict_takes_it_and_a_clean_table_empties_the_file(model, csv, dirty, monkeypatch):
    monkeypatch.setattr(streaming, "BATCH_CELLS", 40)
    flags = "-o", "out.csv", "--row-numbers", "--rejects=bad.csv"
    succeeds("predict", model, "dirty.csv", *flags)
    assert list(pd.read_csv("out.csv")["row"]) == [n for n in range(1, 61) if n not in FAULTS]
    assert list(pd.read_csv("bad.csv")["reject_row"]) == list(FAULTS)
    assert "rejected 0" in succeeds("predict", model, csv, *flags).err
    assert pd.read_csv("bad.csv").empty


def test_what_the_model_itself_refuses_is_rejected_and_later_rows_are_still_marked(dirty):
    X = pd.DataFrame({"dose": np.arange(1.0, 9)})
    steps = FunctionTransformer(np.log), GaussianProcessRegressor(optimizer=None)
    gpattr.save(make_pipeline(*steps).fit(X, np.log(X["dose"])), "log.gpattr")
    pd.DataFrame({"dose": [2, -1, None, 3, 0, 1e9], "id": range(6)}).to_csv("in.csv", index=False)
    succeeds("explain", "log.gpattr", "in.csv", "-o", "out.csv", "--keep=id", "--rejects=bad.csv")
    out, bad = pd.read_csv("out.csv"), pd.read_csv("bad.csv")
    assert list(out["id"]) == [0, 3, 5] and list(out["is_outside"]) == [0, 0, 1]
    assert list(bad["id"]) == [1, 2, 4] and "has no value there" in bad["reject_reason"][0]


def test_nothing_is_lost(model, csv, dirty, tmp_path):
    arguments = "explain", model, "dirty.csv", "-o", "out.csv"
    assert "never overwrites an input" in refusal(*arguments, "--rejects=dirty.csv")
    assert "Two outputs" in refusal(*arguments, "--rejects=out.csv")
    assert "would be overwritten" in refusal(*arguments, "--rejects", csv)
    dirty.assign(kind="castle").to_csv("dirty.csv", index=False)
    assert "Every row would be rejected" in refusal(*arguments, "--rejects=bad.csv")
    assert not (tmp_path / "out.csv").exists() and not (tmp_path / "bad.csv").exists()


def test_a_cluster_gathers_them_also_when_it_continues(
    client, model, fitted, table, dirty, tmp_path
):
    (tmp_path / "parts").mkdir()
    for part in range(3):
        dirty[20 * part : 20 * part + 20].to_parquet(f"parts/{part}.parquet", index=False)
    arguments = "explain", model, "parts", "-o", "out", "--scheduler", client.scheduler.address
    assert "read as results" in refusal(*arguments, "--rejects=out/bad.csv")
    for _ in range(2):
        assert "rejected 4 row(s)" in succeeds(*arguments, "--keep=id", "--rejects=bad.csv").err
        assert_holds(pd.read_parquet("out"), gpattr.explain(fitted, good(table)[FEATURES]))
        assert list(pd.read_csv("bad.csv")["id"]) == [row - 1 for row in FAULTS]
        (tmp_path / "out/1.parquet").unlink()
    for part in (tmp_path / ".bad.csv.parts").iterdir():
        part.unlink()
    assert "no longer in" in refusal(*arguments, "--keep=id", "--rejects=bad.csv")
    assert len(pd.read_csv("bad.csv")) == 4
