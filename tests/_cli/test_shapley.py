"""``--method shapley`` and ``--interactions`` give what the library gives."""

import matplotlib.image
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import gpattr
from tests.support.command import FEATURES, assert_holds, explained, refusal, succeeds


@pytest.mark.parametrize(
    ("flags", "options"),
    [([], {}), (["--group", "size=floor area,kind"], {"groups": {"size": ["floor area", "kind"]}})],
)
def test_the_method_gives_the_librarys_values(model, csv, fitted, table, flags, options):
    found = explained(model, csv, "--method", "Shapley", *flags)
    assert_holds(found, gpattr.explain(fitted, table, method="shapley", **options))


@pytest.mark.parametrize(
    ("method", "title"),
    [("shapley", "Shapley values"), ("integrated_gradients", "Integrated Gradients")],
)
def test_the_output_says_which_method_made_it(model, csv, tmp_path, method, title):
    target = tmp_path / "out.parquet"
    assert title in succeeds("explain", model, csv, "-o", target, "--method", method).err
    assert pq.read_schema(target).metadata[b"gpattr.method"] == method.encode()


def test_importance_takes_the_method(model, csv, fitted, table, tmp_path):
    target = tmp_path / "importance.csv"
    outcome = succeeds("importance", model, csv, "--method", "shapley", "-o", target)
    expected = gpattr.Explainer(fitted, method="shapley").importance(table)
    assert "Shapley values" in outcome.out
    assert_allclose(pd.read_csv(target, index_col="feature")["mean"][FEATURES], expected.mean)


def test_interactions_have_a_column_for_each_pair(model, csv, fitted, table):
    found, expected = (
        explained(model, csv, "--interactions", "--interval", 0.9),
        gpattr.Explainer(fitted).interactions(table),
    )
    assert found.shape[1] == 1 + 6 * 4
    assert_allclose(found["prediction"], fitted.predict(table))
    for i, j in zip(*np.triu_indices(3), strict=True):
        pair = f"{FEATURES[i]}:{FEATURES[j]}"
        assert_allclose(found[f"{pair}_mean"], expected.mean[:, i, j], atol=1e-9)
        assert_allclose(found[f"{pair}_low"], expected.interval(0.9)[0][:, i, j], atol=1e-7)


def test_chosen_pairs_may_have_commas_in_their_names(fitted, table, tmp_path):
    rows = table[FEATURES].rename(columns={"age": "age, years"})
    fitted.fit(rows, table["price"])
    gpattr.save(fitted, model := tmp_path / "model.gpattr")
    rows.to_csv(csv := tmp_path / "rows.csv", index=False)
    found = explained(model, csv, "--interactions", "AGE, years,kind", "--uncertainty", "none")
    assert list(found) == ["age, years:kind_mean", "prediction"]
    expected = gpattr.Explainer(fitted).interactions(rows).mean[:, 1, 2]
    assert_allclose(found.iloc[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("flags", [[], ["age,kind", "--plot-row", 3]])
def test_interactions_are_drawn(model, csv, tmp_path, flags):
    explained(model, csv, "--plot", tmp_path / "pairs.png", "--interactions", *flags)
    assert matplotlib.image.imread(tmp_path / "pairs.png").std() > 0.05


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["age"], "must be two of"),
        (["age,colour"], "must be two of"),
        (["--method", "integrated-gradients"], "another --method"),
        (["--uncertainty", "covariance"], "--uncertainty covariance"),
    ],
)
def test_bad_requests_for_interactions_are_refused(model, csv, tmp_path, flags, cause):
    target = tmp_path / "out.csv"
    assert cause in refusal("explain", model, csv, "-o", target, "--interactions", *flags)
    assert not target.exists()
