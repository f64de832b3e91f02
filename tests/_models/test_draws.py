"""GaussianProcess(kernel, n_draws=...), against quadrature over the hyperparameters."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import gpattr
from gpattr import ConvergenceWarning, GaussianProcess
from gpattr._models.fitting import draws
from gpattr.kernels import SquaredExponential
from tests.support.prior_functions import cosine_problem
from tests.support.regression import POINTS, fixed, problem

X, y = problem(25)


def with_draws(width=3, **options):
    return GaussianProcess(SquaredExponential(np.ones(width)), **options)


def with_short_chains(X, **options):
    """For tests of what is done with the draws, which need not be good ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(draws, "_WARM_UP", 4)
        patch.setattr(draws, "_ROUND_LENGTH", 8)
        patch.setattr(draws, "_MIXED", np.inf)
        patch.setattr(draws, "_POORLY_MIXED", np.inf)
        return with_draws(**options).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return with_short_chains(pd.DataFrame(X, columns=list("abc")), n_draws=4)


def test_the_draws_follow_the_documented_posterior():
    t = np.linspace(-1, 1, 9)
    target = np.sin(3 * t) + 0.3 * np.random.default_rng(0).normal(size=9)
    centre, std = (
        np.log([np.mean(target**2), t.std(), target.var() / 10]),
        np.array([1.5, 1.5, 2.5]),
    )
    z = np.stack(np.meshgrid(*[np.linspace(-4, 4, 33)] * 3), axis=-1).reshape(-1, 3)
    variance, length, noise = np.exp(centre + std * z).T[:, :, None, None]
    G = variance * np.exp(-0.5 * ((t - t[:, None]) / length) ** 2)
    G += (noise + 1e-6 * target.var()) * np.eye(9)
    squares = np.linalg.solve(G, np.tile(target[:, None], (len(G), 1, 1)))[..., 0] @ target
    weights = softmax(-(squares + np.linalg.slogdet(G)[1] + (z**2).sum(axis=1)) / 2)
    mean = weights @ z
    spread = np.sqrt(weights @ (z - mean) ** 2)

    model = with_draws(1, mean="zero", n_draws=300).fit(t[:, None], target)
    kernels = np.array([[k.variance, k.lengthscale[0]] for k in model.kernel_draws_])
    found = (np.log(np.c_[kernels, model.noise_variance_draws_]) - centre) / std
    # Over three standard errors of 300 draws.
    assert np.all(np.abs(found.mean(axis=0) - mean) < 0.2 * spread)
    assert_allclose(found.std(axis=0), spread, rtol=0.2)


def test_it_is_the_equal_mixture_of_its_draws(model):
    settings = zip(model.kernel_draws_, model.noise_variance_draws_, strict=True)
    parts = [
        gpattr.explain(fixed(*setting).fit(X, y), POINTS, baseline="mean") for setting in settings
    ]
    means, variances = np.array([p.mean for p in parts]), np.array([p.variance for p in parts])
    result = gpattr.explain(model, POINTS, baseline="mean")
    assert len(parts) == 4 and means.std(axis=0).min() > 0
    assert_allclose(result.mean, means.mean(axis=0), rtol=1e-9)
    assert_allclose(result.variance, variances.mean(axis=0) + means.var(axis=0), rtol=1e-9)


def test_draws_repair_the_coverage_of_a_small_table():
    def coverage_and_width(seed, n_draws):
        X, y, points, truth = cosine_problem(40, seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = with_draws(X.shape[1], n_draws=n_draws).fit(X, y)
        low, high = gpattr.explain(model, points, np.zeros(X.shape[1])).interval()
        return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)

    one, mixed = (
        np.mean([coverage_and_width(seed, n_draws) for seed in range(3)], axis=0)
        for n_draws in (1, 16)
    )
    assert one[0] < 0.85 and mixed[0] > 0.9 and mixed[1] < 2 * one[1]


def test_shares_that_sum_to_one_all_get_wide_intervals():
    rng = np.random.default_rng(2)
    shares = rng.dirichlet([2, 2, 2], 50)
    target = np.sin(4 * shares[:, 0]) + 2 * shares[:, 1] ** 2 + 0.05 * rng.normal(size=50)
    one, mixed = (
        gpattr.explain(with_draws(n_draws=n_draws).fit(shares, target), shares).std.mean(axis=0)
        for n_draws in (1, 16)
    )
    assert one.min() < 0.01 * target.std()
    assert mixed.min() > 0.1 * target.std()


def test_the_seed_decides_the_draws(model):
    same, other = (with_short_chains(X, n_draws=4, random_state=seed) for seed in (0, 1))
    assert_array_equal(same.noise_variance_draws_, model.noise_variance_draws_)
    assert np.all(other.noise_variance_draws_ != model.noise_variance_draws_)


def test_known_noise_stays_and_no_noise_is_no_obstacle():
    noise = np.linspace(0.01, 0.1, len(X))
    known = with_short_chains(X, noise_variance=noise, n_draws=2)
    assert known.noise_variance_draws_ is None and np.array_equal(known.noise_variance_, noise)
    t = np.linspace(0, 3, 20)[:, None]
    clean = with_draws(1, n_draws=4).fit(t, np.sin(t[:, 0]))
    assert_allclose(clean.predict(t[1:] - 0.07), np.sin(t[1:, 0] - 0.07), atol=1e-3)


def test_chains_that_do_not_mix_are_reported(monkeypatch):
    monkeypatch.setattr(draws.Chain, "_leapfrog", lambda *_: 0.0)
    monkeypatch.setattr(draws, "_ROUND_LENGTH", 4)
    with pytest.warns(ConvergenceWarning, match=r"mixed poorly \(R-hat"):
        assert with_draws(n_draws=2).fit(X, y).r_hat_ > 1.2


def test_it_saves_whole(model, tmp_path):
    gpattr.save(model, tmp_path / "model")
    loaded = gpattr.load(tmp_path / "model")
    assert (loaded.n_draws, loaded.r_hat_) == (4, model.r_hat_)
    assert repr(loaded.kernel_draws_) == repr(model.kernel_draws_)
    assert_array_equal(loaded.noise_variance_draws_, model.noise_variance_draws_)
    assert_array_equal(gpattr.explain(loaded, POINTS).std, gpattr.explain(model, POINTS).std)


def test_a_refit_without_draws_keeps_none(model):
    again = pickle.loads(pickle.dumps(model)).set_params(n_draws=1).fit(X, y)
    assert not hasattr(again, "kernel_draws_") and not hasattr(again, "r_hat_")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n_draws": 0}, ValueError, "n_draws, unless it is .auto., must be a whole number"),
        ({"n_draws": 2, "optimize": False}, ValueError, "optimize=False"),
        ({"n_draws": 10**12}, gpattr.TooLargeError, "Lower n_draws"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        GaussianProcess(**options).fit(X, y)
