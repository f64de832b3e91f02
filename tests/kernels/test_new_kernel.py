"""A radial kernel that is defined only here gets all that a built-in one has, in NumPy.

It is the rational quadratic with α = 1, so the built-in kernel gives the expected values.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import gpattr
from gpattr.kernels import RationalQuadratic
from gpattr.kernels._mixture import gamma_mixture
from gpattr.kernels._radial import Radial
from tests.support.numerics import assert_within, fixed_gp, smooth_data
from tests.support.regression import by_likelihood

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
every_method = pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])

X, Y = smooth_data(25, 3)
POINTS, LENGTHS = smooth_data(2, 3, seed=1)[0], [0.8, 1.9, 1.2]


class BareCauchy(Radial):
    """k = variance / (1 + r²/2), with only the methods that are required."""

    def _k(self, r2):
        return 1 / (1 + r2 / 2)

    def _psi(self, r2):
        return self._k(r2) ** 2

    def _chi(self, r2):
        return 2 * self._k(r2) ** 3

    def _fall(self, r2):
        return r2 / 2 * self._k(r2)


class Cauchy(BareCauchy, stored_as="cauchy_of_the_tests"):
    @property
    def _mixture(self):
        return gamma_mixture(1.0, 1)

    def _radii(self, dimension, draw_tail):
        squares = 2 * special.gammainccinv(dimension / 2, draw_tail())
        return np.sqrt(squares * -np.log(draw_tail()))


def with_the_built_in(kind):
    return [fixed_gp(k(LENGTHS, 1.5), X, Y) for k in (kind, RationalQuadratic)]


def test_a_fit_reaches_a_peak_of_the_built_in_kernels_likelihood():
    noise = np.full(len(X), 0.05)  # A fit keeps noise that is given for each row.
    model = by_likelihood(Cauchy(), noise_variance=noise, mean="zero").fit(X, Y)

    def likelihood(lengthscale, variance):
        kernel = RationalQuadratic(lengthscale, variance)
        return fixed_gp(kernel, X, Y, noise).log_marginal_likelihood_

    best = np.array([model.kernel_.lengthscale, model.kernel_.variance])
    assert type(model.kernel_) is Cauchy
    assert_allclose(model.log_marginal_likelihood_, likelihood(*best), rtol=1e-9)
    for change in [0.8, 1], [1.25, 1], [1, 0.8], [1, 1.25]:
        assert likelihood(*best * change) < likelihood(*best)


@every_method
@pytest.mark.parametrize("kind", [BareCauchy, Cauchy])
def test_it_is_explained(kind, method):
    options = {"background": X[:2], "method": method, "uncertainty": "covariance"}
    found, expected = (gpattr.explain(m, POINTS, **options) for m in with_the_built_in(kind))
    # Quadrature is held to 1e-10.
    assert_within(found.mean, expected.mean, 1e-9)
    assert_within(found.covariance, expected.covariance, 1e-9)


def test_its_mixture_lifts_the_limit_on_players():
    rows, y = smooth_data(6, 20)
    with pytest.raises(gpattr.UnsupportedModelError, match="BareCauchy kernel, which does not"):
        gpattr.Explainer(fixed_gp(BareCauchy(4.0), rows, y), "mean", method="shapley")
    found, expected = (
        gpattr.explain(fixed_gp(kind(4.0), rows, y), rows[0], "mean", method="shapley")
        for kind in (Cauchy, RationalQuadratic)
    )
    assert_within([found.mean, found.std], [expected.mean, expected.std], 1e-9)


@every_method
@pytest.mark.parametrize("kind", [BareCauchy, Cauchy])
def test_importance_is_drawn_from_it(kind, method):
    new, built_in = (gpattr.Explainer(m, "mean", method=method) for m in with_the_built_in(kind))
    # Matheron's update needs the spectrum. Without one, the draws come from inducing points.
    assert new.model._posterior.components[0].prior._has_spectrum(3) == (kind is Cauchy)
    expected = built_in(POINTS[0])
    squares = new.importance(POINTS[:1], n_draws=400).draws ** 2
    four_standard_errors = 4 * squares.std(axis=0) / np.sqrt(400)
    assert_within(
        squares.mean(axis=0), (expected.mean**2 + expected.variance)[0], four_standard_errors
    )


def test_its_plain_frequencies_come_from_the_same_spectrum():
    count, kernel = 40_000, Cauchy(LENGTHS)
    V = kernel._frequencies(count, 3, np.random.default_rng(0))
    # A cosine's std is below 1, so this is more than four standard errors.
    assert_within(np.cos(X @ V.T).mean(axis=1), kernel(X, 0 * X[:1])[:, 0], 4 / np.sqrt(count))
    with pytest.raises(gpattr.UnsupportedModelError, match=r"BareCauchy.*has none"):
        gpattr.RandomFeatureGP(BareCauchy()).fit(X, Y)


def test_it_is_saved_and_loaded_if_it_has_a_stored_name(tmp_path):
    model = fixed_gp(Cauchy(LENGTHS) + 0.5, X, Y)
    gpattr.save(model, tmp_path / "model")
    loaded = gpattr.load(tmp_path / "model")
    assert type(loaded.kernel_.parts[0]) is Cauchy
    assert_array_equal(*(gpattr.explain(m, POINTS, "mean").std for m in (loaded, model)))
    with pytest.raises(gpattr.UnsupportedModelError, match="its BareCauchy kernel"):
        gpattr.save(fixed_gp(BareCauchy(), X, Y), tmp_path / "bare")


def test_a_stored_name_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="already stored as 'matern'"):

        class Impostor(BareCauchy, stored_as="matern"):
            pass
