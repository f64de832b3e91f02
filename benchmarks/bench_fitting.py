"""Fitting by marginal likelihood against scikit-learn on the same models, and the default fit."""

import numpy as np
import pytest

import gpattr
from benchmarks import peers
from benchmarks.problems import Problem, training_data
from benchmarks.records import Target
from benchmarks.timing import Side
from gpattr.kernels import SquaredExponential

#: A log likelihood this much lower is as good: a likelihood ratio of 1.01.
_AS_GOOD = 0.01


@pytest.mark.parametrize("rows", [300, pytest.param(1500, marks=pytest.mark.full)])
@pytest.mark.parametrize("kind", ["ARD", "isotropic"])
def test_fitting(race, rows, kind):
    gp = peers.require("sklearn.gaussian_process")
    X, y = training_data(rows, 10)
    start = np.ones(10) if kind == "ARD" else 1.0
    kernel = gp.kernels.ConstantKernel() * gp.kernels.RBF(start) + gp.kernels.WhiteKernel()
    theirs = gp.GaussianProcessRegressor(kernel)
    ours = gpattr.GaussianProcess(SquaredExponential(start), mean="zero", n_draws=1)

    def likelihoods():
        return ours.log_marginal_likelihood_, theirs.log_marginal_likelihood_value_

    def note_likelihoods(case):
        for timing, value in zip(case.timings, likelihoods(), strict=True):
            timing.error = float(np.max(likelihoods()) - value)
            timing.note = f"Log likelihood {value:.3f}. The error is its gap to the better one."
        case.timings[0].allowed = _AS_GOOD

    sides = [Side("gpattr", lambda: ours.fit(X, y)), Side("scikit-learn", lambda: theirs.fit(X, y))]
    title = f"Fitting, {kind}"
    targets = [Target(title, "gpattr", "scikit-learn", "speed", 3)] * (rows == 1500)
    rounds = 1 if (rows, kind) == (1500, "ARD") else 2
    race("Fitting", title, Problem(ours, X, y, X), sides, targets, rounds, note_likelihoods)


@pytest.mark.parametrize("rows", [300, pytest.param(1500, marks=pytest.mark.full)])
def test_the_default_fit(race, rows):
    X, y = training_data(rows, 10)
    default, kernel = gpattr.GaussianProcess(), SquaredExponential(np.ones(10))
    models = {"default fit": default, "one SE fit": gpattr.GaussianProcess(kernel, n_draws=1)}
    if rows <= 400:
        models["SE, 16 draws"] = gpattr.GaussianProcess(kernel, n_draws=16)
    peer, bound = ("SE, 16 draws", 1) if rows <= 400 else ("one SE fit", 3)
    sides = [Side(name, lambda model=model: model.fit(X, y)) for name, model in models.items()]
    title = "Fitting, the default"
    targets = [Target(f"{title}, {rows:,} rows", "default fit", peer, "time", bound)]
    race("Fitting", title, Problem(default, X, y, X), sides, targets, 1)
