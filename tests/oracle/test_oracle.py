"""Every backend and instruction set against mpmath, at the oracle's own tolerance."""

import operator
from functools import reduce

import numpy as np
import pytest

from gpattr import kernels
from tests.oracle import extension, oracle, stored
from tests.support.numerics import (
    CPU_ROUTES,
    allow_far_baselines,
    assert_within,
    covariance_scale,
    fixed_gp,
    make_explainer,
    on_routes,
)

pytestmark = allow_far_baselines

CASES, EXTENSION = stored("cases"), stored("extension")
NO_GPU_CODE = {
    "sum/periodic_cubic",
    "product/matern_linear",
    "product/se_periodic",
    "power/sum",
    "background/product",
}
WAVE = (
    lambda X: np.sin(X[:, 0] * X[:, 1]) + X[:, 2] ** 2,
    lambda X: np.c_[X[:, [1, 0]] * np.cos(X[:, :1] * X[:, 1:2]), 2 * X[:, 2]],
)


def kernel_of(spec):
    name, options = spec["name"], {key: spec[key] for key in spec.keys() - {"name"}}
    if name in ("sum", "product"):
        combine = operator.add if name == "sum" else operator.mul
        return reduce(combine, map(kernel_of, spec["parts"]))
    if name == "power":
        return kernel_of(spec["base"]) ** spec["exponent"]
    if name.startswith("matern"):
        return kernels.Matern(nu=int(name[-2]) / 2, **options)
    return {
        "se": kernels.SquaredExponential,
        "rq": kernels.RationalQuadratic,
        "periodic": kernels.Periodic,
        "polynomial": kernels.Polynomial,
    }[name](**options)


def explained(case, route, level):
    mean = case.get("prior_mean", "zero")
    problem = kernel_of(case["kernel"]), case["X"], case["y"], case["noise_variance"]
    model = fixed_gp(*problem, WAVE if mean == "wave" else mean)
    start = {key: np.array(case[key]) for key in case.keys() & {"baseline", "background"}}
    explainer = make_explainer(route, model, uncertainty=level, **start)
    return explainer, explainer(case["points"])


def check(case, route):
    t = 1e-10 + 1e-15 * case["cond"]
    cov, bound = np.array(case["cov"]), t * covariance_scale(np.array(case["prior_cov"]))
    for level in "none", "variance", "covariance":
        explainer, result = explained(case, route, level)
        assert_within(result.mean, case["mean"], t * np.array(case["mean_scale"]))
        if level == "variance":
            own = "pipi->pi" if cov.ndim == 4 else "pii->pi"
            assert_within(result.variance, np.einsum(own, cov), np.einsum(own, bound))
            assert (result.variance >= 0).all()

    joint = explainer.joint_covariance(case["points"])
    if cov.ndim == 4:
        assert_within(joint, cov, bound)
        cov, bound = np.einsum("pipj->pij", cov), np.einsum("pipj->pij", bound)
    assert_within(result.covariance, cov, bound)
    assert_within(np.einsum("pipj->pij", joint), cov, bound)


# On a GPU, the joint covariance and the user's own mean say that they run on the CPU.
@pytest.mark.filterwarnings("ignore:.*GPU:gpattr.SlowPathWarning")
@on_routes(CASES | EXTENSION, CPU_ROUTES, on_the_gpu=(CASES | EXTENSION).keys() - NO_GPU_CODE)
def test_attributions_match_mpmath(name, route):
    check((CASES | EXTENSION)[name], route)


def test_every_problem_has_a_stored_answer():
    assert list(EXTENSION) == [case["name"] for case in extension.problems()]


def test_the_two_generators_agree_on_a_stored_case():
    case = EXTENSION["shared/matern32"]
    again = oracle.attribute(case)
    assert max(oracle.completeness(case, again)) < 1e-30
    np.testing.assert_allclose(np.array(again["mean"], float), case["mean"], rtol=1e-11)
    cov = np.einsum("pipj->pij", case["cov"])
    assert_within(np.array(again["cov"], float), cov, 1e-12 * covariance_scale(cov))
