"""The default call: a default fit to a real table, its default background, and error bars."""

import os
from functools import cache

import numpy as np
import pytest

import gpattr
from benchmarks import peers, tables
from benchmarks.problems import Problem, error_in_stds, relative_error, repeated
from benchmarks.records import Target
from benchmarks.timing import Side, fastest_option

SECTION, TOL = "The default call", 1e-2
PREDICT, SHAP = "scikit-learn predict with std", "shap ExactExplainer"
METHODS = {"Integrated Gradients": "integrated_gradients", "Shapley values": "shapley"}
#: The reference takes seconds for a point.
_CHECKED = 1
_MILLION, _MINUTE = 10**6, 60

each_table = pytest.mark.parametrize(
    "table",
    [tables.MAIN[0], *(pytest.param(name, marks=pytest.mark.full) for name in tables.MAIN[1:])],
)


@cache
def default_fit(table, kind=gpattr.GaussianProcess, rows=tables.TRAINING_ROWS):
    if "GPATTR_DATA" not in os.environ:
        pytest.skip("Set GPATTR_DATA to a folder that holds the UCI tables.")
    X, y, points, _ = tables.split(table, 0, rows)
    return Problem(kind().fit(X, y), X, y, repeated(points))


def one_matern_gp(problem):
    """Its length scales do not change its time, and it has no constant factor to multiply by."""
    gp = peers.require("sklearn.gaussian_process")
    peers.require("sklearn").set_config(assume_finite=True)
    kernel = gp.kernels.Matern(3 * problem.X.std(axis=0), nu=2.5)
    return gp.GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None).fit(problem.X, problem.y)


def predict_with_std(problem):
    model = one_matern_gp(problem)

    def in_batches(X, size):
        return [model.predict(X[i : i + size], return_std=True) for i in range(0, len(X), size)]

    size = fastest_option(in_batches, [64, 128, 256, 512, 1024, 4096], problem.points[:4096])
    note = f"Another quantity, of one Matérn GP. Batches of {size:,}, its fastest."
    return Side.sized(PREDICT, lambda X: in_batches(X, size), problem.points, size, note=note)


def exact_shap(problem, background):
    explainer = peers.require("shap").ExactExplainer(one_matern_gp(problem).predict, background)
    note = "Of one Matérn GP over the same background, without error bars."
    return Side.sized(SHAP, lambda X: explainer(X, silent=True), problem.points, 8, note=note)


def our_sides(problem, method):
    """The exact call, the same with `tol`, and its means alone."""

    def explainer(**options):
        return gpattr.Explainer(problem.model, method=method, n_threads=1, **options)

    expected = explainer(backend="reference")(problem.points[:_CHECKED])

    def check(result):
        return max(
            relative_error(getattr(result, p), getattr(expected, p)) for p in ("mean", "std")
        )

    within_tol = {"check": error_in_stds(explainer()(problem.points[:1024])), "allowed": TOL}
    note = f"{len(expected.baseline)} background rows."
    return expected.baseline, [
        Side.sized("gpattr", explainer(), problem.points, check=check, allowed=1e-9, note=note),
        Side.sized(f"tol={TOL}", explainer(tol=TOL), problem.points, **within_tol),
        Side.sized("means alone", explainer(uncertainty="none"), problem.points),
    ]


@each_table
@pytest.mark.filterwarnings("ignore:A tol of")
@pytest.mark.parametrize("method", METHODS, ids=METHODS.values())
def test_default_call(race, table, method):
    problem, title = default_fit(table), f"{method}, {table}"
    background, sides = our_sides(problem, METHODS[method])
    if METHODS[method] == "shapley":
        peer, target = exact_shap(problem, background), Target(title, "gpattr", SHAP, "time", 0.2)
    else:
        peer, target = predict_with_std(problem), Target(title, "gpattr", PREDICT, "time", 10, 30)
    targets = [target, Target(f"{title}, {sides[1].name}", sides[1].name, "gpattr", "time", 0.2)]
    race(SECTION, title, problem, [*sides, peer], targets)


@pytest.mark.full
@pytest.mark.parametrize("table", ["casp", "power-plant"])
def test_a_million_points_of_a_sparse_fit(race, table):
    problem, title = default_fit(table, gpattr.SparseGP, 10**5), f"SparseGP, {table}, two threads"
    points = np.resize(problem.points, (_MILLION, problem.X.shape[1]))
    exact, quick = (gpattr.Explainer(problem.model, tol=tol, n_threads=2) for tol in (None, TOL))
    within_tol = {"check": error_in_stds(exact(points[:1024])), "allowed": TOL}
    sides = [
        Side(f"tol={TOL}", lambda: quick(points), _MILLION, **within_tol),
        Side.sized("exact", exact, points, least=2**13),
    ]

    def note_the_time(case):
        seconds = case.timings[0].seconds
        verdict = "met" if seconds <= _MINUTE else "missed"
        case.timings[0].note = f"A million points took {seconds:.0f} s. A minute is {verdict}."

    race(SECTION, title, problem, sides, most_rounds=1, finish=note_the_time)
