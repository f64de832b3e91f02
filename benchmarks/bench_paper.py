"""The paper's data sets, each with its fitted ARD model. docs/paper.md credits their creators."""

import numpy as np
import pytest

import gpattr
from benchmarks import peers
from benchmarks.problems import Problem, data_file, repeated, standardise
from gpattr.kernels import SquaredExponential


def taipei_housing():
    path = data_file("real_estate_valuation.csv")
    table = np.loadtxt(path, delimiter=",", skiprows=1, encoding="utf-8")
    table = table[np.random.RandomState(5489).rand(len(table)).argsort()[:364]]
    return standardise(table[:, 1:-1]), table[:, -1]


def breast_cancer():
    cells = np.loadtxt(data_file("wpbc.data"), delimiter=",", dtype=str)
    table = cells[cells[:, 1] == "N", 2:33].astype(float)
    return standardise(table[:, 1:])[1:], table[1:, 0]


def simulation():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (500, 2))
    return X, np.sin(X[:, 0]) * np.sin(1.5 * X[:, 1]) + 0.5 * rng.standard_normal(len(X))


def red_wine():
    # Repeated rows have equal targets, which would drive the fitted noise to zero.
    path = data_file("winequality-red.csv")
    table = np.unique(np.loadtxt(path, delimiter=";", skiprows=1), axis=0)
    return standardise(table[:, :-1]), table[:, -1]


@pytest.mark.parametrize(
    "load",
    [taipei_housing, breast_cancer, simulation, pytest.param(red_wine, marks=pytest.mark.full)],
)
def test_paper_data(race, load):
    X, y = load()
    model = gpattr.GaussianProcess(SquaredExponential(np.ones(X.shape[1])), mean="zero", n_draws=1)
    problem = Problem(model.fit(X, y), X, y, repeated(X))
    sides = [
        problem.side("means", "means"),
        problem.side("variances", "variances"),
        problem.reference("means", "means, NumPy reference"),
        problem.reference("variances", "variances, NumPy reference"),
        *peers.predict_if_installed(problem)[:1],
    ]
    title = load.__name__.replace("_", " ").capitalize()
    race("The paper's data", title, problem, sides, most_rounds=5)
