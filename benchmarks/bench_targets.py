"""The speed targets, at 512 rows of 10 features and at sizes near that."""

import pytest

from benchmarks import peers
from benchmarks.peers import CAPTUM, DGEMM, PREDICT
from benchmarks.problems import synthetic
from benchmarks.records import Target
from benchmarks.timing import Side

full = pytest.mark.full
SIZES = [(512, 10), pytest.param(500, 9, marks=full), pytest.param(600, 12, marks=full)]
near_512_by_10 = pytest.mark.parametrize(("rows", "features"), SIZES)


@near_512_by_10
@pytest.mark.parametrize(
    ("work", "bound", "floor"),
    [("means", 0.5, 1), ("Matérn 5/2 means", 2, 3)],
    ids=["se", "matern"],
)
def test_means_against_predict(race, rows, features, work, bound, floor):
    problem = synthetic(rows, features, work)
    title = "Squared-exponential means" if work == "means" else work
    target = Target(title, "gpattr", PREDICT, "time", bound, floor)
    race("Peers", title, problem, [problem.side(work), *peers.predict(problem)], [target])


@near_512_by_10
def test_means_against_captum(race, rows, features):
    problem, title = synthetic(rows, features), "Squared-exponential means"
    target = Target(title, "gpattr", CAPTUM, "speed", 500)
    race("Peers", title, problem, [problem.side("means"), *peers.captum(problem)], [target])


@pytest.mark.parametrize(
    "peer", [peers.kernel_explainer, peers.product_kernel_explainer], ids=["shap", "shapiq"]
)
def test_means_against_shapley_values(race, peer):
    problem = synthetic()
    race("Peers", "Squared-exponential means", problem, [problem.side("means"), *peer(problem)])


def test_means_against_the_reference(race):
    problem = synthetic()
    sides = [problem.side("means"), problem.reference("means")]
    sides += [peers.vectorised_numpy(problem)] if peers.is_installed("sklearn") else []
    race("Peers", "Squared-exponential means", problem, sides)


@pytest.mark.parametrize("work", ["means", "Matérn 5/2 means"], ids=["se", "matern"])
def test_predictions(race, work):
    problem = synthetic(work=work)
    title = f"Predictions, {'squared exponential' if work == 'means' else 'Matérn 5/2'}"
    sides = [Side.sized("gpattr", problem.model.predict, problem.points), *peers.predict(problem)]
    race("Peers", title, problem, sides, [Target(title, "gpattr", PREDICT, "time", 0.25)])


@pytest.mark.parametrize(("rows", "features"), [*SIZES, (512, 11)])
def test_random_features_against_the_reference(race, rows, features):
    work, title = "random-feature means", "Random-feature means, 100 frequencies"
    problem = synthetic(rows, features, work)
    target = Target(title, "gpattr", "NumPy reference", "speed", 10, 8)
    race("Peers", title, problem, [problem.side(work), problem.reference(work)], [target])


@pytest.mark.parametrize(("rows", "features"), [*SIZES, (4000, 10)])
def test_variances_against_dgemm(race, rows, features):
    problem, title = synthetic(rows, features), "Exact variances"
    sides = [problem.side("variances"), peers.matrix_product(problem)]
    if rows < 1000:
        sides.append(problem.reference("variances"))
    race("Peers", title, problem, sides, [Target(title, "gpattr", DGEMM, "speed", 0.8, 0.7)])


@near_512_by_10
def test_one_point_against_predict(race, rows, features):
    problem, title = synthetic(rows, features), "One point a call, means"
    calls = {"gpattr": problem.explainer("means"), PREDICT: peers.sklearn_model(problem).predict}
    singles = problem.points[:200, None]
    sides = [
        Side(name, lambda call=call: [call(row) for row in singles], len(singles))
        for name, call in calls.items()
    ]
    sides[1].note = "Another quantity: predictions alone."
    race("Peers", title, problem, sides, [Target(title, "gpattr", PREDICT, "time", 1)])


@pytest.mark.parametrize("points", [5_000, pytest.param(100_000, marks=full)])
def test_importance_against_exact_variances(race, points):
    problem, title = synthetic(), f"Importance of {points:,} points, 100 draws"
    explainer, X = problem.explainer("variances"), problem.points[:points]
    sides = [
        Side("exact variances", lambda: explainer(X), points),
        Side("importance", lambda: explainer.importance(X, n_draws=100), points),
    ]
    targets = [Target(title, "importance", "exact variances", "time", 3)] * (points == 100_000)
    race("Importance", title, problem, sides, targets, most_rounds=2)
