"""What a figure must say to stand in a report."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import gpattr
from gpattr import plot
from tests.plot.test_plot import dots
from tests.support.mixed import mixed_pipeline, mixed_table
from tests.support.results import linear_case, with_category

X, Y = mixed_table()
MODEL = mixed_pipeline().fit(X, Y)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def ticks(ax):
    return [tick.get_text() for tick in ax.get_yticklabels()]


@pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")
def test_every_axis_has_the_targets_name_as_written():
    rows, name = X[["metres"]].assign(other=1.0), "$/m_2$"
    model = gpattr.BayesianLinearRegression().fit(rows, Y.rename(name))
    explainer = gpattr.Explainer(model)
    axes = [draw(explainer(rows)) for draw in (plot.bar, plot.waterfall, plot.beeswarm)]
    axes += [plot.dependence(ask(rows)) for ask in (explainer, explainer.gradient)]
    axes += [plot.importance(explainer.importance(rows)), plot.effect(explainer.effect(0))]
    axes += [
        plot.interactions(explainer.interactions(rows)),
        plot.check(gpattr.check(model, rows, Y)),
    ]
    for ax in axes:
        (named,) = (text for text in (ax.xaxis.label, ax.yaxis.label) if name in text.get_text())
        assert not named.get_parse_math()


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
def test_the_waterfalls_total_has_the_interval_of_the_whole_change(method):
    case = linear_case(4)
    ax = plot.waterfall(gpattr.explain(case.model, case.X, method=method), 3, level=0.8)
    step, base = case.steps[3], case.X.mean() @ case.weights
    ends = norm.interval(0.8, step @ case.weights, np.sqrt(step @ case.covariance @ step))
    (line,) = (line for line in ax.lines if line.get_marker() == "|" and line.get_ls() == "-")
    assert_allclose(line.get_xydata(), np.c_[base + np.array(ends), [5, 5]])
    assert f"interval {ends[0]:+.2f} to {ends[1]:+.2f}".replace("-", "−") in ax.get_xlabel()


def test_the_waterfall_shows_baselines_and_the_rows_label():
    start = X[:1].assign(metres=1234.0, kind="c")
    ax = plot.waterfall(gpattr.explain(MODEL, X[1:2].assign(metres=800.0, kind="a"), start))
    assert {"metres = 800\n(baseline 1234)", "kind = a\n(baseline c)"} <= set(ticks(ax))
    assert ax.get_title() == "Row case 1"
    ax = plot.waterfall(gpattr.explain(MODEL, start.assign(metres=1234.25), start))
    assert "metres = 1234.2\n(baseline 1234)" in ticks(ax)
    background = pd.concat([start, start.assign(metres=1236.0, kind="b")])
    ax = plot.waterfall(gpattr.explain(MODEL, X, background=background), "case 7")
    assert ax.get_title() == "Row case 7"
    assert all(note in "".join(ticks(ax)) for note in ("(baseline mean 1235)", "(baseline mixed)"))


def test_a_label_that_is_repeated_or_unknown_is_refused():
    result = gpattr.explain(MODEL, X.iloc[[0, 2, 0]])
    with pytest.raises(ValueError, match=r"labels 2 rows. Pass one of \[0, 2\]"):
        plot.bar(result, "case 0")
    with pytest.raises(ValueError, match=r"result\.loc\[label\]; got 'case 9'"):
        plot.bar(result, "case 9")


def test_a_category_colours_the_dots_and_has_a_legend():
    result, rows = with_category()
    ax = plot.dependence(result, "area", color="kind")
    ax.figure.draw_without_rendering()
    levels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert levels == sorted(set(rows["kind"])) and ax.get_legend().get_title().get_text() == "kind"
    for level, own in zip(levels, dots(ax), strict=True):
        assert_allclose(own.get_offsets()[:, 0], rows["area"][rows["kind"] == level])
    assert len({tuple(own.get_facecolor()[0]) for own in dots(ax)}) == 3


def test_rare_levels_share_a_colour_even_if_they_are_numbers():
    rows = pd.DataFrame({"x": np.arange(40.0), "code": pd.Categorical(np.arange(40) % 11)})
    result = gpattr.explain(gpattr.BayesianLinearRegression().fit(rows, np.sin(rows["x"])), rows)
    ax = plot.dependence(result, "x", color="code")
    assert [t.get_text() for t in ax.get_legend().get_texts()] == [*"0123456", "4 other levels"]
    assert sum(len(own.get_offsets()) for own in dots(ax)) == 40
    result = gpattr.explain(result._source.posterior, rows, background=rows)
    assert "code = 0\n(baseline mixed)" in ticks(plot.waterfall(result))


def test_an_effect_is_a_sorted_curve_in_its_band_or_a_dot_for_each_level():
    explainer = gpattr.Explainer(MODEL, background=X[:5])
    effect = explainer.effect("metres", [5000, 1000, 3000], relative=True)
    ax, order = plot.effect(effect, level=0.9), [1, 2, 0]
    assert_allclose(ax.lines[0].get_xydata(), np.c_[[1000, 3000, 5000], effect.mean[order]])
    corners = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(np.unique(corners), np.sort(np.ravel(effect.interval(0.9))))
    assert_allclose(ax.lines[1].get_xdata(), X["metres"][:5])

    effect = explainer.effect("kind")
    ax = plot.effect(effect)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["a", "b", "c"]
    assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 1].T, effect.interval())
    with pytest.raises(ValueError, match=r"explainer\.effect\(feature\); got Attributions"):
        plot.effect(explainer(X))
    with pytest.raises(ValueError, match="category, and has no slope"):
        plot.dependence(explainer.gradient(X), "kind")
