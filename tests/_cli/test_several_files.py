"""``gpattr fit`` takes one file for each round of an experiment."""

import pytest
from numpy.testing import assert_array_equal

import gpattr
from tests.support.command import complaint, refusal, succeeds, without


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["--target", "price", "--drop", "id", "--model=linear", "-o", "new.gpattr"]


def test_files_in_any_layout_give_the_model_of_their_rows_together(table, flags):
    table = table.sort_values("kind")  # So that no file has every level.
    table.to_csv("all.csv", index=False)
    table[:15].to_csv("a.csv", index=False)
    second = table[15:30][table.columns[::-1]].rename(columns=str.upper).assign(who="Ann")
    second.to_csv("b.csv", sep=";", decimal=",")
    table[:0].to_csv("c.csv", index=False)
    table[30:45].drop(columns="id").to_parquet("d.parquet")
    table[45:].to_excel("e.xlsx", index=False)
    succeeds("fit", "all.csv", *flags)
    expected = gpattr.load("new.gpattr").predict(table)
    outcome = succeeds("fit", "a.csv", "b.csv", "c.csv", "d.parquet", "e.xlsx", *flags)
    assert_array_equal(gpattr.load("new.gpattr").predict(table), expected)
    assert "on 60 rows" in outcome.out and "b.csv: column 'who' is not in a.csv" in outcome.err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.drop(columns="age"), "b.csv lacks the column 'age' of a.csv"),
        (lambda rows: rows.drop(columns="price"), "b.csv lacks the column 'price' of a.csv"),
        (lambda rows: rows.assign(age="old"), "b.csv: row 1 (line 2), column 'age' has 'old'"),
        (lambda rows: rows.assign(age=None), "b.csv: row 1 (line 2), column 'age' has a missing"),
    ],
    ids=["feature", "target", "word", "gap"],
)
def test_a_fault_names_its_own_file(change, cause, table, flags):
    table[:30].to_csv("a.csv", index=False)
    change(table[30:]).to_csv("b.csv", index=False)
    assert cause in complaint("fit", "a.csv", "b.csv", *flags)


def test_the_files_are_checked_together(table, flags):
    table[:30].to_csv("a.csv", index=False)
    table[30:].to_csv("b.csv", index=False)
    both = ["fit", "a.csv", "b.csv"]
    exact = [*without("--model", flags), "--model=exact", "--max-rows=40"]
    assert "2 files has more than 40" in refusal(*both, *exact)
    assert "would count twice" in refusal(*both, "./a.csv", *flags)
    assert "never overwrites an input" in refusal(*both, *flags[:-1], "b.csv")


def test_files_without_a_header_must_be_equally_wide(table, flags):
    table[:30].to_csv("a.csv", index=False, header=False)
    table[30:].to_csv("b.csv", header=False)
    line = refusal("fit", "a.csv", "b.csv", "--target", 5, "--drop", 1, *flags[-2:])
    assert "b.csv has 6 columns and a.csv has 5" in line
