"""``gpattr fit`` and ``check`` with classes, bounds and several targets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import gpattr
from tests.support.command import FEATURES, QUICK, explained, houses, refusal, succeeds


@pytest.fixture
def fit(csv, tmp_path):
    return ["fit", csv, "--features", *FEATURES, *QUICK, "-o", tmp_path / "new.gpattr"]


@pytest.mark.parametrize("classes", [["no", "yes"], [0, 1], [1.5, 2.5], ["a", "b,", "c"]], ids=str)
def test_text_or_two_values_get_a_classifier_that_check_scores(classes, fit, csv, tmp_path):
    table = houses(120)
    table["sold"] = np.array(classes)[pd.qcut(table["price"], len(classes), labels=False)]
    table[:60].to_csv(csv, index=False)
    printed = succeeds(*fit, "--target", "sold").out
    assert "with a classifier" in printed and "AUC" in printed
    model = gpattr.load(fit[-1])
    assert model.classes_.tolist() == classes
    assert "cross-validated" in succeeds("check", fit[-1], csv).out
    table[60:].to_csv(csv, index=False)
    expected = model.predict_proba(table[60:])
    loss = log_loss(np.searchsorted(classes, table["sold"][60:]), expected)
    for _ in range(2):  # The second run replaces the first one's file.
        assert f"{loss:.3f}" in succeeds("check", fit[-1], csv, "-o", tmp_path / "out.csv").out
    assert_allclose(pd.read_csv(tmp_path / "out.csv").filter(like="probability_"), expected)
    found = explained(fit[-1], csv, "--quantity", "probability", "--baseline", "mean")
    assert_allclose(found.filter(like="prediction").iloc[:, -1], expected[:, -1])


def test_a_flag_of_a_regression_keeps_two_values_a_regression(fit, table, csv):
    table.assign(sold=1 * (table["price"] > 0)).to_csv(csv, index=False)
    assert "only the values 0 and 1" in succeeds(*fit, "--target", "sold", "--mean", "zero").out


def test_one_class_is_named(fit, table, csv):
    table.assign(sold="yes").to_csv(csv, index=False)
    assert "'sold' is 'yes' in every row" in refusal(*fit, "--target", "sold")


def test_a_range_is_suggested_obeyed_and_checked(fit, table, csv):
    table.assign(price=table["price"].clip(upper=200)).to_csv(csv, index=False)
    priced = [*fit, "--target", "price"]
    assert "highest, 200. If it cannot go beyond that, pass --target-range" in succeeds(*priced).out
    assert "at most 200" in succeeds(*priced, "--target-range", "none", 200).out
    assert explained(fit[-1], csv, "--baseline", "mean")["prediction"].max() <= 200
    assert explained(fit[-1], csv, "--quantity", "latent")["prediction"].max() > 200
    line = refusal(*priced, "--target-range", -1000, 150)
    assert f"row {np.argmax(table['price'] > 150) + 1} " in line and "outside" in line


def test_a_row_that_lacks_one_target_serves_the_other(fit, table, csv):
    table["rent"] = (table["price"] ** 2 / 100).round(2).where(table.index % 4 > 0)
    table.to_csv(csv, index=False)
    printed = succeeds(*fit, "--target", "price", "rent").out
    assert "on 60 rows" in printed and "For rent, on" in printed
    together = gpattr.load(fit[-1]).predict(table)
    assert "rent" in succeeds("check", fit[-1], csv).out
    for k, name in enumerate(["price", "rent"]):
        succeeds(*fit, "--target", name, "--skip-missing")
        assert_allclose(together[:, k], gpattr.load(fit[-1]).predict(table), rtol=1e-4)
