"""The benchmarks of coverage and error: their truths, their tables and their commands."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import (
    calibration,
    dirty_tables,
    fits,
    real_tables,
    scoring,
    sensitivity,
    tables,
    truth,
)
from benchmarks.functions import TUNING, columns

POINTS, BACKGROUND = np.split(np.random.default_rng(0).standard_normal((15, 3)), [12])
WEIGHTS = np.array([0.5, 0.3, 0.2])
#: Each is (3, P, M): the ends of every path, and the moves between them.
X, B = np.broadcast_arrays(POINTS.T[:, :, None], BACKGROUND.T[:, None])
MOVES = X - B


def assert_integrated_gradients(f, by_path):
    """A segment may be off by 1e-8 of the range of f, and few segments of a path are."""
    found = truth.integrated_gradients(lambda Z: f(*columns(Z)), POINTS, BACKGROUND, WEIGHTS)
    assert_allclose(found, (np.array(by_path, dtype=float) @ WEIGHTS).T, rtol=0, atol=1e-6)


def test_a_function_of_a_sum_is_shared_in_proportion_to_the_moves():
    for g in np.exp, np.abs:
        change = g(X.sum(axis=0)) - g(B.sum(axis=0))
        expected = MOVES * change / MOVES.sum(axis=0)
        assert_integrated_gradients(lambda a, b, c, g=g: g(a + b + c), expected)


def test_a_step_gets_its_height_where_the_path_crosses_it():
    crossing = np.clip(-B[0] / MOVES[0], 0, 1)
    jump = (X[0] > 0) * 1.0 - (B[0] > 0)
    time_open = (B[0] > 0) * crossing + (X[0] > 0) * (1 - crossing)
    expected = jump * (B[1] + crossing * MOVES[1]), time_open * MOVES[1], abs(X[2]) - abs(B[2])
    assert_integrated_gradients(lambda a, b, c: (a > 0) * b + abs(c), expected)


def test_of_two_close_steps_the_later_one_opens_the_gate():
    def gate(Z):
        return 1.0 * (Z[..., 0] > 0.3001) * (Z[..., 1] > 0.3002)

    found = truth.integrated_gradients(gate, np.ones((1, 2)), np.zeros((1, 2)), np.ones(1))
    assert_allclose(found, [[0, 1]], atol=1e-12)


def test_shapley_values_and_effects_of_a_product_and_a_kink():
    def f(Z):
        return Z[..., 0] * Z[..., 1] + abs(Z[..., 2])

    middle = (X + B) / 2
    shapley = np.array([MOVES[0] * middle[1], MOVES[1] * middle[0], abs(X[2]) - abs(B[2])])
    effects = np.array([X[0] * B[1] + abs(B[2]), B[0] * X[1] + abs(B[2]), B[0] * B[1] + abs(X[2])])
    for method, expected in (truth.shapley, shapley), (truth.effects, effects):
        found = method(f, POINTS, BACKGROUND, WEIGHTS)
        assert_allclose(found, (expected @ WEIGHTS).T, atol=1e-14)


def test_the_interval_score_charges_forty_times_a_miss():
    score = scoring.interval_score(np.zeros(3), np.full(3, 2.0), np.array([1, -0.5, 3]))
    assert score == pytest.approx(2 + 40 * (0.5 + 1) / 3)


def test_every_function_is_finite_and_its_attributions_sum_to_its_change():
    for function in calibration.FUNCTIONS.values():
        points, background = function.points(2, 0), function.background(0)[:3]
        change = function.f(points) - function.f(background) @ WEIGHTS
        found = truth.integrated_gradients(function.f, points, background, WEIGHTS)
        assert_allclose(found.sum(axis=1), change, atol=1e-12 * function.std, equal_nan=False)


@pytest.mark.parametrize("question", calibration.TRUTHS)
@pytest.mark.parametrize("baseline", [None, "mean"])
def test_the_truth_of_a_models_own_mean_is_the_centre_of_its_intervals(question, baseline):
    """So the benchmark and gpattr ask the same question, from the same rows."""
    function = TUNING["ishigami"]
    model, points = fits.one_se(*function.table(30, 0.2, 0)), function.points(2, 0)

    def mean(Z):
        return model.predict(Z.reshape(-1, 3)).reshape(Z.shape[:-1])

    ends, rows, weights = calibration.ask(model, question, points, baseline=baseline)
    expected = calibration.TRUTHS[question](mean, points, rows, weights)
    assert_allclose(ends.mean(axis=0), expected, atol=1e-6)


def test_calibration_divides_each_score_by_that_of_one_squared_exponential(tmp_path, capsys):
    path = tmp_path / "fits.csv"
    options = "--functions ishigami --rows 20 --noise 0.2 --points 4 --questions shapley effects"
    calibration.main([*options.split(), "--csv", str(path)])
    records = pd.read_csv(path).set_index(["model", "question"])
    assert len(records) == 8 and records.notna().all(axis=None)
    for model in "default", "scikit-learn", "botorch":
        assert_allclose(records.ratio[model], records.score[model] / records.score["se"])
    coverage = records.coverage["default", "effects"]
    assert f"| ishigami | 0.2 | {coverage:.1%} |" in capsys.readouterr().out.split("effects")[1]


def test_calibration_names_a_fit_that_fails_and_goes_on(capsys, monkeypatch):
    monkeypatch.setitem(fits.MODELS, "botorch", lambda X, y: 1 / 0)
    options = "--functions two-kinks --rows 20 --noise 0.2 --points 2 --models botorch"
    calibration.main(options.split())
    printed = capsys.readouterr().out
    assert "botorch failed on two-kinks" in printed and "| nan | 1.00 |" in printed


def test_calibration_names_a_function_that_it_lacks(capsys):
    with pytest.raises(SystemExit):
        calibration.main(["--functions", "ishigame"])
    assert "got ishigame" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "added", "changed"),
    list(zip(dirty_tables.FAULTS, [15, 0, 0, 0], [0, 1, 1, 2], strict=True)),
)
def test_a_fault_spoils_as_many_rows_as_it_says(fault, added, changed):
    rows, y = TUNING["friedman"].table(100, 0.2, 0)
    spoilt_rows, spoilt = dirty_tables.spoil(rows, y, fault, np.random.default_rng(0))
    assert_array_equal(np.unique(spoilt_rows, axis=0), np.unique(rows, axis=0))
    assert len(spoilt) == 100 + added and np.sum(np.abs(spoilt[:100] - y) > 4 * y.std()) == changed


def test_dirty_tables_prints_each_part(capsys, monkeypatch):
    monkeypatch.setattr(dirty_tables, "_POINTS", 5)
    monkeypatch.setattr(dirty_tables, "FUNCTIONS", ["two-kinks"])
    dirty_tables.main(["--model", "se", "--rows", "20", "--seeds", "0"])
    printed = capsys.readouterr().out
    assert printed.count("## ") == 3 and "nan" not in printed


@pytest.mark.usefixtures("data_folder")
@pytest.mark.parametrize(
    ("table", "features"),
    list(zip(tables.MAIN + tables.KEPT_OUT, [8, 8, 6, 11, 4, 9, 10, 11], strict=True)),
)
def test_no_held_out_row_is_a_copy_of_a_training_row(table, features):
    train, y, test, _ = tables.split(table, 0)
    assert train.shape == (64 if table == "reizman" else 250, features) and np.isfinite(y).all()
    assert 20 < len(test) <= 1000 and not set(map(tuple, train)) & set(map(tuple, test))


@pytest.mark.usefixtures("data_folder")
def test_real_tables_divides_by_the_error_of_boosting(capsys, monkeypatch):
    monkeypatch.setattr(real_tables, "_MOST_TREES", 5)
    real_tables.main(["--tables", "power-plant", "--models", "se", "--rows", "30", "--seeds", "0"])
    train, y, test, y_test = tables.split("power-plant", 0, 30)
    ours, theirs = (
        scoring.rms(fit(train, y).predict(test) - y_test)
        for fit in (fits.one_se, real_tables.boosting)
    )
    assert f"| power-plant | {theirs:.4g} | {ours / theirs:.3f} |" in capsys.readouterr().out


def test_the_sensitivity_benchmark_knows_ishigami_and_finds_salib_converging(capsys):
    exact = [[0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]]
    assert_allclose(sensitivity.truth("ishigami"), exact, atol=3e-4)
    sensitivity.main(["--functions=ishigami", "--methods=salib", "--salib-runs", "80", "5000"])
    few, many = (float(line.split("|")[4]) for line in capsys.readouterr().out.splitlines()[4:6])
    assert many < 0.02 < few
