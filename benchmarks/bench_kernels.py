"""The kernels that people fit, with fitted hyperparameters, and over backgrounds."""

import pytest

import gpattr
from benchmarks import peers
from benchmarks.problems import KERNELS, LENGTHSCALE, NOISE, Problem, fitted, synthetic
from benchmarks.records import Target
from benchmarks.timing import Side

SECTION = "Fitted kernels"
pytestmark = pytest.mark.full
#: CASP's length scales differ widely from one sample of its rows to the next.
SAMPLES = [("power plant", 0), ("CASP", 0), ("CASP", 1000), ("CASP", 2000)]
each_sample = pytest.mark.parametrize(("table", "start"), SAMPLES)
#: Time over that of the squared exponential's variances: from one baseline, and from ten.
PRODUCTS = {
    "Periodic * SE + SE": (0.3 / 0.13, 10 / 0.13),
    "Periodic * SE in one feature + SE": (0.3 / 0.13, 10 / 0.13),
    "Matérn * Linear": (0.5 / 0.13, 20 / 0.13),
}


@each_sample
@pytest.mark.parametrize("kernel", ["Matérn 5/2", "Matérn 3/2"])
def test_matern_means(race, kernel, table, start):
    problem, title = fitted(kernel, table, start), f"{kernel} means, {table} from row {start:,}"
    target = Target(title, "gpattr", peers.PREDICT, "time", 1.5)
    race(SECTION, title, problem, [problem.side("means"), *peers.predict(problem)], [target])


@each_sample
@pytest.mark.parametrize("kernel", ["SE", "Matérn 5/2", "Matérn 3/2"])
def test_variances_over_a_background(race, kernel, table, start):
    problem, title = fitted(kernel, table, start), f"{kernel} variances, {table} from row {start:,}"
    sides = [problem.side("variances", "one baseline")]
    for name, work in ("100 rows", "variances"), ("100 rows, means alone", "means"):
        explainer = problem.explainer(work, background=problem.X[:100])
        sides.append(Side.sized(name, explainer, problem.points))
    target = Target(title, "100 rows", "one baseline", "time", 15 if kernel == "SE" else 20)
    race(SECTION, title, problem, sides, [target], 5)


@pytest.mark.parametrize("table", ["synthetic", "power plant"])
@pytest.mark.parametrize("kernel", PRODUCTS)
def test_products(race, kernel, table):
    plain, title = synthetic(), f"{kernel} variances, {table}"
    if table == "synthetic":
        fixed = {"noise_variance": NOISE, "optimize": False}
        model = gpattr.GaussianProcess(KERNELS[kernel](LENGTHSCALE), **fixed).fit(plain.X, plain.y)
        problem = Problem(model, plain.X, plain.y, plain.points)
    else:
        problem = fitted(kernel)
    over_rows = problem.explainer("variances", background=problem.X[:10])
    sides = [
        problem.side("variances", "one baseline"),
        Side.sized("10 rows", over_rows, problem.points),
        plain.side("variances", "squared exponential, 512 × 10"),
    ]
    pairs = zip(sides, PRODUCTS[kernel], strict=False)
    targets = [Target(title, side.name, sides[2].name, "time", bound) for side, bound in pairs]
    race(SECTION, title, problem, sides, targets, most_rounds=5)
