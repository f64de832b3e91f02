import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import gpattr
from tests.support.results import linear_case, lopsided_mixture, two_outputs, with_category


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_frame_is_tidy_and_holds_the_posterior():
    case = linear_case(["b", "a"])
    frame = gpattr.explain(case.model, case.X).to_frame()
    mean = (case.steps * case.weights).ravel()
    std = (np.abs(case.steps) * np.sqrt(np.diag(case.covariance))).ravel()
    low, high = norm.interval(0.95, mean, std)
    columns = {"feature": ["b", "a"] * 60, "value": case.X.to_numpy().ravel()}
    columns |= {"mean": mean, "std": std, "low": low, "high": high}
    expected = pd.DataFrame(columns, index=np.repeat(range(60), 2))
    expected.columns.name = "integrated_gradients"
    pd.testing.assert_frame_equal(frame, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["z", "a", "z"], name="id"),
        pd.date_range("2020-01-01", periods=3, tz="UTC"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", "visit"]),
    ],
)
def test_the_frame_keeps_the_index(index):
    case = linear_case(2)
    result = gpattr.explain(case.model, case.X[:3].set_axis(index))
    pd.testing.assert_index_equal(result.to_frame().index, index[[0, 0, 1, 1, 2, 2]])
    pd.testing.assert_index_equal(result[[2, 0]].to_frame().index, index[[2, 2, 0, 0]])


def test_several_outputs_get_a_column():
    result = two_outputs()
    frame = result.to_frame()
    for output in range(2):
        own = frame[frame["output"] == output]
        assert_array_equal(own.pivot(columns="feature", values="std"), result.std[..., output])
        assert_array_equal(own.pivot(columns="feature", values="value"), result.data)


def test_a_category_keeps_its_label_and_a_group_has_no_value():
    result, X = with_category()
    assert list(result.to_frame().query("feature == 'kind'")["value"]) == list(X["kind"])
    assert result.regroup({"both": ["area", "kind"]}).to_frame()["value"].isna().all()


def test_means_only_export_without_spreads():
    case = linear_case(2)
    result = gpattr.explain(case.model, case.X, uncertainty="none")
    assert list(result.to_frame()) == ["feature", "value", "mean"]
    assert result.to_shap().lower_bounds is None


def test_no_rows_export():
    case = linear_case(2)
    result = gpattr.explain(case.model, case.X[:0])
    assert result.to_frame().shape == (0, 6)
    assert result.to_shap().values.shape == (0, 2)


def test_the_explanation_holds_values_bounds_and_names():
    case = linear_case(["b", "a"])
    explanation = gpattr.explain(case.model, case.X).to_shap()
    mean, std = case.steps * case.weights, np.abs(case.steps) * np.sqrt(np.diag(case.covariance))
    assert explanation.feature_names == ["b", "a"]
    assert_array_equal(explanation.data, case.X)
    assert_allclose(explanation.values, mean)
    assert_allclose(explanation.error_std, std)
    bounds = explanation.lower_bounds, explanation.upper_bounds
    assert_allclose(bounds, norm.interval(0.95, mean, std))
    assert_allclose(explanation.base_values + mean.sum(axis=1), case.X @ case.weights)


def test_editing_an_export_leaves_the_result_and_the_points_alone():
    case = linear_case(2)
    X = case.X.to_numpy().copy()
    result = gpattr.explain(case.model, X)
    before = result.to_frame()
    explanation, frame = result.to_shap(), result.to_frame()
    for array in (explanation.values, explanation.data, explanation.error_std):
        array[:] = 0
    frame.loc[:, ["value", "mean", "std"]] = 0.0
    pd.testing.assert_frame_equal(result.to_frame(), before)
    assert before["mean"].all()


def numeric():
    case = linear_case(4)
    return gpattr.explain(case.model, case.X)


EXPLANATIONS = {
    "numbers": lambda: numeric().to_shap(),
    "as many rows as features": lambda: numeric()[:4].to_shap(),
    "a group": lambda: numeric().regroup({"pair": [2, 3]}).to_shap(),
    "a category": lambda: with_category()[0].to_shap(),
    "one of two outputs": lambda: two_outputs().to_shap()[:, :, 1],
}


# A group has no value, and shap takes percentiles of that for its colours.
@pytest.mark.filterwarnings("ignore:All-NaN slice:RuntimeWarning")
@pytest.mark.parametrize("kind", EXPLANATIONS)
def test_shap_draws_the_explanation(kind):
    explanation = EXPLANATIONS[kind]()
    shap.plots.waterfall(explanation[0], show=False)
    bars = [c for ax in plt.gcf().axes for c in ax.containers if hasattr(c, "has_xerr")]
    widths = [np.ptp(bar.lines[2][0].get_segments()[0][:, 0]) for bar in bars]
    assert_allclose(sorted(widths), np.sort(2 * norm.ppf(0.975) * explanation.error_std[0]))

    plt.figure()
    ax = shap.plots.beeswarm(explanation, show=False)
    assert {tick.get_text() for tick in ax.get_yticklabels()} == set(explanation.feature_names)
    plt.figure()
    shap.plots.bar(explanation, show=False)
    name = explanation.feature_names[1]
    plt.close("all")
    shap.plots.scatter(explanation[:, name], show=False)
    drawn = plt.gcf().axes[0].collections[0].get_offsets()[:, 1]
    assert_allclose(np.sort(drawn), np.sort(explanation.values[:, 1]))


def test_shap_draws_a_mixture_whose_mean_is_outside_its_interval():
    result = lopsided_mixture()
    assert result.mean > result.interval()[1]
    shap.plots.waterfall(result.to_shap()[0], show=False)


@pytest.mark.parametrize(("library", "method"), [("pandas", "to_frame"), ("shap", "to_shap")])
def test_a_missing_library_gets_its_install_command(library, method, monkeypatch):
    result = numeric()
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{library}\]"'):
        getattr(result, method)()


def test_shap_gets_codes_for_a_category_and_its_labels_to_show():
    result, X = with_category()
    explanation = result.to_shap()
    assert list(explanation.display_data[:, 1]) == list(X["kind"])
    assert_array_equal(explanation.data, np.c_[X["area"], X["kind"].astype("category").cat.codes])
    assert sum(map(len, explanation.cohorts(2).cohorts.values())) == len(X)
    shap.plots.violin(explanation, show=False)
    assert {"area", "kind"} == {label.get_text() for label in plt.gca().get_yticklabels()}
    plt.close("all")
