"""What a report says, what it holds, and which test it chooses."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern, WhiteKernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, SVR

import gpattr
from gpattr._adapters import to_posterior
from gpattr._explain.leave_one_out import leave_one_out
from gpattr._report import listing
from gpattr._report.charts import Axis
from tests.support.regression import by_likelihood
from tests.support.reports import Report

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0, 1, (60, 4)).round(6), columns=["heat", "time", "salt", "idle"])
#: Its variance is 9/12 from heat, 16/180 from time, and 36/144 from time and salt together.
TRUTH = 3 * X["heat"] - 4 * (X["time"] - 0.5) ** 2 + 6 * (X["time"] - 0.5) * (X["salt"] - 0.5)
Y = (TRUTH + 0.05 * RNG.normal(size=60)).round(6).rename("gain")


@pytest.fixture(scope="module")
def model():
    return by_likelihood(width=4).fit(X, Y)


@pytest.fixture(scope="module")
def whole(model, tmp_path_factory):
    secrets = X.assign(patient=[f"Secret{k}" for k in range(60)], salary=RNG.random(60) + 777_000)
    return Report(gpattr.report(model, secrets, Y, tmp_path_factory.mktemp("r") / "report.html"))


@pytest.fixture
def report(tmp_path):
    return lambda *given, **more: Report(gpattr.report(*given, path=tmp_path / "r.html", **more))


def test_it_opens_with_what_matters_and_how_far_to_trust_it(whole, model):
    shares = gpattr.Explainer(model).sensitivity().shapley
    low, high = (round(100 * end[0]) for end in shares.interval())
    assert 55 < low < high < 80
    opening = (
        f"The input that matters most for the predicted gain is heat. It accounts for about "
        f"{shares.mean[0]:.0%} of the variation, and very likely {low} to {high}%. Next come time"
    )
    assert whole["summary"].startswith(opening) and "3% is due to idle" in whole["summary"]
    found = gpattr.check(model, X, Y, cv=5)
    assert f"typically misses by {found.rmse:.2g}" in whole["summary"]
    assert f"held {found.coverage:.0%}" in whole["summary"] and "5 parts" in whole["check"]
    noise = float(re.search(r"noise is about ([\d.]+\d)", whole["check"])[1])
    assert noise == pytest.approx(0.05, rel=0.3)


def test_each_effect_and_the_strongest_pair_are_put_in_words(whole):
    assert re.search(r"As heat goes from .*, the predicted gain rises", whole["effects"])
    peak = re.search(r"peaks at about [\d.]+, where time is near ([\d.]+\d)", whole["effects"])
    assert float(peak[1]) == pytest.approx(0.5, abs=0.08)
    assert "no clear change with idle" in whole["effects"]
    assert re.findall(r"(\w+), by (\w+)", whole["pairs"]) == [("time", "salt")]


def test_it_lists_the_rows_and_names_the_columns_that_never_enter_it(whole):
    assert_allclose(np.array(whole.rows[1:])[:, :6].astype(float), np.c_[1:61, X, Y])
    assert "“patient” is not read" in whole["method"] and "“salary”" in whole["method"]
    assert "Secret" not in whole.source and "777000" not in whole.source
    assert gpattr.__version__ in whole["method"] and "weighted rows" in whole["method"]
    assert "gpattr.report(model, X, y, path='report.html')" in whole["method"]
    links = [value for _, tag in whole.tags for key, value in tag.items() if key in ("src", "href")]
    assert all(link.startswith("#") for link in links)


def test_without_data_it_holds_no_row_and_no_model(model, report):
    page = report(model, X, Y, data=False)
    assert page.data is None and not page.rows and "made without the rows" in page["profiler"]
    inner = X[(X.min() < X) & (X.max() > X)].to_numpy()
    assert not any(f"{value:.6f}" in page.source for value in [*inner[inner == inner], *Y])
    assert {tag["class"] for name, tag in page.tags if "class" in tag}.isdisjoint({"hit", "mark"})
    assert "matters most" in page["summary"] and "Highest gain" in page["profiler"]


def test_rows_that_the_model_holds_are_listed_although_they_are_not_in_X(model, report):
    new = X[:10] / 2
    page = report(model, new, Y[:10])
    assert "The model predicted 10 new rows" in page["check"] and "Caution" in page["summary"]
    assert [row[0] for row in page.rows[10:12]] == ["10", "M1"]
    held = np.array(page.rows[11:])[:, 1:6].astype(float)
    assert_allclose(held, np.c_[X, Y], atol=1e-6)
    (component,) = page.data["model"]["outputs"][0]["components"]
    centres = np.frombuffer(base64.b64decode(page.data["model"]["arrays"][component["centres"]]))
    assert_allclose(centres.reshape(4, -1).T, held[:, :4])


def test_a_large_table_is_sampled_but_every_row_of_the_model_is_listed(report, monkeypatch):
    monkeypatch.setattr(listing, "_MOST_ROWS", 30)
    monkeypatch.setattr(listing, "_SAMPLE_ROWS", 5)
    kernel = gpattr.kernels.SquaredExponential(0.8)
    model = gpattr.SparseGP(kernel, n_inducing=20, noise_variance=0.1, optimize=False).fit(X, Y)
    page = report(model, X, Y)
    cells = np.array(page.rows[1:])[:, :6].astype(float)
    assert 20 <= len(cells) <= 25 and f"include {len(cells)} of the table's 60" in page["rows"]
    assert_allclose(cells[:, 1:], np.c_[X, Y][cells[:, 0].astype(int) - 1])
    assert set(model.inducing_points_[:, 0]) <= set(cells[:, 1])


@pytest.mark.filterwarnings("ignore::gpattr.ConvergenceWarning")
def test_a_poor_model_is_said_first(report):
    noise = pd.Series(np.random.default_rng(1).normal(size=30), name="luck")
    page = report(gpattr.GaussianProcess(n_draws=2).fit(X[:30], noise), X[:30], noise)
    assert page["summary"].startswith("Caution. The fit found nothing")
    assert "predicts luck poorly" in page["summary"] and "matters most" not in page["summary"]


def test_discounted_rows_are_named(report):
    y = Y.mask(Y.index == 11, 40)
    page = report(gpattr.GaussianProcess(n_draws=2).fit(X, y))
    assert re.search("set aside 1 row as likely mistakes.*: 12 of the table", page["check"])
    assert "from all the others" in page["check"] and len(page.rows) == 60


def test_leaving_one_out_gives_what_refits_give():
    peer = GaussianProcessRegressor(2 * RBF(0.8) + WhiteKernel(0.1), optimizer=None)
    found = leave_one_out(to_posterior(peer.fit(X, Y)), 0, np.arange(60))
    assert_allclose(found.y, Y, atol=1e-8)
    assert_allclose(found.prediction, cross_val_predict(peer, X, Y, cv=LeaveOneOut()))
    mean, std = peer.fit(X[1:], Y[1:]).predict(X[:1], return_std=True)
    assert_allclose(np.array(found.interval())[:, 0], mean + np.array([-1, 1]) * 1.959963985 * std)


def peer(kernel=None):
    return GaussianProcessRegressor((kernel or RBF(2)) + WhiteKernel(0.05), optimizer=None)


def of_botorch(n_outputs):
    import torch
    from botorch.models import SingleTaskGP

    return SingleTaskGP(torch.tensor(X.to_numpy()), torch.tensor(np.c_[Y, -Y][:, :n_outputs]))


@pytest.mark.parametrize(
    ("fit", "y", "expected"),
    [
        (lambda: SVR().fit(X, Y), Y, {"summary": "gives no intervals", "check": "5 parts"}),
        (lambda: SVC().fit(X, Y > 1), Y > 1, {"summary": "has not been tested"}),
        (lambda: peer(Matern(2, nu=0.5)).fit(X, Y), Y, {"method": "Shapley"}),
        (
            lambda: make_pipeline(Normalizer(), peer()).fit(X, Y),
            Y,
            {"profiler": "Normalizer mixes"},
        ),
        (lambda: gpattr.BayesianLinearRegression().fit(X, Y), None, {"summary": "No observed"}),
        (lambda: [peer().fit(X, Y), peer(RBF(1)).fit(X, Y)], Y, {"check": "from all the others"}),
        (lambda: of_botorch(2), np.c_[Y, -Y], {"check": "all the others", "shares": "output 1"}),
    ],
    ids=["svr", "svc", "rough", "mixing", "linear", "list", "botorch"],
)
@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
def test_any_model_that_is_explained_gets_a_report(fit, y, expected, report):
    page = report(fit(), X, y)
    assert [text for section, text in expected.items() if text not in page[section]] == []
    assert len(page.rows) == 61 and not re.search(
        r"\b(nan|None|inf)\b", page["summary"] + page["effects"]
    )


def test_a_column_that_a_pipeline_drops_never_enters_it(report):
    table = X.assign(salary=777_000 + RNG.random(60))
    steps = make_column_transformer((StandardScaler(), list(X))), peer()
    page = report(make_pipeline(*steps).fit(table, Y), table, Y)
    assert "777000" not in page.source and "salary" not in page.rows[0] and page.data["model"]


def test_it_replaces_only_an_earlier_report(model, tmp_path):
    (path := tmp_path / "report.html").write_text("<p>Mine")
    with pytest.raises(ValueError, match="overwrite=True"):
        gpattr.report(model, path=path)
    for arguments, cause in [
        ((X, Y, tmp_path / "table.csv"), "must end in .html"),
        ((None, Y, path), "y needs X"),
        ((X, Y[:5], path), "5"),
        ((X[["heat"]], Y, path), "lacks the column 'time'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            gpattr.report(model, *arguments, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["<p>Mine"]


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (121.5401, 121.5402), (-3e-9, 2e-9), (1.7e9, 1.7e9 + 60), (7, 9.1)]
)
def test_ticks_are_round_and_distinct_and_lie_at_their_values(low, high):
    places, texts = zip(*Axis(low, high).ticks, strict=True)
    assert 2 <= len(set(texts)) == len(texts) <= 5
    assert_allclose([100 * (float(text) - low) / (high - low) for text in texts], places, atol=0.01)
