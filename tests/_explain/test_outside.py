"""Rows far outside the training rows are marked in every result and output, and never silent."""

import pickle
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from tests.support.command import succeeds
from tests.support.regression import fixed
from tests.support.reports import Report

pytestmark = pytest.mark.filterwarnings("error::gpattr.ExtrapolationWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(np.vstack([RNG.random((30, 3)), [0, 0, 0], [1, 1, 1]]), columns=["a", "b", "c"])
Y = np.sin(3 * X["a"]) + X["b"]
#: The second is within one more range, the third is raw, and the last is just beyond.
POINTS = pd.DataFrame(
    [[0.5, 0.5, 0.5], [1.9, -0.9, 0], [0.5, 70, 0.5], [-1.1, 0, 0]], columns=X.columns
)
MARKS = [False, False, True, True]
MODEL = fixed().fit(X, Y)


def warns():
    return pytest.warns(gpattr.ExtrapolationWarning, match=r"2 row\(s\).*row 2 of .*, in 'b'")


@pytest.mark.parametrize("question", ["__call__", "gradient", "interactions"])
def test_a_result_with_rows_marks_them(question):
    ask = getattr(gpattr.Explainer(MODEL), question)
    with warns():
        result = ask(POINTS)
    assert result.is_outside.tolist() == result.to_dict()["is_outside"] == MARKS
    assert "2 row(s) lie far outside" in repr(result) and "row 2 (outside)" in repr(result)
    assert result.to_frame().groupby(level=0)["is_outside"].all().tolist() == MARKS
    assert pickle.loads(pickle.dumps(result))[1:3].is_outside.tolist() == MARKS[1:3]
    quiet = ask(POINTS[:2])
    assert "outside" not in repr(quiet) + str(quiet.to_dict()) + str(list(quiet.to_frame()))


@pytest.mark.parametrize("question", ["importance", "average"])
def test_a_summary_counts_them(question):
    with warns():
        result = getattr(gpattr.Explainer(MODEL), question)(POINTS)
    assert (
        result.n_outside
        == result.to_dict()["n_outside"]
        == result.to_frame()["n_outside"].max()
        == 2
    )
    assert "2 row(s) lie far outside" in repr(result)


def test_an_effect_counts_the_points_of_its_grid():
    explainer = gpattr.Explainer(MODEL)
    with pytest.warns(gpattr.ExtrapolationWarning, match="row 2 of grid, in 'b'"):
        one, pair = (
            explainer.effect("b", [0, 1, 70]),
            explainer.effect((0, 1), ([0, 1], [0, 1, 70])),
        )
    assert (one.n_outside, pair.n_outside, explainer.effect("b").n_outside) == (1, 2, 0)
    assert "far outside" in repr(one) and one.to_dict()["n_outside"] == 1
    for result in one, pair:
        figure = gpattr.plot.effect(result).figure
        assert any("Caution" in text.get_text() for text in figure.findobj(Text))


def test_predictions_draws_and_batches_warn():
    explainer = gpattr.Explainer(MODEL)
    classifier = gpattr.GaussianProcessClassifier(optimize=False).fit(X, Y > 1)
    for ask in MODEL.predict, classifier.predict, explainer.sample, explainer.joint_covariance:
        with warns():
            ask(POINTS.to_numpy())
    with warns():
        assert explainer.importance(iter([X, POINTS])).n_outside == 2


def test_plots_say_so():
    with warns():
        result = gpattr.explain(MODEL, POINTS)
    plot = gpattr.plot
    for ax in plot.waterfall(result, 2), plot.beeswarm(result), plot.dependence(result, "a"):
        assert "far outside" in ax.get_xlabel()
    assert "far outside" not in plot.bar(result, 0).get_xlabel()


def test_a_pipeline_measures_in_the_users_units_and_a_gap_is_not_far():
    steps = (
        SimpleImputer(add_indicator=True),
        StandardScaler(),
        GaussianProcessRegressor(optimizer=None),
    )
    model = make_pipeline(*steps).fit((X + 1000).mask(X > 0.95), Y)
    gpattr.explain(model, (X + 1000).mask(X < 0.2))
    with pytest.warns(gpattr.ExtrapolationWarning, match="32 row"):
        gpattr.explain(model, X)


def test_raw_rows_for_a_model_of_normalised_ones_are_marked():
    import torch
    from botorch.models import SingleTaskGP

    model = SingleTaskGP(torch.tensor(X.to_numpy()), torch.tensor(Y.to_numpy())[:, None])
    with pytest.warns(gpattr.ExtrapolationWarning):
        assert gpattr.explain(model, 20 + 60 * X.to_numpy()).is_outside.all()


@pytest.mark.cuda
def test_rows_on_a_gpu_are_marked(cupy):
    with warns():
        result = gpattr.Explainer(MODEL, device="cuda")(cupy.asarray(POINTS.to_numpy()))
    assert result.is_outside.tolist() == MARKS


def test_dask_marks_them():
    explainer = gpattr.Explainer(MODEL)
    lazy = gpattr.dask.explain(explainer, da.from_array(POINTS.to_numpy(), (2, 3)))
    frame = gpattr.dask.explain(explainer, dd.from_pandas(POINTS, 2), mark_outside=True)
    with pytest.warns(gpattr.ExtrapolationWarning):
        found = lazy.is_outside.compute(), lazy.compute().is_outside, frame.compute()["is_outside"]
    assert [list(marks) for marks in found] == [MARKS] * 3


def test_a_cluster_sends_its_warning_to_the_client(cluster):
    frame = gpattr.dask.explain(gpattr.Explainer(MODEL), dd.from_pandas(POINTS, 2))
    with (
        cluster.get_client() as client,
        pytest.warns(gpattr.ExtrapolationWarning, match="partition 1"),
    ):
        client.compute(frame).result()
        client.run_on_scheduler(lambda: None)


def test_the_commands_mark_them(tmp_path, monkeypatch):
    warnings.simplefilter("always", gpattr.ExtrapolationWarning)  # A command prints it.
    monkeypatch.chdir(tmp_path)
    gpattr.save(MODEL, "model")
    POINTS.to_csv("in.csv", index=False)
    for name in "explain", "predict", "explain":
        said = succeeds(name, "model", "in.csv", "-o", f"{name}.csv").err
        assert said.count("in.csv: row 3, column 'b' lies far outside") == 1
        assert pd.read_csv(f"{name}.csv")["is_outside"].tolist() == MARKS
    assert succeeds("predict", "model", "in.csv").out.count("far outside the data") == 2
    for _ in range(2):
        said = succeeds("average", "model", "in.csv", "-o", "mean.csv")
        assert "far outside" in said.out and "far outside" in said.err
    POINTS[:2].to_csv("in.csv", index=False)
    succeeds("explain", "model", "in.csv", "-o", "explain.csv")
    assert list(pd.read_csv("explain.csv"))[-1] == "prediction"


def test_a_report_says_so_first(tmp_path):
    with warns():
        page = Report(gpattr.report(MODEL, POINTS, path=tmp_path / "report.html"))
    assert page["summary"].startswith("Caution. Of the rows given, 2 lie far outside")
    assert ["far outside" in row[0] for row in page.rows[1:5]] == MARKS
