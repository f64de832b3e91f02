"""Driving src_c/gradient/, which runs inside the tiles of Integrated Gradients."""

from collections.abc import Callable
from functools import partial

from gpattr._backends.native.driver import Driver
from gpattr._backends.native.integrated_gradients import IntegratedGradientsDriver
from gpattr._posterior import Component, Moments
from gpattr._rules import Batch, Gradient, Rule
from gpattr.kernels._protocol import has_one_peak


class GradientDriver(IntegratedGradientsDriver):
    seconds_for_a_pair, add_joint_prior = Driver.seconds_for_a_pair, Driver.add_joint_prior

    def _rest_of_prior(
        self, rule: Rule, component: Component, batch: Batch
    ) -> Callable[[Moments], None] | None:
        assert isinstance(rule, Gradient)
        terms = [term for term in rule.prior_terms(component) if not has_one_peak(term)]
        return partial(rule.add_prior, component, batch, terms=terms) if terms else None
