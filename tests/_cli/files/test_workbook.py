"""A sheet gives what the same table gives in memory."""

import datetime
from itertools import groupby, starmap
from zipfile import ZipFile

import openpyxl
import pytest
from numpy.testing import assert_allclose

import gpattr
from gpattr._cli.files import workbook
from tests.support.command import (
    FEATURES,
    assert_holds,
    command,
    complaint,
    explained,
    houses,
    refusal,
    succeeds,
)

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
    monkeypatch.setattr(workbook, "_BLOCK_ROWS", 7)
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
    line = complaint("explain", model, path, "-o", path.with_suffix(".csv"))
    assert "row 41 (line 44), column 'age'" in line


def test_the_first_visible_sheet_with_cells_is_read_unless_another_is_named(path, model):
    saved(path, hidden=["old"], old=ROWS[:3], blank=[], first=ROWS[:5], second=ROWS[:7])
    explain = ["explain", model, path, "-o", path.with_suffix(".csv")]
    said = succeeds(*explain).err
    assert "sheet 'first' is read; for 'second', pass --sheet" in said and "wrote 4 rows" in said
    assert "wrote 6 rows" in succeeds(*explain, "--sheet", "Second").err
    assert "sheet 'blank' is empty" in refusal(*explain, "--sheet", "blank")
    assert "It has 'old', 'blank', 'first', 'second'" in refusal(*explain, "--sheet", "third")


def test_a_cover_sheet_that_lacks_the_columns_points_to_the_other_sheets(path, model):
    outcome = command("average", model, saved(path, cover=[["Sales report"]], houses=ROWS))
    assert outcome.code == 1 and "sheet 'cover' is read; for 'houses', pass --sheet" in outcome.err


@pytest.fixture
def sheets(path):
    """The table over three sheets, each laid out in its own way."""
    backwards = [row[::-1] for row in [ROWS[0], *ROWS[21:41]]]
    saved(path, c=[ROWS[0], *ROWS[41:50], [], *ROWS[50:]], b=[["June"], *backwards], a=ROWS[:21])
    return ["--sheet", "a", "--sheet", "b", "--sheet", "c"]


def test_sheets_stack_in_the_order_in_which_they_are_named(path, sheets, model, fitted, csv):
    found = explained(model, path, *sheets, "--keep", "id", "--row-numbers")
    assert_holds(found, gpattr.explain(fitted, TABLE))
    assert list(found["id"]) == list(TABLE["id"])
    assert list(found["row"]) == [*range(1, 50), *range(51, 62)]
    for name in "importance", "average":
        assert succeeds(name, model, path, *sheets).out == succeeds(name, model, csv).out
    predictions = []
    for source in [csv], [path, *sheets]:
        succeeds("fit", *source, "--target", "price", "--drop", 1, "--model", "linear", "-o", model)
        predictions.append(gpattr.load(model).predict(TABLE[FEATURES].to_numpy()))
    assert_allclose(*predictions, rtol=0, atol=0)


def test_a_fault_in_stacked_sheets_names_its_sheet(path, model):
    narrow = [row[:2] + row[3:] for row in ROWS]
    saved(path, a=ROWS, gap=[*ROWS[:3], ["x", 90, None, "flat", 1]], narrow=narrow)
    fit = ["fit", path, "--target", "price", "--drop", "id", "-o", model]
    for start in fit, ["average", model, path]:
        line = complaint(*start, "--sheet", "a", "--sheet", "gap")
        assert "(sheet 'gap'): row 3 (line 4), column 'age'" in line
        line = complaint(*start, "--sheet", "a", "--sheet", "narrow")
        assert "(sheet 'narrow') lacks the column 'age'" in line
        assert "would count twice" in complaint(*start, "--sheet", "a", "--sheet", "A")


def saved_as_ods(path, **sheets):
    """As LibreOffice writes it, with an error as an empty text of its own type."""

    def cell(value):
        if str(value).startswith("#"):
            kind = 'office:value-type="string" office:string-value="" calcext:value-type="error"'
        elif isinstance(value, str):
            kind = 'office:value-type="string"'
        else:
            kind = f'office:value-type="float" office:value="{value}"'
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    def table(name, rows):
        lines = (
            f'<table:table-row table:number-rows-repeated="{len(list(same))}">'
            f"{''.join(map(cell, row)) or '<table:table-cell/>'}</table:table-row>"
            for row, same in groupby(rows)
        )
        return f'<table:table table:name="{name}">{"".join(lines)}</table:table>'

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    spaces += (
        ' xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
    )
    with ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f"{''.join(starmap(table, sheets.items()))}"
            "</office:spreadsheet></office:body></office:document-content>",
        )


def saved_as_csv(path, s, **_):
    path.write_text("".join(",".join(map(str, row or [""] * 5)) + "\n" for row in s))


@pytest.mark.parametrize(
    ("save", "name", "cell"),
    [
        *((saved, "in.xlsx", cell) for cell in ("#N/A", "#DIV/0!", "=1+1")),
        (saved_as_ods, "in.ods", "#N/A"),
        *((saved_as_csv, "in.csv", cell) for cell in ("#N/A", "#DIV/0!", "#SPILL!")),
    ],
)
def test_a_row_of_errors_is_a_row_of_missing_values(save, name, cell, model, csv, tmp_path):
    errors, path = [cell] * 5, tmp_path / name
    rows = [ROWS[0], errors, *ROWS[1:4], [], errors, *ROWS[4:7], errors, errors]
    save(path, s=rows, other=[["note"], *[errors] * 20])
    explain = ["explain", model, path, "-o", tmp_path / "out.csv"]
    assert "row 1 (line 2), column 'floor area' has a missing value" in complaint(*explain)
    said = succeeds(*explain, "--skip-missing").err
    assert "skipped 4 row(s) with a missing value" in said and "skipped 1 empty row(s)" in said
    fit = ["fit", "--target", "price", "--drop", "id", "--model", "linear", "--impute", "-o", model]
    succeeds(*fit, csv)
    assert list(explained(model, path, "--row-numbers")["row"]) == [1, 2, 3, 4, *range(6, 12)]


@pytest.mark.parametrize(("save", "name"), [(saved, "in.xlsx"), (saved_as_ods, "in.ods")])
def test_each_of_several_sheets_has_its_own_errors(save, name, model, tmp_path):
    errors, path = ["#N/A"] * 5, tmp_path / name
    save(path, a=[*ROWS[:2], errors, [], *ROWS[2:4]], b=[*ROWS[:2], [], errors, *ROWS[2:4]])
    said = succeeds("average", model, path, "--sheet=b", "--sheet=a", "--skip-missing").err
    assert "in sheet 'a', skipped 1 empty row(s), the first on line 4" in said
    assert "in sheet 'b', skipped 1 empty row(s), the first on line 3" in said
    assert "skipped 2 row(s) with a missing value" in said


def test_where_errors_cannot_be_seen_no_row_is_taken_for_empty(path, model, monkeypatch):
    monkeypatch.setattr(workbook, "rows_with_errors", lambda *_: {})  # As for .xls and .xlsb.
    saved(path, s=[[], *ROWS[:3], ["#N/A"] * 5])
    assert "row 3 (line 5)" in complaint("explain", model, path, "-o", path.with_suffix(".csv"))
