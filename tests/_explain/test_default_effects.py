"""Default grids and backgrounds of effects, two-way effects, and accumulated local effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import gpattr
from gpattr.kernels import Polynomial, SquaredExponential
from tests.support.numerics import fixed_gp, smooth_data
from tests.support.sklearn_models import gp

X, Y = smooth_data(40, 3)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["p", "q"] * 20})
EXPLAINER = gpattr.Explainer(fixed_gp(SquaredExponential(), TABLE, Y))


def averages(model, table, **values):
    return model.predict(table.assign(**values)).mean()


def test_the_default_is_the_average_over_all_training_rows():
    effect = EXPLAINER.effect(("kind", "a"))
    assert effect.mean.shape == effect.std.shape == (2, 20) and effect.feature == ("kind", "a")
    expected = averages(EXPLAINER.model, TABLE, kind="q", a=effect.grid[1][3])
    assert effect.mean[1, 3] == pytest.approx(expected, abs=1e-12)
    row = effect.to_frame().iloc[23]
    assert (row.value, row.other, row.other_value) == ("q", "a", effect.grid[1][3])
    assert row["mean"] == effect.mean[1, 3] and "kind (down) and a (across)" in str(effect)


def test_a_large_table_is_averaged_closely():
    rows = pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.5, (3000, 3)), columns=list("abc"))
    options = {"n_inducing": 30, "noise_variance": 0.01, "optimize": False}
    model = gpattr.SparseGP(SquaredExponential(2.0, 9.0), **options)
    model.fit(rows, rows.a * np.sin(rows.b) + rows.c)
    effect = gpattr.Explainer(model).effect("a", [0.5, 1, 2])
    changes = np.array([model.predict(rows.assign(a=a)) - model.predict(rows) for a in effect.grid])
    # The 512 rows match the predictions closely, and are a sample of the changes.
    errors = effect.mean - model.predict(rows).mean() - changes.mean(axis=1)
    assert (abs(errors) < 3 * changes.std(axis=1) / np.sqrt(512)).all()


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
@pytest.mark.parametrize("step", [StandardScaler(), PCA(2), PolynomialFeatures(2)], ids=repr)
def test_two_way_effects_follow_a_pipeline(step):
    model = make_pipeline(step, gp()).fit(X, Y)
    effect = gpattr.Explainer(model, background=X, method="shapley").effect(
        (0, 2), ([0.5], [-1.0, 1.0])
    )
    for value, mean, variance in zip([-1, 1], effect.mean[0], effect.variance[0], strict=True):
        moved = np.c_[np.full(40, 0.5), X[:, 1], np.full(40, value)]
        expected = model.predict(moved, return_cov=True)
        assert_allclose([mean, variance], [own.mean() for own in expected], atol=1e-10)


def test_the_default_grid_follows_a_skewed_feature_and_is_even_for_others():
    rng = np.random.default_rng(0)
    clusters = rng.choice([30, 66, 110], 400) + rng.normal(0, 0.3, 400)
    rows = np.c_[
        rng.lognormal(0, 2, 400), -rng.lognormal(0, 2, 400), rng.normal(size=400), clusters
    ]
    explainer = gpattr.Explainer(fixed_gp(SquaredExponential(), rows, rows[:, 2]), rows[0])
    for j, column in enumerate(rows.T):
        grid = explainer.effect(j).grid
        assert (grid[0], grid[-1], len(grid)) == (column.min(), column.max(), 50)
        if j < 2:
            assert_allclose(
                (column[:, None] <= grid).mean(axis=0), np.linspace(0, 1, 50), atol=0.01
            )
        else:
            assert_allclose(np.diff(grid), np.ptp(column) / 49)


def test_local_effects_stay_among_correlated_rows():
    """Along a = b, the local slope of a·b in a is a, where partial dependence is flat."""
    rng = np.random.default_rng(0)
    a = rng.uniform(-1, 1, 400)
    rows = np.c_[a, a + 0.02 * rng.normal(size=400)]
    explainer = gpattr.Explainer(fixed_gp(Polynomial(2), rows, rows.prod(axis=1), noise=1e-8))
    effect = explainer.effect(0, kind="ale")
    assert_allclose(effect.mean, effect.grid**2 / 2 - np.mean(a**2) / 2, atol=0.01)
    assert np.ptp(np.histogram(a, effect.grid)[0]) <= 2 and len(effect.grid) == 21
    assert np.ptp(explainer.effect(0).mean) < 0.2
    assert effect.method == "accumulated_local_effects" and "from the average" in str(effect)


def test_an_empty_bin_takes_the_nearest_row_and_rows_beyond_the_edges_are_left_out():
    model = fixed_gp(Polynomial(2), X[:, :2], X[:, 0] * X[:, 1], noise=1e-10)
    explainer = gpattr.Explainer(model, background=[[0.5, 2], [2.9, 3], [-9, 100], [1.0, 4]])
    effect = explainer.effect(0, [0, 1, 2, 3], kind="ale")
    assert_allclose(np.diff(effect.mean), [3, 4, 3], atol=1e-5)


def test_a_linear_model_has_its_slope_as_local_effects():
    model = gpattr.BayesianLinearRegression().fit(X, Y)
    effect = gpattr.Explainer(model).effect(1, kind="ale")
    assert_allclose(np.diff(effect.mean) / np.diff(effect.grid), model.coef_[1])
    assert_array_equal(effect.interval()[0].shape, effect.grid.shape)


@pytest.mark.parametrize(
    ("feature", "options", "message"),
    [
        (("a", "a"), {}, "two different"),
        (("a", "b", "kind"), {}, "two different"),
        (("a", "b"), {"grid": [0, 1]}, "two lists"),
        (("a", "b"), {"grid": (range(1001), range(1001))}, "limit is 1,000,000"),
        (("a", "b"), {"kind": "ale"}, "one feature"),
        ("kind", {"kind": "ale"}, "a category lacks"),
        ("a", {"kind": "ale", "grid": [1, 0]}, "rising"),
        ("a", {"kind": "ale", "grid": [1]}, "two or more"),
        ("a", {"kind": "ice"}, "kind must be one of"),
    ],
)
def test_bad_questions_are_refused_with_their_cause(feature, options, message):
    with pytest.raises(ValueError, match=message):
        EXPLAINER.effect(feature, **options)
