"""gpattr.check, against each library's own predictive distribution."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import BayesianRidge
from sklearn.svm import SVR

import gpattr
from gpattr import CalibrationWarning
from gpattr.kernels import SquaredExponential
from tests.support.numerics import allow_idle_tol
from tests.support.regression import ROW_NOISE, X, fixed, problem, y

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")

X_NEW, Y_NEW = problem(300, seed=5)
Z = norm.ppf(0.975)


def assert_reports(report, mean, std, actual=Y_NEW):
    assert_allclose(report.interval(), [mean - Z * std, mean + Z * std], rtol=1e-6, atol=1e-8)
    assert_allclose(report.coverage, np.mean(np.abs(actual - mean) <= Z * std, axis=0))
    assert_allclose(report.r2, metrics.r2_score(actual, mean, multioutput="raw_values"))
    assert_allclose(report.rmse, np.sqrt(np.mean((actual - mean) ** 2, axis=0)))


@pytest.mark.parametrize(
    "model",
    [
        fixed(),
        gpattr.SparseGP(SquaredExponential(np.ones(3)), n_inducing=20),
        gpattr.RandomFeatureGP(n_frequencies=300, n_draws=1),
        gpattr.BayesianLinearRegression(),
    ],
    ids=repr,
)
@allow_idle_tol
def test_our_models_add_their_noise_also_when_stored_or_compressed(model, tmp_path):
    mean, std = model.fit(X, y).predict(X_NEW, return_std=True)
    gpattr.save(gpattr.Explainer(model, tol=1e-9).model, tmp_path / "model")
    for kept in model, gpattr.load(tmp_path / "model"):
        assert_reports(
            gpattr.check(kept, X_NEW, Y_NEW), mean, np.sqrt(std**2 + model.noise_variance_)
        )


def white_gp(**options):
    return GaussianProcessRegressor(RBF(1.2) + WhiteKernel(0.05), optimizer=None, **options)


@pytest.mark.parametrize("model", [white_gp(normalize_y=True), BayesianRidge(fit_intercept=False)])
def test_scikit_learns_std_already_has_the_noise(model):
    assert_reports(gpattr.check(model.fit(X, y), X_NEW, Y_NEW), *model.predict(X_NEW, True))


def test_several_outputs_are_checked_each():
    both, new = np.c_[y, 5 * y**2], np.c_[Y_NEW, 5 * Y_NEW**2]
    model = white_gp(normalize_y=True).fit(X, both)
    report = gpattr.check(model, X_NEW, new)
    assert_reports(report, *model.predict(X_NEW, True), new)
    assert report.output(1).rmse == pytest.approx(report.rmse[1]) and "output 1" in repr(report)
    assert_allclose(report.to_frame().query("output == 1")["high"], report.interval()[1][:, 1])


def test_a_model_of_the_logarithm_is_checked_in_the_units_of_y(tmp_path):
    model = TransformedTargetRegressor(white_gp(), func=np.log1p, inverse_func=np.expm1)
    gpattr.save(model.fit(X, np.expm1(y)), tmp_path / "model")
    report = gpattr.check(gpattr.load(tmp_path / "model"), X_NEW, np.expm1(Y_NEW))
    mean, std = model.regressor_.predict(X_NEW, return_std=True)
    assert report.r2 == pytest.approx(model.score(X_NEW, np.expm1(Y_NEW)))
    assert_allclose(report.interval(), np.expm1([mean - Z * std, mean + Z * std]), rtol=1e-6)


def test_a_mixture_has_its_own_quantiles():
    models = [fixed(noise_variance=noise).fit(X, y) for noise in (0.01, 1.0)]
    high = gpattr.check(models, X_NEW, Y_NEW).interval(0.8)[1]
    tails = [
        norm.sf(high, mean, np.sqrt(std**2 + model.noise_variance_))
        for model in models
        for mean, std in [model.predict(X_NEW, return_std=True)]
    ]
    assert_allclose(np.mean(tails, axis=0), 0.1)


@pytest.mark.filterwarnings("ignore:Data .*(unit cube|not standardized)")
def test_botorch_and_variational_models_agree_with_their_likelihood():
    torch, botorch = pytest.importorskip("torch"), pytest.importorskip("botorch.models")
    data = torch.tensor(X), torch.tensor(np.c_[y, 3 * y])
    exact = botorch.SingleTaskGP(*data)
    variational = botorch.SingleTaskVariationalGP(data[0], data[1][:, :1], inducing_points=9)
    for model, new in (exact, np.c_[Y_NEW, 3 * Y_NEW]), (variational, Y_NEW):
        with torch.no_grad():
            own = model.posterior(torch.tensor(X_NEW), observation_noise=True)
            mean, variance = own.mean.squeeze().numpy(), own.variance.squeeze().numpy()
        assert_reports(gpattr.check(model, X_NEW, new), mean, np.sqrt(variance), new)
    bare = gpattr.check(variational.model, X_NEW, Y_NEW)
    assert np.isnan(bare.coverage) and "cannot know its noise" in repr(bare)
    assert gpattr.check(variational.model, X_NEW, Y_NEW, noise_variance=1.0).coverage > 0


def test_a_model_without_a_posterior_has_errors_and_says_why_no_coverage():
    report = gpattr.check(model := SVR().fit(X, y), X_NEW, Y_NEW)
    assert report.r2 == pytest.approx(model.score(X_NEW, Y_NEW)) and np.isnan(report.coverage)
    assert "no posterior" in repr(report) and list(report.to_frame()) == ["y", "prediction"]
    with pytest.raises(gpattr.UncertaintyUnavailableError, match="no posterior"):
        report.interval()
    assert "coverage unknown" in gpattr.plot.check(report).get_title()
    plt.close("all")


def test_noise_for_each_row_is_averaged_with_a_note_unless_it_is_given():
    model, own = fixed(noise_variance=ROW_NOISE).fit(X, y), np.linspace(0, 0.1, 300)
    mean, std = model.predict(X_NEW, return_std=True)
    averaged, given = (gpattr.check(model, X_NEW, Y_NEW, noise_variance=v) for v in (None, own))
    assert_reports(averaged, mean, np.sqrt(std**2 + ROW_NOISE.mean()))
    assert_reports(given, mean, np.sqrt(std**2 + own))
    assert "its average" in repr(averaged) and "its average" not in repr(given)


@pytest.mark.parametrize(
    ("n_rows", "n_missed", "finding"),
    [(300, 15, None), (300, 45, "narrow"), (300, 0, "wide"), (10, 2, None), (30, 0, None)],
)
def test_the_check_and_its_plot_warn_beyond_chance(n_rows, n_missed, finding):
    model = fixed().fit(X, y)
    actual = model.predict(X_NEW[:n_rows]) + 10 * (np.arange(n_rows) < n_missed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = gpattr.check(model, X_NEW[:n_rows], actual)
        ax = gpattr.plot.check(report)
    said = [str(w.message) for w in caught if w.category is CalibrationWarning]
    assert len(said) == (2 if finding else 0) and all(f"too {finding}" in text for text in said)
    inside, outside = ax.lines[:2]
    assert_allclose(outside.get_xdata(), actual[:n_missed])
    assert_allclose(inside.get_ydata(), report.prediction[n_missed:])
    plt.close("all")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X_NEW, Y_NEW[1:]), {}, r"y must have shape \(300,\)"),
        ((X_NEW, Y_NEW * np.nan), {}, "y"),
        ((X_NEW[:0], Y_NEW[:0]), {}, "no rows"),
        ((X_NEW, Y_NEW), {"noise_variance": [1, 2]}, "noise_variance must have shape"),
        ((X_NEW, Y_NEW), {"noise_variance": -1}, "noise_variance"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        gpattr.check(fixed().fit(X, y), *arguments, **options)


def test_a_forked_child_checks_on_one_thread_without_a_warning(monkeypatch):
    model = fixed(gpattr.kernels.SquaredExponential()).fit(X, y)
    many = np.tile(X_NEW, (9, 1)), np.tile(Y_NEW, 9)
    expected = gpattr.check(model, *many, n_threads=2).rmse
    monkeypatch.setattr("gpattr._support.threads._is_forked", True)
    monkeypatch.setattr("gpattr._backends.native.backend.openmp_thread_count", lambda: 2)
    assert gpattr.check(model, *many).rmse == expected
