"""The explainer's arguments: models, lists of them, out=, progress, and the configuration."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.lib.format import open_memmap
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.svm import SVR

import gpattr
from gpattr._backends.native.processor import available_instruction_sets
from gpattr.kernels import Matern
from tests.support.interface import X, Y, fit, frame, two_output_model

CLASSIFIER = GaussianProcessClassifier(optimizer=None).fit(X, Y > 0)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (gpattr.GaussianProcess(), "unfitted GaussianProcess"),
        (gpattr.GaussianProcess, r"the class GaussianProcess. Pass a fitted instance"),
        (SVR, r"the class SVR. Pass a fitted instance"),
        (CLASSIFIER.predict, "returns labels.*Pass the classifier itself"),
        (CLASSIFIER.predict_proba, "returns probabilities.*Pass the classifier itself"),
        (CLASSIFIER.score, "the function score"),
        (lambda points: points, "pass the fitted model itself"),
        (X, "ndarray, which gpattr cannot explain"),
        ([fit(), fit(X[:, :2])], r"model\[1\] differs from model\[0\] in its features"),
        ([fit(), two_output_model()], "number of outputs"),
        ([fit(), CLASSIFIER], "units"),
    ],
)
def test_what_is_not_a_fitted_model_is_refused_with_the_remedy(model, message):
    with pytest.raises(gpattr.UnsupportedModelError, match=message):
        gpattr.explain(model, X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("uncertainty", "std"),
        ("uncertainty", True),
        ("backend", "c"),
        ("n_threads", 0),
        ("n_threads", 1.5),
        ("tol", -1),
        ("tol", np.nan),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        gpattr.Explainer(fit(), **{name: value})


def test_a_model_without_a_variance_gives_means_and_says_why():
    model = fit(kernel=Matern(nu=0.5))
    assert gpattr.explain(model.predict, X).uncertainty == "none"
    with pytest.raises(gpattr.UncertaintyUnavailableError, match="There is no variance"):
        gpattr.Explainer(model, uncertainty="variance")


def test_a_list_of_models_follows_the_law_of_total_covariance():
    waves = gpattr.RandomFeatureGP(n_frequencies=100, n_draws=3, optimize=False)
    models = [fit(), fit(y=-Y), waves]
    models[2].fit(X, Y)
    result, *parts = (
        gpattr.explain(m, X[:5], baseline="mean", uncertainty="covariance")
        for m in [models, *models]
    )
    means = np.array([part.mean for part in parts])
    gaps = means - means.mean(axis=0)
    within = np.mean([part.covariance for part in parts], axis=0)
    assert_allclose(result.mean, means.mean(axis=0), atol=1e-12)
    assert_allclose(
        result.covariance, within + np.einsum("cpi,cpj->pij", gaps, gaps) / 3, atol=1e-11
    )
    assert_allclose(result.prediction, np.mean([m.predict(X[:5]) for m in models], 0), atol=1e-11)
    with pytest.raises(ValueError, match="empty list"):
        gpattr.Explainer([], baseline="mean")


def test_an_explainer_outlives_a_refit_and_a_pickle():
    explainer = gpattr.Explainer(model := fit(frame()), groups={"g": ["a", "b"]})
    before = explainer(X)
    model.fit(X, -Y)
    assert_array_equal(pickle.loads(pickle.dumps(explainer))(X).std, before.std)
    assert_array_equal(explainer(X).mean, before.mean)


def test_samples_take_every_kind_of_seed():
    explainer = gpattr.Explainer(fit())
    for seed in (int, np.random.default_rng, np.random.RandomState):
        first, same, other = (explainer.sample(X[:2], 3, random_state=seed(n)) for n in (1, 1, 2))
        assert_array_equal(first, same)
        assert first.shape == (3, 2, 3) and (first != other).all()
    with pytest.raises(ValueError, match="random_state must be"):
        explainer.sample(X[:2], random_state="one")


def test_an_overflow_is_refused_and_not_returned():
    model = gpattr.BayesianLinearRegression().fit(X, Y)
    with pytest.raises(ValueError, match="row 1 of X overflow"):
        gpattr.explain(model, [[0, 0, 0], [1e300, 0, 0]])


@pytest.mark.parametrize("model", [fit(), two_output_model()], ids=["one output", "two"])
@pytest.mark.parametrize("baseline", [None, X[::-1]], ids=["shared", "own"])
def test_every_array_can_go_to_a_memory_map(tmp_path, model, baseline):
    explainer = gpattr.Explainer(model, baseline, uncertainty="covariance")
    expected = explainer(X)
    out = {
        name: open_memmap(tmp_path / name, "w+", float, getattr(expected, name).shape)
        for name in ("mean", "variance", "covariance", "prediction", "base_value")
    }
    np.save(tmp_path / "X.npy", X)
    result = explainer(np.load(tmp_path / "X.npy", mmap_mode="r"), out=out)
    for name, array in out.items():
        assert getattr(result, name) is array
        array.flush()
        assert_array_equal(np.load(tmp_path / name), getattr(expected, name))


def test_out_may_be_one_array_a_tuple_or_interleaved_columns():
    explainer, both = gpattr.Explainer(fit()), np.full((40, 6), np.nan)
    expected = explainer(X)
    explainer(X, out=(both[:, ::2], both[:, 1::2]))
    assert_array_equal(both[:, ::2], expected.mean)
    assert_array_equal(both[:, 1::2], expected.variance)
    mean = np.empty((40, 3), order="F")
    assert_array_equal(explainer(X, out=mean).std, expected.std)
    assert_array_equal(mean, expected.mean)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.empty((40, 3), np.float32), "float64"),
        ("means.npy", "got str"),
        (np.empty((39, 3)), r"must have shape \(40, 3\)"),
        (np.broadcast_to(0.0, (40, 3)), "read-only"),
        ((np.empty((40, 3)),) * 2, "mean and variance overlap"),
        ((np.empty((40, 3)),) * 3, "has 3 arrays"),
        ({"std": np.empty((40, 3))}, "out has 'std'"),
    ],
)
def test_a_bad_out_is_refused(out, message):
    with pytest.raises(ValueError, match=message):
        gpattr.explain(fit(), X, out=out)


def test_out_never_overwrites_an_input(tmp_path):
    points, explainer = X.copy(), gpattr.Explainer(fit())
    np.save(path := tmp_path / "X.npy", X)
    for given, baseline, out in [
        (points, None, points[::-1]),
        (X, points, points),
        (pd.DataFrame(points, copy=False), None, points),
        (np.load(path, mmap_mode="r"), None, np.load(path, mmap_mode="r+")),
    ]:
        with pytest.raises(ValueError, match=r"overlaps (X|baseline)"):
            explainer(given, baseline, out=out)
    halves = np.load(path, mmap_mode="r")[:20], np.load(path, mmap_mode="r+")[20:]
    assert_array_equal(explainer(halves[0], out=halves[1]).mean, explainer(X[:20]).mean)


def test_a_bad_last_row_leaves_out_untouched():
    points, out = np.tile(X, (100, 1)), np.zeros((4000, 3))
    points[-1] = np.inf
    with pytest.raises(ValueError, match="row 3999"):
        gpattr.explain(fit(), points, out=out)
    assert not out.any()


@pytest.mark.parametrize("progress", [True, False, None])
def test_short_work_shows_a_bar_only_on_request(progress, capsys):
    gpattr.explain(fit(), X, progress=progress)
    printed = capsys.readouterr()
    assert not printed.out
    assert "100%" in printed.err if progress else not printed.err


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_bar_in_a_terminal_only(terminal, capsys, monkeypatch):
    monkeypatch.setattr("gpattr._support.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    gpattr.explain(fit(), np.tile(X, (200, 1)), n_threads=1)
    assert ("100%" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("name", available_instruction_sets())
def test_show_config_reports_the_forced_instruction_set_and_threads(name, monkeypatch, capsys):
    monkeypatch.setenv("GPATTR_ISA", name)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    gpattr.show_config()
    printed = capsys.readouterr().out
    assert f"instruction set: {name} " in printed
    assert "3 (OpenMP)" in printed or "1 (gpattr was built without OpenMP)" in printed


def test_an_unknown_instruction_set_is_refused_and_not_replaced(monkeypatch):
    monkeypatch.setenv("GPATTR_ISA", "avx9")
    with pytest.raises(ValueError, match=r"GPATTR_ISA must be one of.*'portable'"):
        gpattr.Explainer(fit())


@pytest.mark.filterwarnings("error")
def test_a_slow_path_is_announced_unless_it_was_chosen():
    model = fit(kernel=Matern(nu=3.2))
    with pytest.warns(gpattr.SlowPathWarning, match="no native code"):
        gpattr.Explainer(model)
    gpattr.Explainer(model, backend="reference")


def test_the_base_value_is_the_prediction_at_a_shared_baseline():
    for model in fit(), two_output_model():
        expected = model.predict(X[:3]).mean(axis=0)
        found = gpattr.Explainer(model, background=X[:3]).base_value
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=1e-10)
        assert gpattr.Explainer(model, X).base_value is None


def test_a_result_knows_its_outputs_even_if_there_is_one_on_an_axis():
    from sklearn.linear_model import BayesianRidge
    from sklearn.multioutput import MultiOutputRegressor

    one_on_an_axis = MultiOutputRegressor(BayesianRidge()).fit(X, Y[:, None])
    for model, expected in (fit(), (1, 0)), (two_output_model(), (2, 1)), (one_on_an_axis, (1, 1)):
        explainer = gpattr.Explainer(model)
        for result in explainer(X), explainer.importance(X, n_draws=2):
            assert (result.n_outputs, result.multi_output) == expected
            assert not result.output(-1).multi_output
