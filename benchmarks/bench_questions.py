"""Slopes, effects, cohorts and acquisition values, on models fitted to the power plant."""

import numpy as np
import pytest

import gpattr
from benchmarks import peers
from benchmarks.problems import CHECKED, fitted, relative_error, synthetic
from benchmarks.records import Target
from benchmarks.timing import Side

SECTION = "Other questions"
pytestmark = pytest.mark.full
each_kernel = pytest.mark.parametrize("kernel", ["SE", "Matérn 5/2"])


@each_kernel
@pytest.mark.parametrize("work", ["means", "variances"])
def test_slopes(race, kernel, work):
    problem, title = fitted(kernel), f"Slopes, {kernel} {work}"
    expected = problem.explainer(work, backend="reference").gradient(problem.points[:CHECKED])
    details = {"check": lambda found: relative_error(found.mean, expected.mean), "allowed": 1e-9}
    slopes = Side.sized("slopes", problem.explainer(work).gradient, problem.points, **details)
    sides = [slopes, problem.side(work, "attributions")]
    race(SECTION, title, problem, sides, [Target(title, "slopes", "attributions", "time", 1)])


@each_kernel
def test_joint_covariance_over_a_background(race, kernel):
    problem = fitted(kernel)
    explainer, points = problem.explainer("variances", background=problem.X[:30]), problem.points
    pairs = Side("a pair of points", lambda: explainer.joint_covariance(points[:16]), 16 * 17 / 2)
    own = Side.sized("one point's variances", explainer, points)
    race(SECTION, f"Joint covariance, 30 background rows, {kernel}", problem, [pairs, own])


@each_kernel
def test_cohorts(race, kernel):
    problem = fitted(kernel)
    explainer = problem.explainer("variances")
    sides = [
        Side(f"{count:,} points", lambda n=count: explainer.average(problem.points[:n]), count)
        for count in (10_000, 40_000)
    ]
    sides.append(problem.side("variances", "each point's variances"))
    race(SECTION, f"Cohort averages, {kernel}", problem, sides, most_rounds=3)


def test_effects(race):
    problem, grid = synthetic(), np.linspace(-2, 2, 50)
    model, rows = peers.sklearn_model(problem), problem.X[:100]
    dependence = peers.require("sklearn.inspection").partial_dependence

    def peer():
        return dependence(model, rows, [0], custom_values={0: grid})["average"][0]

    def side(work):
        explainer = problem.explainer(work, background=rows)
        details = {"check": lambda found: relative_error(found.mean, peer()), "allowed": 1e-9}
        return Side(work, lambda: explainer.effect(0, grid), **details)

    sides = [side("variances"), side("means"), Side("scikit-learn's partial_dependence", peer)]
    race(SECTION, "An effect at 50 values over 100 rows", problem, sides)


def test_acquisition_values(race):
    torch, attr = peers.require("torch"), peers.require("captum.attr")
    models, analytic = map(peers.require, ("botorch.models", "botorch.acquisition.analytic"))
    torch.set_num_threads(1)
    problem = synthetic(100, 6)
    model = models.SingleTaskGP(torch.tensor(problem.X), torch.tensor(problem.y[:, None])).eval()
    model.covar_module.lengthscale, model.likelihood.noise = 2.5, 1e-3
    acquisition = analytic.LogExpectedImprovement(model.requires_grad_(False), problem.y.max())
    baseline, method = problem.X[[problem.y.argmax()]], attr.IntegratedGradients(acquisition)

    def captum(points, steps=50, together=16):
        batches, start = torch.tensor(points[:, None]).split(together), torch.tensor(baseline[None])
        return torch.cat([method.attribute(x, start, n_steps=steps) for x in batches])[:, 0].numpy()

    expected = captum(problem.points[:CHECKED], steps=1000)
    together = peers.fastest_option(
        lambda points, size: captum(points, together=size), [4, 16, 64], problem.points[:64]
    )
    explainer = gpattr.Explainer(model, baseline, quantity=acquisition, n_threads=1)
    details = {"check": lambda found: relative_error(found, expected), "least": 64}
    sides = [
        Side.sized("gpattr", lambda X: explainer(X).mean, problem.points, allowed=1e-5, **details),
        Side.sized(
            "Captum, 50 steps", lambda X: captum(X, 50, together), problem.points, **details
        ),
    ]
    race(SECTION, "Log expected improvement", problem, sides)
