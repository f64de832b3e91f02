"""Whole batches on worker threads give the bits, errors and warnings of one thread."""

import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr._backends import sharing
from gpattr._backends.executor import Executor
from gpattr._inputs import table
from gpattr.kernels import Matern, SquaredExponential
from tests.support.numerics import cauchy_kernel, fixed_gp, smooth_data

pytestmark = pytest.mark.native

(X, Y), POINTS = smooth_data(30, 3), smooth_data(9000, 3, seed=1)[0]
SCALED = make_pipeline(StandardScaler(), GaussianProcessRegressor(alpha=0.1, optimizer=None))
MODELS = {
    "matern": fixed_gp(Matern(), X, Y, mean="linear"),
    "mixture": [fixed_gp(SquaredExponential(length), X, Y) for length in (1.0, 2.0)],
    "two outputs, scaled": SCALED.fit(X, np.c_[Y, -Y]),
}


@pytest.fixture(autouse=True)
def threads_used(monkeypatch):
    """Any amount of work is shared, in small batches. Returns the threads that filled one."""
    used, fill = set(), Executor.fill

    def recorded(*arguments):
        used.add(threading.get_ident())
        fill(*arguments)

    monkeypatch.setattr(Executor, "fill", recorded)
    monkeypatch.setattr(sharing, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(sharing, "_LEAST_POINTS", 0)
    monkeypatch.setattr(sharing, "_MOST_SECONDS", 100)
    monkeypatch.setattr(table, "_VALUES_AT_ONCE", 999)
    return used


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
@pytest.mark.parametrize("name", MODELS)
def test_every_array_has_the_bits_of_one_thread(name, method, threads_used):
    explainer = gpattr.Explainer(MODELS[name], method=method, uncertainty="covariance")
    for points, baseline in (POINTS, None), (pd.DataFrame(POINTS), POINTS[::-1]):
        one, three = (explainer(points, baseline, n_threads=n) for n in (1, 3))
        for part in "mean", "covariance", "prediction", "base_value", "data":
            assert_array_equal(getattr(three, part), getattr(one, part))
    assert len(threads_used) > 1


@pytest.mark.parametrize("most_copied", [table.MOST_COPIED, 0])
def test_the_first_bad_row_is_named(most_copied, monkeypatch):
    monkeypatch.setattr(table, "MOST_COPIED", most_copied)
    explainer, points = gpattr.Explainer(MODELS["matern"], n_threads=3), POINTS.copy()
    points[[7000, 8999], 1] = 1e300
    with pytest.raises(ValueError, match="row 7000 of X overflow"):
        explainer(points)
    points[[4000, 8000], 2] = np.inf
    with pytest.raises(ValueError, match=r"column 2 \(row 4000, and 1 more\)"):
        explainer(points)


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
def test_the_users_own_functions_stay_on_the_calling_thread(threads_used):
    wave = (lambda x: np.sin(x).sum(axis=1), np.cos)
    for model in fixed_gp(cauchy_kernel(), X[:3], Y[:3]), fixed_gp(Matern(), X, Y, mean=wave):
        gpattr.explain(model, POINTS, uncertainty="none", n_threads=3)
    assert threads_used == {threading.get_ident()}


def test_importance_has_the_bits_of_one_thread():
    one, three = (
        gpattr.Explainer(MODELS["mixture"], n_threads=n).importance(POINTS, n_draws=20)
        for n in (1, 3)
    )
    assert_array_equal(three.draws, one.draws)
