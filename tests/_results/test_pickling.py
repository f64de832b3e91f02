"""A pickled or exported result holds its own numbers, and says what they are measured from."""

import copy
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from gpattr import kernels, plot
from tests.support.background import ishigami, rows_in
from tests.support.regression import fixed
from tests.support.sklearn_models import gp

pytestmark = pytest.mark.usefixtures("no_figures")
X, y = ishigami(150)
POINTS = pd.DataFrame(ishigami(6, seed=1)[0], index=list("abcdef"), columns=["u", "v", "w"])
QUESTIONS = {
    "attributions": lambda explainer: explainer(POINTS),
    "interactions": lambda explainer: explainer.interactions(POINTS),
    "slopes": lambda explainer: explainer.gradient(POINTS),
    "effect": lambda explainer: explainer.effect(0, grid=[-1, 0, 1]),
    "average": lambda explainer: explainer.average(X[:20]),
    "importance": lambda explainer: explainer.importance(X[:20], n_draws=5),
}
PLOTS = {
    "attributions": (plot.bar, plot.waterfall, plot.beeswarm, plot.dependence),
    "interactions": (plot.interactions,),
    "effect": (plot.effect,),
    "average": (),
    "importance": (plot.importance,),
}


@pytest.fixture
def no_figures():
    from matplotlib import pyplot

    yield
    pyplot.close("all")


@cache
def model(name):
    if name == "two outputs":
        return [gp(alpha=alpha).fit(X, np.c_[y, X[:, 0]]) for alpha in (0.05, 0.5)]
    models = [fixed(kernels.SquaredExponential(scale, 30.0)).fit(X, y) for scale in (1.5, 3.0)]
    return models if name == "mixture" else models[0]


def sent(result):
    return pickle.loads(pickle.dumps(result))


def words_in(ax):
    return " ".join(f"{ax.get_title()} {ax.get_xlabel()} {ax.get_ylabel()}".split())


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("name", ["one", "mixture", "two outputs"])
def test_a_pickle_has_the_same_numbers_and_no_training_row(name, question):
    result = QUESTIONS[question](gpattr.Explainer(model(name)))
    content = pickle.dumps(result)
    assert rows_in(content, X) == 0 and b"Component" not in content and len(content) < 20_000
    for found in pickle.loads(content), sent(pickle.loads(content)):
        assert repr(found) == repr(result)
        pd.testing.assert_frame_equal(found.to_frame(), result.to_frame())
        assert_array_equal(found.output(-1).interval(0.6), result.output(-1).interval(0.6))


@pytest.mark.parametrize("question", ["attributions", "slopes"])
def test_rows_of_a_pickled_mixture_still_answer_every_question(question):
    result = QUESTIONS[question](gpattr.Explainer(model("two outputs")))
    for rows in "c", slice(1, 5), [4, 0]:
        found, expected = sent(result)[rows].output(1), result[rows].output(1)
        assert_allclose(found.prediction, expected.prediction)
        assert_allclose(found.interval(0.9), expected.interval(0.9))
        assert_allclose(found.prob_positive(), expected.prob_positive())
        assert_allclose(found.density([0, 1]), expected.density([0, 1]))
        assert_allclose(found.prob_outweighs("u", "v"), expected.prob_outweighs("u", "v"))
        assert_array_equal(found.data, expected.data)


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
def test_a_pickle_draws_the_same_waterfall(method):
    result = gpattr.explain(model("mixture"), POINTS, method=method)
    axes = [plot.waterfall(own, max_features=2) for own in (result, sent(result))]
    assert "interval" in words_in(axes[1]) and words_in(axes[0]) == words_in(axes[1])
    assert len({tuple(tick.get_text() for tick in ax.get_yticklabels()) for ax in axes}) == 1


def test_what_needs_the_model_says_so():
    many = np.resize(POINTS, (8000, 3))
    result = sent(gpattr.explain(model("one"), many, background=X[:2]))
    assert result.baseline is None
    with pytest.raises(ValueError, match=r"pickled result does not hold its model.*groups="):
        result.regroup({"both": [0, 1]})
    with pytest.raises(gpattr.UncertaintyUnavailableError, match='uncertainty="covariance"'):
        result.prob_outweighs(0, 1)
    assert "for single features" in words_in(plot.waterfall(result, max_features=2))


def test_a_background_of_one_row_and_the_rows_of_a_whole_are_left_out():
    assert rows_in(pickle.dumps(gpattr.explain(model("one"), POINTS, background=X[:1])), X) == 0
    labels = pd.MultiIndex.from_product([["mine", "theirs"], range(3)])
    result = gpattr.explain(model("one"), POINTS.set_axis(labels), baseline=POINTS.to_numpy() + 1)
    content = pickle.dumps(result[:1])
    assert b"theirs" not in content and rows_in(content, np.r_[POINTS[1:], POINTS[1:] + 1]) == 0
    assert_array_equal(pickle.loads(content).baseline, POINTS[:1] + 1)


def test_exports_and_checks_hold_no_training_row():
    result = gpattr.explain(model("mixture"), POINTS)
    report = gpattr.check(model("mixture"), *ishigami(20, seed=2))
    assert rows_in(pickle.dumps([result.to_frame(), result.to_shap(), report]), X) == 0


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_keeps_its_model(clone):
    result = gpattr.explain(model("mixture"), POINTS)
    assert_allclose(clone(result).regroup({"all": [0, 1, 2]}).mean[:, 0], result.mean.sum(axis=1))


@pytest.mark.parametrize("make", [gpattr.Explainer, lambda own: gpattr.explain(own, POINTS)])
def test_another_versions_pickle_is_refused_by_name(make):
    version = gpattr.__version__.encode()
    content = pickle.dumps(make(model("one"))).replace(version, b"9" * len(version))
    with pytest.raises(ValueError, match=r"pickled by another version.*again from its model"):
        pickle.loads(content)


@pytest.mark.parametrize("question", PLOTS)
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "weighted rows that stand for the training table"),
        ({"baseline": "mean"}, "the training mean"),
        ({"baseline": [0, 1, 2]}, "the baseline given"),
        ({"baseline": {"x0": 1}}, "the baseline given and the training mean"),
        ({"background": X[:3]}, "3 background rows"),
    ],
)
def test_every_table_and_plot_says_what_it_is_measured_from(question, options, words):
    result = sent(QUESTIONS[question](gpattr.Explainer(model("one"), **options)))
    assert result.measured_from.endswith(words)
    assert result.to_frame().attrs["measured_from"] == result.measured_from
    assert words in repr(result) and words in result._repr_html_()
    assert all(words in words_in(draw(result)) for draw in PLOTS[question])
