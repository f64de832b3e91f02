"""gpattr.check with cv, against fits made by hand."""

import json
import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

import gpattr
from gpattr._adapters import to_posterior
from gpattr._support import progress
from gpattr.kernels import SquaredExponential
from tests.support.command import FEATURES, houses
from tests.support.regression import LENGTHS, ROW_NOISE, X, fixed, y

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")

Z = norm.ppf(0.975)
KERNEL = SquaredExponential(LENGTHS, 1.5)


def by_hand(report, noise):
    """The mean and the latent variance of a zero-mean GP, from the textbook's formulas."""
    K = 1.5 * RBF(LENGTHS)(X)
    mean, variance = np.empty((2, len(y)))
    for k in set(report.fold):
        test, train = report.fold == k, report.fold != k
        weights = np.linalg.solve(K[train][:, train] + np.diag(noise[train]), K[train][:, test])
        mean[test] = y[train] @ weights
        variance[test] = 1.5 - (weights * K[train][:, test]).sum(axis=0)
    return mean, variance


def assert_intervals(report, mean, variance):
    assert_allclose(report.prediction, mean, atol=1e-9)
    half = Z * np.sqrt(variance)
    assert_allclose(report.interval(), [mean - half, mean + half], atol=1e-8)


def for_houses():
    return fixed(SquaredExponential([900, 80, 2], variance=4e4), 400)


@pytest.mark.parametrize("noise", [0.05, ROW_NOISE], ids=["one", "each"])
def test_each_row_is_predicted_without_its_fold_and_keeps_its_own_noise(noise):
    theirs = GaussianProcessRegressor(1.5 * RBF(LENGTHS), alpha=noise, optimizer=None)
    ours = fixed(noise_variance=noise, mean="zero")
    unscaled = StandardScaler(with_mean=False, with_std=False)
    for model in ours, theirs, make_pipeline(unscaled, ours), make_pipeline(unscaled, theirs):
        report = gpattr.check(model, X, y, cv=4)
        mean, variance = by_hand(report, np.broadcast_to(noise, len(y)))
        assert_intervals(report, mean, variance + noise)
        assert "average" not in str(report)
    given = ROW_NOISE[::-1]
    assert_intervals(gpattr.check(ours, X, y, cv=4, noise_variance=given), mean, variance + given)


@pytest.mark.parametrize(
    "model",
    [
        gpattr.SparseGP(KERNEL, n_inducing=15, noise_variance=ROW_NOISE, optimize=False),
        gpattr.BayesianLinearRegression(noise_variance=ROW_NOISE),
    ],
    ids=["sparse", "linear"],
)
def test_a_loaded_model_is_refitted_with_its_arguments(model, tmp_path):
    gpattr.save(model.fit(X, y), tmp_path / "model")
    report = gpattr.check(gpattr.load(tmp_path / "model"), X, y, cv=2)
    mean, std = np.empty((2, len(y)))
    for test in report.fold == 0, report.fold == 1:
        copy = type(model)(**model.get_params() | {"noise_variance": ROW_NOISE[~test]})
        mean[test], std[test] = copy.fit(X[~test], y[~test]).predict(X[test], return_std=True)
    assert_intervals(report, mean, std**2 + ROW_NOISE)


def test_the_model_is_left_as_it_was():
    options = {"n_inducing": 10, "noise_variance": 0.05, "optimize": False}
    model = gpattr.RandomFeatureGP(KERNEL, n_frequencies=20, n_draws=1, optimize=False)
    model.random_state = np.random.default_rng(0)
    for own in model, gpattr.SparseGP(KERNEL, **options).fit(X, y), BayesianRidge():
        before = pickle.dumps(own)
        gpattr.check(own, X, y, cv=2)
        assert pickle.dumps(own) == before


def test_folds_are_even_scattered_and_the_same_in_any_order_of_rows():
    folds = gpattr.check(fixed(), X, y, cv=5).fold
    order = np.argsort(X[:, 0])
    assert_array_equal(gpattr.check(fixed(), X[order], y[order], cv=5).fold, folds[order])
    assert_array_equal(np.bincount(folds), [12] * 5)
    assert np.count_nonzero(np.diff(folds[order])) > 30


def test_rows_with_equal_features_share_a_fold():
    rows = np.tile(np.arange(7), 3)
    folds = gpattr.check(fixed(), X[rows], y[:21], cv=3).fold.reshape(3, 7)
    assert (folds == folds[0]).all() and set(folds[0]) == {0, 1, 2}
    with pytest.raises(ValueError, match=r"8 folds .* with different features, .* only 7"):
        gpattr.check(fixed(), X[rows], y[:21], cv=8)


def test_every_kind_of_table_agrees_and_other_columns_stay_out_of_the_fits():
    table = houses().set_axis([7] * 60)
    expected = gpattr.check(for_houses(), table[FEATURES], table["price"], cv=3)
    model = for_houses().fit(table[FEATURES], table["price"])
    columns = {name: table[name].tolist() for name in table.columns[::-1]}
    arrow = pa.table(columns)
    for X_any in table, columns, pl.DataFrame(columns), arrow, table[FEATURES].to_numpy():
        report = gpattr.check(model, X_any, arrow["price"], cv=3)
        assert_allclose(report.interval(), expected.interval())
        assert report.output_names == expected.output_names == ["price"]
    unnamed = gpattr.check(fixed(), pd.DataFrame(X), y, cv=3)
    assert_allclose(unnamed.prediction, gpattr.check(fixed(), X.tolist(), y, cv=3).prediction)


def test_a_column_of_codes_is_not_refitted_as_numbers():
    table = pd.DataFrame(X, columns=list("abc")).assign(c=np.arange(60) % 3)
    model = fixed().fit(table.astype({"c": "category"}), y)
    with pytest.raises(ValueError, match="Make X's column 'c' a category"):
        gpattr.check(model, table, y, cv=2)


def test_a_rare_level_is_spread_over_folds_and_a_lone_one_gets_the_average():
    table = houses()
    table.loc[[3, 4], "kind"], table.loc[9, "kind"] = "barn", "castle"
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    for model in gpattr.BayesianLinearRegression(), make_pipeline(encoder, BayesianRidge()):
        report = gpattr.check(model, table[FEATURES], table["price"], cv=2)
        assert report.fold[3] != report.fold[4] and "For 1 row, the fit had not seen" in str(report)
        train = table[report.fold != report.fold[9]]
        each = table.loc[[9] * 4, FEATURES].assign(kind=train["kind"].unique())
        average = model.fit(train[FEATURES], train["price"]).predict(each).mean()
        assert_allclose(report.prediction[9], average)


def test_splitters_give_scikit_learns_own_predictions():
    gp = GaussianProcessRegressor(RBF(LENGTHS) + WhiteKernel(0.05), optimizer=None)
    logarithm = TransformedTargetRegressor(gp, func=np.log, inverse_func=np.exp)
    sites = list(GroupKFold(3).split(X, y, np.arange(60) % 7))
    both = np.column_stack([y, X[:, 0]])
    for model, target, cv in (SVR(), y, KFold(3)), (logarithm, y + 1, sites), (gp, both, sites):
        report = gpattr.check(model, X, target, cv=cv)
        assert_allclose(report.prediction, cross_val_predict(model, X, target, cv=cv), atol=1e-9)
    assert_array_equal(report.output(1).interval(), np.array(report.interval())[..., 1])
    assert_array_equal(report.to_frame()["fold"], report.fold.repeat(2))


class Uneven(gpattr.GaussianProcess):
    """A mixture of as many components as half its rows, which warns if those are few."""

    def fit(self, X, y, progress=None):
        if len(y) < 8:
            warnings.warn(f"Only {len(y)} rows.", gpattr.ConvergenceWarning, stacklevel=2)
        members = [fixed(noise_variance=0.1 * k).fit(X, y) for k in range(1, len(y) // 2 + 1)]
        self._posterior = to_posterior(members)
        return self


def test_folds_may_differ_in_their_components_and_their_warnings_come_once():
    rows = np.arange(10)
    splits = [(np.delete(rows, test), test) for test in np.split(rows, [1, 4])]
    with pytest.warns(gpattr.ConvergenceWarning, match="In 2 of the 3 fits.*Only 7") as caught:
        report = gpattr.check(Uneven(), X[:10], y[:10], cv=splits)
    assert len(caught) == 1 and caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gpattr.ConvergenceWarning)
        for train, test in splits:
            alone = gpattr.check(Uneven().fit(X[train], y[train]), X[test], y[test])
            assert_allclose(np.array(report.interval())[:, test], alone.interval())


def test_the_result_says_that_it_was_cross_validated_in_every_form():
    report = pickle.loads(pickle.dumps(gpattr.check(fixed(), X, y, cv=3)))
    assert "60 rows, cross-validated in 3 folds" in str(report)
    exported = json.loads(json.dumps(report.to_dict()))
    assert exported["method"] == "cross_validated" and exported["fold"] == report.fold.tolist()
    assert list(report.to_frame()) == ["fold", "y", "prediction", "low", "high"]
    assert "cross-validated" in gpattr.plot.check(report).get_title()
    plt.close("all")


def test_a_bar_counts_the_fits_once_they_are_slow(capsys, monkeypatch):
    gpattr.check(fixed(), X, y, cv=3)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    gpattr.check(fixed(), X, y, cv=3)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        *((bad, "cv must be a number of folds from 2") for bad in (1, 0, -3, True, 2.5, "5")),
        (61, "61 folds need as many rows, and there are only 60"),
        ([], "pairs of positions"),
        ([0, 1] * 30, "pairs of positions"),
        ([([0], [60])], "pairs of positions among 60 rows"),
        (ShuffleSplit(3, random_state=0), "every row exactly once"),
        ([(range(60), range(60))], "other rows to test"),
    ],
)
def test_a_bad_cv_is_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        gpattr.check(fixed(), X, y, cv=cv)


def test_bad_rows_are_named_as_in_the_whole_table():
    holed = X.copy()
    holed[57, 1] = np.inf
    with pytest.raises(ValueError, match="row 57"):
        gpattr.check(fixed(), holed, y, cv=2)
    with pytest.raises(ValueError, match=r"y must have shape \(60,\)"):
        gpattr.check(fixed(), X, y[1:], cv=2)
    with pytest.raises(ValueError, match="each of 60 rows, but X has 50"):
        gpattr.check(fixed(noise_variance=ROW_NOISE), X[:50], y[:50], cv=2)


def test_what_cannot_be_refitted_or_is_no_regression_is_refused():
    fitted = fixed().fit(X, y)
    for model in gpattr.Explainer(fitted, tol=1e-3).model, [fitted], gpattr.GaussianProcess:
        with pytest.raises(gpattr.UnsupportedModelError, match=r"cannot refit a .*leave out cv"):
            gpattr.check(model, X, y, cv=2)
    with pytest.raises(gpattr.UnsupportedModelError, match="takes a regression model"):
        gpattr.check(SVC(), X, y > 2, cv=2)
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(BayesianRidge().fit(X, y))
    with pytest.raises(gpattr.UnsupportedModelError, match="cannot refit a FrozenEstimator"):
        gpattr.check(make_pipeline(frozen), X, y, cv=2)
