"""Fitting the 45,730 rows of CASP, against boosting and against GPyTorch's sparse models."""

import warnings

import numpy as np
import pytest

import gpattr
from benchmarks import peers
from benchmarks.problems import Problem, data_file
from benchmarks.records import Target, Timing
from benchmarks.timing import Side
from gpattr.kernels import SquaredExponential

pytestmark = pytest.mark.full

#: A peer that has not reached our error in this many times our time is stopped.
_PATIENCE = 2


def casp(seed=0):
    """Training rows and targets, then those of a held-out fifth."""
    table = np.loadtxt(data_file("CASP.csv"), delimiter=",", skiprows=1)
    seen, unseen = np.split(np.random.default_rng(seed).permutation(table), [4 * len(table) // 5])
    return seen[:, 1:], seen[:, 0], unseen[:, 1:], unseen[:, 0]


def disagreement(first, second, points):
    """The share of attributions that differ by more than 95% of honest pairs would."""
    a, b = (gpattr.explain(model, points, "mean") for model in (first, second))
    return np.mean(np.abs(a.mean - b.mean) > 1.96 * np.hypot(a.std, b.std))


def test_casp(race):
    boosting = peers.require("sklearn.ensemble").HistGradientBoostingRegressor(random_state=0)
    peers.require("gpytorch")
    from benchmarks.sparse_peers import time_to_reach

    X, y, X_test, y_test = data = casp()
    # GPyTorch's models have this kernel too.
    sparse = gpattr.SparseGP(SquaredExponential(np.ones(X.shape[1])))
    warnings.simplefilter("ignore", gpattr.ConvergenceWarning)  # One draw is known to be too few.
    models = {
        "SparseGP, SE": sparse,
        "SparseGP, default fit": gpattr.SparseGP(),
        "RandomFeatureGP": gpattr.RandomFeatureGP(n_draws=1),
        "boosting": boosting,
    }
    sides = [Side(name, lambda model=model: model.fit(X, y)) for name, model in models.items()]

    def compare(case):
        for timing, model in zip(case.timings[:3], models.values(), strict=False):
            report = gpattr.check(model, X_test, y_test)
            other = type(model)(**model.get_params() | {"random_state": 1}).fit(X, y)
            timing.note = (
                f"RMS error {report.rmse:.3f}, coverage {report.coverage:.1%}. Two seeds disagree "
                f"on {disagreement(model, other, X_test[:1000]):.1%} of attributions."
            )
        error = np.sqrt(np.mean((boosting.predict(X_test) - y_test) ** 2))
        case.timings[3].note = f"RMS error {error:.3f}."
        goal, patience = (
            gpattr.check(sparse, X_test, y_test).rmse,
            case.timings[0].seconds * _PATIENCE,
        )
        for kind, count in ("SGPR", 500), ("SGPR", 1000), ("SVGP", 500), ("SVGP", 1000):
            seconds, error = time_to_reach(goal, patience, kind, count, *data)
            note = f"RMS error {error:.3f}{' when it was stopped' * (error > goal)}."
            case.timings.append(Timing(name := f"{kind}, {count:,} points", seconds, note=note))
            case.targets.append(
                Target("Fitting CASP to one error", "SparseGP, SE", name, "speed", 1)
            )

    race("Fitting", "Fitting CASP", Problem(sparse, X, y, X_test), sides, (), 1, compare)
