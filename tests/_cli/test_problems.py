"""One run names every problem of a table, and ends with a command that works."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpattr
from tests.support.command import FEATURES, houses, refusal, succeeds

FLAGS = ["--model=linear", "--holdout=0", "-o", "new"]
FIT = ["fit", "in.csv", "--target", "price", *FLAGS]
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(error):
    program, *arguments = shlex.split(error.splitlines()[-1])
    assert program == "gpattr"
    return succeeds(*arguments)


def assert_fits(table, features=FEATURES):
    model = gpattr.load("new")
    assert list(model.feature_names_in_) == features
    expected = gpattr.BayesianLinearRegression().fit(table[features], table["price"])
    assert_allclose(model.predict(table), expected.predict(table))


def test_a_workbook_with_many_problems_takes_two_runs():
    clean = houses(80)
    messy = clean.assign(
        id=[f"EXP-{k:03d}" for k in range(80)],
        sold=pd.date_range("2024-01-01", periods=80),
        year=range(1940, 2020),
        dollars=(1.1 * clean["price"]).round(2),
        notes=["damp cellar", "sold twice", *[None] * 78],
        **{"agent's fee": [f"{k % 7}%" for k in range(80)]},
    ).astype(object)
    messy.loc[5, "kind"] = messy.loc[5, "kind"].upper()
    messy.loc[[7, 8, 9], "price"] = "failed", None, "n.d."
    messy.loc[80] = ["Total", *[None] * 3, 1234, *[None] * 5]
    messy.to_excel("my runs.xlsx", index=False)
    error = refusal("fit", "my runs.xlsx", "--target=prise", *FLAGS)
    causes = ["no column 'prise'", "row of totals", "'failed'", "'n.d.'", "letter case", "'sold'"]
    causes += ["agent's fee", "'year'", "missing value", "computed from column 'dollars'"]
    assert [cause for cause in causes if cause not in error] == [] and not Path("new").exists()
    said = follow(error).err
    assert "'id' is an identifier" in said and "'notes' holds free text" in said
    assert_fits(clean.drop([7, 8, 9]))
    succeeds("predict", "new", "my runs.xlsx", "--skip-lines", 82)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{k}b" if k == 4 else f"S{k}" for k in range(60)], "is an identifier"),
        ([f"lot {k // 2 if k < 20 else k}" for k in range(60)], "is an identifier"),
        ([f"the roof was mended {k % 40} times" for k in range(60)], "holds free text"),
        (["leak", "3", "ask again", *[None] * 57], "holds free text"),
    ],
)
def test_what_is_plainly_no_feature_is_left_out_unless_it_is_named(cells, cause, table):
    table.drop(columns="id").assign(more=cells).to_csv("in.csv", index=False)
    assert f"column 'more' {cause}, and is left out" in succeeds(*FIT).err
    assert_fits(table)
    succeeds(*FIT, "--categorical=more")
    assert "more" in gpattr.load("new").feature_names_in_


@pytest.mark.parametrize(
    "levels",
    [list("abcdefgh") + list("abcd"), ["dried over night in the oven", "used as it came"] * 6],
)
def test_a_category_is_not_taken_for_text(levels):
    (table := houses(12).assign(more=levels)).to_csv("in.csv", index=False)
    succeeds(*FIT)
    assert_fits(table, [*FEATURES, "more"])


def test_a_word_is_not_called_missing_if_it_is_a_level_of_another_column(table):
    table.astype(object).assign(age=["flat", *table["age"][1:]]).to_csv("in.csv", index=False)
    follow(refusal(*FIT))
    assert_fits(table, ["floor area", "kind"])


def test_damaged_lines_are_left_out_of_their_own_file_only(table):
    for name, part in ("a.csv", table[:30]), ("b.csv", table[30:]):
        part.to_csv(name, index=False)
    lines = Path("b.csv").read_text().splitlines()
    lines[3] += ",extra"
    lines[9] = "cut short"
    Path("b.csv").write_text("\n".join(lines))
    error = refusal("fit", "a.csv", "b.csv", *FIT[2:])
    assert error.endswith("--skip-lines b.csv:4 b.csv:10")
    assert "skipped 2 line(s)" in follow(error).err
    assert_fits(table.drop([32, 38]))


def test_two_columns_of_one_name_and_a_value_like_a_flag_are_got_past(table):
    table = table.assign(again=RNG.random(60), age=[-np.inf, *table["age"][1:]])
    table.rename(columns={"again": "age"}).to_csv("in.csv", index=False)
    follow(refusal(*FIT))
    assert list(gpattr.load("new").feature_names_in_) == ["floor area", "age 3", "kind", "age 6"]


def test_no_command_is_offered_if_none_would_work(table):
    table.assign(price=3, sold="1 May 2024").to_csv("in.csv", index=False)
    error = refusal(*FIT)
    assert "2 problems" in error and "is 3 in every row" in error and "gpattr fit" not in error


@pytest.mark.parametrize(
    "rows", [[",m²,,,"], ["-,[m²],1/a,-,k€"], ["text,float,int,text,float", ",m²,years,,EUR"]]
)
def test_units_and_types_under_the_header_are_no_data(rows, table):
    header, *lines = table.to_csv(index=False).splitlines()
    Path("in.csv").write_text("\n".join([header, *rows, *lines]))
    assert "line 2 is taken for part of the header" in succeeds(*FIT).err
    assert_fits(table)
