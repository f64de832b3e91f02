"""The oracle for any kernel expression, prior mean, noise and set of paths.

Only the values of kernels are coded. Derivatives are finite differences at high precision, and
Gauss-Legendre rules grow until each integral's entries sum to the kernel's own change.
"""

import json
import random
from functools import cache
from itertools import product

from mpmath import mp, mpf

from tests.oracle import FOLDER
from tests.oracle.oracle import profile

DIGITS = 60
STEP = 2.0**-64  # a second difference keeps 19 digits, against both truncation and rounding
RTOL = 1e-14
NODE_COUNTS = (12, 18, 27, 40, 60, 90, 135, 200)


def kernel_function(spec):
    if spec["name"] in ("sum", "product"):
        parts = [kernel_function(part) for part in spec["parts"]]
        combine = mp.fsum if spec["name"] == "sum" else mp.fprod
        return lambda x, y: combine(part(x, y) for part in parts)
    if spec["name"] == "power":
        base = kernel_function(spec["base"])
        return lambda x, y: base(x, y) ** spec["exponent"]
    variance, lengths = mpf(spec["variance"]), [mpf(length) for length in spec["lengthscale"]]
    axes = list(zip(spec.get("features", range(len(lengths))), lengths, strict=True))
    if spec["name"] == "polynomial":
        offset, degree = spec["offset"], spec["degree"]
        return lambda x, y: variance * (offset + sum(x[i] * y[i] / l**2 for i, l in axes)) ** degree
    if spec["name"] == "periodic":
        rate = mp.pi / spec["period"]
        return lambda x, y: (
            variance * mp.exp(-2 * sum((mp.sin(rate * (x[i] - y[i])) / l) ** 2 for i, l in axes))
        )
    f = (lambda q: mp.exp(-mp.sqrt(q))) if spec["name"] == "matern12" else profile(spec)[0]
    return lambda x, y: variance * f(mp.fsum((((x[i] - y[i]) / l) for i, l in axes), squared=True))


def mean_function(name, X, y, inverse):
    """A constant or linear mean is the generalised least squares fit."""
    if name == "zero":
        return lambda x: mpf(0)
    if name == "wave":
        return lambda x: mp.sin(x[0] * x[1]) + x[2] ** 2
    width = 1 if name == "constant" else None
    H = mp.matrix([[1, *row][:width] for row in X])
    beta = mp.lu_solve(H.T * inverse * H, H.T * inverse * y)
    return lambda x: mp.fdot(beta, [1, *x][:width])


@cache
def _rule(count):
    return list(zip(*mp.gauss_quadrature(count, "legendre01"), strict=True))


def _stencil(path, t):
    """The place at t, then that place nudged along each feature by its share of the path."""
    at = [b + t * (x - b) for b, x in zip(*path, strict=True)]
    nudges = enumerate((x - b) * STEP for b, x in zip(*path, strict=True))
    return [at] + [[*at[:i], at[i] + nudge, *at[i + 1 :]] for i, nudge in nudges]


def _converged(integral, change):
    for count in NODE_COUNTS:
        value = integral(_rule(count))
        if abs(mp.fsum(value) - change) <= RTOL * mp.fsum(value, absolute=True):
            return value
    raise ArithmeticError("The quadrature did not converge. Move the paths apart.")


def attribution(f, path):
    def integral(rule):
        total = mp.zeros(len(path[0]), 1)
        for t, weight in rule:
            here, *nudged = map(f, _stencil(path, t))
            total += mp.matrix([value - here for value in nudged]) * (weight / STEP)
        return total

    return _converged(integral, f(path[1]) - f(path[0]))


def prior_between(k, path, other):
    """B for two paths. The square is cut into two triangles that meet where the paths do."""
    if path[1] == other[1] and path[0] != other[0]:
        path, other = path[::-1], other[::-1]
    D = len(path[0])

    def integral(rule):
        total = [mpf(0)] * D**2
        for (s, v), (w, u) in product(rule, rule):
            for first, second in (s, s * w), (s * w, s):
                ys = _stencil(other, second)
                K = [[k(x, y) for y in ys] for x in _stencil(path, first)]
                for n, (i, j) in enumerate(product(range(1, D + 1), repeat=2)):
                    total[n] += (K[i][j] - K[i][0] - K[0][j] + K[0][0]) * (s * v * u)
        return mp.matrix([total[i * D : (i + 1) * D] for i in range(D)]) / mpf(STEP) ** 2

    (b, x), (b2, x2) = path, other
    return _converged(integral, k(x, x2) - k(x, b2) - k(b, x2) + k(b, b2))


def _exact(rows):
    return [tuple(map(mpf, row)) for row in rows]


def _paths(case):
    """For each point, the paths whose attributions are averaged."""
    points = _exact(case["points"])
    if "background" in case:
        return [[(b, x) for b in _exact(case["background"])] for x in points]
    own = isinstance(case["baseline"][0], list)
    starts = _exact(case["baseline"] if own else [case["baseline"]] * len(points))
    return [[path] for path in zip(starts, points, strict=True)]


def _average(matrices):
    return sum(matrices[1:], matrices[0]) / len(matrices)


@mp.workdps(DIGITS)
def attribute(case):
    k, X, y = kernel_function(case["kernel"]), _exact(case["X"]), mp.matrix(case["y"])
    noise, paths = case["noise_variance"], _paths(case)
    G = mp.matrix([[k(p, q) for q in X] for p in X])
    G += mp.diag(noise if isinstance(noise, list) else [noise] * len(X))
    inverse, spectrum = G**-1, mp.eigsy(G, eigvals_only=True)
    m = mean_function(case["prior_mean"], X, y, inverse)
    alpha = inverse * (y - mp.matrix([m(x) for x in X]))

    def basis(path):
        return mp.matrix([list(attribution(lambda x, n=n: k(x, n), path)) for n in X])

    @cache
    def between(path, other):
        return between(other, path).T if other < path else prior_between(k, path, other)

    A = [_average([basis(path) for path in own]) for own in paths]
    trend = [_average([attribution(m, path) for path in own]) for own in paths]
    B = [[_average([between(*two) for two in product(p, q)]) for q in paths] for p in paths]
    points = range(len(paths))

    def joint(block):
        rows = [[block(p, q).tolist() for q in points] for p in points]
        return [list(zip(*row, strict=True)) for row in rows]

    return {
        "mean": [list(trend[p] + A[p].T * alpha) for p in points],
        "mean_scale": [
            list(trend[p].apply(abs) + A[p].apply(abs).T * alpha.apply(abs)) for p in points
        ],
        "cov": joint(lambda p, q: B[p][q] - A[p].T * inverse * A[q]),
        "prior_cov": joint(lambda p, q: B[p][q]),
        "cond": max(spectrum) / min(spectrum),
    }


def _leaf(name, *lengths, **more):
    return {"name": name, "variance": 1.3, "lengthscale": lengths or (1.9, 1.4, 2.3), **more}


def _join(name, *parts):
    return {"name": name, "parts": parts}


def problems():
    se, m32, m52 = map(_leaf, ("se", "matern32", "matern52"))
    rq, wave = _leaf("rq", alpha=0.8), _leaf("periodic", 1.5, 2.0, period=4.5, features=[0, 2])
    line, cubic = (_leaf("polynomial", offset=c, degree=n) for c, n in ((0, 1), (0.7, 3)))
    pair = _leaf("se", 1.1, 2.6, features=[2, 0])
    rows = [[-0.9, 0.2, -0.7], [0.1, -1.1, 0.9], [-0.6, 1.0, 1.1]]
    shared, own = {"baseline": rows[0]}, {"baseline": rows[:2]}
    noisy = {"noise_variance": [0.01, 0.5, 0.03, 2.0, 0.1, 0.002, 0.07]}
    points = [[1.1, 0.9, -0.4], [0.8, -1.2, -1.0]]
    crowd = {"background": rows, "points": points[:1]}
    kinds = {
        "shared/se": (se, shared),
        "shared/matern32": (m32, shared),
        "shared/matern52": (m52, shared),
        "shared/rq": (rq, shared),
        "separate/se": (se, own),
        "separate/matern32": (m32, own),
        "separate/rq": (rq, own),
        "sum/radial": (_join("sum", pair, m52), shared),
        "sum/periodic_cubic": (_join("sum", wave, cubic), own),
        "product/se_se": (_join("product", se, pair), shared),
        "product/matern_linear": (_join("product", m52, line), own),
        "product/se_periodic": (_join("product", se, wave), shared),
        "power/sum": ({"name": "power", "base": _join("sum", rq, line), "exponent": 2}, shared),
        "mean/constant": (se, shared | {"prior_mean": "constant"}),
        "mean/linear": (pair, own | noisy | {"prior_mean": "linear"}),
        "mean/wave": (se, own | {"prior_mean": "wave"}),
        "row_noise/se": (se, shared | noisy),
        "background/se": (se, {"background": rows[:2], "prior_mean": "wave"}),
        "background/matern32": (m32, crowd),
        "background/matern52": (m52, crowd | noisy),
        "background/rq": (rq, crowd | {"prior_mean": "linear"}),
        "background/product": (_join("product", pair, cubic), crowd),
    }
    for name, (kernel, changes) in kinds.items():
        rng = random.Random(name)
        X = [[round(rng.gauss(0, 1.5), 3) for _ in range(3)] for _ in range(7)]
        y = [round(rng.gauss(2, 1), 3) for _ in X]
        plain = {"name": name, "kernel": kernel, "noise_variance": 0.05, "prior_mean": "zero"}
        yield plain | {"X": X, "y": y, "points": points} | changes


if __name__ == "__main__":
    lines = [json.dumps(case | attribute(case), default=float) for case in problems()]
    (FOLDER / "extension.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
