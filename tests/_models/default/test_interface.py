"""A default model with a warp, a category and a gross error, through the rest of the package."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr._models.default.kernel import DefaultKernel
from gpattr._models.fitting.likelihood import Data
from gpattr.kernels import Matern, SquaredExponential
from tests.support.command import succeeds

RNG = np.random.default_rng(0)
LOGS, OTHER, NOISE = RNG.normal(size=(3, 70))
TABLE = pd.DataFrame({"dose": np.exp(1.5 * LOGS), "age": OTHER, "site": RNG.choice([*"abc"], 70)})
Y = LOGS + 2 * (TABLE.site == "a").to_numpy() + 0.1 * NOISE + 30 * (np.arange(70) == 9)


@pytest.fixture(scope="module")
def model():
    return gpattr.GaussianProcess().fit(TABLE, Y)


def test_printing_says_what_was_chosen(model):
    text = " ".join(str(model).split())
    for part in "a curve for each feature", "16 draws", "long tail of 'dose'", "from 0): 9.":
        assert part in text
    assert repr(model) == str(gpattr.GaussianProcess()) == "GaussianProcess()"


def test_only_a_result_that_follows_paths_names_the_warp(model):
    assert "transforms 'dose'" in str(gpattr.explain(model, TABLE[:1], "mean"))
    assert "transforms" not in str(gpattr.explain(model, TABLE[:1], "mean", method="shapley"))


def test_the_mean_baseline_is_the_tables_own(model):
    baseline = gpattr.explain(model, TABLE[:1], "mean").baseline
    assert_allclose(np.ravel(baseline)[:2].astype(float), TABLE[["dose", "age"]].mean())


def test_a_warp_is_defined_beyond_the_data(model):
    assert np.isfinite(model.predict(TABLE[:2].assign(dose=[-50.0, 1e9]))).all()


def test_a_file_and_a_pickle_keep_the_whole_model(model, tmp_path):
    gpattr.save(model, tmp_path / "model.gpattr")
    for again in gpattr.load(tmp_path / "model.gpattr"), pickle.loads(pickle.dumps(model)):
        assert str(again) == str(model) and again.n_draws == "auto"
        assert_array_equal(again.discounted_rows_, [9])
        assert_array_equal(again.predict(TABLE), model.predict(TABLE))


def test_a_file_keeps_noise_that_varies(tmp_path):
    x = np.linspace(0, 1, 150)[:, None]
    y = 10 * x[:, 0] * (1 + 0.2 * np.random.default_rng(1).normal(size=150))
    gpattr.save(model := gpattr.GaussianProcess(n_draws=1).fit(x, y), tmp_path / "model.gpattr")
    low, high = gpattr.check(gpattr.load(tmp_path / "model.gpattr"), x, y).interval()
    assert_array_equal((low, high), gpattr.check(model, x, y).interval())
    assert high[0] - low[0] < (high[-1] - low[-1]) / 3


def test_a_sums_length_scales_are_those_of_an_equally_steep_squared_exponential():
    kernel = SquaredExponential([2.0, 9.0], 3.0) + Matern(0.5, 0.2, nu=1.5, features=[1])
    fitted = gpattr.GaussianProcess(kernel, optimize=False).fit(np.c_[LOGS, OTHER], Y)
    # Near 0, k falls by k(0) d² / 2ℓ².
    falls = 1 - kernel(1e-5 * np.eye(2), np.zeros((1, 2)))[:, 0] / 3.2
    found = fitted.kernel_.lengthscale_by_feature
    assert_allclose([found["x0"], found["x1"]], 1e-5 / np.sqrt(2 * falls), rtol=1e-4)


def test_the_model_can_end_a_pipeline():
    scaler = make_column_transformer((StandardScaler(), ["dose", "age"]))
    last = gpattr.GaussianProcess(n_draws=1)
    pipeline = make_pipeline(scaler, last).fit(TABLE, LOGS + 0.1 * NOISE)
    assert "long tail" in str(last)
    assert_allclose(gpattr.explain(pipeline, TABLE[:4]).prediction, pipeline.predict(TABLE[:4]))


def test_the_command_names_a_discounted_row_and_takes_a_warped_gap(tmp_path):
    table = TABLE.assign(y=Y, dose=TABLE.dose.mask(TABLE.index == 0))
    table.to_csv(source := tmp_path / "runs.csv", index=False)
    output = tmp_path / "model.gpattr"
    flags = "--target=y", "--draws=1", "--holdout=0"
    printed = succeeds("fit", source, *flags, "-o", output).out
    assert "long tail of 'dose'" in printed and "predict: 10." in printed
    model, each = gpattr.load(output), table[1:].assign(**table.drop(columns="dose").iloc[0])
    mean, std = model.predict(table[:1], return_std=True)
    # The dose is independent of the rest, so any other row's is as likely.
    assert_allclose(
        [mean[0], std[0]], [model.predict(each).mean(), model.predict(each).std()], 0.15
    )


def test_the_std_of_a_model_with_kinks_matches_small_steps_along_the_path():
    X = np.c_[LOGS, OTHER][:30]
    model = gpattr.GaussianProcess(n_draws=1).fit(X, np.abs(X[:, 0]) + 0.1 * NOISE[:30] + X[:, 1])
    path = X[0] + np.linspace(0, 1, 2001)[:, None] * (X[1] - X[0])
    middles, steps = (path[1:] + path[:-1]) / 2, np.diag(path[1] - path[0]) / 2
    ends = [[model.predict(middles + s * step, True)[1] for s in (1, -1)] for step in steps]
    expected = [np.sum(after - before) for after, before in ends]
    found = gpattr.explain(model, X[1], X[0], quantity="std").mean.ravel()
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_the_densitys_gradient_includes_its_prior_its_bounds_and_uneven_noise():
    kernel, X = DefaultKernel(np.array([0, 1])), np.c_[LOGS, OTHER]
    density = kernel.posterior(Data(X, NOISE, np.ones((70, 1)), np.exp(OTHER)), None)
    position = density.prior_mean + np.random.default_rng(2).normal(size=len(density.prior_mean))
    steps = 1e-5 * np.eye(len(position))
    slopes = [(density.value(position + h) - density.value(position - h)) / 2e-5 for h in steps]
    assert_allclose(density.value_and_gradient(position)[1], slopes, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("n_draws", ["many", 0, 1.5])
def test_a_bad_number_of_draws_is_refused(n_draws):
    with pytest.raises(ValueError, match='n_draws, unless it is "auto",'):
        gpattr.GaussianProcess(n_draws=n_draws).fit(TABLE, Y)
