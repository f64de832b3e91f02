"""Copies, gross errors, pure noise and uneven noise, and the true rows that look like them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from benchmarks import tables
from benchmarks.functions import TUNING
from gpattr._inputs.copies import without_copies, without_rounded_copies
from gpattr._models.default.residuals import Residuals, noise_profile
from gpattr.kernels import SquaredExponential

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(900, 4)), RNG.normal(size=900)
F = np.abs(X[:, 0] - 0.7) + 0.5 * X[:, 1]
Y = F + 0.2 * NOISE


def fit(X, y):
    """Rows are judged before any draws are made."""
    return gpattr.GaussianProcess(n_draws=1).fit(X, y)


def error_of(model):
    return np.sqrt(np.mean((model.predict(X[-200:]) - F[-200:]) ** 2))


@pytest.mark.parametrize("errors", [[20.0], [1e6], [4.0, -6.0, 9.0]])
def test_gross_errors_are_named_and_cost_little(errors):
    y, rows = Y[:120].copy(), [7, 30, 99][: len(errors)]
    y[rows] += errors
    model = fit(X[:120], y)
    assert_array_equal(model.discounted_rows_, rows)
    assert f"{len(rows)} row(s) as gross errors" in str(model)
    assert error_of(model) < 1.3 * error_of(fit(X[:120], Y[:120]))


def test_a_large_table_loses_its_gross_errors_and_keeps_a_rare_level():
    level = np.where(np.arange(900) % 180 == 5, "rare", "usual")
    table, y = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "g": level}), Y + 5 * (level == "rare")
    y[[11, 500]] += 8, -30
    model = gpattr.SparseGP(n_inducing=50).fit(table, y)
    assert_array_equal(model.discounted_rows_, [11, 500])
    assert_allclose(model.predict(table[level == "rare"]), F[level == "rare"] + 5, atol=0.4)


@pytest.mark.parametrize(
    "y",
    [
        3.0 * (X[:60, 0] > 1.3) + 0.1 * NOISE[:60],
        np.where(X[:60, 0] > 1.3, 2 + X[:60, 1], 0),
        np.exp(1.5 * X[:60, 0] + 0.5 * X[:60, 1]),
        1.0 * (np.arange(60) == 3),
        RNG.poisson(np.exp(X[:200, 0] - 2)),
    ],
    ids=["rare step", "mostly zero", "steep edge", "one event", "counts"],
)
@pytest.mark.filterwarnings("ignore::gpattr.TargetWarning")
def test_rare_but_true_values_are_kept(y):
    assert not len(fit(X[: len(y)], y).discounted_rows_)


def test_copies_change_nothing_and_are_named():
    rows = np.r_[:60, 3, 3, 17]
    model = fit(X[rows], Y[rows])
    assert_array_equal(model.copied_rows_, [60, 61, 62])
    assert "60, 61 and 62" in str(model)
    assert_allclose(model.predict(X[-5:]), fit(X[:60], Y[:60]).predict(X[-5:]), rtol=1e-10)


def test_a_given_kernel_and_count_take_every_row():
    rows, y = np.r_[:40, 3], np.r_[Y[:39], 50, Y[3]]
    with pytest.warns(gpattr.ConvergenceWarning, match="repeat another row"):
        model = gpattr.GaussianProcess(SquaredExponential(), n_draws=1).fit(X[rows], y)
    assert type(model.kernel_) is SquaredExponential
    assert gpattr.Explainer(model, "mean").rank == 41


@given(st.lists(st.integers(0, 29), max_size=40))
def test_any_copies_of_distinct_rows_are_dropped(copied):
    rows = np.r_[:30, copied].astype(int)
    assert_array_equal(without_copies(X[rows], Y[rows]), np.arange(30))


def test_replicates_that_agree_by_chance_or_by_design_all_count():
    settings = np.repeat(np.arange(20.0), 3)[:, None]
    assert len(without_copies(settings, np.round(NOISE[:60]))) == 60
    grid = np.round(X[:200, :2].clip(-1, 1))
    assert len(without_copies(grid, grid @ [1, 10])) == 200


def test_a_row_that_was_typed_again_with_fewer_digits_is_a_copy():
    again, y = np.vstack([X[:50], X[4].round(2)]), np.r_[Y[:50], Y[4].round(4)]
    assert_array_equal(without_rounded_copies(again, y), np.arange(50))
    assert len(without_rounded_copies(again, np.r_[Y[:50], Y[4] + 0.1])) == 51


@pytest.mark.parametrize(
    "model", [gpattr.GaussianProcess(n_draws=2), gpattr.SparseGP(n_inducing=30)]
)
def test_pure_noise_gives_a_flat_model_that_says_so(model):
    result = gpattr.explain(model.fit(X[:100], NOISE[:100]), X[:3])
    assert not result.mean.any() and result.std.all()
    assert_allclose(model.predict(X[:3]), NOISE[:100].mean())
    assert "found nothing" in str(model) and "found nothing" in str(result)


def test_a_weak_signal_is_not_called_noise():
    assert "found nothing" not in str(fit(X[:100], 0.5 * X[:100, 2] + NOISE[:100]))


def test_noise_that_grows_with_the_prediction_is_covered_in_each_fifth():
    f = np.exp(0.7 * X[:, 0])
    y = f * (1 + 0.2 * NOISE)
    report = gpattr.check(model := fit(X[:250, :2], y[:250]), X[250:, :2], y[250:])
    low, high = report.interval()
    is_inside = ((low <= report.y) & (report.y <= high))[np.argsort(report.prediction)]
    # Each fifth has 130 rows, so chance moves its share by about 2%.
    assert all(part.mean() > 0.88 for part in np.split(is_inside, 5))
    assert np.median((high - low)[f[250:] < 0.6]) < 0.3 * np.median((high - low)[f[250:] > 2])
    assert "varies with the prediction" in str(model)


def test_no_rows_noise_falls_far_below_the_average():
    predictions = np.linspace(0, 1, 400)
    errors = np.where(predictions > 0.8, 1.0, 1e-9) * NOISE[:400]
    profile = noise_profile(predictions, Residuals(errors, np.zeros(400)), 0.1)
    assert 1e-3 <= min(profile.factors) < 0.01


def test_a_sharp_peak_is_not_taken_for_uneven_noise():
    inputs, f = TUNING["genz-continuous"].table(300, 0.0, 0)
    model = fit(inputs, f)
    assert "varies" not in str(model)
    top = np.argsort(f)[-5:]
    assert_allclose(model.predict(inputs[top]), f[top], rtol=0.02)


def test_red_wine_as_it_is_keeps_its_noise_and_ranks_alcohol_first(data_folder):
    X, y = tables.load("wine")
    model = gpattr.GaussianProcess().fit(X, y)
    assert len(model.copied_rows_) == 240
    # Gradient boosting's held-out error is about 0.6, and most of that is noise.
    assert 0.45 < np.sqrt(model.noise_variance_) < 0.7
    result = gpattr.explain(model, X[::16], "mean", uncertainty="none")
    assert np.abs(result.mean).mean(axis=0).argmax() == 10
