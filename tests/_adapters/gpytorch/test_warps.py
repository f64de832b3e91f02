"""BoTorch's nonlinear input transforms, against the model's own posterior."""

import numpy as np
import pytest

import gpattr
from tests._adapters.gpytorch.oracles import assert_agrees, assert_survives_saving, posterior_of
from tests.support.torch_models import assert_close, captum_means, data, shaken, snapshot, torch

models = pytest.importorskip("botorch.models")
inputs = pytest.importorskip("botorch.models.transforms.input")
analytic = pytest.importorskip("botorch.acquisition.analytic")

pytestmark = pytest.mark.filterwarnings("ignore::botorch.exceptions.warnings.BotorchWarning")

#: The first column comes so close to 0 that most steps from it leave a logarithm's domain.
SCALE, OFFSET = np.array([50.0, 1.0, 6.0]), np.array([0.01, 0.0, -2.0])
POINTS = np.array([[0.9, 0.2, 0.7], [0.1, 0.8, 0.35], [0.6, 0.45, 0.52]]) * SCALE + OFFSET
BASELINE = np.array([0.4, 0.5, 0.1]) * SCALE + OFFSET
BOUNDS = torch.tensor(np.array([OFFSET, OFFSET + SCALE]))


def raw_data(outputs=1):
    X, Y = data(outputs=outputs)
    return X * torch.tensor(SCALE) + torch.tensor(OFFSET), 20 + 4 * Y


def chain(*steps):
    return inputs.ChainedInputTransform(**{f"step{i}": step for i, step in enumerate(steps)})


def unit():
    return inputs.Normalize(3, bounds=BOUNDS)


def single_task(transform, outputs=1, cls=models.SingleTaskGP, **options):
    return shaken(cls(*raw_data(outputs), input_transform=transform, **options))


SMOOTH = {
    "warp": lambda: inputs.Warp(3, [0, 1, 2]),
    "warp with bounds": lambda: inputs.Warp(3, [2, 0], bounds=BOUNDS),
    "normalize, warp": lambda: chain(unit(), inputs.Warp(3, [0, 2])),
    "reversed warp": lambda: chain(unit(), inputs.Warp(3, [1, 2], reverse=True, bounds=BOUNDS)),
    "log": lambda: inputs.Log10([0]),
    "reversed log": lambda: chain(unit(), inputs.Log10([2], reverse=True), inputs.Normalize(3)),
    "log, normalize, warp": lambda: chain(
        inputs.Log10([0, 1]), inputs.Normalize(3), inputs.Warp(3, [0, 2])
    ),
    "filter, log": lambda: chain(inputs.FilterFeatures(torch.tensor([2, 0])), inputs.Log10([1])),
    "soft round": lambda: chain(inputs.Round([2], approximate=True, tau=0.3), unit()),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_smooth_transforms(name):
    model = single_task(SMOOTH[name]())
    assert_agrees(model, posterior_of(model), POINTS, BASELINE)


def test_the_path_runs_straight_after_the_transforms():
    model = single_task(SMOOTH["log, normalize, warp"]()).eval()
    ends = (
        model.transform_inputs(torch.tensor(x)).detach().numpy() for x in (POINTS, BASELINE[None])
    )
    points, (baseline,) = ends
    expected = captum_means(lambda z: model(z).mean, points, baseline)
    result = gpattr.explain(model, POINTS, baseline=BASELINE)
    # Captum's weights are float32.
    assert_close(result.mean, expected * model.outcome_transform.stdvs.item(), 1e-6)


def test_a_rounded_column_counts_in_whole_steps_and_has_no_slope():
    model = single_task(chain(inputs.Round([2]), unit()))
    assert_agrees(model, posterior_of(model), POINTS, BASELINE, slopes=False)
    within_a_step = BASELINE + np.array([[5, 0.1, 0.3]])
    assert gpattr.explain(model, within_a_step, baseline=BASELINE).mean[0, 2] == 0
    assert not gpattr.Explainer(model).gradient(POINTS).mean[:, 2].any()


def test_the_training_mean_is_the_raw_one_and_the_model_is_left_alone(tmp_path):
    model = single_task(SMOOTH["log, normalize, warp"]())
    before = snapshot(model)
    assert_close(
        np.ravel(gpattr.explain(model, POINTS, baseline="mean").baseline),
        raw_data()[0].mean(dim=0),
        1e-12,
    )
    assert_survives_saving(model, POINTS, tmp_path / "model.gpattr")
    assert snapshot(model) == before


def test_members_of_a_list_keep_their_own_warps(tmp_path):
    members = [single_task(SMOOTH[name]()) for name in ("log", "warp")] + [single_task(unit())]
    model = models.ModelListGP(*members)
    for output, member in enumerate(members):
        assert_agrees(model, posterior_of(member), POINTS, BASELINE, output)
    assert_survives_saving(model, POINTS, tmp_path / "model.gpattr")


def test_hyperparameter_samples_keep_their_own_warps():
    X, Y = data(outputs=1)
    model = models.fully_bayesian.SaasFullyBayesianSingleTaskGP(X, Y, use_input_warping=True)
    rng = np.random.default_rng(0)
    shapes = {"mean": 3, "outputscale": 3, "noise": (3, 1)}
    shapes |= dict.fromkeys(("lengthscale", "c0", "c1"), (3, 3))
    model.load_mcmc_samples({k: torch.tensor(rng.uniform(0.3, 2, s)) for k, s in shapes.items()})

    def own(x):
        found = model.posterior(x).distribution
        mean = found.mean.mean(dim=0)
        apart = found.mean - mean
        return mean, found.covariance_matrix.mean(dim=0) + apart.T @ apart / 3

    assert_agrees(model.eval(), own, (POINTS - OFFSET) / SCALE, (BASELINE - OFFSET) / SCALE)


def test_a_category_beside_a_warp():
    X, Y = raw_data()
    X[:, 2] = X[:, 2].round()
    model = shaken(models.MixedSingleTaskGP(X, Y, [2], input_transform=inputs.Warp(3, [0])))
    points, baseline = X[:3].numpy() * [0.9, 0.9, 1], X[5].numpy()
    assert_agrees(model, posterior_of(model), points, baseline, slopes=False)


def test_a_variational_model_with_a_logarithm():
    model = single_task(inputs.Log10([0]), cls=models.SingleTaskVariationalGP, inducing_points=8)
    model.posterior(raw_data()[0])
    result = gpattr.explain(shaken(model).train().eval(), POINTS, baseline="mean")
    assert_close(result.prediction, model.posterior(torch.tensor(POINTS)).mean[:, 0].detach(), 1e-8)
    assert_close(np.ravel(result.baseline), raw_data()[0].mean(dim=0), 1e-12)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("is_trained_later", [True, False])
def test_a_variational_models_rows_are_read_back_through_its_warp(is_trained_later, n_outputs):
    torch.manual_seed(0)
    X = torch.rand(60, 2, dtype=torch.float64)
    Y = torch.sin(5 * X[:, :1] ** 3) + X[:, 1:] * torch.arange(1, n_outputs + 1)
    warp = inputs.Warp(2, [0], bounds=torch.tensor([[0.0, 0], [1, 1]]).double()).double()
    if not is_trained_later:
        warp.concentration1.data.fill_(3)
    model = models.SingleTaskVariationalGP(X, Y, inducing_points=12, input_transform=warp)
    warp.concentration1.data.fill_(3)
    model.posterior(X)  # The first call initialises the variational distribution.
    with torch.no_grad():
        # Training would find this mean of the whitened inducing values, for a noise of 0.01.
        strategy, kernel = model.model.variational_strategy, model.model.covar_module
        strategy = getattr(strategy, "base_variational_strategy", strategy)
        Z = strategy.inducing_points
        L = torch.linalg.cholesky(kernel(Z).to_dense() + 1e-6 * torch.eye(12))
        A = torch.linalg.solve(L, kernel(Z, model.transform_inputs(X)).to_dense())
        best = torch.linalg.solve(A @ A.mT + 0.01 * torch.eye(12), A @ Y.T[..., None])
        mean = strategy._variational_distribution.variational_mean
        mean.copy_(best.reshape(mean.shape))
    model.train().eval()

    assert_close(np.ravel(gpattr.explain(model, X[:1], baseline="mean").baseline), X.mean(0), 1e-6)
    predictions = model.posterior(X).mean.detach().numpy()
    base = np.ravel(gpattr.explain(model, X[:1]).base_value)
    assert np.all(np.abs(base - predictions.mean(axis=0)) < 0.1 * predictions.std(axis=0))


def test_an_acquisition_function_through_a_warp():
    model = single_task(SMOOTH["log, normalize, warp"]()).eval()
    function = analytic.LogExpectedImprovement(model, best_f=27.0)
    x = torch.tensor(POINTS, requires_grad=True)
    values = function(x[:, None])
    explainer = gpattr.Explainer(model, quantity=function)
    assert_close(explainer(POINTS).prediction, values.detach(), 1e-7)
    assert_close(explainer.gradient(POINTS).mean, torch.autograd.grad(values.sum(), x)[0], 1e-7)


def test_a_point_outside_the_domain_is_refused():
    with pytest.raises(ValueError, match=r"column 0.*log"):
        gpattr.explain(single_task(inputs.Log10([0])), -POINTS)


def test_other_transforms_are_refused_with_advice():
    Mine = type("Mine", (inputs.Log10,), {})
    X, Y = data(outputs=1)
    for transform, message in (
        (inputs.Round(categorical_features={1: 2}), "SingleTaskGP.*already one-hot"),
        (inputs.InputPerturbation(X[:2] / 100), "InputPerturbation.*build the model without it"),
        (Mine([0]), "Mine.*fit a second model"),
    ):
        with pytest.raises(gpattr.UnsupportedModelError, match=message):
            gpattr.explain(models.SingleTaskGP(X, Y, input_transform=transform), X)
