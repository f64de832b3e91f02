"""Targets, classes and rows by their names."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.gaussian_process import GaussianProcessClassifier

import gpattr
from gpattr._results.labels import named_units
from gpattr.kernels import SquaredExponential
from tests.support.numerics import smooth_data
from tests.support.results import linear_case, two_outputs

X, Y = smooth_data(30, 2)
FIXED = {"noise_variance": 0.1, "optimize": False}


@pytest.mark.parametrize(
    "model",
    [
        gpattr.GaussianProcess(SquaredExponential(), **FIXED),
        gpattr.SparseGP(SquaredExponential(), n_inducing=5, **FIXED),
        gpattr.RandomFeatureGP(SquaredExponential(), n_frequencies=100, n_draws=2, **FIXED),
        gpattr.BayesianLinearRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")
def test_a_targets_name_reaches_every_result_through_a_file(model, tmp_path):
    gpattr.save(model.fit(X, pd.Series(Y, name="mpg")), tmp_path / "model")
    explainer = gpattr.Explainer(gpattr.load(tmp_path / "model"))
    asks = explainer, explainer.gradient, explainer.average, explainer.interactions
    results = [ask(X[:2]) for ask in asks] + [explainer.effect(0), gpattr.check(model, X, Y)]
    for result in [*results, explainer.importance(X[:2], n_draws=2)]:
        assert result.output("mpg").output_names == ["mpg"] and "mpg" in str(result)
    assert results[0].units == "y"


@pytest.mark.parametrize(
    ("y", "names"),
    [
        (pl.Series("mpg", Y), ["mpg"]),
        (pd.DataFrame({"mpg": Y}), ["mpg"]),
        (pl.Series(Y), None),
        (pd.Series(Y, name=0), None),
        (pd.Series(Y, name="x1"), None),
    ],
)
def test_only_a_name_of_its_own_names_the_target(y, names):
    assert gpattr.explain(gpattr.BayesianLinearRegression().fit(X, y), X).output_names == names


def test_a_name_replaces_y_as_text():
    assert named_units("std of log(y + 1)", [r"\1 $"]) == r"std of log(\1 $ + 1)"
    assert named_units("probability", ["yes"]) == "probability of yes"


def test_integer_classes_are_named_by_their_text_and_integers_stay_positions():
    model = GaussianProcessClassifier(optimizer=None).fit(X, np.digitize(Y, [-0.4, 0.4]) + 1)
    result = gpattr.explain(model, X)
    assert_array_equal(result.output("1").mean, result.mean[..., 0])
    assert_array_equal(result.output(1).mean, result.mean[..., 1])
    with pytest.raises(ValueError, match=r"below 3 or one of the names \['1', '2', '3'\]; got 3"):
        result.output(3)


@pytest.mark.parametrize("names", ["one", ["a", "a"], ["a", "b", "c"]])
def test_output_names_must_be_one_for_each_output(names):
    with pytest.raises(ValueError, match="model's 2 output"):
        gpattr.Explainer(two_outputs()._source.posterior, output_names=names)


def test_rows_are_chosen_by_label():
    case = linear_case(2)
    explainer, rows = gpattr.Explainer(case.model), case.X[:4]
    text, numbered = (explainer(rows.set_axis(index)) for index in (list("zazb"), [3, 2, 1, 0]))
    assert_array_equal(text["a"].mean, text.mean[[1]])
    assert_array_equal(text[["b", "z"]].mean, text.mean[[3, 0, 2]])
    assert_array_equal(numbered.loc[3].mean, numbered[0].mean)
    assert list(explainer.interactions(rows.set_axis(list("zazb"))).loc["z"].index) == ["z", "z"]
    with pytest.raises(KeyError, match="No row has the label 7"):
        numbered.loc[7]
    with pytest.raises(IndexError, match="text labels"):
        text["c"]
    with pytest.raises(KeyError, match="no labels"):
        explainer(rows.to_numpy()).loc[0]


def test_a_wide_frame_keeps_repeated_labels_and_the_order_of_the_features():
    case = linear_case(["b", "a"])
    result = gpattr.explain(case.model, case.X[:3].set_axis(["z", "a", "z"]))
    for name, values in {
        "mean": result.mean,
        "std": result.std,
        "low": result.interval()[0],
    }.items():
        frame = result.to_frame(wide=name)
        assert list(frame.index) == ["z", "a", "z"] and list(frame) == ["b", "a"]
        assert_array_equal(frame, values)
    several = two_outputs()
    assert_array_equal(several.to_frame(wide="mean")["x1", 1], several.mean[:, 1, 1])
    with pytest.raises(ValueError, match="wide must be"):
        result.to_frame(wide="variance")
