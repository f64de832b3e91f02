"""``gpattr predict``."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.svm import SVR

import gpattr
from tests.support.command import FEATURES, QUICK, refusal, succeeds


def predicted(model, points, *flags):
    succeeds("predict", model, points, "-o", path := points.with_name("out.parquet"), *flags)
    return pd.read_parquet(path)


def saved(model, folder):
    gpattr.save(model, folder / "other.gpattr")
    return folder / "other.gpattr"


def test_the_intervals_are_those_of_the_function_and_of_a_new_measurement(table, csv):
    X, y = table[["floor area", "age"]], table["price"]
    kernel = 4e4 * RBF([900, 80])
    peer = GaussianProcessRegressor(kernel, alpha=400, optimizer=None).fit(X, y)
    noisy = GaussianProcessRegressor(kernel + WhiteKernel(400), optimizer=None).fit(X, y)
    out = predicted(saved(noisy, csv.parent), csv, "--interval=0.8", "--keep=id", "--row-numbers")
    (mean, std), z = peer.predict(X, return_std=True), norm.ppf(0.9)
    wide = noisy.predict(X, return_std=True)[1]
    expected = {"prediction": mean, "std": std, "low": mean - z * wide, "high": mean + z * wide}
    expected |= {"mean_low": mean - z * std, "mean_high": mean + z * std}
    assert list(out) == ["row", "id", *expected, "is_outside"] and list(out["id"]) == list(
        table["id"]
    )
    assert_allclose(out[list(expected)], pd.DataFrame(expected), atol=1e-6)


def test_without_an_output_it_prints_rounded_numbers(fitted, model, table, csv):
    outcome = succeeds("predict", model, csv, "--keep=kind")
    mean, std = (values[0] for values in fitted.predict(table, return_std=True))
    assert 1 <= std < 10
    first = re.split(r"\s{2,}", outcome.out.splitlines()[2])
    ends = f"{mean:.1f} ({mean - 1.959964 * std:.1f} to {mean + 1.959964 * std:.1f})"
    assert first[:3] == ["1", table["kind"][0], ends]
    assert len(outcome.out.splitlines()) == 52 and "first 50 rows" in outcome.err


def test_a_model_of_a_logarithm_predicts_in_the_units_of_the_target(table, csv):
    table.assign(price=np.exp(table["price"] / 300)).to_csv(csv, index=False)
    model = csv.with_name("log.gpattr")
    succeeds("fit", csv, "--target=price", "--drop=id", "--log-target", *QUICK, "-o", model)
    out, (mean, std) = predicted(model, csv), gpattr.load(model).predict(table, return_std=True)
    assert_allclose(out["prediction"], np.exp(mean))
    assert_allclose(out["mean_high"], np.exp(mean + norm.ppf(0.975) * std))
    assert_allclose(out["std"], np.sqrt(np.expm1(std**2) * np.exp(2 * mean + std**2)))


def test_several_bounded_targets_keep_their_names_and_bounds_despite_a_gap(table, csv):
    y = pd.DataFrame({"capped": table["price"].clip(upper=200), "age²": table["age"] ** 2})
    y += np.random.default_rng(0).uniform(0, 50, y.shape) * [0, 1]
    kernel, ranges = gpattr.kernels.SquaredExponential(np.ones(3)), [(None, 200), (0, None)]
    model = gpattr.GaussianProcess(kernel, n_draws=1, target_range=ranges).fit(table[FEATURES], y)
    table.loc[3, "age"] = None
    table.to_csv(csv, index=False)
    out, (mean, std) = predicted(saved(model, csv.parent), csv), model.predict(table, True)
    assert_allclose(out[["prediction_capped", "prediction_age²"]], mean)
    assert_allclose(out[["std_capped", "std_age²"]], std)
    assert out["high_capped"].max() == 200 and out["low_age²"].min() == 0
    assert out["std_age²"].idxmax() == 3


@pytest.mark.parametrize("names", [["cheap", "dear"], ["cheap", "fair", "dear"]])
def test_a_classifier_gives_the_class_and_each_probability_with_its_interval(names, table, csv):
    y = pd.qcut(table["price"], len(names), names).astype(str)
    kernel = gpattr.kernels.SquaredExponential([900, 80, 2], variance=4)
    model = gpattr.GaussianProcessClassifier(kernel, optimize=False).fit(table[FEATURES], y)
    out = predicted(saved(model, csv.parent), csv)
    assert list(out["prediction"]) == list(model.predict(table))
    assert_allclose(out["probability_dear"], model.predict_proba(table)[:, 1])
    mean, std = gpattr.FittedModel(model._posterior).predict(table, return_std=True)
    normal = np.random.default_rng(0).normal(size=(4000, *mean.shape))
    chances = norm.cdf(mean + std * normal)
    chances = chances if len(names) == 2 else chances[..., 1] / chances.sum(axis=2)
    inside = (out["mean_low_dear"].to_numpy() < chances) & (
        chances < out["mean_high_dear"].to_numpy()
    )
    # These draws leave an error of 0.0035 in each row's share, and the command's 256 about 0.01.
    assert inside.mean(axis=0) == pytest.approx(0.95, abs=0.035)
    assert inside.mean() == pytest.approx(0.95, abs=0.01)


def test_a_model_without_error_bars_gives_predictions_alone(table, csv):
    model = SVR().fit(X := table[["floor area", "age"]], table["price"])
    out = predicted(path := saved(model, csv.parent), csv)
    assert list(out) == ["prediction", "is_outside"]
    assert "interval" not in succeeds("predict", path, csv).out
    assert_allclose(out["prediction"], model.predict(X))


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_only_earlier_predictions_are_replaced(name, model, csv):
    for flags in ["--keep=id"], []:
        succeeds("predict", model, csv, "-o", csv.with_name(name), *flags)
    assert "would be overwritten" in refusal("explain", model, csv, "-o", csv.with_name(name))
    succeeds("explain", model, csv, "-o", csv.with_name(name), "--force")
    assert "would be overwritten" in refusal("predict", model, csv, "-o", csv.with_name(name))
    assert "never overwrites an input" in refusal("predict", model, csv, "-o", csv)
