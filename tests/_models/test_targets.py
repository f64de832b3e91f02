"""Bounded targets, and several at once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpattr
from gpattr import BayesianLinearRegression, GaussianProcess, RandomFeatureGP, SparseGP
from gpattr.kernels import SquaredExponential

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(500, 3)), columns=list("abc"))
TRUE = 2 * X["a"] + np.sin(2 * X["b"])
NOISY = TRUE + 0.3 * RNG.normal(size=500)
CAPPED = NOISY.clip(-2, 1.5).rename("yield")


@pytest.fixture(scope="module")
def bounded():
    return GaussianProcess(target_range=(-2, 1.5)).fit(X[:100], CAPPED[:100])


def test_predictions_bands_and_intervals_stay_inside(bounded):
    far = 3 * X[100:140]
    ends = [bounded.predict(far), *gpattr.Explainer(bounded).effect("a").interval()]
    ends += gpattr.check(bounded, X[100:], CAPPED[100:]).interval()
    assert all(own.min() >= -2 and own.max() <= 1.5 for own in ends)


def test_intervals_hold_the_rows_at_a_bound(bounded):
    low, high = gpattr.check(bounded, X[100:], CAPPED[100:]).interval()
    is_held, is_capped = (low <= CAPPED[100:]) & (CAPPED[100:] <= high), CAPPED[100:] == 1.5
    assert is_held[is_capped].mean() > 0.93 and is_held.mean() > 0.9


@pytest.mark.parametrize("model", [GaussianProcess(), SparseGP(n_inducing=40)], ids=repr)
def test_values_at_a_bound_are_limits_so_the_slope_is_the_true_one(model):
    model.set_params(target_range=(None, 1.5)).fit(X[:150], NOISY[:150].clip(upper=1.5))
    points = pd.DataFrame({"a": [0.0, 1.0], "b": 0.5, "c": 0.0})
    slopes = gpattr.Explainer(model, quantity="latent").gradient(points).mean[:, 0]
    assert_allclose(slopes, 2, atol=0.5)  # The capped values have a slope of 0 at the second.


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
def test_attributions_are_in_the_targets_own_units(bounded, method):
    result = gpattr.explain(bounded, X[100:103], "mean", method=method)
    assert_allclose(result.mean.sum(axis=1) + result.base_value, bounded.predict(X[100:103]))
    assert result.std.max() > 0


def test_a_pile_at_an_extreme_is_pointed_out():
    with pytest.warns(gpattr.TargetWarning, match=r"yield.*highest, 1.5.*target_range"):
        model = GaussianProcess(optimize=False).fit(X[:100], CAPPED[:100])
    assert "target_range" in str(model)


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        ((-1, 1.5), r"yield is -2 in row 3, which is outside"),
        ((1.5, -2), "the lower first"),
        (5, r"must be \(low, high\)"),
        ({"purity": (0, 1)}, "names 'purity'"),
    ],
)
def test_an_impossible_range_is_named(ends, message):
    with pytest.raises(ValueError, match=message):
        GaussianProcess(target_range=ends).fit(X[:100], CAPPED[:100])


@pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")
@pytest.mark.parametrize(
    "model",
    [
        GaussianProcess(),
        SparseGP(SquaredExponential(), n_inducing=20),
        RandomFeatureGP(n_frequencies=20, n_draws=1),
        BayesianLinearRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_each_of_several_targets_gets_the_fit_that_it_gets_alone(model, tmp_path):
    rows, points = X[:50], X[50:55]
    y = pd.DataFrame({"u": NOISY, "v": (100 * NOISY**2).where(X.index % 4 > 0)})[:50]
    gpattr.save(model.fit(rows, y), tmp_path / "model")
    loaded = gpattr.load(tmp_path / "model")
    assert str(loaded) == str(model)
    together = gpattr.explain(loaded, points, points.iloc[0])
    assert list(together.output_names) == ["u", "v"]
    assert gpattr.check(loaded, rows, y).r2.shape == (2,)
    for k, name in enumerate(y):
        has = y[name].notna()
        alone = gpattr.explain(model.fit(rows[has], y[name][has]), points, points.iloc[0])
        assert_allclose(together.mean[..., k], alone.mean, rtol=1e-6, atol=1e-9)
        assert_allclose(together.std[..., k], alone.std, rtol=1e-6, atol=1e-9)


def test_a_target_without_values_is_named():
    with pytest.raises(ValueError, match="'v' has no values"):
        GaussianProcess().fit(X, pd.DataFrame({"u": NOISY, "v": np.nan}))
