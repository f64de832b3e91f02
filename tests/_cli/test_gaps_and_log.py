"""``gpattr fit`` with gaps and with ``--log-target``, against fits in Python."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpattr
from gpattr._adapters import to_posterior
from gpattr._cli.holdout import choose_test_rows
from tests.support.command import FEATURES, QUICK, assert_holds, explained, refusal, succeeds
from tests.support.regression import by_likelihood


@pytest.fixture
def fit(csv, tmp_path):
    return ["fit", csv, "--target", "price", "--drop", "id", "-o", tmp_path / "new.gpattr"]


@pytest.fixture
def gappy(table, csv):
    """Areas and kinds have gaps, and ages have none."""
    rows = table.index
    gappy = table.assign(kind=table["kind"].where(rows % 11 != 0))
    gappy["floor area"] = table["floor area"].round().where(rows % 5 != 0)
    gappy.to_csv(csv, index=False)
    return gappy


@pytest.fixture
def positive(table, csv):
    positive = table.assign(price=np.exp(table["price"] / 300).round(5))
    positive.to_csv(csv, index=False)
    return positive


def printed_rmse(outcome):
    return float(re.search(r"RMSE ([\d.]+),", outcome.out)[1])


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--kernel se --draws 1 --mean linear",
        "--kernel se --inducing 9",
        "--model random-features --frequencies 10 --draws 2",
        "--model linear",
    ],
)
def test_every_model_takes_gaps_and_the_output_marks_them(flags, fit, gappy, csv, tmp_path):
    printed = succeeds(*fit, "--holdout", 0, *flags.split()).out
    assert "The gaps were 12 in 'floor area', 6 in 'kind'." in printed
    assert "on 60 rows" in printed and "kind (3 categories)" in printed
    gappy[:12].to_csv(csv, index=False)
    found = explained(fit[-1], csv, "--baseline", "mean")
    assert_holds(found, gpattr.explain(gpattr.load(fit[-1]), gappy[:12], "mean"))
    assert_allclose(found.filter(like="_is_gap"), gappy[FEATURES][:12].isna())
    assert not len(explained(fit[-1], csv, "--skip-missing").filter(like="_is_gap").columns)


def test_the_fit_is_that_of_python_and_every_command_takes_its_table(fit, gappy, csv):
    succeeds(*fit, *QUICK)
    plain = by_likelihood().fit(gappy[FEATURES], gappy["price"])
    expected = gpattr.explain(plain, gappy, background=gappy)
    assert_holds(explained(fit[-1], csv, "--background", csv), expected)
    for name in "importance", "average":
        assert re.search("60 (points|rows)", succeeds(name, fit[-1], csv).out)
    assert "60 rows, cross-validated" in succeeds("check", fit[-1], csv).out


def test_a_model_of_another_library_names_the_gap(model, fitted, gappy, csv):
    gpattr.save(gpattr.FittedModel(replace(to_posterior(fitted), takes_gaps=False)), model)
    assert "row 1 (line 2), column 'floor area' has a missing" in refusal("average", model, csv)


def test_rows_without_a_target_are_left_out_only_on_request(fit, gappy, csv):
    gappy.assign(price=gappy["price"].where(gappy.index != 3)).to_csv(csv, index=False)
    assert "row 4 (line 5), column 'price'" in refusal(*fit)
    assert "on 43 rows" in succeeds(*fit, "--skip-missing", "--model", "linear").out
    outcome = succeeds(*fit, "--impute", "--skip-missing", "--model", "linear")
    assert "on 59 rows" in outcome.out and "skipped 1 row" in outcome.err


def test_the_only_value_of_a_column_is_never_held_out():
    sparse = np.r_[1.0, np.full(39, np.nan)]
    assert not any(choose_test_rows([np.arange(40.0), sparse], 0.5, seed)[0] for seed in range(10))


def test_gaps_do_not_make_a_constant_column_vary(fit, table, csv):
    table.assign(age=np.where(table.index % 9, 0.1, np.nan)).to_csv(csv, index=False)
    succeeds(*fit, "--impute", "--model", "linear")
    assert np.abs(explained(fit[-1], csv)["age_std"]).max() < 1e-12


def test_a_column_with_values_only_in_skipped_rows_is_refused(fit, table, csv):
    first = table.index == 0
    table.assign(age=table["age"].where(first), price=table["price"].mask(first)).to_csv(csv)
    assert "--drop 'age'" in refusal(*fit, "--impute", "--skip-missing")


def test_an_unknown_level_is_no_gap(fit, gappy, csv):
    succeeds(*fit, "--impute", "--model", "linear")
    gappy.assign(kind="castle").to_csv(csv, index=False)
    line = refusal("average", fit[-1], csv)
    assert "never saw. It knows 'café', 'flat', 'house'. Fix" in line


def test_the_model_is_of_the_logarithm_and_its_response_of_the_target(fit, positive, csv):
    assert "Fitted log(price)" in succeeds(*fit, *QUICK, "--log-target", "--holdout", 0).out
    plain = by_likelihood().fit(positive[FEATURES], np.log(positive["price"]))
    expected = gpattr.explain(plain, positive)
    assert_holds(explained(fit[-1], csv), expected)
    assert gpattr.explain(gpattr.load(fit[-1]), positive).units == "log(y)"
    found = explained(fit[-1], csv, "--quantity", "response")
    assert_allclose(found["prediction"], np.exp(expected.prediction), rtol=1e-9)
    base_value = expected.background_weights @ np.exp(plain.predict(expected.baseline))
    change = np.exp(expected.prediction) - base_value
    # These come from quadrature.
    assert_allclose(found.filter(like="_mean").sum(axis=1), change, rtol=0, atol=1e-7)


def test_the_trial_of_a_logarithm_is_scored_in_the_targets_units(fit, positive):
    outcome = succeeds(*fit, *QUICK, "--log-target")
    is_test = choose_test_rows([np.asarray(positive[name]) for name in FEATURES], 0.2, 0)
    seen, unseen = positive[~is_test], positive[is_test]
    trial = by_likelihood().fit(seen[FEATURES], np.log(seen["price"]))
    rmse = np.sqrt(np.mean((np.exp(trial.predict(unseen)) - unseen["price"]) ** 2))
    assert printed_rmse(outcome) == pytest.approx(rmse, rel=5e-4)  # Four digits are printed.
    assert "RMSE are for price in its own units" in outcome.out


@pytest.mark.parametrize("value", [0, -2.5])
def test_a_target_without_a_logarithm_is_named_by_its_row(value, fit, positive, csv):
    positive.loc[1, "price"], positive.loc[6, "price"] = np.nan, value
    positive.to_csv(csv, index=False)
    line = refusal(*fit, "--log-target", "--skip-missing")
    assert f"row 7 (line 8), column 'price' is {value}. --log-target" in line


def test_both_flags_outlast_compression(fit, gappy, csv):
    gappy["price"] = np.exp(gappy["price"] / 300)
    gappy.to_csv(csv, index=False)
    succeeds(*fit, *QUICK, "--impute", "--log-target", "--holdout", 0, "--tol", 1e-3)
    X = gappy[FEATURES]
    mean, std = by_likelihood().fit(X, np.log(gappy["price"])).predict(X, return_std=True)
    assert np.all(np.abs(explained(fit[-1], csv)["prediction"] - mean) <= 1e-3 * std)
    assert gpattr.Explainer(gpattr.load(fit[-1]), quantity="response")(X[:1]).units == "y"


def test_a_category_may_be_missing_in_every_held_out_row(fit, table, csv):
    table.assign(kind=["flat", "house"] + [None] * 58).to_csv(csv, index=False)
    flags = ["--impute", "--model", "linear", "--categorical", "kind"]
    assert "held-out rows" in succeeds(*fit, *flags).out
    kind = explained(fit[-1], csv)["kind_mean"]
    assert np.all((min(kind[:2]) < kind[2:]) & (kind[2:] < max(kind[:2])))
