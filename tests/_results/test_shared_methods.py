"""Every question takes the same options, and every result has the same exports."""

import datetime
import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.numerics import fixed_gp, smooth_data
from tests.support.results import with_category
from tests.support.sklearn_models import gp

X, Y = smooth_data(30, 3)
POINTS = smooth_data(4, 3, seed=1)[0]
MODELS = {
    "one output": lambda: fixed_gp(SquaredExponential(), X, Y),
    "two outputs, mixed": lambda: [gp(alpha=a).fit(X, np.c_[Y, X[:, 0]]) for a in (0.05, 0.5)],
}
WITH_BASELINE = {
    "__call__": (POINTS,),
    "interactions": (POINTS,),
    "effect": (0, [-1.0, 1.0]),
    "average": (POINTS,),
    "importance": (POINTS,),
    "joint_covariance": (POINTS,),
    "sample": (POINTS,),
}
RESULTS = ["__call__", "interactions", "gradient", "effect", "average", "importance", "check"]


def ask(model, question, explainer=None, **options):
    if question == "check":
        y = gpattr.explain(model, POINTS, "mean").prediction + 0.1
        return gpattr.check(model, POINTS, y, **options)
    if question == "sample":
        options["random_state"] = 0
    method = getattr(explainer or gpattr.Explainer(model, "mean"), question)
    return method(*WITH_BASELINE.get(question, (POINTS,)), **options)


def numbers(answer):
    return answer if isinstance(answer, np.ndarray) else answer.interval()


@pytest.mark.parametrize("question", [*WITH_BASELINE, "gradient", "check"])
def test_every_question_takes_threads_and_shows_progress(question, capsys):
    model = MODELS["one output"]()
    expected = ask(model, question, progress=False)
    assert not capsys.readouterr().err
    assert_array_equal(numbers(ask(model, question, n_threads=3, progress=True)), numbers(expected))
    assert "100%" in capsys.readouterr().err
    with pytest.raises(ValueError, match="n_threads"):
        ask(model, question, n_threads=0)


@pytest.mark.parametrize("question", WITH_BASELINE)
def test_a_baseline_for_one_call_acts_as_the_explainers_own(question):
    model = MODELS["one output"]()
    expected = ask(model, question, gpattr.Explainer(model, X[0]))
    assert_array_equal(numbers(ask(model, question, baseline=X[0])), numbers(expected))


@pytest.mark.parametrize("question", RESULTS)
@pytest.mark.parametrize("name", MODELS)
def test_frames_and_dicts_hold_the_interval_of_their_level(name, question):
    result = ask(MODELS[name](), question)
    assert type(result).__name__ in gpattr.__all__
    (low, high), frame = result.interval(0.5), result.to_frame(level=0.5)
    assert (np.subtract(*result.interval()) <= low - high).all()
    assert_array_equal(frame[["low", "high"]], np.c_[low.ravel(), high.ravel()])
    assert frame.columns.name == frame.attrs["method"] == result.method
    sent = json.loads(json.dumps(result.to_dict(level=0.5), allow_nan=False))
    assert_array_equal([sent["low"], sent["high"]], [low, high])
    assert (sent["method"], sent["level"]) == (result.method, 0.5)
    if result.multi_output:
        second = frame[frame["output"] == 1].drop(columns="output").reset_index(drop=True)
        pd.testing.assert_frame_equal(second, result.output(1).to_frame(0.5).reset_index(drop=True))
    with pytest.raises(ValueError, match="level"):
        result.to_frame(level=95)


def test_a_wide_frame_takes_a_level():
    result = ask(MODELS["one output"](), "__call__")
    # The upper quartile of a standard normal.
    assert_allclose(result.to_frame(0.5, wide="high"), result.mean + 0.6744897502 * result.std)


def test_a_dict_needs_no_pandas_and_says_what_the_attributions_sum_to(monkeypatch):
    model = MODELS["one output"]()
    monkeypatch.setitem(sys.modules, "pandas", None)
    sent = gpattr.explain(model, POINTS, X[0]).to_dict()
    assert sent["feature_names"] == ["x0", "x1", "x2"]
    assert sent["measured_from"] == "the baseline given"
    assert_allclose(sent["prediction"], model.predict(POINTS))
    assert_allclose(np.sum(sent["mean"], axis=1), model.predict(POINTS) - model.predict(X[:1]))


def test_a_dict_has_none_for_a_missing_slope_and_text_for_a_date():
    result, table = with_category()
    slopes = gpattr.Explainer(result._source.posterior).gradient(table[:1]).to_dict()
    assert slopes["mean"][0][1] is None and np.isfinite(slopes["mean"][0][0])
    days = pd.Categorical([datetime.date(2020, 1, 1 + row % 2) for row in range(len(X))])
    model = gpattr.BayesianLinearRegression().fit(pd.DataFrame({"day": days, "x": X[:, 0]}), Y)
    assert gpattr.Explainer(model).effect("day").to_dict()["grid"] == ["2020-01-01", "2020-01-02"]
