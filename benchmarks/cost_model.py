"""Time and memory as a few terms in the rows N, the features D and the points P."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

SWEEPS = ("Training rows", "Features", "Points")

#: Each term, as the powers of N, D and P.
_TIME_TERMS = {
    "means": {"1": (0, 0, 0), "P·D": (0, 1, 1), "P·N": (1, 0, 1), "P·N·D": (1, 1, 1)},
    "variances": {"1": (0, 0, 0), "P·N": (1, 0, 1), "P·N·D": (1, 1, 1), "P·N²·D": (2, 1, 1)},
}
_MEMORY_TERMS = {"1": (0, 0, 0), "N²": (2, 0, 0)}


@dataclass
class Fit:
    name: str
    unit: str
    coefficients: dict[str, float]
    sizes: np.ndarray  # (cases, 3): N, D and P
    measured: np.ndarray
    predicted: np.ndarray

    @property
    def formula(self):
        terms = [f"{c:.3g}·{term}".removesuffix("·1") for term, c in self.coefficients.items() if c]
        return " + ".join(terms)


def fit(name, unit, terms, sizes, measured):
    """Least relative error with no negative term. None if the cases cannot settle and test it."""
    if len(measured) <= len(terms):
        return None
    sizes, measured = np.array(sizes, dtype=float), np.array(measured)
    design = np.prod(sizes[:, None] ** np.array(list(terms.values())), axis=2)
    relative = design / measured[:, None]
    scale = relative.max(axis=0)
    if np.linalg.matrix_rank(relative / scale) < len(terms):
        return None
    coefficients = nnls(relative / scale, np.ones(len(measured)))[0] / scale
    named = dict(zip(terms, coefficients, strict=True))
    return Fit(name, unit, named, sizes, measured, design @ coefficients)


def fits(run):
    found = []
    for work, terms in _TIME_TERMS.items():
        pairs = [(c, t) for c in run.section(*SWEEPS) for t in c.timings if t.name == work]
        sizes = [(case.rows, case.features, timing.points) for case, timing in pairs]
        found.append(fit(f"Time of {work}", "seconds", terms, sizes, [t.seconds for _, t in pairs]))
    cases = run.section("Memory")
    sizes = [(case.rows, case.features, case.timings[0].points) for case in cases]
    beyond = [case.memory["peak"] - case.memory["arrays"] for case in cases]
    found.append(fit("Memory beyond input and output", "bytes", _MEMORY_TERMS, sizes, beyond))
    return [model for model in found if model is not None]
