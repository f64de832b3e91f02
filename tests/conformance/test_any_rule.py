"""A rule that shares nothing with Integrated Gradients, on every model and backend.

It asks for F itself, so `predict` knows every answer. It keeps constants, has no use for the
baseline, does not sum to a change in the prediction, and has a variance for Matérn 1/2.
"""

from dataclasses import replace

import numpy as np
import pytest

import gpattr
from gpattr._adapters import to_posterior
from gpattr._backends import BACKENDS
from gpattr._backends.cuda.backend import CudaBackend
from gpattr._explain import joint
from gpattr._explain.importance import measure_importance
from gpattr._explain.stream import PointStream
from gpattr._rules import Rule
from gpattr.kernels import Constant, SquaredExponential
from tests.conformance.models import NAMES, POINTS, SE, X, Y, model
from tests.support.numerics import (
    CPU_ROUTES,
    NATIVE_ROUTES,
    assert_within,
    fixed_gp,
    on_routes,
    smooth_data,
)

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")


class Multiples(Rule):
    """L_i F = (i + 1) F(x)."""

    @property
    def factors(self):
        return np.arange(1.0, self.n_columns + 1)

    def of_basis(self, component, batch):
        values = component.scale * component.basis(component.to_inputs(batch.points))
        return self.factors[:, None] * values[:, None]

    def add_mean_function(self, component, batch, mean_out):
        values = component.mean(component.to_inputs(batch.points))
        mean_out += np.outer(component.shift + component.scale * values, self.factors)

    def add_prior(self, component, batch, out):
        if component.prior is not None:
            k = component.scale**2 * component.prior._diagonal(component.to_inputs(batch.points))
            B = np.multiply.outer(k, np.outer(self.factors, self.factors))
            out.spread[...] += B if out.spread.ndim == 3 else np.einsum("pii->pi", B)

    def add_joint_prior(self, component, batch, rows_out):
        if component.prior is not None:
            k = component.scale**2 * component.prior(component.to_inputs(batch.points))
            rows_out += np.einsum("pq,i,j->piqj", k[-len(rows_out) :], self.factors, self.factors)


def request_for(route, fitted, points, uncertainty="covariance", **options):
    posterior = to_posterior(fitted)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPATTR_ISA", "" if route in ("reference", "cuda") else route)
        backend = (BACKENDS | {"cuda": CudaBackend}).get(route, BACKENDS["native"])()
    request = gpattr.Explainer(posterior, **options)._request(points)
    rule = Multiples(posterior.encoding)
    return replace(request, rule=rule, backend=backend, uncertainty=uncertainty)


# This rule has no GPU code, so one model shows that it falls back to the CPU.
@on_routes(NAMES, CPU_ROUTES, on_the_gpu={"se"})
def test_moments_are_those_of_the_prediction(name, route):
    fitted = gpattr.FittedModel(to_posterior(model(name)))
    mean, covariance = fitted.predict(POINTS, return_cov=True)
    request = request_for(route, fitted, POINTS)
    factors = request.rule.factors
    expected = np.einsum("pq,i,j->piqj", covariance, factors, factors)
    assert request.rule.why_no_variance(*request.posterior.components) is None
    assert_within(joint.covariance(request), expected, 1e-11)
    for uncertainty, own in ("variance", "pipi->pi"), ("covariance", "pipj->pij"):
        arrays, _ = replace(request, uncertainty=uncertainty).run()
        assert_within(arrays[uncertainty], np.einsum(own, expected), 1e-11)
        assert_within(arrays["mean"], np.outer(mean, factors), 1e-11)
        assert_within(arrays["prediction"], mean, 1e-11)


def test_base_values_of_own_baselines_do_not_come_from_row_sums():
    fitted = model("constant mean")
    _, base_value = request_for("reference", fitted, POINTS, "none", baseline=X[:3]).run()
    assert_within(base_value, fitted.predict(X[:3]), 1e-11)


@pytest.mark.parametrize("isa", NATIVE_ROUTES)
@pytest.mark.parametrize("n_rows", [*range(1, 27), 49, 131])
def test_the_data_term_in_c_takes_every_remainder_on_any_threads(n_rows, isa):
    fitted, points = fixed_gp(SE, *smooth_data(n_rows, 3)), smooth_data(131 + n_rows, 3, 1)[0]
    request = request_for(isa, fitted, points, "variance")
    one, three = (
        replace(request, backend=request.backend.with_threads(n)).run()[0] for n in (1, 3)
    )
    np.testing.assert_array_equal(one["variance"], three["variance"])
    expected = np.outer(fitted.predict(points, return_std=True)[1], request.rule.factors) ** 2
    assert_within(one["variance"], expected, 1e-11)


def test_drawn_functions_keep_the_kernels_constant():
    # Far from the data, the constant that the data has pinned down is most of what is known.
    fitted, far = fixed_gp(SquaredExponential(variance=0.1) + Constant(9.0), X, Y + 20), X[:1] + 9
    points = PointStream(far, lambda table: request_for("reference", fitted, table, baseline=X[0]))
    draws = measure_importance(points, 2000, np.random.default_rng(0), False).draws[:, 0]
    mean, std = fitted.predict(far, return_std=True)
    assert_within(draws.mean(), mean[0], 4 * std[0] / np.sqrt(2000))
    assert_within(draws.std(), std[0], 0.1 * std[0])


def test_a_rule_without_loops_in_c_says_so():
    with pytest.warns(gpattr.SlowPathWarning, match="'Multiples' has no native code"):
        request_for("portable", model("se"), POINTS).run()
