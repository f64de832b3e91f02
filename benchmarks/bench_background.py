"""The default background: the time to choose it, and what it costs beside the training mean."""

import numpy as np
import pytest

import gpattr
from benchmarks import peers
from benchmarks.problems import fitted, synthetic
from benchmarks.records import Target
from benchmarks.timing import Side

SECTION = "The default background"
DEFAULT, MEAN = "default background", "training mean"
tables = pytest.mark.parametrize(
    ("kernel", "table"),
    [
        ("SE", "power plant"),
        pytest.param("Matérn 5/2", "power plant", marks=pytest.mark.full),
        pytest.param("SE", "CASP", marks=pytest.mark.full),
        pytest.param("Matérn 5/2", "CASP", marks=pytest.mark.full),
    ],
)


@pytest.mark.parametrize("work", ["means", "variances", "Matérn 5/2 means"])
def test_default_against_the_mean(race, work):
    problem = synthetic(work=work)
    sides = [problem.side(work, DEFAULT, baseline=None), problem.side(work, MEAN)]
    race(SECTION, f"Default background, {work}", problem, sides, most_rounds=5)


@tables
def test_choosing_beside_a_fit(race, kernel, table):
    problem, title = fitted(kernel, table), f"Choosing the background, {kernel}, {table}"
    model = gpattr.GaussianProcess(problem.model.kernel, mean="zero", n_draws=1)
    # Each round's fit leaves a model whose background is still to be chosen.
    sides = [
        Side("choosing", lambda: gpattr.Explainer(model, n_threads=1).base_value),
        Side("fit", lambda: model.fit(problem.X, problem.y)),
    ]

    def note_errors(case):
        points, predictions = problem.X[:100], model.predict(problem.X)
        default, whole = (
            gpattr.explain(model, points, background=rows, uncertainty="none")
            for rows in (None, problem.X)
        )
        error = np.linalg.norm(default.mean - whole.mean) / np.linalg.norm(whole.mean)
        offset = abs(default.base_value[0] - predictions.mean()) / predictions.std()
        case.timings[0].note = (
            f"{len(default.baseline)} rows. Attributions are {error:.0%} from those over all "
            f"training rows, and the base value {offset:.3f} stds from the average prediction."
        )

    targets = [Target(title, "choosing", "fit", "time", 0.2)]
    race(SECTION, title, problem, sides, targets, 3, note_errors)


@pytest.mark.parametrize("work", ["means", "Matérn 5/2 means"], ids=["se", "matern"])
def test_choosing_for_another_library(race, work):
    problem = synthetic(work=work)
    model = peers.sklearn_model(problem)
    sides = [
        Side(name, lambda own=own: gpattr.Explainer(model, own, n_threads=1).base_value)
        for name, own in ((DEFAULT, None), (MEAN, "mean"))
    ]
    race(SECTION, f"An explainer for a scikit-learn model, {work}", problem, sides)
