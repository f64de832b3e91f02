"""Where rounding decides a number, gpattr says so."""

import warnings

import mpmath
import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge

import gpattr
from gpattr._posterior import Mixture
from gpattr.kernels import Linear, Polynomial, SquaredExponential
from tests.support.numerics import (
    BACKENDS_AND_CUDA,
    allow_far_baselines,
    assert_within,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = [allow_far_baselines, pytest.mark.filterwarnings("error::gpattr.RoundingWarning")]
both_backends = pytest.mark.parametrize("backend", BACKENDS_AND_CUDA)

X = np.linspace(-2, 2, 7)[:, None]
KERNELS = {
    "closed form": (SquaredExponential(), lambda a, b: mpmath.exp(-((a - b) ** 2) / 2)),
    "prior by quadrature": (
        SquaredExponential() * Linear(offset=1.0),
        lambda a, b: mpmath.exp(-((a - b) ** 2) / 2) * (1 + a * b),
    ),
}


def exact_std(k, noise):
    """Of F(X[5]) - F(X[2]), which is the attribution of the only feature."""
    with mpmath.workdps(60):
        x = list(map(mpmath.mpf, X[:, 0]))
        K = mpmath.matrix([[k(a, b) for b in x] for a in x])
        C = K - K * (K + float(noise) * mpmath.eye(len(x))) ** -1 * K
        return float(mpmath.sqrt(C[5, 5] + C[2, 2] - 2 * C[5, 2]))


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        pytest.param("closed form", "cuda", marks=pytest.mark.cuda),
        *((name, "reference") for name in KERNELS),
        *(pytest.param(name, "native", marks=pytest.mark.native) for name in KERNELS),
    ],
)
@pytest.mark.parametrize("uncertainty", ["variance", "covariance"])
def test_a_std_is_right_to_a_percent_or_comes_with_a_warning(name, uncertainty, backend):
    (kernel, k), warned = KERNELS[name], []
    for noise in 10.0 ** -np.arange(8, 19):
        model = fixed_gp(kernel, X, np.sin(X[:, 0]), noise)
        try:
            std = make_explainer(backend, model, X[2], uncertainty=uncertainty)(X[5:6]).std
        except gpattr.RoundingWarning:
            warned.append(noise)
        else:
            assert_within(std, exact_std(k, noise), 0.01 * exact_std(k, noise))
    assert 1e-14 <= max(warned) <= 1e-12 and len(warned) >= 5


def test_joint_covariances_and_predictions_warn_too():
    model = fixed_gp(SquaredExponential(), X, np.sin(X[:, 0]), 1e-15)
    for work in (
        lambda: gpattr.Explainer(model, X[2]).joint_covariance(X[5:]),
        lambda: model.predict(X, return_std=True),
        lambda: model.predict(X, return_cov=True),
    ):
        with pytest.warns(gpattr.RoundingWarning, match="rounding decides"):
            work()


@both_backends
@pytest.mark.parametrize("own_baselines", [False, True])
@pytest.mark.parametrize("distance", [1e1, 1e3, 1e6])
def test_a_far_baseline_leaves_the_prediction_right(distance, own_baselines, backend):
    rows, y = smooth_data(30, 2)
    model, baseline = fixed_gp(Polynomial(3), rows, y), distance * rows[: 1 + 4 * own_baselines]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", gpattr.RoundingWarning)
        warnings.filterwarnings("ignore", ".*has no GPU code")
        result = make_explainer(backend, model, baseline, uncertainty="none")(rows[5:10])
    assert_within(result.prediction, model.predict(rows[5:10]), 1e-8)
    assert bool(caught) == (distance == 1e6)


def test_a_prediction_that_happens_to_be_zero_raises_no_alarm():
    model = fixed_gp(SquaredExponential(), X, np.sin(X[:, 0]) + 0.3)
    low, high = -1.0, 0.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if model.predict([[middle]])[0] < 0 else (low, middle)
    assert_within(gpattr.explain(model, [[low]], [1.5]).prediction, 0, 1e-11)


ODD_MODELS = {
    "kernel": lambda y: fixed_gp(SquaredExponential(), X, y),
    "linear": lambda y: BayesianRidge().fit(X, y),
    "random features": lambda y: gpattr.RandomFeatureGP(n_draws=1, optimize=False).fit(X, y),
}


@both_backends
@pytest.mark.parametrize("name", ODD_MODELS)
def test_a_model_that_is_zero_at_the_centre_of_its_data_raises_no_alarm(name, backend):
    model = ODD_MODELS[name](np.sin(X[:, 0]))
    for baseline in np.linspace(0.1, 1.9, 7):
        result = make_explainer(backend, model, [baseline])(X)
        assert_within(result.prediction, model.predict(X), 1e-12)


def test_far_points_that_fade_to_zero_are_not_predicted_a_second_time(monkeypatch):
    explainer = gpattr.Explainer(fixed_gp(SquaredExponential(), X, np.sin(X[:, 0])), [1.0])
    predicted, predict = [], Mixture.predict
    monkeypatch.setattr(
        Mixture, "predict", lambda self, rows: predicted.extend(rows) or predict(self, rows)
    )
    assert_within(explainer(np.linspace(20, 40, 50)[:, None]).prediction, 0, 1e-13)
    assert not predicted
