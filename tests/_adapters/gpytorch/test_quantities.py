"""Acquisition values, probabilities and responses, against autograd through the source model."""

from itertools import product

import mpmath
import numpy as np
import pytest

import gpattr
from gpattr._posterior.dual import Dual
from gpattr._posterior.quantities import _log_improvement
from tests.support.numerics import assert_within
from tests.support.torch_models import (
    BASELINE,
    POINTS,
    captum_means,
    data,
    gpytorch,
    shaken,
    snapshot,
    torch,
)

botorch = pytest.importorskip("botorch")
from botorch.acquisition import analytic, qLogExpectedImprovement  # noqa: E402
from botorch.acquisition.objective import ScalarizedPosteriorTransform  # noqa: E402
from botorch.models import SingleTaskGP, SingleTaskVariationalGP, transforms  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore:ExpectedImprovement has known",
    "ignore::botorch.exceptions.InputDataWarning",
    "error::gpattr.RoundingWarning",
    "error::gpattr.ConvergenceWarning",
)

FUNCTIONS = {
    "ExpectedImprovement": {"best_f": 1.2},
    "LogExpectedImprovement": {"best_f": 2.5},
    "ProbabilityOfImprovement": {"best_f": 1.2},
    "LogProbabilityOfImprovement": {"best_f": 1.2},
    "UpperConfidenceBound": {"beta": 3.0},
    "PosteriorMean": {},
    "PosteriorStandardDeviation": {},
}


def single_task(outputs=1, change=lambda Y: Y, **options):
    X, Y = data(outputs=outputs)
    model = SingleTaskGP(X, change(Y), input_transform=transforms.Normalize(3), **options)
    return shaken(model).eval()


def assert_explains(function, model, quantity):
    """`function` takes (P, 1, D)."""
    result = gpattr.explain(model, POINTS, BASELINE, quantity=quantity)
    expected = captum_means(lambda x: function(x[:, None]).ravel())
    # Captum rounds its nodes to single precision.
    assert_within(result.mean, expected, 1e-5 * np.abs(expected).max())
    own = function(torch.tensor(np.vstack([BASELINE, POINTS]))[:, None]).detach().numpy().ravel()
    assert_within(result.prediction, own[1:], 1e-8 * np.abs(own[1:]))
    assert_within(result.mean.sum(axis=1), own[1:] - own[0], 1e-8 * np.abs(expected).max())
    return result


@pytest.mark.parametrize(
    ("name", "maximize"),
    [
        *product(FUNCTIONS, [False]),
        *product(["ExpectedImprovement", "UpperConfidenceBound"], [True]),
    ],
)
def test_each_analytic_acquisition_function(name, maximize):
    model = single_task()
    acquisition = getattr(analytic, name)(model, maximize=maximize, **FUNCTIONS[name])
    assert_explains(acquisition, model, acquisition)


def test_reading_an_acquisition_function_leaves_its_model_alone():
    model = single_task()
    before = snapshot(model)
    gpattr.Explainer(model, quantity=analytic.LogExpectedImprovement(model, 2.5))
    assert snapshot(model) == before


def test_a_weighted_sum_of_outputs_is_one_quantity():
    model, weights = single_task(outputs=2), torch.tensor([0.5, -2.0], dtype=torch.float64)
    transform = ScalarizedPosteriorTransform(weights, offset=0.3)
    acquisition = analytic.LogExpectedImprovement(model, 0.5, transform, maximize=False)
    assert not assert_explains(acquisition, model, acquisition).multi_output


def test_a_log_outcome_has_its_lognormal_mean_and_acquisition(tmp_path):
    steps = transforms.ChainedOutcomeTransform(a=transforms.Log(), b=transforms.Standardize(1))
    model = single_task(change=torch.exp, outcome_transform=steps)
    gpattr.save(model, tmp_path / "model")
    for given in model, gpattr.load(tmp_path / "model"):
        assert_explains(lambda x: model.posterior(x).mean, given, "response")
    acquisition = analytic.UpperConfidenceBound(model, 2.0)
    assert_explains(acquisition, model, acquisition)


def test_a_fully_bayesian_model_averages_over_its_samples():
    from botorch.models.fully_bayesian import FullyBayesianSingleTaskGP

    samples = {"lengthscale": [[0.4, 0.8, 1.0], [0.9, 0.3, 2.0]], "mean": [0.1, -0.2]}
    samples |= {"noise": [[0.02], [0.1]]}
    model = FullyBayesianSingleTaskGP(*data(outputs=1))
    model.load_mcmc_samples({k: torch.tensor(v, dtype=torch.float64) for k, v in samples.items()})
    for name in "LogExpectedImprovement", "ProbabilityOfImprovement", "UpperConfidenceBound":
        acquisition = getattr(analytic, name)(model.eval(), **FUNCTIONS[name])
        assert_explains(acquisition, model, acquisition)
    assert_explains(lambda x: model.posterior(x).mixture_variance.sqrt(), model, "std")


def test_a_bernoulli_likelihood_gives_its_own_probability():
    X, Y = data(outputs=1)
    likelihood = gpytorch.likelihoods.BernoulliLikelihood()
    model = SingleTaskVariationalGP(X, 1.0 * (Y > 1).double(), likelihood, inducing_points=X[:6])
    model.posterior(X)
    shaken(model).train().eval()
    assert_explains(lambda x: likelihood(model.model(x)).probs, model, "probability")
    with pytest.raises(gpattr.UnsupportedModelError, match=r"model\.likelihood = likelihood"):
        gpattr.Explainer(model.model, quantity="probability")


@pytest.mark.filterwarnings("ignore:Negative variance values")
def test_an_acquisition_keeps_the_floor_that_single_precision_puts_under_its_variance():
    X, Y = data(outputs=1, dtype=torch.float32)
    model = SingleTaskGP(X, 1e-3 * Y)
    acquisition = analytic.UpperConfidenceBound(model, 4.0)
    result = gpattr.explain(model, X[:3], quantity=acquisition)
    assert_within(result.prediction, acquisition(X[:3, None]).detach().numpy(), 1e-8)


def test_a_jump_in_the_probability_between_two_nodes_is_found():
    # With almost no noise it rises from 0 to 1 within 1e-3 of the path, where x + y passes 0.9.
    X = torch.tensor(np.random.default_rng(0).uniform(size=(40, 2)))
    model = SingleTaskGP(X, X.sum(1, True), 1e-6 + 0 * X[:, :1], outcome_transform=None)
    model.covar_module.lengthscale = 5.0
    acquisition = analytic.ProbabilityOfImprovement(model, 0.9)
    result = gpattr.explain(model, [0.9, 0.5], [0.1, 0.3], quantity=acquisition)
    assert_within(result.mean[0], [0.8, 0.2], 0.01)
    assert_within(result.mean.sum(), 1, 1e-8)


def test_the_log_of_expected_improvement_keeps_its_digits_far_out():
    u = np.array([-1e7, -3e3, -50.1, -49.9, -8, -1e-3, 0, 2, 60])
    found = _log_improvement(Dual(u, np.ones((len(u), 1))))
    with mpmath.workdps(60):
        h = [(mpmath.npdf(v) + v * mpmath.ncdf(v), mpmath.ncdf(v)) for v in map(mpmath.mpf, u)]
        expected = np.array([[mpmath.log(value), slope / value] for value, slope in h], float)
    assert_within(np.c_[found.value, found.slope], expected, 1e-11 * np.abs(expected))


def test_other_acquisition_functions_and_models_are_refused_by_name():
    model = single_task()
    for given, acquisition, message in (
        (model, qLogExpectedImprovement(model, 1.0), "qLogExpectedImprovement is not supported"),
        (model, analytic.LogExpectedImprovement(model, torch.ones(2)), "best_f must be one"),
        (single_task(change=torch.sin), analytic.PosteriorMean(model), "built on another model"),
        (analytic.PosteriorMean(model), "mean", "with the function as quantity="),
    ):
        with pytest.raises(gpattr.UnsupportedModelError, match=message):
            gpattr.Explainer(given, quantity=acquisition)
