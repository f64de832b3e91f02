"""Every row of a file is explained, skipped with a count, or refused with its line."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpattr
from gpattr._cli.files import text
from gpattr._cli.files.opening import open_file
from gpattr._cli.files.table import ReadOptions
from tests.support.command import assert_holds, complaint, explained, refusal, succeeds
from tests.support.interface import X, fit


@pytest.fixture
def model(tmp_path):
    gpattr.save(fit(pd.DataFrame(X[:, :2], columns=["a", "b"])), tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(params=[1, 2**21], ids=["a block for each line", "one block"])
def explain(request, model, tmp_path, monkeypatch):
    """The command's arguments for a file of the given text, of which the sample sees little."""
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", request.param)
    monkeypatch.setattr(text, "_SAMPLE_CHARACTERS", 100)

    def arguments(content, *flags):
        (tmp_path / "in.csv").write_text(content)
        return ["explain", model, tmp_path / "in.csv", "-o", tmp_path / "out.csv", *flags]

    return arguments


@pytest.mark.parametrize("last", ['"Cy"', '" Cy"', '""', '"C""y"', "Cy"])
def test_a_stray_quote_cannot_swallow_the_next_row(explain, last):
    content = f'id,name,a,b\n1,"Ann",0.1,0\n2,"Bob,0.2,0\n3,{last},0.3,0\n'
    assert "line 3 opens a quote that is not closed" in refusal(*explain(content))


def test_lines_between_ditto_marks_are_reported(explain):
    content = 'id,name,a,b\n1,Ann,0.1,0\n2,",0.2,0\n3,",0.3,0\n4,Di,0.4,0\n'
    assert "over several lines, the first from line 3" in succeeds(*explain(content)).err


def test_a_line_is_no_comment_among_identifiers_that_start_alike(explain):
    content = "id,name,a,b\n#1002,Lee,0.2,0\n#1003,Roy,0.3,0\n{}\n#1005,Wu,0.5,0\n"
    assert "line 4 has 5 value(s)" in refusal(*explain(content.format("#1004,Smith, J,0.4,0")))
    said = succeeds(*explain(content.format("# second day"))).err
    assert "skipped 1 comment(s), the first on line 4" in said and "wrote 3 rows" in said


@pytest.mark.parametrize("line", ["TYPE,DATA,DATA", ",kg/m3,(°C)"])
def test_a_second_header_is_no_row(explain, line, model, tmp_path):
    said = succeeds(*explain(f"id,a,b\n{line}\n7,1,2\n8,3,4\n9,5,6\n")).err
    assert "line 2 is taken for part of the header" in said
    expected = gpattr.explain(gpattr.load(model), np.array([[1, 2], [3, 4], [5, 6.0]]))
    assert_holds(pd.read_csv(tmp_path / "out.csv"), expected)


@pytest.mark.parametrize("line", ["6,low,low", "x,<0.5,<0.5", "x,,", "x,lost,lost"])
def test_a_damaged_first_row_is_no_second_header(explain, line):
    content = f"id,a,b\n{line}\n7,1,2\n8,3,4\n9,5,6\n"
    assert "row 1 (line 2), column 'a'" in complaint(*explain(content, "--missing", "lost"))


def test_a_short_row_of_errors_is_no_comment(explain):
    assert "line 3 has 2 value(s)" in refusal(*explain("id,a,b\n1,2,3\n#N/A,#N/A\n2,3,4\n3,4,5\n"))


@pytest.mark.parametrize("header", ["a,b\n", ""])
def test_empty_rows_are_counted_and_keep_their_numbers(explain, header, tmp_path):
    content = header + ',\n1,2\n\n,\n"",""\n3,4\n5,6\n,\n'
    said = succeeds(*explain(content, "--row-numbers")).err
    assert f"skipped 4 empty row(s), the first on line {1 + bool(header)}" in said
    rows = pd.read_csv(io.StringIO(content), header=0 if header else None).dropna()
    assert list(pd.read_csv(tmp_path / "out.csv")["row"]) == list(rows.index + 1) == [2, 5, 6]
    assert "row 8 (line" in complaint(*explain(content + "7,?\n"))


def test_the_plotted_row_is_the_one_of_that_number(model, tmp_path):
    (path := tmp_path / "in.csv").write_text("a,b\n1,2\n,\n3,4\n")
    flags = ["-o", tmp_path / "out.csv", "--plot", tmp_path / "plot.png", "--plot-row", 2]
    assert "no complete row 2" in refusal("explain", model, path, *flags)


def test_every_command_counts_empty_rows_once(model, tmp_path):
    (path := tmp_path / "in.csv").write_text("a,b\n1,2\n,\n3,5\n4,5\n")
    for arguments in (
        ["fit", path, "--target", "b", "--model", "linear", "-o", tmp_path / "new"],
        ["importance", model, path],
    ):
        assert succeeds(*arguments).err.count("skipped 1 empty row(s)") == 1


@pytest.mark.parametrize("n_before", [1, 30])
def test_an_ambiguous_point_is_judged_alike_on_any_line(explain, n_before, model, tmp_path):
    content = "a;b\n" + "2;1\n" * n_before + "1.250;1\n"
    assert f"(line {n_before + 2}), column 'a' has '1.250'" in refusal(*explain(content))
    assert "(line 2), column 'a'" in refusal(*explain("a;b\n" + "1.250;1\n" * n_before + "2;1\n"))
    for more, flags, value in [("", ["--decimal", ","], 1250), ("1;0.5\n", [], 1.25)]:
        succeeds(*explain(content + more, *flags))
        expected = gpattr.explain(gpattr.load(model), np.array([[value, 1.0]]))
        assert_holds(pd.read_csv(tmp_path / "out.csv")[n_before : n_before + 1], expected)


def test_a_last_row_may_be_graded_average_or_be_called_total(explain):
    content = "grade,a,b\nGood,1,2\nPoor,2,3\n{},3,1\n"
    said = succeeds(*explain(content.format("Average"))).err
    assert "line 4 is read as data" in said and "wrote 3 rows" in said
    assert "line 4 is a row of totals" in refusal(*explain(content.format("Total:")))
    assert "wrote 3 rows" in succeeds(*explain(content.format("Total"), "--no-totals")).err
    assert "wrote 4 rows" in succeeds(*explain(content.format("Sum") + "Sum,1,1\n")).err


@given(st.lists(st.text('ab ,"\n#', max_size=6), min_size=1, max_size=6))
def test_any_text_that_is_properly_quoted_stays_in_its_row(tmp_path, texts):
    table = pd.DataFrame({"name": texts, "a": range(len(texts)), "b": 0.5})
    table.to_csv(tmp_path / "in.csv", index=False)
    (batch,) = open_file(tmp_path / "in.csv", ReadOptions(), ["a", "b"]).batches([0, 1])
    assert batch.columns[0].to_pylist() == [name.strip() for name in texts]
    assert batch.columns[1].to_pylist() == list(map(str, table["a"]))


def test_a_blank_line_in_a_single_column_is_a_row(tmp_path):
    gpattr.save(fit(pd.DataFrame({"a": X[:, 0]})), tmp_path / "model")
    (tmp_path / "in.csv").write_text("a\n1\n\n3\n")
    assert list(explained(tmp_path / "model", tmp_path / "in.csv", "--row-numbers").row) == [1, 3]
