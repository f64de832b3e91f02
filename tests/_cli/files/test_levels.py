"""Levels and marks of missing values keep their meaning through a file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import gpattr
from tests.support.command import explained, succeeds
from tests.support.interface import fit
from tests.support.levels import LEVELS, fitted_on, level_table

WRITERS = {
    "arrow.parquet": lambda kind, path: pq.write_table(level_table(kind, "arrow")[0], path),
    "pandas.csv": lambda kind, path: level_table(kind, "pandas")[0].to_csv(path, index=False),
    "polars.csv": lambda kind, path: level_table(kind, "polars")[0].write_csv(path),
}


@pytest.mark.parametrize("fitted_in", ["pandas with nullable types", "polars"])
@pytest.mark.parametrize("kind", [kind for kind in LEVELS if kind != "nanoseconds"])
def test_a_training_table_in_any_file_gives_the_pipelines_predictions(kind, fitted_in, tmp_path):
    table, y = level_table(kind, fitted_in)
    gpattr.save(model := fitted_on(table, y), tmp_path / "model")
    for name, write in WRITERS.items():
        if (kind, name) != ("duration", "polars.csv"):  # Polars writes no durations as text.
            write(kind, tmp_path / name)
            found = explained(tmp_path / "model", tmp_path / name, "--uncertainty", "none")
            assert_allclose(found["prediction"], model.predict(table), atol=1e-9, err_msg=name)


@pytest.mark.parametrize("mark", ["-999.9", "-3.40282347e38"])
@pytest.mark.parametrize("name", ["narrow.parquet", "narrow.npy", "narrow.csv", "widened.csv"])
def test_a_placeholder_is_found_in_single_precision(name, mark, tmp_path):
    points = pd.DataFrame(np.float32([[0.1, float(mark), 1], [0.2, 0.3, 1]]), columns=list("abc"))
    points.to_parquet(tmp_path / "narrow.parquet")
    np.save(tmp_path / "narrow.npy", points)
    points.to_csv(tmp_path / "narrow.csv", index=False)
    points.astype(float).to_csv(tmp_path / "widened.csv", index=False)
    gpattr.save(fit(), tmp_path / "model")
    flags = [f"--missing={mark}", "--skip-missing", "--row-numbers"]
    assert list(explained(tmp_path / "model", tmp_path / name, *flags)["row"]) == [2]


def test_a_mark_matches_no_other_whole_number_and_a_level_by_its_value(tmp_path):
    gpattr.save(fitted_on(*level_table("float64", "pandas")), tmp_path / "model")
    table = pa.table({"x": [16777216.0, 16777217.0, 0.0], "kind": [0.1, 0.1, -999.0]})
    table.to_pandas().to_csv(tmp_path / "points.csv", index=False)
    flags = ["--missing", "16777217", "-999", "--skip-missing", "--row-numbers"]
    # The pipeline takes a missing level, so only the row with a missing number is skipped.
    assert list(explained(tmp_path / "model", tmp_path / "points.csv", *flags)["row"]) == [1, 3]


@pytest.mark.filterwarnings("default::gpattr.UnknownLevelWarning")
@pytest.mark.parametrize("name", ["explain", "importance"])
def test_unknown_levels_are_reported_once_for_all_parts(name, tmp_path):
    gpattr.save(fitted_on(*level_table("date", "polars")), tmp_path / "model")
    (tmp_path / "points").mkdir()
    for part in range(3):
        table, _ = level_table("date", "arrow", (0, 3, 1, 3))
        pq.write_table(table, tmp_path / "points" / f"{part}.parquet")
    flags = ["-o", tmp_path / "out.parquet"]
    err = succeeds(name, tmp_path / "model", tmp_path / "points", *flags).err
    assert err.count("never saw") == 1
    assert "6 in column 'kind', such as '2024-01-04'" in err
