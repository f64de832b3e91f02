"""Time and memory over rows, features and points. The cost model is fitted to these."""

import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

import gpattr
from benchmarks import peers
from benchmarks.memory import measure_memory
from benchmarks.problems import LENGTHSCALE, synthetic
from benchmarks.timing import Side


def _full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def _sweep(race, section, problem):
    sides = [problem.side(work, work) for work in ("means", "variances")]
    sides += peers.predict_if_installed(problem)[:1]
    race(section, "", problem, sides, most_rounds=3 if len(problem.X) > 2000 else 5)


@pytest.mark.parametrize(
    "rows", [100, _full(250), 512, _full(1000), 2000, _full(4000), _full(10_000)]
)
def test_rows(race, rows):
    _sweep(race, "Training rows", synthetic(rows))


@pytest.mark.parametrize("features", [2, _full(5), 10, _full(20), _full(50), 100])
def test_features(race, features):
    # The length scale grows with the distances, so that paths keep their length.
    lengthscale = LENGTHSCALE * math.sqrt(features / 10)
    _sweep(race, "Features", synthetic(512, features, lengthscale=lengthscale))


@pytest.mark.parametrize("points", [1, _full(10), 100, _full(1000), 10_000, _full(1_000_000)])
def test_points(race, points):
    problem = synthetic()
    X = problem.points.take(range(points), axis=0, mode="wrap")
    works = ("means", "variances") if points <= 10_000 else ("means",)
    calls = {work: problem.explainer(work) for work in works}
    sides = [Side(work, lambda call=call: call(X), points) for work, call in calls.items()]
    race("Points", "", problem, sides, most_rounds=3 if points >= 10_000 else 9)


@pytest.mark.parametrize(
    ("rows", "features", "points", "uncertainty"),
    [
        (512, 10, 10_000, "none"),
        (512, 10, 1_000_000, "none"),
        _full(512, 10, 4_000_000, "none"),
        (512, 10, 10_000, "variance"),
        _full(512, 10, 100_000, "variance"),
        _full(100, 10, 1_000_000, "variance"),
        (100, 100, 20_000, "variance"),
        (2000, 10, 500, "variance"),
        _full(4000, 10, 500, "variance"),
    ],
)
def test_peak_memory(race, tmp_path, rows, features, points, uncertainty):
    problem, path = synthetic(rows, features), tmp_path / "model.gpattr"
    gpattr.save(problem.model, path)

    def in_a_fresh_process():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(measure_memory, path, points, features, uncertainty).result()

    side = Side("variances" if uncertainty == "variance" else "means", in_a_fresh_process, points)
    race(
        "Memory", "", problem, [side], most_rounds=1, finish=lambda c: c.memory.update(side.output)
    )
    path.unlink()
