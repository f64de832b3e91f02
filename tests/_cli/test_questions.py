"""Slopes, effects, averages and quantities give what the library gives."""

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpattr
from tests.support.command import assert_holds, explained, refusal, succeeds


def test_slopes(model, csv, fitted, table, tmp_path):
    plot = ["--plot", tmp_path / "slopes.png", "--plot-feature", "age"]
    found = explained(model, csv, "--gradient", *plot)
    assert_holds(found, gpattr.Explainer(fitted).gradient(table))
    assert found["kind_mean"].isna().all() and found["age_mean"].notna().all()
    assert matplotlib.image.imread(tmp_path / "slopes.png").std() > 0.05


def test_a_quantity(model, csv, fitted, table):
    found = explained(model, csv, "--quantity", "Std")
    assert_holds(found, gpattr.explain(fitted, table, quantity="std"))
    assert "age_std" not in found


@pytest.mark.parametrize(("feature", "grid"), [("age", [10, 50]), ("kind", ["house", "café"])])
def test_an_effect(model, csv, fitted, table, tmp_path, feature, grid):
    flags = ["--feature", feature.upper(), "--grid", *grid, "--relative", "--background", csv]
    outputs = ["-o", tmp_path / "out.csv", "--interval", 0.5, "--plot", tmp_path / "out.png"]
    assert "in units of price" in succeeds("effect", model, *flags, *outputs).out
    expected = gpattr.Explainer(fitted, background=table).effect(feature, grid, relative=True)
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found["value"]) == grid
    assert_allclose(found[["low", "high"]].T, expected.interval(0.5))
    assert matplotlib.image.imread(tmp_path / "out.png").std() > 0.05


def test_an_average_with_weights_from_a_spreadsheet(model, fitted, table, tmp_path):
    table["Share"] = np.linspace(-1.5, 2.5, len(table))
    table.to_csv(tmp_path / "cohort.csv", index=False, sep=";", decimal=",")
    for flags, weights in ([], None), (["--weights", "share"], table["Share"]):
        succeeds("average", model, tmp_path / "cohort.csv", *flags, "-o", tmp_path / "out.csv")
        expected = gpattr.Explainer(fitted).average(table, weights)
        found = pd.read_csv(tmp_path / "out.csv")
        assert_allclose(found[["mean", "std"]].T, [expected.mean, expected.std])


def test_the_targets_name_comes_from_the_fit_or_a_flag(csv, tmp_path):
    model = tmp_path / "model.gpattr"
    succeeds("fit", csv, "--target", "PRICE", "--drop", "id", "--model", "linear", "-o", model)
    assert "(price)" in succeeds("importance", model, csv).out
    assert "(euros)" in succeeds("importance", model, csv, "--target-names", "euros").out


def test_flags_that_do_not_fit_are_named(model, csv, tmp_path):
    explain = "explain", model, csv, "-o", tmp_path / "out.csv"
    assert "--quantity response is not supported" in refusal(*explain, "--quantity", "response")
    assert "use no --interactions" in refusal(*explain, "--gradient", "--interactions")
    assert "Add --plot-feature" in refusal(*explain, "--gradient", "--plot", tmp_path / "a.png")
    assert "one of" in refusal("effect", model, "--feature", "kind", "--grid", "barn")
    assert "column 'kind'" in refusal("average", model, csv, "--weights", "kind")
    assert "--weights: " in refusal("average", model, csv, "--weights", "mass")
    assert not (tmp_path / "out.csv").exists()
