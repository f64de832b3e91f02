import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import gpattr
from gpattr._results.rounding import number_format
from gpattr._results.text import display_width, html_table, shorten, text_table
from tests.support.results import linear_case, two_outputs


def cells(text):
    """Each line of a printed table, by its first cell."""
    rows = [re.split(r"\s{2,}", line) for line in text.splitlines()[2:]]
    return {row[0]: row[1:] for row in rows}


def test_one_row_shows_baseline_value_attribution_and_both_predictions():
    case = linear_case(["age", "size"])
    point = pd.DataFrame({"age": [3.0], "size": [-1.5]}, index=["flat 7"])
    table = cells(repr(gpattr.explain(case.model, point, baseline=[1, 0.5])))
    assert table["feature"] == ["baseline", "value", "row flat 7"]
    assert table["age"][:2] == ["1", "3"]
    printed = [float(number) for number in table["age"][2].split(" ± ")]
    expected = [2 * case.weights[0], 2 * np.sqrt(case.covariance[0, 0])]
    assert printed == [round(value, 2) for value in expected]  # The std is 0.56.
    assert float(*table["base value"]) == round(case.weights @ [1, 0.5], 2)
    assert float(*table["prediction"]) == round(case.weights @ [3, -1.5], 2)


def test_a_large_result_prints_short_and_still_adds_up():
    case = linear_case(100)
    text = repr(gpattr.explain(case.model, np.tile(case.X.to_numpy(), (20, 1))))
    assert len(text.splitlines()) <= 17 and max(map(len, text.splitlines())) <= 100
    assert "1,200 rows (first 3 shown)" in text and "89 other features" in text
    _, *terms, prediction = (row[-1].split(" ± ")[0] for row in cells(text).values())
    # Thirteen numbers, each rounded to two or three decimals.
    assert sum(map(float, terms)) == pytest.approx(float(prediction), abs=0.07)


def test_names_cannot_steer_a_terminal():
    case = linear_case(["red\x1b[31m", "two\nlines", "\u202eflipped"])
    text = repr(gpattr.explain(case.model, case.X.set_index(case.X.index.map("\a{}".format))))
    assert all(line.isprintable() for line in text.split("\n"))
    assert {r"red\x1b[31m", r"two\nlines", r"\u202eflipped"} <= set(cells(text))


def test_names_and_labels_stay_text_in_a_notebook():
    names = ["<script>alert(1)</script>", 'a & "b"', "$x$"]
    case = linear_case(names)
    page = gpattr.explain(case.model, case.X[:1].set_axis(["<img>"]))._repr_html_()
    table = ElementTree.fromstring(page)
    assert {e.tag for e in table.iter()} == {"table", "caption", "thead", "tbody", "tr", "th", "td"}
    assert {*names, "row <img>"} <= {cell.text for cell in table.iter("th")}
    assert "mathjax_ignore" in table.get("class")
    assert "<b>" not in html_table(["a", "b"], [[1, "<b>"]], caption="<b>")


def test_wide_and_combining_letters_line_up():
    text = text_table(["name", "n"], [["距离", 1], ["e\u0301te\u0301", 22]])
    assert text.splitlines() == ["name   n", "距离   1", "e\u0301te\u0301   22"]


@pytest.mark.parametrize("stem", ["long name " * 9, "距离" * 15])
def test_shortened_names_keep_their_ends(stem):
    short = shorten(f"A{stem}Z", 40)
    assert short[0] + short[-1] == "AZ" and "…" in short and 36 < display_width(short) <= 40


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([4.8791, -1e-9], ["4.879", "0.000"]),
        ([123456.7, -12.0], ["123457", "-12"]),
        ([2.5e-12, -1e-13], ["2.5e-12", "-1e-13"]),
        ([3e20, 0.0], ["3e+20", "0"]),
    ],
)
def test_numbers_keep_their_digits_at_any_scale(values, texts):
    assert list(map(number_format(np.array(values)), values)) == texts


def test_means_only_show_no_spread():
    case = linear_case(2)
    text = repr(gpattr.explain(case.model, case.X, uncertainty="none"))
    assert "means only" in text and "±" not in text


def test_each_kind_of_baseline_is_named():
    case = linear_case(2)
    X, others = case.X[:5], case.X[5:10]
    assert "against 5 background rows" in repr(gpattr.explain(case.model, X, background=others))
    explainer = gpattr.Explainer(case.model)
    assert "against a baseline for each row" in repr(explainer(X, baseline=others))


def test_a_group_has_no_value_and_its_neighbours_keep_theirs():
    case = linear_case(["a", "b", "c"])
    result = gpattr.explain(case.model, [[4, 5, 6]], baseline=[1, 2, 3], groups={"bc": [1, 2]})
    table = cells(repr(result))
    assert len(table["bc"]) == 1 and table["a"][:2] == ["1", "4"]


def test_each_output_gets_a_table():
    result = two_outputs()
    for output, text in zip(range(2), repr(result).split("\n\n"), strict=True):
        assert f"output {output} of 2" in text
        printed = float(cells(text)["prediction"][0])
        assert printed == pytest.approx(result.prediction[0, output], rel=0.01)


def test_no_rows_print():
    case = linear_case(2)
    result = gpattr.explain(case.model, case.X[:0])
    assert "0 rows" in repr(result) and "0 rows" in result._repr_html_()
