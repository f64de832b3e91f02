"""``--background-weights``. A row with a whole weight must count as that many copies of it."""

import numpy as np
import pandas as pd
import pytest

import gpattr
from tests.support.command import FEATURES, assert_holds, explained, refusal, succeeds

COUNTS = [3, 1, 0, 5, 2]


@pytest.fixture
def rows(table):
    return table[FEATURES][:5].assign(count=COUNTS)


@pytest.fixture
def path(rows, tmp_path):
    rows.to_csv(tmp_path / "weighted.csv", index=False)
    return tmp_path / "weighted.csv"


def repeated(rows):
    return rows.loc[rows.index.repeat(rows["count"])].drop(columns="count")


@pytest.mark.parametrize(
    "flags",
    ["explain", "explain --method shapley", "importance", "average", "effect --feature age"],
)
def test_every_command_counts_a_row_as_often_as_its_weight(flags, model, csv, rows, path, tmp_path):
    name, *flags = flags.split()
    repeated(rows).to_csv(copies := tmp_path / "copies.csv", index=False)
    results = []
    for background in [path, "--background-weights", "COUNT"], [copies]:
        inputs, out = [model] + [csv] * (name != "effect"), tmp_path / "out.parquet"
        succeeds(name, *inputs, *flags, "-o", out, "--background", *background)
        results.append(pd.read_parquet(out))
    # Only the order of the sums differs, in attributions of some hundreds.
    pd.testing.assert_frame_equal(*results, rtol=0, atol=1e-7)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_weights_are_no_feature_where_columns_match_in_order(place, table, rows, tmp_path):
    X, numbers = table[FEATURES[:2]].to_numpy(), rows.drop(columns="kind")
    fitted = gpattr.BayesianLinearRegression().fit(X, table["price"].to_numpy())
    gpattr.save(fitted, model := tmp_path / "unnamed.gpattr")
    np.save(points := tmp_path / "points.npy", X)
    path = tmp_path / "weighted.npy"
    np.save(path, np.insert(X[:5], place, np.divide(COUNTS, 7), axis=1))
    flags = ["--background", path, "--background-weights", place + 1]
    expected = gpattr.explain(fitted, X, background=repeated(numbers).to_numpy())
    assert_holds(explained(model, points, *flags), expected)
    np.save(path, np.ones((5, 2 if place < 2 else 4)))
    assert "match in order" in refusal("average", model, points, *flags)


def test_a_row_that_is_skipped_takes_its_weight_along(model, fitted, csv, table, rows, path):
    rows.assign(age=rows["age"].where(rows.index != 0), count=[3, None, 4, 5, 2]).to_csv(path)
    flags = ["--background", path, "--background-weights", "count", "--skip-missing"]
    background = repeated(rows[2:].assign(count=[4, 5, 2]))
    expected = gpattr.explain(fitted, table, background=background)
    assert_holds(explained(model, csv, *flags), expected)


@pytest.mark.parametrize(
    ("weights", "column", "cause"),
    [
        ([1, 1, -2, 1, 1], "count", "row 3 (line 4), column 'count' is -2. A weight must be 0 or"),
        ([1, None, 1, 1, 1], "count", "row 2 (line 3), column 'count' has a missing value"),
        ([1, "many", 1, 1, 1], "count", "row 2 (line 3), column 'count'"),
        ([1, np.inf, 1, 1, 1], "count", "column 'count' is infinite"),
        (0, "count", "every weight"),
        (1, "age", "is one of the model's features"),
        (1, "mass", "has no column 'mass'"),
        (1, "3-4", "takes one column, not 2"),
        (1, "", "takes one column, not 0"),
    ],
)
def test_bad_weights_are_named(weights, column, cause, model, csv, rows, path):
    rows.assign(count=weights).to_csv(path, index=False)
    flags = ["--background", path, "--background-weights", column]
    assert cause in refusal("average", model, csv, *flags)


def test_a_bad_weight_is_named_by_its_row_in_its_own_part(model, csv, rows, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    rows.to_parquet(folder / "0.parquet")
    rows.assign(count=[None, 1, -2, 1, 1]).to_parquet(folder / "1.parquet")
    flags = ["--background", folder, "--background-weights", "count", "--skip-missing"]
    assert "1.parquet: row 3, column 'count' is -2" in refusal("average", model, csv, *flags)


def test_weights_need_a_background(model, csv):
    assert "Pass --background too" in refusal("average", model, csv, "--background-weights", "age")
