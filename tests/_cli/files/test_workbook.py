"""A sheet gives what the same table gives in memory."""

import datetime

import openpyxl
import pytest
from numpy.testing import assert_allclose

import gpattr
from gpattr._cli.files import workbook
from tests.support.command import FEATURES, assert_holds, explained, houses, refusal, succeeds

TABLE = houses()
ROWS = [list(TABLE.columns), *TABLE.to_numpy().tolist()]


def saved(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(path)
    return path


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_BLOCK_CHARACTERS", 200)
    return tmp_path / "houses.xlsx"


VARIANTS = {
    "clean": ROWS,
    "title": [["Houses sold, 2020"], [], *ROWS],
    "away from the corner": [[], [], *([None, None, *row] for row in ROWS)],
    "an empty row": [*ROWS[:9], [], *ROWS[9:]],
    "a wrapped header": [["id", "Floor\narea", "age", "kind", "price"], *ROWS[1:]],
    "numbers as text": [list(map(str, row)) for row in ROWS],
}


@pytest.mark.parametrize("rows", VARIANTS.values(), ids=VARIANTS)
def test_a_sheet_fits_and_explains_as_the_table(rows, path, csv, model, fitted):
    found = explained(model, saved(path, houses=rows), "--keep", "id")
    assert_holds(found, gpattr.explain(fitted, TABLE))
    assert list(found["id"]) == list(TABLE["id"])
    predictions = []
    for source in (csv, path):
        succeeds("fit", source, "--target", "price", "--drop", 1, "--model", "linear", "-o", model)
        predictions.append(gpattr.load(model).predict(TABLE[FEATURES].to_numpy()))
    assert_allclose(*predictions, rtol=0, atol=0)


def test_the_decimal_mark_of_text_leaves_true_numbers_alone(path, model, fitted):
    rows = [FEATURES, [1.125, "7,5", "flat"], ["1.250", 0.5, "flat"]]
    assert "--decimal ," in refusal(
        "explain", model, saved(path, s=rows), "-o", path.parent / "o.csv"
    )
    points = {"floor area": [1.125, 1250], "age": [7.5, 0.5], "kind": ["flat"] * 2}
    assert_holds(explained(model, path, "--decimal", ","), gpattr.explain(fitted, points))


def test_kept_cells_read_as_they_show(path, model):
    kept = [7, 2.5, datetime.date(2024, 3, 1), "007", 'a "b",\nc']
    saved(path, s=[["id", *FEATURES], *([cell, 90, 3, "flat"] for cell in kept)])
    found = explained(model, path, "--keep", "id")["id"]
    assert list(found) == ["7", "2.5", "2024-03-01", "007", kept[-1]]


@pytest.mark.parametrize("cell", [None, "#DIV/0!", "=1+1", "old"])
def test_a_bad_cell_is_named_by_the_sheets_own_row(cell, path, model):
    saved(path, s=[[], ["Houses"], *ROWS[:41], ["x", 90, cell, "flat", 1], *ROWS[41:]])
    line = refusal("explain", model, path, "-o", path.with_suffix(".csv"))
    assert "row 41 (line 44), column 'age'" in line


def test_the_first_visible_sheet_with_cells_is_read_unless_another_is_named(path, model):
    saved(path, hidden=["old"], old=ROWS[:3], blank=[], first=ROWS[:5], second=ROWS[:7])
    explain = ["explain", model, path, "-o", path.with_suffix(".csv")]
    said = succeeds(*explain).err
    assert "sheet 'first' is read; for 'second', pass --sheet" in said and "wrote 4 rows" in said
    assert "wrote 6 rows" in succeeds(*explain, "--sheet", "Second").err
    assert "sheet 'blank' is empty" in refusal(*explain, "--sheet", "blank")
    assert "It has 'old', 'blank', 'first', 'second'" in refusal(*explain, "--sheet", "third")
