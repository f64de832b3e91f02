"""Tables that are written as workbooks, read back by another library."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import gpattr
from gpattr._cli import streaming
from gpattr._cli.files import xlsx
from tests.support.command import refusal, succeeds

HOSTILE = ["=1+1", "+cmd|x", "@SUM(A1)", "{=A1}", "http://example.org", "<r><t>x</t></r>", "007"]


def cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


@pytest.fixture
def model(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "y"])
    gpattr.save(gpattr.BayesianLinearRegression().fit(X[["a", "b"]], X["y"]), tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def points(tmp_path):
    table = pd.DataFrame({"=name": HOSTILE, "a": 0.5, "b": 2, "long": 10**16 + 1, "ok": True})
    table.to_parquet(tmp_path / "in.parquet")
    table.to_csv(tmp_path / "in.csv", index=False)
    return tmp_path / "in.csv"


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_text_stays_text_and_numbers_stay_numbers(suffix, model, points):
    out, keep = points.with_name("out.xlsx"), ["--keep", "=name", "a", "long"]
    succeeds("explain", model, points.with_suffix(suffix), *keep, "-o", out)
    header, *rows = cells(out)
    assert [row[0].value for row in (header, *rows)] == ["=name", *HOSTILE]
    assert {row[0].data_type for row in (header, *rows)} == {"s"}
    assert not any(row[0].hyperlink for row in rows)
    assert [cell.value for cell in rows[0][1:3]] == [0.5, "10000000000000001"]
    succeeds("explain", model, points, *keep, "-o", out.with_suffix(".parquet"))
    expected = pd.read_parquet(out.with_suffix(".parquet"))
    assert [cell.value for cell in header] == list(expected)
    assert [cell.value for cell in rows[0][3:]] == pytest.approx(list(expected.iloc[0, 3:]), 1e-15)


@pytest.mark.parametrize(
    "line",
    ["importance M P", "average M P", "effect M --feature=a", "sensitivity M", "predict M P"],
)
def test_every_command_writes_one_and_replaces_only_its_own(line, model, points):
    out = points.with_name("out.xlsx")
    command = [{"M": model, "P": points}.get(word, word) for word in line.split()]
    succeeds(*command, "-o", out)
    succeeds(*command, "-o", out)
    succeeds(*command, "-o", out.with_suffix(".csv"))
    written = pd.read_excel(out, engine="openpyxl")
    pd.testing.assert_frame_equal(written, pd.read_csv(out.with_suffix(".csv")), check_dtype=False)
    openpyxl.load_workbook(out).save(out)
    assert "would be overwritten" in refusal(*command, "-o", out)


def test_what_a_sheet_cannot_hold_is_refused_and_leaves_nothing(model, points, monkeypatch):
    out = points.with_name("out.xlsx")
    pd.DataFrame({"a": [1], "b": 2, "text": "x" * 40_000}).to_csv(long := out.with_name("long.csv"))
    assert "32,767 characters" in refusal("predict", model, long, "--keep=text", "-o", out)
    monkeypatch.setattr(xlsx, "MOST_ROWS", 5)
    assert "at most 5 rows" in refusal("predict", model, points, "-o", out)
    monkeypatch.setattr(streaming, "MOST_ROWS", 5)
    monkeypatch.setattr(streaming, "table_writer", None)  # Now it is known before any work.
    assert "at most 5 rows" in refusal("predict", model, points, "-o", out)
    assert not list(out.parent.glob("*out.xlsx*"))
