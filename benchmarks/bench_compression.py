"""Variances under `tol`, against the exact path, and the time to set them up."""

import numpy as np
import pytest

import gpattr
from benchmarks.bench_targets import near_512_by_10
from benchmarks.problems import Problem, data_file, error_in_stds, repeated, standardise, synthetic
from benchmarks.records import Target
from benchmarks.timing import Side
from gpattr.kernels import SquaredExponential

TOL = 1e-3


def _race_with_exact(race, title, problem, bound, most_rounds=100):
    exact = Side.sized("exact", problem.explainer("variances"), problem.points, least=128)

    change_in_stds = error_in_stds(problem.explainer("variances")(problem.points[:128]))

    def set_up(tol):
        # The factor is packed on first use, so one point belongs to the set-up.
        return problem.explainer("variances", tol=tol)(problem.points[:1])

    explainer, name = problem.explainer("variances", tol=TOL), f"tol={TOL}"
    details = {"allowed": TOL, "note": f"Rank {explainer.rank:,}. The error is in exact stds."}
    once = "Once for each explainer, with its first point."
    sides = [
        exact,
        Side.sized(name, explainer, problem.points, least=128, check=change_in_stds, **details),
        Side("set-up, exact", lambda: set_up(None), note=once),
        Side(f"set-up, {name}", lambda: set_up(TOL), note=once),
    ]
    target = Target(f"Variances with {name}, {title}", name, "exact", "speed", bound)
    race("Compression", title.capitalize(), problem, sides, [target], most_rounds)


@near_512_by_10
def test_tol_at_full_rank(race, rows, features):
    _race_with_exact(race, "full rank", synthetic(rows, features), 1.6)


@pytest.mark.full
def test_tol_on_the_power_plant(race):
    table = standardise(np.loadtxt(data_file("Folds5x2_pp.csv"), delimiter=",", skiprows=1))
    X, y, held_out = table[:9000, :-1], table[:9000, -1], table[9000:, :-1]
    # Maximum-likelihood values, given here because finding them takes minutes.
    kernel = SquaredExponential([3.97, 13.9, 15.9, 25.3], variance=5.0)
    model = gpattr.GaussianProcess(kernel, noise_variance=0.0604, mean="zero", optimize=False)
    problem = Problem(model.fit(X, y), X, y, repeated(held_out))
    _race_with_exact(race, "power plant", problem, 200, most_rounds=4)
