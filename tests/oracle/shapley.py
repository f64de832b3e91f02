"""The oracle for Shapley values and interactions: every coalition, at 80 digits.

Only the values of kernels and the definitions are coded. Run `python -m tests.oracle.shapley`.
"""

import json
import random
from collections import defaultdict
from functools import cache
from itertools import combinations
from math import factorial

from mpmath import mp, mpf

from tests.oracle import FOLDER
from tests.oracle.extension import kernel_function

DIGITS, NOISE = 80, 0.05


def index(players, point, baselines, others):
    """The interaction index of some players, or one's Shapley value: a weight for each corner."""
    rest, weights = [j for j in others if j not in players], defaultdict(mpf)
    for baseline in baselines:
        for S in _subsets(rest):
            share = mpf(factorial(len(S)) * factorial(len(rest) - len(S))) / factorial(
                len(rest) + 1
            )
            for T in _subsets(players):
                corner = tuple(point[j] if j in S + T else b for j, b in enumerate(baseline))
                weights[corner] += (-1) ** (len(players) - len(T)) * share / len(baselines)
    return weights


def _subsets(players):
    return [S for size in range(len(players) + 1) for S in combinations(players, size)]


def matrix_entry(i, j, *game):
    """shap's convention: half the index, and on the diagonal what is left of the value."""
    if i != j:
        return {corner: weight / 2 for corner, weight in index([i, j], *game).items()}
    weights = index([i], *game)
    for other in set(game[-1]) - {i}:
        for corner, weight in matrix_entry(i, other, *game).items():
            weights[corner] -= weight
    return weights


@mp.workdps(DIGITS)
def answers(case):
    function = kernel_function(case["kernel"])
    k = cache(lambda u, v: function([*map(mpf, u)], [*map(mpf, v)]))
    X, baselines, players = [*map(tuple, case["X"])], case["background"], case["players"]
    gram = mp.matrix([[k(u, v) for v in X] for u in X]) + NOISE * mp.eye(len(X))
    inverse = gram**-1
    alpha = inverse * mp.matrix(case["y"])

    def column(weights):
        weights = {corner: weight for corner, weight in weights.items() if abs(weight) > 1e-60}
        return weights, mp.matrix([mp.fsum(w * k(c, z) for c, w in weights.items()) for z in X])

    def prior(first, second):
        pairs = ((u, v) for u in first[0].items() for v in second[0].items())
        return mp.fsum(w * other * k(*sorted([u, v])) for (u, w), (v, other) in pairs)

    def data(first, second):
        return (first[1].T * inverse * second[1])[0]

    def summary(columns):
        priors = [prior(c, c) for c in columns]
        return {
            "mean": [float(mp.fdot(A, alpha)) for _, A in columns],
            "mean_scale": [float(mp.fdot(A.apply(abs), alpha.apply(abs))) for _, A in columns],
            "variance": [float(B - data(c, c)) for B, c in zip(priors, columns, strict=True)],
            "prior_variance": [float(B) for B in priors],
        }

    games = [(point, baselines, players) for point in case["points"]]
    values = [column(index([i], *game)) for game in games for i in players]
    entries = [column(matrix_entry(i, j, *game)) for game in games for i, j in pairs_of(case)]
    joint = [
        [float(prior(u, v) - data(u, v)) for v in values[: p + 1]] for p, u in enumerate(values)
    ]
    return {
        "name": case["name"],
        "values": summary(values),
        "pairs": summary(entries),
        "joint": joint,
    }


def pairs_of(case):
    players = case["players"][:3]
    return [(i, j) for i in players for j in players if i <= j]


def _kernels(D, unit=1.0):
    def leaf(name, features=None, **more):
        features = list(range(D)) if features is None else features
        lengths = [unit * (1.1 + 0.4 * (j % 3)) * max(1, D / 4) ** 0.5 for j in features]
        return {"name": name, "variance": 1.3, "lengthscale": lengths, "features": features, **more}

    def periodic(features):
        return leaf("periodic", features, period=2.7 * unit) | {
            "lengthscale": [0.9] * len(features)
        }

    def product(*parts):
        return {"name": "product", "parts": parts}

    linear, most = leaf("polynomial", degree=1, offset=0.4), min(D, 3)
    return {
        **{name: leaf(name) for name in ("se", "matern12", "matern32", "matern52")},
        "rq": leaf("rq", alpha=0.8),
        "heavy rq": leaf("rq", alpha=0.01),
        "light rq": leaf("rq", alpha=3e4),
        "periodic": periodic(list(range(most))),
        "rq times periodic": product(leaf("rq", alpha=0.2), periodic([0])),
        "own materns": product(*(leaf("matern32", [j]) for j in range(most))),
        "cubic": leaf("polynomial", degree=3, offset=0.7),
        "matern times linear": product(leaf("matern52"), linear),
        "sum": {"name": "sum", "parts": [leaf("se"), leaf("matern32", [0]), linear]},
    }


def problems():
    def case(name, D, change, kernels=None, unit=1.0, origin=0.0, n_baselines=1):
        rng = random.Random(name)

        def rows(count):
            return [[origin + unit * rng.gauss(0, 1) for _ in range(D)] for _ in range(count)]

        X, y, background = rows(5), [rng.gauss(0, 1) for _ in range(5)], rows(n_baselines)
        points = change(background, rows(2), X)
        players = [j for j in range(D) if any(x[j] != b[j] for x in points for b in background)]
        shared = {"X": X, "y": y, "background": background, "points": points, "players": players}
        for label, kernel in _kernels(D, unit).items():
            if kernels is None or label in kernels:
                yield {"name": f"{name}/{label}", "kernel": kernel, **shared}

    def ordinary(background, points, X):
        return [points[0], X[1]]

    def near(background, points, X):
        b = background[0]
        return [
            [u + 1e-9 * v for u, v in zip(b, points[0], strict=True)],
            [b[0] + 1e-9, b[1] - 1e-9, points[1][2]],
        ]

    def near_a_row(background, points, X):
        background[0] = X[0]
        return near(background, points, X)

    def ties(background, points, X):
        return [background[0], [X[2][0], background[0][1], X[2][2]]]

    def far(background, points, X):
        return [[u + 40 * 1.9 for u in points[0]], [points[1][0], -60.0, points[1][2]]]

    def far_baseline(background, points, X):
        background[0] = [background[0][0] + 45, -1e6, background[0][2]]
        return points

    def few_differ(background, points, X):
        return [
            [
                u if j in (3, 150, 299) else b
                for j, (u, b) in enumerate(zip(x, background[0], strict=True))
            ]
            for x in points
        ]

    stationary = set(_kernels(3)) - {"cubic", "matern times linear", "sum"}
    main = "se", "matern12", "matern52", "rq"
    yield from case("ordinary", 3, ordinary)
    yield from case("background", 3, ordinary, n_baselines=3)
    yield from case("near", 3, near)
    yield from case("near a row", 3, near_a_row)
    yield from case("ties", 3, ties)
    yield from case("far", 3, far)
    yield from case("far baseline", 3, far_baseline, main)
    yield from case("one feature", 1, ordinary, set(_kernels(1)) - {"own materns"})
    yield from case("wide", 300, few_differ, (*main, "cubic"))
    yield from case("time stamps", 3, ordinary, stationary, unit=3600.0, origin=1.7e9)
    yield from case("eight features", 8, lambda _, points, X: [X[1]], main)


if __name__ == "__main__":
    lines = [json.dumps(answers(case)) for case in problems()]
    (FOLDER / "shapley.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
