"""A command replaces its own kind of earlier output, and any other file only with --force."""

import csv as text
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor

import gpattr
from tests.support.command import explained, refusal, succeeds

COMMANDS = {
    "explain": "explain model.gpattr houses.csv",
    "importance": "importance model.gpattr houses.csv --draws 5",
    "average": "average model.gpattr houses.csv",
    "effect": "effect model.gpattr --feature age",
}
FIT = "fit houses.csv --target price --drop id --model linear"
PLOTTING = {name: COMMANDS[name] for name in ("importance", "effect")}
PLOTTING["explain"] = f"{COMMANDS['explain']} -o other.csv --plot-row 1"
#: Each ends in the name of the file.
OUTPUTS = [
    f"{FIT} -o out.csv",
    f"{COMMANDS['explain']} -o other.csv --tol 0.1 --save-model out.gpattr",
    f"{COMMANDS['explain']} -o out.npy",
    *(f"{COMMANDS['explain']} -o out.{form}" for form in ("csv", "tsv", "parquet")),
    f"{COMMANDS['importance']} -o out.csv",
    f"{COMMANDS['average']} -o out.tsv",
    f"{COMMANDS['effect']} -o out.parquet",
    *(f"{PLOTTING['effect']} --plot out.{form}" for form in ("png", "svg", "pdf")),
    f"{PLOTTING['explain']} --plot out.svg",
]


@pytest.fixture(autouse=True)
def in_a_folder(model, csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_is_kept(line):
    path = Path(line.split()[-1])
    before, files = path.read_bytes(), set(Path().iterdir())
    message = refusal(*line.split())
    assert f"{path} would be overwritten" in message and "--force" in message
    assert path.read_bytes() == before and set(Path().iterdir()) == files


@pytest.mark.parametrize("line", OUTPUTS)
def test_a_users_file_is_replaced_only_by_force_and_then_without(line, table):
    path = Path(line.split()[-1])
    match path.suffix:
        case ".npy":
            np.save(path, np.ones((60, 7)))
        case ".parquet":
            table.to_parquet(path)
        case ".png" | ".svg" | ".pdf":
            Figure((1, 1)).savefig(path)
        case _:
            table.to_csv(path)
    before = path.read_bytes()
    with pytest.MonkeyPatch.context() as patch:  # Before any work.
        patch.delattr(gpattr.Explainer, "__init__")
        patch.delattr(gpattr.BayesianLinearRegression, "fit")
        assert_is_kept(line)
    succeeds(*line.split(), "--force")
    assert path.read_bytes() != before
    succeeds(*line.split())


def test_a_glob_after_the_forgotten_name_of_the_model_costs_no_data(table):
    for n in 1, 2, 3:
        table[n::3].to_csv(f"round{n}.csv", index=False)
    line = refusal("fit", "--target", "price", "-o", *sorted(Path().glob("round*.csv")))
    assert "round1.csv would be overwritten, but it is not a gpattr model" in line
    assert len(pd.read_csv("round1.csv")) == 20


@pytest.mark.parametrize("content", [b"\x93NUMPY\x01\x00\x02\x00{(", b"\xff\0" * 9, b'"', b"\n"])
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.npy"])
def test_a_file_that_cannot_be_read_is_kept(name, content):
    Path(name).write_bytes(content)
    assert_is_kept(f"{COMMANDS['explain']} -o {name}")


def test_an_empty_file_is_replaced():
    Path("out").touch()
    succeeds(*FIT.split(), "-o", "out")


@pytest.mark.parametrize(
    ("lines", "output"),
    [(COMMANDS, "-o out.csv"), (COMMANDS, "-o out.parquet"), (PLOTTING, "--plot out.svg")],
)
def test_one_commands_output_is_not_anothers(lines, output):
    drawn = {}
    for name, line in lines.items():
        succeeds(*line.split(), *output.split(), "--force")
        drawn[name] = Path(output.split()[-1]).read_bytes()
    for first, second in permutations(lines, 2):
        Path(output.split()[-1]).write_bytes(drawn[first])
        assert_is_kept(f"{lines[second]} {output}")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_output_of_other_options_or_another_model_is_of_the_same_kind(name, table):
    odd = table.rename(columns={"id": "age_mean", "kind": '=a "b",\nc', "price": "prediction_0"})
    odd.to_csv("odd.csv")
    two = GaussianProcessRegressor(optimizer=None).fit(odd[["age"]][:1], [[1.0, 2.0]])
    gpattr.save(two, "two.gpattr")
    succeeds("fit", "odd.csv", "--target=6", "--drop=2", "--model=linear", "-o", "odd")
    for model, flags in [
        ("odd", "--keep 1 5 6 --row-numbers --interval 0.9 --prob-positive"),
        ("odd", "--uncertainty covariance"),
        ("odd", "--uncertainty none"),
        ("odd", "--interactions"),
        ("odd", "--gradient"),
        ("two.gpattr", "--uncertainty covariance"),
        ("odd", ""),
    ]:
        succeeds("explain", model, "odd.csv", "-o", name, *flags.split())
    for line in "importance", "average --uncertainty none", "effect --feature age":
        points = [] if line.startswith("effect") else ["odd.csv"]
        for model in "two.gpattr", "odd", "odd":
            succeeds(*line.split(), model, *points, "-o", line[0] + name)


@pytest.mark.parametrize("line", [COMMANDS["explain"], COMMANDS["average"]])
def test_an_output_with_a_column_of_the_users_is_kept(line):
    """Here it is saved just as we would save it."""
    succeeds(*line.split(), "-o", "out.parquet")
    ours = pq.read_table("out.parquet")
    width = ours.num_columns
    for column, position in product(["verdict", "own_mean"], [0, 2, width - 1, width]):
        table = ours.add_column(position, column, [np.ones(len(ours))])
        pq.write_table(table, "out.parquet", compression="none", write_statistics=False)
        table.to_pandas().to_csv("out.csv", index=False, quoting=text.QUOTE_NONNUMERIC)
        for name in "out.csv", "out.parquet":
            assert_is_kept(f"{line} -o {name}")


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("explain", ["id", "prediction"]),
        ("explain", ["age_mean", "age_std"]),
        ("explain", ["age_mean", "prediction"]),
        ("average", ["feature", "mean"]),
    ],
)
def test_a_users_table_with_names_like_ours_is_kept(name, columns):
    table = pd.DataFrame([[1.0, 2.0]], columns=columns)
    table.to_csv("a.csv", index=False)
    table.to_parquet("a.parquet")
    pl.from_pandas(table).write_csv("b.csv")
    pl.from_pandas(table).write_parquet("b.parquet", compression="uncompressed")
    for file in "a.csv", "a.parquet", "b.csv", "b.parquet":
        assert_is_kept(f"{COMMANDS[name]} -o {file}")


def test_a_document_that_embeds_a_plot_is_kept():
    for name, (before, after) in {
        "out.svg": (b'<svg xmlns="http://www.w3.org/2000/svg">', b"</svg>"),
        "out.pdf": (b"", b"99 0 obj\n<< /Type /Annot >>\nendobj\nxref\n%%EOF\n"),
    }.items():
        succeeds(*PLOTTING["effect"].split(), "--plot", name)
        Path(name).write_bytes(before + Path(name).read_bytes() + after)
        assert_is_kept(f"{PLOTTING['effect']} --plot {name}")


def test_numpy_reads_our_matrix_and_its_own_copy_is_kept(model, csv):
    line = f"{COMMANDS['explain']} -o out.npy"
    succeeds(*line.split())
    for mode in "r", None:
        assert_array_equal(matrix := np.load("out.npy", mmap_mode=mode), explained(model, csv))
    np.save("out.npy", matrix)
    assert_is_kept(line)
