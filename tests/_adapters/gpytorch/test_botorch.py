"""BoTorch models, against Captum and differences of `model.posterior`."""

import pickle
import runpy

import numpy as np
import pytest

import gpattr
from tests.support import ROOT
from tests.support.torch_models import (
    BASELINE,
    POINTS,
    assert_close,
    assert_explains,
    captum_means,
    data,
    shaken,
    snapshot,
    torch,
)

models = pytest.importorskip("botorch.models")
inputs = pytest.importorskip("botorch.models.transforms.input")
outcomes = pytest.importorskip("botorch.models.transforms.outcome")

pytestmark = pytest.mark.filterwarnings("ignore::botorch.exceptions.warnings.BotorchWarning")

SCALE, OFFSET = np.array([200.0, 0.5, 7.0]), np.array([1000.0, -3.0, 0.0])
RAW = {"points": POINTS * SCALE + OFFSET, "baseline": BASELINE * SCALE + OFFSET}


def raw_data(outputs=1):
    X, Y = data(outputs=outputs)
    return X * torch.tensor(SCALE) + torch.tensor(OFFSET), 500 + 40 * Y * (
        1 + torch.arange(outputs)
    )


def single_task(outputs=1, cls=models.SingleTaskGP, **options):
    options.setdefault("input_transform", inputs.Normalize(3))
    return shaken(cls(*raw_data(outputs), **options))


def assert_explains_posterior(model, output=None, jitter=0.0, **options):
    def covariance(x):
        own = model.posterior(x).distribution
        if output is None:
            return own.covariance_matrix - jitter * torch.eye(len(x), dtype=torch.float64)
        block = slice(output * len(x), (output + 1) * len(x))
        return own.covariance_matrix[block, block]

    def mean(x):
        return model.posterior(x).mean[:, output or 0]

    return assert_explains(model, mean, covariance, output=output, **(RAW | options))


def assert_refused(model, message):
    with pytest.raises(gpattr.UnsupportedModelError, match=message):
        gpattr.explain(model, RAW["points"])


def test_default_single_task_gp():
    model = shaken(models.SingleTaskGP(*data(outputs=1)))
    assert_explains_posterior(model, points=POINTS, baseline=BASELINE)


TRANSFORMS = {
    "normalize": lambda: inputs.Normalize(3),
    "bounds": lambda: inputs.Normalize(3, bounds=torch.tensor([[900, -4, -1], [1300, -2, 9.0]])),
    "some columns": lambda: inputs.Normalize(3, indices=[2, 0]),
    "off centre": lambda: inputs.Normalize(3, center=0.0),
    "standardize": lambda: inputs.InputStandardize(3),
    "reversed": lambda: inputs.AffineInputTransform(
        3, torch.tensor(1 / SCALE), torch.tensor([1.0, 2, 3]).double(), reverse=True
    ),
    "chain": lambda: inputs.ChainedInputTransform(
        first=inputs.InputStandardize(3),
        keep=inputs.FilterFeatures(torch.tensor([2, 0])),
        last=inputs.Normalize(2),
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_input_transforms(name):
    assert_explains_posterior(single_task(input_transform=TRANSFORMS[name]()))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_train_and_eval_mode_give_the_same_answer_and_stay_as_they_were(dtype):
    model, results = single_task().to(dtype), []
    for prepare in (model.train, lambda: model.posterior(torch.tensor(RAW["points"]).to(dtype))):
        prepare()
        before = snapshot(model)
        results.append(gpattr.explain(model, RAW["points"]))
        assert snapshot(model) == before
    np.testing.assert_array_equal(results[0].mean, results[1].mean)
    np.testing.assert_array_equal(results[0].std, results[1].std)
    mean = gpattr.explain(model, RAW["points"], baseline="mean").baseline
    np.testing.assert_allclose(mean, raw_data()[0].mean(0), rtol=1e-6)


def test_rows_given_already_normalised_have_their_mean_in_raw_units():
    bounds = torch.tensor(np.stack([OFFSET, OFFSET + SCALE]))
    transform = inputs.Normalize(3, bounds=bounds, transform_on_train=False)
    model = models.SingleTaskGP(*data(outputs=1), input_transform=transform)
    baseline = gpattr.explain(model, RAW["points"], baseline="mean").baseline
    np.testing.assert_allclose(np.ravel(baseline), raw_data()[0].mean(0), rtol=1e-13)
    assert_explains_posterior(model)


def test_a_constant_column():
    X, Y = raw_data()
    X[:, 1] = -2.7
    assert_explains_posterior(models.SingleTaskGP(X, Y, input_transform=inputs.Normalize(3)))


def test_y_times_1000_gives_means_and_stds_times_1000():
    X, Y = data(outputs=1)
    small, large = (gpattr.explain(models.SingleTaskGP(X, c * Y), POINTS) for c in (1, 1000))
    assert_close(large.mean, 1000 * small.mean, 1e-10)
    assert_close(large.std, 1000 * small.std, 1e-10)


@pytest.mark.parametrize(("outputs", "known_noise"), [(1, True), (2, False), (2, True)])
def test_outputs_and_known_noise(outputs, known_noise):
    noise = torch.linspace(5, 80, 25 * outputs).double().reshape(25, outputs)
    model = single_task(outputs, train_Yvar=noise if known_noise else None)
    assert_explains_posterior(model, output=1 if outputs > 1 else None)


def test_model_list_with_a_transform_for_each_model():
    other = single_task(input_transform=inputs.InputStandardize(3), outcome_transform=None)
    model = models.ModelListGP(other, single_task())
    for output in range(2):
        assert_explains_posterior(model, output=output)


def test_after_conditioning_on_new_observations():
    model, new = single_task(), torch.tensor(RAW["points"][:2] + 0.05)
    model.posterior(new)
    assert_explains_posterior(model.condition_on_observations(new, raw_data()[1][:2]))


def test_training_data_replaced_in_eval_mode_counts():
    model, (X, y) = single_task().eval(), data(12)
    model.set_train_data(X, y, strict=False)
    assert_explains_posterior(model)
    expected = model.input_transform.untransform(X).mean(0)
    assert_close(gpattr.explain(model, RAW["points"], baseline="mean").baseline, expected, 1e-13)


def test_a_log_outcome_is_explained_in_log_units():
    chain = outcomes.ChainedOutcomeTransform(log=outcomes.Log(), scale=outcomes.Standardize(1))
    model, (X, Y) = single_task(outcome_transform=chain), raw_data()
    on_logs = shaken(models.SingleTaskGP(X, Y.log(), input_transform=inputs.Normalize(3)))
    before = snapshot(model)
    result = gpattr.explain(model, RAW["points"], baseline=RAW["baseline"])
    assert result.units == "log(y)" and snapshot(model) == before
    assert_close(result.mean, captum_means(lambda x: on_logs.posterior(x).mean[:, 0], **RAW), 1e-6)


def test_single_task_variational_gp():
    model = single_task(
        cls=models.SingleTaskVariationalGP, outcome_transform=outcomes.Standardize(1)
    )
    model.posterior(raw_data()[0])  # The first call initialises the variational distribution.
    shaken(model).train()
    jitter = 1e-6 * model.outcome_transform.stdvs.item() ** 2
    assert_explains_posterior(model, jitter=jitter)
    baseline = gpattr.explain(model, RAW["points"], baseline="mean").baseline
    np.testing.assert_allclose(np.ravel(baseline), raw_data()[0].mean(0), rtol=1e-13)


def saas(n_samples=4):
    pytest.importorskip("numpyro")
    model = pytest.importorskip("botorch.models.fully_bayesian").SaasFullyBayesianSingleTaskGP(
        *raw_data(), input_transform=inputs.Normalize(3), outcome_transform=outcomes.Standardize(1)
    )
    if n_samples:
        rng = np.random.default_rng(0)
        shapes = {"lengthscale": (1, 3), "outputscale": (), "mean": (), "noise": (1,)}
        model.load_mcmc_samples(
            {k: torch.tensor(rng.uniform(0.2, 1.5, (n_samples, *s))) for k, s in shapes.items()}
        )
    return model


def map_ensemble():
    if not hasattr(models, "EnsembleMapSaasSingleTaskGP"):
        pytest.skip("This BoTorch has no such model.")
    torch.manual_seed(0)
    return single_task(cls=models.EnsembleMapSaasSingleTaskGP, num_taus=3)


@pytest.mark.parametrize("build", [saas, lambda: saas(1), map_ensemble])
def test_hyperparameter_samples_are_a_mixture_and_the_fit_survives(build):
    model = build()
    before = snapshot(model)
    gpattr.explain(model, RAW["points"])
    assert snapshot(model) == before

    def covariance(x):
        own = model.posterior(x).distribution
        spread = own.mean - own.mean.mean(0)
        return own.covariance_matrix.mean(0) + spread.T @ spread / len(spread)

    def mean(x):
        return model.posterior(x).mixture_mean[:, 0]

    # Its Matérn kernel has short length scales.
    assert_explains(model, mean, covariance, n_nodes=80, **RAW)


def test_saas_without_samples_is_refused():
    assert_refused(saas(0), "fit_fully_bayesian_model_nuts")


def mixed(outputs=1, **options):
    X, Y = data(40, outputs=outputs)
    X[:, 1], X[:, 2] = (3 * X[:, 1]).floor(), 10 * (X[:, 2] > 0.3)
    return shaken(models.MixedSingleTaskGP(X, Y + X[:, 1:2] ** 2, cat_dims=[1, 2], **options))


@pytest.mark.parametrize(("column", "normalized"), [(1, None), (2, [0]), (2, [0, 1, 2])])
def test_a_change_of_category_alone_gets_the_whole_change(column, normalized):
    model = mixed(input_transform=normalized and inputs.Normalize(3, indices=normalized))
    ends = np.array([[0.3, 0, 0], [0.3, 0, 0]])
    ends[0, column] = {1: 2, 2: 10}[column]
    result = gpattr.explain(model, ends[:1], baseline=ends[1])
    own = model.posterior(torch.tensor(ends)).distribution
    change, only = torch.tensor([1.0, -1]).double(), np.eye(3)[[column]]
    assert_close(result.mean, only * (change @ own.mean).item(), 1e-8)
    assert_close(result.variance, only * (change @ own.covariance_matrix @ change).item(), 1e-7)


def test_within_a_category_a_mixed_model_agrees_with_captum():
    model, points, baseline = mixed(), np.array([[0.9, 2, 10]]), np.array([0.1, 2, 10])
    expected = captum_means(lambda x: model.posterior(x).mean[:, 0], points, baseline)
    assert_close(gpattr.explain(model, points, baseline=baseline).mean, expected, 1e-6)


def test_a_mixed_models_training_mean_is_a_point_that_it_can_predict():
    model, point = mixed(), np.array([[0.9, 2, 0]])
    X = model.train_inputs[0]
    baseline = torch.cat([X[:, :1].mean(0), X[:, 1:].mode(0).values])
    own = model.posterior(torch.cat([torch.tensor(point), baseline[None]])).mean.detach()
    assert_close(
        gpattr.explain(model, point, baseline="mean").mean.sum(axis=1), own[0] - own[1], 1e-8
    )


@pytest.mark.parametrize("build", [mixed, map_ensemble, lambda: single_task(2)])
def test_the_rebuilt_model_saves_and_pickles_without_torch_objects(build, tmp_path):
    model = build()
    points = model.train_inputs[0].reshape(-1, 3)[:4]
    explainer = gpattr.Explainer(model)
    assert b"torch" not in pickle.dumps(explainer)
    gpattr.save(model, tmp_path / "model")
    reloaded = gpattr.explain(gpattr.load(tmp_path / "model"), points)
    np.testing.assert_array_equal(reloaded.std, explainer(points).std)


def test_an_unseen_category_is_refused():
    with pytest.raises(ValueError, match=r"7.* in column 1.*knows only \[0, 1, 2\]"):
        gpattr.explain(mixed(), [[0.3, 7, 0]])


def test_what_a_variational_model_cannot_take_is_refused():
    categorical = pytest.importorskip("botorch.models.kernels.categorical").CategoricalKernel()
    for options, message in (
        ({"covar_module": categorical}, "exact GPs only"),
        ({"input_transform": inputs.FilterFeatures(torch.tensor([0, 2]))}, "FilterFeatures"),
    ):
        model = single_task(cls=models.SingleTaskVariationalGP, **options)
        model.posterior(raw_data()[0])
        assert_refused(model, message)


def test_other_outcome_transforms_are_refused_by_name():
    assert_refused(single_task(outcome_transform=outcomes.Bilog()), "Bilog")
    partial = outcomes.Log(outputs=[0])
    assert_refused(single_task(2, outcome_transform=partial), "Log is not supported as it is used")


def test_other_models_are_refused_by_name():
    X, Y = data(outputs=1)
    folds = models.SingleTaskGP(X[:24].reshape(2, 12, 3), Y[:24].reshape(2, 12, 1))
    assert_refused(folds, "batch of models")
    pairs = (values[:24].reshape(2, 12, -1) for values in data(outputs=3))
    assert_refused(models.SingleTaskGP(*pairs), r"shape \(2, 3\)")
    assert_refused(models.PairwiseGP(X, torch.tensor([[0, 1], [2, 3]])), "PairwiseGP")
    narrow = models.SingleTaskGP(X[:, :2], Y)
    assert_refused(models.ModelListGP(narrow, single_task()), "different numbers of columns")


def test_the_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples/botorch_model.py"), run_name="__main__")
    assert "x2" in capsys.readouterr().out
