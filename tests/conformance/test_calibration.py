"""On functions drawn from the prior, intervals hold the true attribution as often as they claim."""

import numpy as np
import pytest
from scipy import stats

import gpattr
from gpattr.kernels import Linear, Matern, Periodic, RationalQuadratic, SquaredExponential
from tests.support.coalitions import by_enumeration
from tests.support.numerics import (
    allow_far_baselines,
    allow_few_frequencies,
    assert_within,
    by_differences,
    fixed_gp,
    smooth_data,
)

# Each fit is to a unit vector, which looks like two classes.
pytestmark = [allow_far_baselines, pytest.mark.filterwarnings("ignore::gpattr.TargetWarning")]

X, _ = smooth_data(12, 2)
BASELINES, POINT = np.array([[-0.5, 0.4], [0.2, -0.9]]), np.array([[1.0, 1.3]])
NOISE, TRIALS = 0.1, 10_000
KERNELS = {
    "se": SquaredExponential([0.8, 1.5], 2.0),
    "matern 3/2": Matern(1.2, nu=1.5),
    "matern 5/2": Matern([0.8, 1.5]),
    "rq": RationalQuadratic(0.9, alpha=0.7),
    "expression": Matern(2.0) * Periodic(period=3.0, features=[0]) + Linear(0.5),
}


def trials(prior_covariance, baselines, method):
    """Noisy targets, and the true attributions of the same functions, from their values alone."""
    if method == "shapley":
        places, L, _ = by_enumeration(POINT, baselines)
    else:
        places, L = by_differences(baselines, POINT, 64, 1e-4)
    rows = np.vstack([X, places])
    readings = np.zeros((len(X) + 2, len(rows)))
    readings[: len(X), : len(X)], readings[len(X) :, len(X) :] = np.eye(len(X)), L.mean(axis=0)
    rng = np.random.default_rng(0)
    joint = readings @ prior_covariance(rows) @ readings.T
    draws = rng.multivariate_normal(np.zeros(len(joint)), joint, TRIALS, method="eigh", tol=1e-6)
    targets = draws[:, : len(X)] + rng.normal(0, np.sqrt(NOISE), (TRIALS, len(X)))
    return targets, draws[:, len(X) :]


def assert_calibrated(fit, prior_covariance, n_baselines=1, method="integrated_gradients"):
    start = {"background": BASELINES} if n_baselines > 1 else {"baseline": BASELINES[0]}

    def explained(y):
        return gpattr.explain(fit(y), POINT, method=method, uncertainty="covariance", **start)

    targets, truths = trials(prior_covariance, BASELINES[:n_baselines], method)
    # The mean is linear in y and the covariance is free of it, so a few fits serve every trial.
    means = targets @ [explained(unit).mean[0] for unit in np.eye(len(X))]
    first, second = explained(targets[0]), explained(targets[1])
    assert_within([first.mean[0], second.mean[0]], means[:2], 1e-10)
    assert_within(first.covariance, second.covariance, 1e-12)

    errors = truths - means
    low, high = np.array(first.interval(0.95)) - first.mean
    held = ((low <= errors) & (errors <= high)).sum(axis=0)
    squares = np.sum(errors.T * np.linalg.solve(first.covariance[0], errors.T))
    # Each band holds a calibrated model 999 times in 1,000. The second finds stds 2% off.
    fewest, most = stats.binom.interval(0.999, TRIALS, 0.95)
    assert ((fewest <= held) & (held <= most)).all()
    least, largest = stats.chi2.interval(0.999, 2 * TRIALS)
    assert least < squares < largest


@pytest.mark.parametrize("name", KERNELS)
def test_an_exact_gp_is_calibrated(name):
    assert_calibrated(lambda y: fixed_gp(KERNELS[name], X, y, NOISE), KERNELS[name])


def test_an_average_over_a_background_is_calibrated():
    assert_calibrated(lambda y: fixed_gp(KERNELS["se"], X, y, NOISE), KERNELS["se"], 2)


@pytest.mark.parametrize(
    ("kernel", "n_baselines"),
    [(KERNELS["se"], 2), (Matern(1.2, nu=0.5), 1), (KERNELS["expression"], 1)],
)
def test_shapley_values_are_calibrated(kernel, n_baselines):
    assert_calibrated(lambda y: fixed_gp(kernel, X, y, NOISE), kernel, n_baselines, "shapley")


def test_linear_regression_is_calibrated():
    prior = np.array([[0.02, 0.01], [0.01, 0.05]])
    options = {"prior_covariance": prior, "noise_variance": NOISE, "fit_intercept": False}
    assert_calibrated(
        lambda y: gpattr.BayesianLinearRegression(**options).fit(X, y), lambda Z: Z @ prior @ Z.T
    )


@allow_few_frequencies
def test_random_features_are_calibrated_on_their_own_prior():
    def fit(y):
        options = {"noise_variance": NOISE, "mean": "zero", "optimize": False, "random_state": 0}
        return gpattr.RandomFeatureGP(KERNELS["se"], n_frequencies=8, n_draws=1, **options).fit(
            X, y
        )

    def prior(Z):
        phases = Z @ fit(X[:, 0]).frequencies_[0].T
        return KERNELS["se"].variance * np.cos(phases[:, None] - phases).mean(axis=2)

    assert_calibrated(fit, prior)
