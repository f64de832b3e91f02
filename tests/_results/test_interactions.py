"""The matrix of interactions as a result: its layout, tables and plot."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import gpattr
from gpattr.kernels import SquaredExponential
from tests.conformance.models import POINTS, model
from tests.support.numerics import fixed_gp

NAMES = ["dose", "$age$", "noise"]


@pytest.fixture(scope="module")
def table():
    rows = np.random.default_rng(0).uniform(-1, 2, (150, 3))
    return pd.DataFrame(rows, columns=NAMES, index=np.arange(150) + 500)


@pytest.fixture(scope="module")
def explainer(table):
    y = table["dose"] * table["$age$"] + table["dose"]
    fitted = fixed_gp(SquaredExponential(4.0, 25.0), table, y, noise=1e-4)
    return gpattr.Explainer(fitted, np.zeros(3), method="shapley")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_product_is_split_as_shap_splits_it(explainer):
    result = explainer.interactions([1.0, 1.0, 1.0])
    assert_allclose(result.mean, [[[1, 0.5, 0], [0.5, 0, 0], [0, 0, 0]]], atol=0.01)
    assert_allclose(result.mean.sum(axis=2), explainer([1.0, 1.0, 1.0]).mean, atol=1e-10)
    assert_array_equal(result.std, result.std.swapaxes(1, 2))


def test_chosen_pairs_are_entries_of_the_matrix(explainer, table):
    whole = explainer.interactions(table)
    some = explainer.interactions(table, [("$age$", "dose"), (2, 2), ["dose", -1]])
    assert some.pairs == [("$age$", "dose"), ("noise", "noise"), ("dose", "noise")]
    assert_allclose(some.mean, whole.mean[:, [1, 2, 0], [0, 2, 2]], atol=1e-12)
    assert_allclose(some.std, whole.std[:, [1, 2, 0], [0, 2, 2]], atol=1e-9)
    assert some.to_frame().loc[501, "other"].tolist() == ["dose", "noise", "noise"]


@pytest.mark.parametrize("pairs", [[], ("dose", "noise"), [("dose",)], "ab", [("dose", "x")], 3])
def test_bad_pairs_are_refused(explainer, table, pairs):
    with pytest.raises(ValueError, match=r"^pairs "):
        explainer.interactions(table, pairs)


def test_the_frame_and_the_text_hold_the_matrix(explainer, table):
    result = explainer.interactions(table)[[3, 5]]
    frame = result.to_frame()
    square = frame.loc[505].pivot(index="feature", columns="other", values="high")
    expected = result.mean[1] + norm.ppf(0.975) * result.std[1]
    assert_allclose(square.loc[NAMES, NAMES], expected)
    assert frame.attrs["method"] == result.method == "shapley"
    assert "Shapley interactions of 2 rows" in str(result) and "row 505" in str(result)
    assert "(alone)" in result._repr_html_()


def test_a_mixtures_intervals_come_from_its_members():
    members = [model("se"), model("rq")]
    low, high = gpattr.Explainer(members, baseline="mean").interactions(POINTS).interval(0.9)
    own = [gpattr.Explainer(member, baseline="mean").interactions(POINTS) for member in members]
    for end, share in (low, 0.05), (high, 0.95):
        assert_allclose(np.mean([norm.cdf(end, r.mean, r.std) for r in own], axis=0), share)


def test_means_alone_and_models_too_rough_for_paths():
    assert gpattr.Explainer(model("matern 1/2")).interactions(POINTS).uncertainty == "variance"
    result = gpattr.Explainer(model("se"), uncertainty="none").interactions(POINTS)
    assert list(result.to_frame()) == ["feature", "other", "mean"] and "means only" in str(result)
    with pytest.raises(gpattr.UncertaintyUnavailableError):
        _ = result.std


def test_a_matrix_too_large_for_memory_is_refused_with_the_remedy(explainer):
    with pytest.raises(gpattr.TooLargeError, match="pairs="):
        explainer.interactions(np.broadcast_to(0.0, (10**10, 3)))


def cells(ax):
    return {tuple(map(int, text.get_position())): text.get_text() for text in ax.texts}


def test_the_plot_of_one_point_colours_only_clear_pairs(explainer):
    result = explainer.interactions([[0.0, 0.0, 0.0], [1.0, 1.0, 1.0]])
    ax = gpattr.plot.interactions(result, 1)
    mean, std = result.mean[1, 0, 1], result.std[1, 0, 1]
    assert cells(ax)[0, 1] == cells(ax)[1, 0] == f"{mean:.4f}\n± {std:.4f}"
    strengths = {
        (round(p.get_center()[0]), round(p.get_center()[1])): p.get_alpha() for p in ax.patches
    }
    assert strengths[0, 1] > 0.5 and strengths[1, 2] == 0
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES
    assert "Shapley" in ax.get_xlabel() and ax.get_title() == "Row 1"


def test_the_plot_of_all_points_keeps_the_largest_pair(explainer, table):
    result = explainer.interactions(table)
    ax = gpattr.plot.interactions(result, max_features=2)
    assert [label.get_text() for label in ax.get_xticklabels()] == NAMES[:2]
    assert float(cells(ax)[0, 1].split()[0]) == pytest.approx(
        np.abs(result.mean[:, 0, 1]).mean(), abs=0.006
    )
    assert ax.get_title() == "2 of 3 features"
    with pytest.raises(ValueError, match=r"explainer\.interactions"):
        gpattr.plot.interactions(explainer(table))


def test_every_plot_names_the_method(explainer, table):
    result, plot = explainer(table), gpattr.plot
    axes = [plot.bar(result, max_features=2), plot.waterfall(result), plot.beeswarm(result)]
    axes += [plot.dependence(result, 0), plot.importance(explainer.importance(table, n_draws=4))]
    assert all("Shapley values" in ax.get_xlabel() + ax.get_ylabel() for ax in axes)
