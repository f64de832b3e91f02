"""What changes the cost on one model: the instruction set, the paths, and a background."""

from functools import partial

import numpy as np
import pytest

from benchmarks.problems import LENGTHSCALE, WORKS, synthetic
from benchmarks.records import Target
from benchmarks.timing import Side
from gpattr._backends.native.processor import available_instruction_sets

_IDS = ("means", "variances", "matern", "random_features")


@pytest.mark.parametrize("work", WORKS, ids=_IDS)
def test_instruction_sets(race, monkeypatch, work):
    problem, sides = synthetic(work=work), []
    for name in available_instruction_sets():
        # An explainer keeps the instruction set that it was made with.
        monkeypatch.setenv("GPATTR_ISA", name)
        sides.append(problem.side(work, name))
    race("Instruction sets", work.capitalize(), problem, sides)


def _directions(problem):
    """Steps of one length scale."""
    X = problem.points[: 2**16]
    return LENGTHSCALE * X / np.linalg.norm(X, axis=1, keepdims=True)


@pytest.mark.parametrize("work", WORKS[:3], ids=_IDS[:3])
def test_short_and_long_paths(race, work):
    problem = synthetic(work=work)
    steps = _directions(problem)
    sides = [problem.side(work, "among the data")] + [
        problem.side(work, f"{length:g} length scales", problem.baseline + length * steps)
        for length in (0.001, 5, 38, 1000)
    ]
    race("Path length", work.capitalize(), problem, sides)


@pytest.mark.filterwarnings("ignore::gpattr.BaselineWarning")
@pytest.mark.parametrize("work", WORKS[:2])
def test_far_points(race, work):
    """The same short paths, moved away from the data until the arithmetic would be subnormal."""
    problem = synthetic()
    explainer, steps = problem.explainer(work), _directions(problem)
    notes = {20: "All numbers normal.", 27: "Squares subnormal.", 38: "Kernel values subnormal."}
    sides = []
    for distance, note in notes.items():
        start = problem.baseline + distance * steps[0]
        explain = partial(explainer, baseline=start)
        sides.append(Side.sized(f"{distance} length scales", explain, start + steps / 4, note=note))
    # Subnormal arithmetic costs ten times or more where it costs anything, so 1.5 tells it apart.
    targets = [
        Target(f"Far {work}, {side.name}", side.name, sides[0].name, "time", 1.5)
        for side in sides[1:]
    ]
    race("Far points", work.capitalize(), problem, sides, targets)


@pytest.mark.parametrize("work", WORKS[:2])
def test_background(race, work):
    problem = synthetic()
    sides = [problem.side(work, "one baseline")]
    for count in (10, 30, 100):
        explainer = problem.explainer(work, background=problem.X[:count])
        sides.append(Side.sized(f"{count} rows", explainer, problem.points, least=4))
    race("Background", work.capitalize(), problem, sides, most_rounds=4)
