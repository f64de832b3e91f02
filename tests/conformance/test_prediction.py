"""`predict` on every instruction set, against the posterior's own NumPy."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpattr
from gpattr._adapters import to_posterior
from gpattr._backends import BACKENDS, prediction
from gpattr._rules import Batch, Value
from gpattr._support.progress import Progress
from gpattr.kernels import Matern, RationalQuadratic, SquaredExponential
from tests.conformance.models import NAMES, POINTS, X, Y, model
from tests.support.numerics import (
    NATIVE_ROUTES,
    allow_few_frequencies,
    assert_within,
    fixed_gp,
    smooth_data,
)

pytestmark = pytest.mark.filterwarnings("error::gpattr.SlowPathWarning")


def assert_same_predictions(fitted, points):
    posterior = copy.copy(to_posterior(fitted))
    (output,), fresh = posterior.outputs, gpattr.FittedModel(posterior)
    mean = output.predict(points)
    assert_within(fresh.predict(points), mean, 1e-11 * np.abs(mean).max())
    if all(component.factor is not None for component in output.components):
        (found, std), variance = fresh.predict(points, return_std=True), output.variance(points)
        assert_within(found, mean, 1e-11 * np.abs(mean).max())
        assert_within(std**2, variance, 1e-10 * variance.max())


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("name", NAMES)
def test_means_and_stds(name, isa, monkeypatch):
    monkeypatch.setenv("GPATTR_ISA", isa)
    assert_same_predictions(model(name), np.vstack([POINTS, X[:2]]))


@allow_few_frequencies
@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("size", [1, 7, 31, 33, 127, 128, 129, 270])
def test_every_remainder_of_rows_and_frequencies(size, isa, monkeypatch):
    monkeypatch.setenv("GPATTR_ISA", isa)
    waves = gpattr.RandomFeatureGP(n_frequencies=size, n_draws=1, optimize=False)
    for fitted in fixed_gp(Matern(), *smooth_data(size, 3)), waves.fit(X, Y):
        assert_same_predictions(fitted, smooth_data(70, 3, seed=1)[0])


@pytest.mark.parametrize("kernel", [SquaredExponential(), Matern(), RationalQuadratic()], ids=repr)
def test_far_from_the_data_it_is_the_prior(kernel):
    mean, std = fixed_gp(kernel, X, Y).predict([[1e300, 0, 0], [0, -1e40, 0]], return_std=True)
    assert_within(mean, 0, 1e-70)
    assert_within(std, 1, 1e-15)


def test_threads_give_the_same_bits_and_nothing_prepared_is_pickled(monkeypatch):
    monkeypatch.setattr(prediction, "_BATCH_VALUES", 1)
    fitted, points = fixed_gp(Matern(), X, Y), smooth_data(999, 3)[0]
    before, found = pickle.dumps(fitted), []
    for count in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        found.append(fitted.predict(points, return_std=True))
    assert_array_equal(*found)
    assert b"_backends" not in pickle.dumps(fitted) and len(pickle.dumps(fitted)) < 2 * len(before)


def test_the_rules_joint_covariance_is_that_of_the_predictions():
    posterior = to_posterior(fixed_gp(Matern(), X, Y))
    arguments = Value(posterior.encoding), *posterior.components, Batch(POINTS, POINTS[None, :1])
    joint = BACKENDS["native"]().joint_covariance(*arguments, Progress(False, None))
    assert_within(joint, posterior.outputs[0].covariance(POINTS), 1e-12)
