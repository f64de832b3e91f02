"""``gpattr report``."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpattr
from tests.support.command import FEATURES, QUICK, refusal, succeeds
from tests.support.reports import Report


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_workbook_becomes_a_report_that_says_how_to_make_it_again(table):
    table = table.assign(id=[f"Secret{k}" for k in range(60)], owner=777_000.5 + table["age"] ** 2)
    table = table.assign(rent=np.sqrt(table["floor area"]) + table["price"] / 50)
    table.loc[4, "age"], table.loc[9, "rent"] = None, None
    units = pd.DataFrame([["", "m²", "years", "", "k€", "", "[€]"]], columns=table.columns)
    pd.concat([units, table]).to_excel("my houses.xlsx", index=False)
    flags = ["--target", "price", "rent", "--drop=owner", *QUICK, "--save-model=model"]
    out = succeeds("report", "my houses.xlsx", *flags).out
    page = Report("report.html")
    assert out.startswith("The input that matters most for the predicted price is floor area.")
    assert "“id” is an identifier" in page["method"] and "“owner” is named in" in page["method"]
    assert "Secret" not in page.source and "777" not in page["rows"]
    assert page.rows[0][:3] == ["Row", "floor area (m²)", "age (years)"] and "k€" in page["check"]
    # The model keeps the row with a gap filled in, so that is listed too.
    assert page.rows[5][2] == "missing" and page.rows[10][5] == "" and page.rows[61][0] == "M1"
    predicted = [[float(cell.split()[0]) for cell in row[-2:]] for row in page.rows[1:61]]
    mean, std = gpattr.load("model").predict(table[FEATURES], return_std=True)
    assert (np.abs(predicted - mean) < 0.06 * std).all()
    succeeds(*shlex.split(page["method"].split("To repeat it gpattr ")[1]))
    assert Report("report.html").source == page.source


def test_a_model_of_a_logarithm_is_cross_validated_in_the_units_of_the_target(table):
    table.assign(price=(y := np.exp(table["price"] / 300))).to_csv("in.csv", index=False)
    succeeds("report", "in.csv", "--target=price", "--log-target", "--model=linear", "--no-data")
    found = gpattr.check(gpattr.BayesianLinearRegression(), table[FEATURES], np.log(y), cv=5)
    rmse, page = np.sqrt(np.mean((np.exp(found.prediction) - y) ** 2)), Report("report.html")
    assert f"{rmse:.2g} is the typical miss" in page["check"] and "percent" in page["check"]
    assert page.data is None and not page.rows


def test_classes_get_their_own_check(table):
    table.assign(price=np.where(table["price"] > 100, "dear", "cheap")).to_csv(
        "in.csv", index=False
    )
    succeeds("report", "in.csv", "--target=price", *QUICK, "--title=<Mine>")
    page = Report("report.html")
    assert "predicted probability that price is dear" in page["summary"] and "AUC" in page["check"]
    assert "<h1>&lt;Mine&gt;</h1>" in page.source and page.rows[1][4] in ("dear", "cheap")


def test_a_model_file_needs_no_table_and_no_target(model, csv, table):
    table[FEATURES][:7].to_csv("new.csv", index=False)
    for tables, method, n_rows in (
        ([], "all the others", 60),
        ([csv], "5 parts", 60),
        (["new.csv"], "all the others", 60),
    ):
        succeeds("report", model, *tables)
        page = Report("report.html")
        assert method in page["check"] and len(page.rows) == 1 + n_rows
        assert_allclose([float(row[4]) for row in page.rows[1:]], table["price"], atol=1e-6)


def test_mistakes_are_refused_before_any_work_and_lose_nothing(model, csv, table):
    Path("mine.html").write_text("<p>Mine")
    fit = ["report", csv, "--target=price"]
    assert "pass --force" in refusal(*fit, "-o", "mine.html")
    assert "must end in .html" in refusal(*fit, "-o", "report.pdf")
    assert "never overwrites an input" in refusal(*fit, "--save-model", csv)
    assert "--target" in refusal("report", csv)
    assert "--log-target is for a new fit" in refusal("report", model, "--log-target")
    assert refusal("report", csv, "--target=prise").endswith("--target=price")
    pd.DataFrame(np.random.default_rng(0).random((9, 202))).add_prefix("x").to_csv("wide.csv")
    assert "up to 200 features" in refusal("report", "wide.csv", "--target=x0")
    assert Path("mine.html").read_text() == "<p>Mine" and not Path("report.html").exists()
