"""``gpattr fit`` and ``gpattr demo``."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import gpattr
from gpattr._cli.demo import true_attributions
from gpattr._cli.holdout import choose_test_rows
from gpattr.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from tests.support.command import FEATURES, QUICK, houses, refusal, succeeds, without
from tests.support.regression import by_likelihood

ARD = np.ones(3)


@pytest.fixture
def fit(csv, tmp_path):
    return ["fit", csv, "--target=price", "--drop", "id", "-o", tmp_path / "new.gpattr"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", gpattr.GaussianProcess()),
        (
            "--kernel se+linear --draws 1",
            by_likelihood(SquaredExponential(ARD) + Linear(lengthscale=ARD)),
        ),
        ("--inducing 9 --seed 3", gpattr.SparseGP(n_inducing=9, random_state=3)),
        ("--model linear", gpattr.BayesianLinearRegression()),
        (
            "--noise-variance 900 --draws 1",
            gpattr.GaussianProcess(noise_variance=np.full(60, 900.0), n_draws=1),
        ),
        (
            "--model random-features --frequencies 30 --draws 2 --seed 5",
            gpattr.RandomFeatureGP(n_frequencies=30, n_draws=2, random_state=5),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_flags_give_the_librarys_model(fit, table, flags, expected):
    succeeds(*fit, "--holdout", 0, *flags.split())
    expected.fit(table[FEATURES], table["price"])
    assert_allclose(gpattr.load(fit[-1]).predict(table), expected.predict(table), atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--mean linear", gpattr.GaussianProcess(mean="linear")),
        ("--kernel rq --isotropic", gpattr.GaussianProcess(RationalQuadratic())),
        ("--isotropic", gpattr.GaussianProcess(SquaredExponential())),
        ("--kernel Matern-3/2", gpattr.GaussianProcess(Matern(ARD, nu=1.5))),
        ("--draws 2 --seed 3", gpattr.GaussianProcess(n_draws=2, random_state=3)),
        ("--model random-features", gpattr.RandomFeatureGP()),
        ("--kernel periodic", gpattr.GaussianProcess(Periodic(ARD, period=ARD))),
    ],
)
def test_flags_become_the_models_arguments(fit, flags, expected, monkeypatch):
    def refuse(self, *_, **__):
        raise ValueError(repr(self.get_params()))

    monkeypatch.setattr(type(expected), "fit", refuse)
    assert repr(expected.get_params()) in refusal(*fit, *flags.split())


def test_the_linear_model_is_near_least_squares_in_any_units(fit, table):
    succeeds(*fit, "--model", "linear")
    design = np.c_[table[FEATURES[:2]], np.array(table[["kind"]]) == ["flat", "house", "café"]]
    design = design.astype(float)
    expected = design @ np.linalg.lstsq(design, table["price"], rcond=None)[0]
    # The prior weighs about as much as one row in sixty.
    assert np.abs(gpattr.load(fit[-1]).predict(table) - expected).max() < 0.1 * table["price"].std()


def test_the_score_is_that_of_rows_the_trial_did_not_see(fit, table):
    printed = succeeds(*fit, *QUICK).out
    is_test = choose_test_rows([np.asarray(table[name]) for name in FEATURES], 0.2, 0)
    seen, unseen = table[~is_test], table[is_test]
    trial = by_likelihood().fit(seen[FEATURES], seen["price"])
    rmse = np.sqrt(np.mean((trial.predict(unseen) - unseen["price"]) ** 2))
    assert f"On {len(unseen)} held-out rows" in printed and "kind (3 categories)" in printed
    assert float(re.search(r"RMSE ([\d.]+)", printed)[1]) == pytest.approx(rmse, rel=1e-3)


def test_repeated_rows_cannot_make_a_useless_model_look_good(fit, csv, table):
    table["price"] = np.random.default_rng(1).normal(size=len(table))
    repeated = table.loc[table.index.repeat(3)]
    # Exact copies would count only once.
    repeated.assign(price=repeated["price"] + np.tile([0, 0, 0.01], 60)).to_csv(csv, index=False)
    assert "predicts unseen rows poorly" in succeeds(*fit, *QUICK).err


def test_a_table_too_large_for_an_exact_gp_gets_a_sparse_one_unless_told_otherwise(fit, table):
    for flags in ("--model", "exact"), ("--draws", 4):
        assert "--model sparse" in refusal(*fit, "--max-rows", 59, *flags)
    assert not fit[-1].exists()
    assert "exact model" in succeeds(*fit, "--max-rows", 60, "--holdout", 0).out
    outcome = succeeds(*fit, "--max-rows", 59, "--holdout", 0)
    assert "60 rows are too many" in outcome.err and "sparse model" in outcome.out
    assert isinstance(gpattr.load(fit[-1]), gpattr.SparseGP)


def test_intervals_that_miss_the_held_out_rows_are_reported(fit):
    said = succeeds(*fit, "--model", "linear", "--noise-variance", 1e-3).err
    assert "error bars are too narrow. Check --noise-variance" in said


def test_tol_saves_a_smaller_model_within_the_tolerance(fit, csv):
    table = houses(250)
    table.to_csv(csv, index=False)
    succeeds(*fit, *QUICK, "--holdout", 0)
    size, exact = fit[-1].stat().st_size, gpattr.explain(gpattr.load(fit[-1]), table)
    assert "rank" in succeeds(*fit, *QUICK, "--holdout", 0, "--tol", 1e-3).out
    small = gpattr.explain(gpattr.load(fit[-1]), table)
    assert fit[-1].stat().st_size < size / 5
    assert np.all(np.abs([small.mean - exact.mean, small.std - exact.std]) <= 1e-3 * exact.std)


def test_columns_are_chosen_by_name_number_or_range(fit):
    succeeds(*fit, "--features", "2-3", "--categorical", "AGE", "--model", "linear")
    model = gpattr.load(fit[-1])
    assert list(model.feature_names_in_) == ["floor area", "age"]
    assert gpattr.explain(model, {"floor area": 90.0, "age": str(houses().age[0])}).mean.size == 2


def test_an_empty_column_is_left_out(fit, csv, table):
    table.assign(blank="").to_csv(csv, index=False)
    assert "'blank' is empty" in succeeds(*fit, "--model", "linear").err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target cost", "no column 'cost'. Its columns are 'id', 'floor area'"),
        ("--target kind --log-target", "'kind' holds classes, and --log-target needs numbers"),
        ("--target 3-4", "'kind' holds classes, so it needs a model of its own"),
        ("--frequencies 5", "does not apply to --model exact"),
        ("--model sparse --draws 2", "does not apply to --model sparse"),
        ("--drop 2-4", "no column left"),
        ("--model random-features --kernel linear", "Linear"),
    ],
)
def test_a_mistake_is_named(fit, flags, cause):
    assert cause in refusal(*without(flags.split()[0], fit), *flags.split())


def test_a_column_of_lists_is_no_category(table, tmp_path):
    table.assign(id=[[1]] * len(table)).to_parquet(path := tmp_path / "in.parquet")
    line = refusal("fit", path, "--target", "price", "--categorical", "id", "-o", tmp_path / "new")
    assert "column 'id' holds list" in line


@pytest.mark.filterwarnings("default::gpattr.SlowPathWarning")
def test_the_demo_prints_error_bars_that_cover_its_truth_and_the_threads_that_ran(monkeypatch):
    monkeypatch.setattr("gpattr._backends.native._core.HAS_OPENMP", False)
    outcome = succeeds("demo", "--points", 500, "--threads", 2)
    mean, std, truth = np.array(re.findall(r"(\S+) ± (\S+) +(\S+)", outcome.out), dtype=float).T
    assert len(mean) == 10 and np.all(np.abs(mean - truth) < 4 * std)
    assert "500 points with exact variances" in outcome.out
    assert (
        "points a second on 1 thread(s)" in outcome.out
        and "warning: Running on one thread" in outcome.err
    )


def test_the_demos_truth_is_the_path_integral():
    a, b = 7.0, 1.5 * 2.5
    first = quad(lambda t: a * np.cos(a * t) * np.sin(b * t), 0, 1)[0]
    second = quad(lambda t: b * np.sin(a * t) * np.cos(b * t), 0, 1)[0]
    assert_allclose(true_attributions(np.array([[7.0, 2.5]])), [[first, second]], atol=1e-12)
