"""Shapley values and interactions, against scikit-learn's predict, shap and shapiq."""

import dataclasses

import pytest

from benchmarks import peers
from benchmarks.peers import DGEMM, PREDICT
from benchmarks.problems import CHECKED, relative_error, synthetic
from benchmarks.records import Target, Timing
from benchmarks.timing import Side

SECTION, SHAPLEY, EXACT = "Shapley values", {"method": "shapley"}, "shap ExactExplainer"
full = pytest.mark.full


def ours(problem, work, name="gpattr", checked=CHECKED, **options):
    expected = problem.explainer(work, backend="reference", **SHAPLEY, **options)
    expected = expected(problem.points[:checked])
    parts = ("mean", "std") if work == "variances" else ("mean",)

    def check(result):
        return max(relative_error(getattr(result, p), getattr(expected, p)) for p in parts)

    explainer = problem.explainer(work, **SHAPLEY, **options)
    return Side.sized(name, explainer, problem.points, check=check, allowed=1e-10)


def exact_explainer(problem, side):
    """shap enumerates the same game, so it is checked against `side`'s answer."""
    shap, model = peers.require("shap"), peers.sklearn_model(problem)
    explainer = shap.ExactExplainer(model.predict, problem.baseline[None])

    def check(found):
        return relative_error(found.values, side.output.mean)

    options = {"least": CHECKED, "check": check, "allowed": 1e-10}
    return Side.sized(EXACT, lambda X: explainer(X, silent=True), problem.points, **options)


def test_shapley_means(race):
    problem, title = synthetic(), "Shapley means"
    one, count = ours(problem, "means"), 33
    many = ours(problem, "means", f"{count} background rows", 2, background=problem.X[:count])

    def add_further_row(case):
        further = (case.timing(many.name).each - case.timing(one.name).each) / (count - 1)
        case.timings.append(Timing("each further background row", further))

    targets = [
        Target(title, one.name, PREDICT, "time", 1.5),
        Target("Shapley means, a further row", "each further background row", PREDICT, "time", 0.7),
    ]
    sides = [one, many, peers.predict(problem)[0]]
    race(SECTION, title, problem, sides, targets, finish=add_further_row)


@full
def test_shapley_means_against_shap_and_shapiq(race):
    problem = synthetic()
    sides = [side := ours(problem, "means"), exact_explainer(problem, side)]
    [kernel_explainer] = peers.kernel_explainer(problem)
    kernel_explainer.note = ""  # It is another quantity only beside Integrated Gradients.
    sides += [kernel_explainer, *peers.product_kernel_explainer(problem)]
    race(SECTION, "Shapley means", problem, sides)


def test_shapley_means_of_many_features(race):
    problem, title = synthetic(512, 100), "Shapley means, 100 features"
    sides = [ours(problem, "means", checked=2), ours(synthetic(), "means", "10 features")]
    race(SECTION, title, problem, sides, [Target(title, "gpattr", "10 features", "time", 15)])


def test_shapley_variances(race):
    problem, title = synthetic(), "Shapley variances"
    many = ours(problem, "variances", "100 background rows", 1, background=problem.X[:100])
    targets = [
        Target(title, "gpattr", DGEMM, "speed", 0.75),
        Target(f"{title}, 100 rows", many.name, "gpattr", "time", 25),
    ]
    sides = [ours(problem, "variances"), many, peers.matrix_product(problem)]
    race(SECTION, title, problem, sides, targets)


@full
def test_shapley_means_of_a_matern_kernel(race):
    work, title = "Matérn 5/2 means", "Shapley means, Matérn 5/2"
    problem = synthetic(work=work)
    sides = [side := ours(problem, work, checked=2), exact_explainer(problem, side)]
    for features in 5, 20, 40:
        wider = synthetic(features=features, work=work)
        wider = dataclasses.replace(wider, points=wider.points[: 2**14])
        sides.append(ours(wider, work, f"{features} features", 1))
    race(SECTION, title, problem, sides, [Target(title, "gpattr", EXACT, "speed", 25)])


@full
@pytest.mark.parametrize("work", ["means", "variances"])
def test_shapley_interactions(race, work):
    problem = synthetic()
    explainer = problem.explainer(work, **SHAPLEY)
    sides = [Side.sized("interactions", explainer.interactions, problem.points)]
    race(SECTION, f"Interactions, {work}", problem, [*sides, ours(problem, work, "values")])


@full
def test_shapley_values_of_a_matern_kernel_within_a_tolerance(race):
    problem = synthetic(work="Matérn 5/2 means")
    options = {"background": problem.X[:8], **SHAPLEY}
    sides = [
        Side.sized(name, problem.explainer("variances", tol=tol, **options), problem.points)
        for name, tol in (("exact", None), ("tol=0.01", 0.01))
    ]
    race(SECTION, "Shapley variances, Matérn 5/2, 8 background rows", problem, sides)


@full
def test_shapley_average_of_many_features(race):
    problem = synthetic(512, 100, lengthscale=8.0)
    explainer, X = problem.explainer("variances", **SHAPLEY), problem.points[:300]
    sides = [Side("average", lambda: explainer.average(X)), Side("each", lambda: explainer(X))]
    race(SECTION, "A cohort of 300 points", problem, sides, most_rounds=3)
