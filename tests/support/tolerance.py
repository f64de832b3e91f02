"""The promise of `tol`: no mean or std moves by more than tol times the exact std."""

import warnings

import numpy as np

from tests.support.numerics import (
    assert_within,
    make_explainer,
    smooth_data,
)

TOLERANCES = (0.3, 1e-2, 1e-3, 1e-5, 1e-7)


def probes(X, baseline=None):
    """Training rows, points among and far beyond them, and steps along single features."""
    centre = X.mean(axis=0) if baseline is None else baseline
    steps = smooth_data(24, X.shape[1], seed=9)[0] * X.std(axis=0)
    sizes = np.resize([1e-8, 0.01, 0.5, 1, 1, 2, 4, 30], (24, 1))
    return np.vstack([X[:8], centre + sizes * steps, centre + np.diag(X.std(axis=0)), centre])


def assert_promise(found, exact, tol):
    assert_within(found.mean, exact.mean, tol * exact.std)
    assert_within(found.std, exact.std, tol * exact.std)


def sweep(model, points, tolerances=TOLERANCES, route="native", **options):
    """Check the promise at each tolerance, and return the ranks."""
    exact, ranks = make_explainer(route, model, **options)(points), []
    for tol in tolerances:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A tol of")  # The tightest save no time.
            explainer = make_explainer(route, model, tol=tol, **options)
        assert_promise(explainer(points), exact, tol)
        ranks.append(explainer.rank)
    return ranks
