"""Gains from threads, at every power of two that the machine has."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import gpattr
from benchmarks.problems import synthetic
from benchmarks.records import Target
from benchmarks.timing import Side, seconds_of
from gpattr._support.threads import default_thread_count
from gpattr.kernels import SquaredExponential

full = pytest.mark.full


@pytest.fixture
def counts(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if (cpus := default_thread_count()) < 2:
        pytest.skip("Only one CPU is available.")
    return [n for n in (2, 4, 8, 16, 32, 64) if n <= cpus]


def race_threads(race, title, problem, counts, run, points, gains, most_rounds=5, allowed=0):
    """`run(n_threads)` must give the same array on each, within `allowed`.

    `gains` are targets by thread count.
    """
    one = Side("1 thread", partial(run, 1), points)

    def change(result):
        return np.abs(result - one.output).max()

    more = [Side(f"{n} threads", partial(run, n), points, change, allowed) for n in counts]
    targets = [
        Target(f"{title}, {n} threads", f"{n} threads", one.name, "speed", gain)
        for n, gain in gains.items()
        if n in counts
    ]
    race("Threads", title, problem, [one, *more], targets, most_rounds)


def enough_points(function, problem, counts):
    """A quarter of a second's worth on all threads."""
    function(problem.points[:64])
    count = 0.25 * counts[-1] * 4096 / seconds_of(function, problem.points[:4096])
    return np.resize(problem.points, (int(count), problem.X.shape[1]))


@pytest.mark.parametrize(
    ("work", "rows", "gain"),
    [
        ("means", 512, 13),
        ("variances", 512, 13),
        pytest.param("random-feature means", 512, 11, marks=full),
        pytest.param("variances", 100, 13, marks=full),
    ],
)
def test_attributions(race, counts, work, rows, gain):
    problem = synthetic(rows, 10, work)
    explainer = problem.explainer(work)
    X = enough_points(explainer, problem, counts)

    def run(n_threads):
        return explainer(X, n_threads=n_threads).mean

    race_threads(race, work.capitalize(), problem, counts, run, len(X), {2: 1.7, 16: gain})


@full
def test_importance(race, counts):
    problem = synthetic()
    X = problem.points[:100_000]

    def run(n_threads):
        return problem.explainer("variances", n_threads=n_threads).importance(X).draws

    race_threads(race, "Importance", problem, counts, run, len(X), {2: 1.7, 16: 10}, 2)


def limited(monkeypatch, function, n_threads):
    monkeypatch.setenv("OMP_NUM_THREADS", str(n_threads))
    with threadpool_limits(n_threads):
        return function()


@full
def test_predictions(race, counts, monkeypatch):
    problem = synthetic()
    X = enough_points(problem.model.predict, problem, counts)
    run = partial(limited, monkeypatch, partial(problem.model.predict, X))
    race_threads(race, "Predictions", problem, counts, run, len(X), {2: 1.7})


@full
def test_fitting(race, counts, monkeypatch):
    problem = synthetic(2000)

    model = gpattr.GaussianProcess(SquaredExponential(np.ones(problem.X.shape[1])), n_draws=1)

    def fit():
        return model.fit(problem.X, problem.y).kernel_.lengthscale

    # A fit uses BLAS's own threads, so its last digits depend on their number (docs/models.md).
    run = partial(limited, monkeypatch, fit)
    race_threads(race, "Fitting", problem, counts, run, 1, {16: 4}, 2, allowed=1e-8)


@full
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="There is no CPU affinity here.")
def test_compiling(race, counts, tmp_path):
    def build(cpus):
        shutil.rmtree(source := tmp_path / "source", ignore_errors=True)
        ignored = shutil.ignore_patterns(".*", "build", "*.so")
        shutil.copytree(Path(__file__).parents[1], source, ignore=ignored)
        command = [sys.executable, "setup.py", "--quiet", "build_ext"]
        pin = partial(os.sched_setaffinity, 0, cpus)
        subprocess.run(command, cwd=source, check=True, capture_output=True, preexec_fn=pin)

    cpus = sorted(os.sched_getaffinity(0))
    sides = [Side(f"{n} CPUs", partial(build, cpus[:n])) for n in (1, len(cpus))]
    race("Threads", "Compiling the C core", synthetic(), sides, most_rounds=1)
