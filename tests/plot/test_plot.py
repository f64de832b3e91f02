import io
import sys
import warnings

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import gpattr
from gpattr import plot
from tests.support.results import linear_case, lopsided_mixture, two_outputs, with_category

RESULT_PLOTS = [plot.bar, plot.waterfall, plot.beeswarm, plot.dependence]
PLOTS = [*RESULT_PLOTS, plot.importance]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def subject(draw, case, **options):
    explainer = gpattr.Explainer(case.model, **options)
    return explainer.importance(case.X) if draw is plot.importance else explainer(case.X)


def names(ax):
    return [tick.get_text().split(" = ")[0] for tick in ax.get_yticklabels()]


def lengths(ax):
    return np.array([patch.get_width() for patch in ax.patches])


def error_bars(ax):
    """(2, bars): the ends of the horizontal error bars."""
    (bars,) = (container for container in ax.containers if hasattr(container, "has_xerr"))
    return np.array(bars.lines[2][0].get_segments())[:, :, 0].T


def dots(ax):
    return [c for c in ax.collections if isinstance(c, PathCollection)]


def test_bars_are_the_attributions_by_size_with_their_intervals():
    case = linear_case(5)
    ax = plot.bar(subject(plot.bar, case), 7, level=0.8)
    mean = case.steps[7] * case.weights
    std = np.abs(case.steps[7]) * np.sqrt(np.diag(case.covariance))
    order = np.argsort(-np.abs(mean))
    assert names(ax) == [f"f{i}" for i in order] and ax.yaxis_inverted()
    assert_allclose(lengths(ax), mean[order])
    assert_allclose(error_bars(ax), norm.interval(0.8, mean[order], std[order]))
    assert "80%" in ax.get_xlabel() and ax.get_title() == "Row 7"
    assert len({(patch.get_width() > 0, patch.get_facecolor()) for patch in ax.patches}) == 2


@pytest.mark.parametrize("groups", [None, {"pair": ["f3", "f50"], "rest": ["f0", "f1", "f2"]}])
@pytest.mark.parametrize("draw", [plot.bar, plot.waterfall])
def test_a_hundred_features_fold_into_a_rest_with_its_true_error_bar(draw, groups):
    case = linear_case(100)
    result = subject(draw, case, groups=groups)
    ax = draw(result, max_features=6)
    shown = [column for name in names(ax) for column in (groups or {}).get(name, [name])]
    step = np.where(case.X.columns.isin(shown), 0, case.steps[0])
    std = np.sqrt(step @ case.covariance @ step)
    assert len(lengths(ax)) == 6 and f"{len(result.feature_names) - 5} other features" in names(ax)
    assert_allclose(lengths(ax)[-1], step @ case.weights)
    assert_allclose(np.ptp(error_bars(ax)[:, -1]), 2 * norm.ppf(0.975) * std)
    assert std < 0.7 * np.sqrt(step**2 @ np.diag(case.covariance))  # adding variances would fail


def test_the_waterfall_steps_from_the_base_value_to_the_prediction():
    case = linear_case(12)
    ax = plot.waterfall(subject(plot.waterfall, case)[3])
    starts = np.array([patch.get_x() for patch in ax.patches])
    ends = starts + lengths(ax)
    assert_allclose(starts, [case.X.mean() @ case.weights, *ends[:-1]])
    assert_allclose(ends[-1], case.X.iloc[3] @ case.weights)
    assert_allclose(error_bars(ax).mean(axis=0), ends)


def test_a_mixture_gets_its_own_interval_even_if_that_leaves_out_the_mean():
    ax = plot.bar(lopsided_mixture())
    assert_allclose(lengths(ax), (49 + 100) / 50, atol=0.001)  # the prior shrinks a slope a little
    assert_allclose(error_bars(ax), 1, atol=0.02)  # the usual model's slope is 1 ± 0.004


def test_the_beeswarm_has_every_point_on_its_features_line():
    case = linear_case(6)
    ax = plot.beeswarm(subject(plot.beeswarm, case), max_features=4)
    mean = case.steps * case.weights
    order = np.argsort(-np.abs(mean).mean(axis=0))
    assert names(ax) == [*(f"f{i}" for i in order[:3]), "3 other features"]
    expected = [*mean.T[order[:3]], mean[:, order[3:]].sum(axis=1)]
    for line, (swarm, x) in enumerate(zip(dots(ax), expected, strict=True)):
        assert_allclose(swarm.get_offsets()[:, 0], x)
        assert np.abs(swarm.get_offsets()[:, 1] - line).max() < 0.5
    shades = dots(ax)[0].get_array()[np.argsort(case.steps[:, order[0]])]
    assert shades[0] == 0 and shades[-1] == 1 and np.all(np.diff(shades) >= 0)


def test_dots_without_a_numeric_value_are_drawn_grey():
    ax = plot.beeswarm(with_category()[0])
    ax.figure.draw_without_rendering()
    swarm = dots(ax)[names(ax).index("kind")]
    assert np.ma.count(swarm.get_offsets()) == 60
    assert_allclose(swarm.get_facecolors(), [[0.6, 0.6, 0.6, 1]] * 30)


def test_dependence_draws_each_points_interval_at_its_value():
    case = linear_case(3)
    ax = plot.dependence(subject(plot.dependence, case), "f1", color="f2", level=0.5)
    mean = case.steps[:, 1] * case.weights[1]
    std = np.abs(case.steps[:, 1]) * np.sqrt(case.covariance[1, 1])
    (lines,) = (c for c in ax.collections if isinstance(c, LineCollection))
    assert_allclose(dots(ax)[0].get_offsets(), np.c_[case.X["f1"], mean])
    assert_allclose(np.array(lines.get_segments())[:, :, 1].T, norm.interval(0.5, mean, std))
    assert_array_equal(dots(ax)[0].get_array(), case.X["f2"])


def test_dependence_puts_a_category_above_its_label():
    result, X = with_category()
    ax = plot.dependence(result, "kind")
    ax.figure.draw_without_rendering()
    labels = [tick.get_text() for tick in ax.get_xticklabels()]
    assert [labels[round(x)] for x in dots(ax)[0].get_offsets()[:, 0]] == list(X["kind"])


def test_dependence_counts_the_rows_that_it_cannot_place():
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import BayesianRidge
    from sklearn.pipeline import make_pipeline

    X = np.random.default_rng(0).normal(size=(20, 2))
    y = X.sum(axis=1)
    X[:3, 0] = np.nan
    model = make_pipeline(SimpleImputer(), BayesianRidge()).fit(X, y)
    result = gpattr.explain(model, X, baseline=[0, 0])
    assert plot.dependence(result, 0).get_title() == "3 rows with no value left out"
    assert "x0 = missing" in [tick.get_text() for tick in plot.bar(result).get_yticklabels()]


def test_importance_shows_the_draws_beside_the_posterior_mean():
    case = linear_case(8)
    importance = subject(plot.importance, case)
    ax = plot.importance(importance, max_features=4, level=0.9)
    order = np.argsort(-importance.mean)
    top, rest = order[:3], importance.draws[:, order[3:]].sum(axis=1)
    assert names(ax) == [*(f"f{i}" for i in top), "5 other features"]
    assert_allclose(lengths(ax), [*importance.mean[top], rest.mean()])
    assert_allclose(error_bars(ax)[:, :3], np.array(importance.interval(0.9))[:, top])
    low, high = error_bars(ax)[:, 3]
    assert np.mean((low < rest) & (rest < high)) == pytest.approx(0.9, abs=0.02)  # 100 draws
    of_mean = np.abs(case.steps * case.weights).mean(axis=0)
    assert_allclose(ax.lines[-1].get_xdata(), [*of_mean[top], of_mean[order[3:]].sum()])


def test_importance_without_a_posterior_shows_that_of_the_prediction():
    from sklearn.kernel_ridge import KernelRidge

    X = np.random.default_rng(0).normal(size=(20, 2))
    model = KernelRidge(alpha=1e-6).fit(X, X @ [[1, 5], [3, 0.1]])
    ax = plot.importance(gpattr.Explainer(model, [0, 0]).importance(X), output=1)
    assert_allclose(lengths(ax), np.abs(X).mean(axis=0) * [5, 0.1], rtol=1e-5)
    assert len(ax.containers) == 1 and "output 1" in ax.get_xlabel()


def test_a_million_points_are_sampled_from_end_to_end():
    X = np.linspace([0, 0], [1, 1], 1_000_000)
    result = gpattr.explain(linear_case(2).model, X, uncertainty="none")
    assert len(dots(plot.beeswarm(result))[0].get_offsets()) == 2000
    ax = plot.dependence(result, 0)
    x = dots(ax)[0].get_offsets()[:, 0]
    assert ax.get_title() == "A random 1,000 of 1,000,000 rows"
    assert np.histogram(x, 4, (0, 1))[0].min() > 200
    assert_array_equal(dots(plot.dependence(result, 0))[0].get_offsets()[:, 0], x)


@pytest.mark.parametrize("draw", RESULT_PLOTS)
def test_means_only_are_drawn_without_intervals(draw):
    ax = draw(subject(draw, linear_case(12), uncertainty="none"))
    assert "interval" not in ax.get_xlabel() + ax.get_ylabel()
    assert not any(hasattr(container, "has_xerr") for container in ax.containers)


@pytest.mark.parametrize("draw", RESULT_PLOTS)
def test_a_point_at_its_baseline_is_drawn_without_warnings(draw):
    result = gpattr.explain(linear_case(2).model, [[1, 2]], baseline=[1, 2])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        draw(result).figure.draw_without_rendering()


def test_an_output_is_chosen_and_named():
    result = two_outputs()
    ax = plot.bar(result, output=-1)
    assert_allclose(np.sort(lengths(ax)), np.sort(result.mean[0, :, 1]))
    assert "output 1" in ax.get_xlabel()


@pytest.mark.parametrize("draw", PLOTS)
def test_a_given_axes_is_used_and_nothing_else_changes(draw):
    figure, (ax, other) = plt.subplots(1, 2)
    settings = matplotlib.rcParams.copy()
    assert draw(subject(draw, linear_case(3)), ax=ax) is ax
    assert ax.has_data() and not other.has_data()
    assert plt.get_fignums() == [figure.number] and matplotlib.rcParams == settings


@pytest.mark.parametrize("draw", PLOTS)
def test_awkward_names_are_drawn_as_written_and_inside_the_figure(draw):
    # The default font lacks the circled letter, which another of matplotlib's own fonts has.
    awkward = [r"$\oops_^$ Ⓐ", "Возраст, années", "a very long name " * 9, "unbroken" * 20, "a\0b"]
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.simplefilter("error")  # a missing glyph and a collapsed layout both warn
        ax = draw(subject(draw, linear_case(awkward)))
        ax.figure.savefig(page := io.StringIO(), format="svg")
        ax.figure.draw_without_rendering()
    assert awkward[0] in page.getvalue()
    box, figure = ax.get_tightbbox(), ax.figure.bbox
    assert figure.contains(*box.p0) and figure.contains(*box.p1)
    assert ax.bbox.width > 0.35 * figure.width
    labels = [tick.get_window_extent() for tick in ax.get_yticklabels()]
    assert all(label.count_overlaps(labels) == 1 for label in labels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: plot.bar(r.mean), "result must come from gpattr.explain"),
        (lambda r: plot.importance(r), r"explainer.importance\(X\)"),
        (lambda r: plot.beeswarm(r[:0]), "no rows"),
        (lambda r: plot.bar(r, 30), "row must be a position below 30"),
        (lambda r: plot.waterfall(r, max_features=0), "max_features"),
        (lambda r: plot.beeswarm(r, max_points=0.5), "max_points"),
        (lambda r: plot.bar(r, level=95), "level must lie between 0 and 1"),
        (lambda r: plot.bar(r, output=1), "output must be a position below 1"),
        (lambda r: plot.bar(r, ax=[]), "ax must be one matplotlib Axes"),
        (lambda r: plot.dependence(r, "aera"), "unknown column 'aera'"),
        (lambda r: plot.dependence(r, "area", color="knid"), "color has the unknown column"),
        (lambda r: plot.dependence(r.regroup({"both": [0, 1]}), "both"), "'both' is a group"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_figure(call, message):
    with pytest.raises(ValueError, match=message):
        call(with_category()[0])
    assert not plt.get_fignums()


def test_missing_matplotlib_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        plot.bar(with_category()[0])
