"""Models that differ from a float64 copy without caches: the user's own object decides."""

import numpy as np
import pytest

import gpattr
from tests.support.torch_models import (
    BASELINE,
    POINTS,
    Exact,
    assert_close,
    assert_explains,
    assert_explains_gp,
    captum_means,
    data,
    exact,
    gpytorch,
    shaken,
    snapshot,
    torch,
)

models = pytest.importorskip("botorch.models")
robust_models = pytest.importorskip("botorch.models.robust_relevance_pursuit_model")
Normalize = pytest.importorskip("botorch.models.transforms.input").Normalize
K, settings = gpytorch.kernels, gpytorch.settings
Normal = gpytorch.distributions.MultivariateNormal

pytestmark = pytest.mark.filterwarnings(
    "error:.*predicts from caches",
    "ignore::botorch.exceptions.warnings.BotorchWarning",
    "ignore::gpytorch.utils.warnings.NumericalWarning",
)

OUTLIERS = [0, 11, 17]


def explained(model, **options):
    before = snapshot(model), torch.get_rng_state().tolist()
    result = gpattr.explain(model, POINTS, baseline=BASELINE, **options)
    assert (snapshot(model), torch.get_rng_state().tolist()) == before
    return result


def assert_explains_posterior(model, dtype=torch.float64):
    def mean(x):
        return model.posterior(x.to(dtype)).mean[:, 0]

    if dtype == torch.float64:
        explained(model)
        assert_explains(model, mean, lambda x: own(model, x).covariance_matrix)
        return
    # Differences fail in float32. A row's total is F(x) - F(baseline), whose variance is known.
    result = explained(model, uncertainty="covariance")
    assert_close(result.mean, captum_means(mean), 1e-3)
    C = own(model, torch.tensor(np.vstack([POINTS, BASELINE])).float()).covariance_matrix.detach()
    expected = C.diagonal()[:-1] - 2 * C[-1, :-1] + C[-1, -1]
    assert_close(result.covariance.sum(axis=(1, 2)), expected, 1e-3)


def own(model, x):
    """With fast variances, BoTorch's default. Only they read the root that conditioning caches."""
    with settings.fast_pred_var():
        return model.posterior(x).distribution


def robust(dtype=torch.float64, normalize=True, **options):
    """As fitting leaves it, with extra noise on three rows."""
    X, Y = data(30, outputs=1, dtype=dtype)
    Y[OUTLIERS] += 5
    transform = Normalize(3) if normalize else None
    model = shaken(
        robust_models.RobustRelevancePursuitSingleTaskGP(X, Y, input_transform=transform, **options)
    )
    noise = model.likelihood.noise_covar
    noise.expand_support(OUTLIERS)
    noise.set_sparse_parameter(torch.tensor([0.9, 0.95, 0.8]))
    model.likelihood(model(X), model.transform_inputs(X))  # It remembers the rows that it fits.
    return model


@pytest.mark.parametrize(
    ("dtype", "normalize", "training"),
    [
        (torch.float32, True, False),
        (torch.float32, True, True),
        (torch.float32, False, False),
        (torch.float64, True, True),
    ],
)
def test_outlier_noise_counts(dtype, normalize, training):
    assert_explains_posterior(robust(dtype, normalize).train(training), dtype)


def test_outlier_noise_that_is_not_scaled_by_the_prior_counts():
    assert_explains_posterior(robust(torch.float32, convex_parameterization=False), torch.float32)


def test_outlier_noise_that_the_model_drops_is_dropped():
    model = robust().eval()
    model.set_train_data(model.train_inputs[0] + 0.01, strict=False)
    with pytest.warns(match="rho not applied"):
        assert_explains_posterior(model)


def conditioned(model, noises, dtype=torch.float64):
    """On new rows beside the points that are explained, so that their noise matters."""
    for step, noise in enumerate(noises, 1):
        X = torch.tensor(POINTS + 0.03 * step).to(dtype)
        Y = torch.ones(3, model.num_outputs, dtype=dtype)
        model.posterior(X)
        given = {} if noise is None else {"noise": noise * (Y + torch.arange(3)[:, None])}
        model = model.condition_on_observations(X, Y, **given)
    return model


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("noises", [[1e-4], [0.5, None, 0.1]], ids=str)
def test_noise_given_with_new_observations_counts(noises, dtype):
    model = models.SingleTaskGP(*data(outputs=1, dtype=dtype), input_transform=Normalize(3))
    model = conditioned(shaken(model), noises, dtype)
    assert_explains_posterior(model, dtype)


def test_new_observations_on_a_model_with_outlier_noise():
    assert_explains_posterior(conditioned(robust(), [None]))


def test_noise_given_for_each_of_two_outputs_counts():
    model = conditioned(shaken(models.SingleTaskGP(*data(outputs=2))), [0.5])
    _, std = gpattr.Explainer(model).model.predict(POINTS, return_std=True)
    assert_close(std, own(model, torch.tensor(POINTS)).stddev.detach(), 1e-8)


@pytest.mark.parametrize("fast", [False, True])
def test_gpytorch_uses_given_noise_only_in_fast_variances(fast):
    model, X = exact(), torch.tensor(POINTS + 0.03)
    model(X)
    model = model.get_fantasy_model(X, X[:, 0], noise=torch.full((3,), 0.01).double())
    with settings.fast_pred_var(fast):
        _, std = gpattr.Explainer(model).model.predict(POINTS, return_std=True)
        assert_close(std, model(torch.tensor(POINTS)).stddev.detach(), 1e-8)


@pytest.mark.parametrize("part", ["lengthscale", "noise"])
def test_a_stale_root_is_not_read_as_noise(part):
    model = conditioned(shaken(models.SingleTaskGP(*data(outputs=1))), [0.5])
    setattr(model.likelihood if part == "noise" else model.covar_module, part, 0.3)
    with pytest.warns(UserWarning, match=r"predicts from caches.*train\(\)\.eval\(\)"):
        result = explained(model, uncertainty="covariance")
    model.train().eval()
    assert_close(result.covariance, explained(model, uncertainty="covariance").covariance, 1e-12)


def test_the_caches_of_a_model_with_iterative_solves_are_not_held_against_it():
    model = exact()
    with (
        settings.max_cholesky_size(10),
        settings.fast_computations(True, True, True),
        settings.max_root_decomposition_size(3),
        settings.fast_pred_var(),
    ):
        rough = model(torch.tensor(POINTS)).variance.detach()
        result = explained(model)
    fresh = exact()
    assert (rough > 1.1 * fresh(torch.tensor(POINTS)).variance).any()
    assert_close(result.std, assert_explains_gp(fresh).std, 1e-12)


@pytest.mark.parametrize("moment", ["mean", "covariance"])
def test_a_model_that_acts_otherwise_in_float32_is_refused(moment):
    class Adjusted(Exact):
        def __call__(self, x):
            own = super().__call__(x)
            factor = 1.02 if x.dtype == torch.float32 else 1
            factors = (factor, 1) if moment == "mean" else (1, factor)
            return Normal(factors[0] * own.mean, own.lazy_covariance_matrix * factors[1])

    model = shaken(Adjusted(*data(dtype=torch.float32)))
    with pytest.raises(gpattr.UnsupportedModelError, match=f"{moment} is off.*in float64"):
        explained(model)
    assert_explains_gp(model.double().eval())


@pytest.mark.parametrize(
    ("kernel", "lengthscale", "scale", "noise"),
    [(K.RBFKernel, 1, 1, 1e-5), (K.RQKernel, 10, 1, 1e-6), (K.RBFKernel, 1, 1e4, 1e-4)],
    ids=["rounds", "needs jitter", "cannot predict"],
)
def test_a_float32_model_is_not_refused_for_its_rounding(kernel, lengthscale, scale, noise):
    def build(dtype):
        positive = gpytorch.constraints.Positive()
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=positive)
        model = Exact(*data(200, dtype=torch.float32), K.ScaleKernel(kernel()), None, likelihood)
        model.covar_module.base_kernel.lengthscale = lengthscale
        model.covar_module.outputscale, likelihood.noise = scale, noise
        return model.to(dtype).eval()

    expected = build(torch.float64)(torch.tensor(POINTS)).mean.detach()
    # At a condition of up to 1e10, float64 keeps six digits.
    assert_close(explained(build(torch.float32)).prediction, expected, 1e-6)
