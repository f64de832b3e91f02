"""Correlated outputs, against the model's own posterior for each task."""

from inspect import signature

import numpy as np
import pytest

import gpattr
from gpattr._adapters import to_posterior
from tests._adapters.gpytorch.oracles import assert_agrees, assert_survives_saving, is_before
from tests.support.torch_models import (
    BASELINE,
    POINTS,
    Exact,
    assert_close,
    assert_explains,
    data,
    gpytorch,
    shaken,
    snapshot,
    torch,
)

botorch = pytest.importorskip("botorch")
models = pytest.importorskip("botorch.models")
inputs = pytest.importorskip("botorch.models.transforms.input")
outcomes = pytest.importorskip("botorch.models.transforms.outcome")
analytic = pytest.importorskip("botorch.acquisition.analytic")
objective = pytest.importorskip("botorch.acquisition.objective")

pytestmark = pytest.mark.filterwarnings("ignore::botorch.exceptions.warnings.BotorchWarning")

K, M, likelihoods = gpytorch.kernels, gpytorch.means, gpytorch.likelihoods


@pytest.fixture(autouse=True)
def seeded():
    """An IndexKernel starts from random values."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def with_task(x, task, column):
    return torch.cat([x[:, :column], task + torch.zeros_like(x[:, :1]), x[:, column:]], dim=1)


def indexed_data(column=3, labels=(0, 1, 2)):
    """Each row holds one of three tasks, which differ in level and size."""
    X, Y = data(30, outputs=3)
    index = (torch.arange(30) % 3)[:, None]
    return with_task(X, torch.tensor(labels)[index], column), Y.gather(1, index) * (
        1 + index
    ) + index


def multi_task(column=3, labels=(0, 1, 2), **options):
    return shaken(models.MultiTaskGP(*indexed_data(column, labels), column, **options))


def task_of(model, label, column=3):
    def own(x):
        found = model.posterior(with_task(x, label, column)).distribution
        return found.mean, found.covariance_matrix

    return own


def assert_refused(model, message):
    with pytest.raises(gpattr.UnsupportedModelError, match=message):
        gpattr.explain(model, POINTS)


def test_each_task_of_a_multi_task_gp_is_an_output(tmp_path):
    model = multi_task()
    before = snapshot(model)
    result = gpattr.explain(model, POINTS, baseline="mean")
    assert snapshot(model) == before
    assert result.output_names == ["task 0", "task 1", "task 2"]
    assert_close(np.ravel(result.baseline), data(30)[0].mean(dim=0), 1e-12)
    assert_close(result.prediction, model.posterior(torch.tensor(POINTS)).mean.detach(), 1e-9)
    own = task_of(model, 1)
    assert_explains(model, lambda x: own(x)[0], lambda x: own(x)[1], output=1)
    assert_survives_saving(model, POINTS, tmp_path / "model.gpattr")


def stratified(column):
    # The arguments' order, and the name of the second, differ between releases.
    if "task_values" in signature(outcomes.StratifiedStandardize).parameters:
        return outcomes.StratifiedStandardize(
            task_values=torch.arange(3), stratification_idx=column
        )
    return outcomes.StratifiedStandardize(column, torch.arange(3))


def skip_without_a_mean_for_each_task():
    if not hasattr(multi_task().mean_module, "base_means"):
        pytest.skip("This BoTorch's MultiTaskGP takes no MultitaskMean.")


NOISE = torch.linspace(0.01, 0.2, 30, dtype=torch.float64)[:, None]
OPTIONS = {
    "task first": lambda: {"column": 0, "rank": 1},
    "labels": lambda: {"labels": (7, 2, 4), "output_tasks": [7, 2], "train_Yvar": NOISE},
    "shared noise": lambda: {"likelihood": likelihoods.GaussianLikelihood()},
    "a task without rows": lambda: {"all_tasks": [0, 1, 2, 3]},
    "mean of the task": lambda: {"column": 1, "mean_module": M.LinearMean(4)},
    "linear means": lambda: {"column": 1, "mean_module": M.MultitaskMean(M.LinearMean(3), 3)},
    "stratified": lambda: {
        "column": 1,
        "outcome_transform": stratified(1),
    },
    "warped": lambda: {
        "column": 1,
        "input_transform": inputs.ChainedInputTransform(
            first=inputs.Normalize(4, indices=[0, 2, 3]), second=inputs.Warp(4, [3])
        ),
    },
}


@pytest.mark.parametrize("name", OPTIONS)
def test_options_of_a_multi_task_gp(name):
    if name == "linear means":
        skip_without_a_mean_for_each_task()
    model = multi_task(**OPTIONS[name]())
    own = task_of(model, model._output_tasks[-1], model._task_feature)
    result = assert_agrees(model, own, POINTS, BASELINE, model.num_outputs - 1)
    assert result.output_names == [f"task {model._output_tasks[-1]}"]


def test_a_sum_of_kernels_times_the_tasks():
    """GPyTorch adds jitter to such a product, so the posterior is worked out from its factors."""
    skip_without_a_mean_for_each_task()
    kernel = K.ScaleKernel(K.RBFKernel() + K.LinearKernel())
    model = multi_task(covar_module=kernel, train_Yvar=NOISE, outcome_transform=None)
    X, Y = indexed_data()
    levels = torch.stack([mean.constant for mean in model.mean_module.base_means])

    def gram(a, b):
        first, second = (part(a, b).to_dense() for part in model.covar_module.kernels)
        return first * second

    def own(x):
        x = with_task(x, 1, 3)
        gain = torch.linalg.solve(gram(X, X) + NOISE[:, 0].diag(), gram(X, x)).T
        return levels[1] + gain @ (Y[:, 0] - levels[X[:, 3].long()]), gram(x, x) - gain @ gram(X, x)

    assert_agrees(model, own, POINTS, BASELINE, 1)


def test_a_category_beside_the_task():
    X, Y = indexed_data(0)
    X[:, 2] = (2 * X[:, 2]).round()
    categorical = models.kernels.CategoricalKernel(active_dims=[2])
    kernel = K.RBFKernel(active_dims=[1, 3]) * categorical
    model = shaken(models.MultiTaskGP(X, Y, 0, covar_module=kernel))
    rows = X[:, 1:].numpy() * [0.9, 1, 0.9]
    assert_agrees(model, task_of(model, 2, 0), rows[:4], rows[7], 2, slopes=False)


class Joint(Exact):
    def forward(self, x):
        return gpytorch.distributions.MultitaskMultivariateNormal(
            self.mean_module(x), self.covar_module(x)
        )


def joint(kernel=None, cls=Joint, **noise):
    kernel = kernel or K.MultitaskKernel(K.RBFKernel(ard_num_dims=3), 3, rank=2)
    mean = M.MultitaskMean([M.LinearMean(3), M.ConstantMean(), M.LinearMean(3)], 3)
    likelihood = likelihoods.MultitaskGaussianLikelihood(3, **noise)
    return shaken(cls(*data(outputs=3), kernel, mean, likelihood).double()).eval()


def block_of(model, task):
    def own(x):
        found = model(x)
        return found.mean[:, task], found.covariance_matrix[task::3, task::3]

    return own


@pytest.mark.parametrize(
    "noise", [{}, {"rank": 2}, {"has_task_noise": False}, {"rank": 3, "has_global_noise": False}]
)
def test_a_multitask_kernel_with_any_noise(noise):
    model = joint(**noise)
    assert_agrees(model, block_of(model, 2), POINTS, BASELINE, 2)


def test_a_multitask_kernel_keeps_one_centre_for_each_row(tmp_path):
    model = joint(K.ScaleKernel(K.MultitaskKernel(K.RQKernel(), 3, active_dims=[2, 0])))
    own = block_of(model, 0)
    assert_explains(model, lambda x: own(x)[0], lambda x: own(x)[1], output=0)
    assert gpattr.Explainer(model).rank == 25
    assert_survives_saving(model, POINTS, tmp_path / "model.gpattr")


def kronecker(**options):
    X, Y = data(outputs=3)
    options |= {
        # Earlier releases apply it twice, and are refused.
        "input_transform": None if is_before(botorch, "0.17") else inputs.Normalize(3),
        "outcome_transform": outcomes.Standardize(3),
    }
    return shaken(models.KroneckerMultiTaskGP(X, Y * torch.tensor([1, 10, 100]), **options)).eval()


@pytest.mark.parametrize("rank", [0, 2])
def test_a_kronecker_multi_task_gp(rank):
    model = kronecker(likelihood_rank=rank)
    scale = model.outcome_transform.stdvs[0, 1]

    def own(x):
        covariance = block_of(model, 1)(model.transform_inputs(x))[1]
        return model.posterior(x).mean[:, 1], scale**2 * covariance

    assert_agrees(model, own, POINTS, BASELINE, 1)


class TwoTensors(Exact):
    """As in GPyTorch's tutorial on Hadamard multi-task regression."""

    def __init__(self):
        X, Y = indexed_data()
        super().__init__((X[:, :3], X[:, 3:].long()), Y[:, 0])
        self.task_covar_module = K.IndexKernel(3, rank=1)

    def forward(self, x, i):
        covariance = self.covar_module(x).mul(self.task_covar_module(i))
        return gpytorch.distributions.MultivariateNormal(self.mean_module(x), covariance)


def test_an_index_kernel_on_a_second_tensor():
    model = shaken(TwoTensors().double()).eval()

    def own(x):
        found = model(x, torch.full((len(x), 1), 2))
        return found.mean, found.covariance_matrix

    assert_agrees(model, own, POINTS, BASELINE, 2)


def one_tensor(kernel):
    X, Y = indexed_data(1)
    return shaken(Exact(X, Y[:, 0], kernel).double()).eval()


def test_an_index_kernel_on_a_column():
    data_kernel = K.MaternKernel(active_dims=[0, 2, 3], ard_num_dims=3)
    model = one_tensor(K.ScaleKernel(K.IndexKernel(3, active_dims=[1]) * data_kernel))

    def own(x):
        found = model(with_task(x, 1, 1))
        return found.mean, found.covariance_matrix

    assert_agrees(model, own, POINTS, BASELINE, 1)


def test_float32_models():
    for model in (TwoTensors(), joint()):
        expected = gpattr.explain(shaken(model).double(), POINTS)
        model.train_inputs = tuple(
            x.float() if x.is_floating_point() else x for x in model.train_inputs
        )
        model.train_targets = model.train_targets.float()
        # Rounding the data and the parameters to 6e-8 is magnified by a condition number of 100.
        assert_close(gpattr.explain(model.float(), POINTS).mean, expected.mean, 1e-5)


def test_each_task_has_its_own_noise_for_new_observations():
    model = multi_task(train_Yvar=NOISE)
    x = torch.tensor(POINTS)
    own = model.posterior(x, observation_noise=True).variance.detach()
    posterior = to_posterior(model)
    found = [
        c.variance(POINTS) + c.scale**2 * c.observation.noise.variance for c in posterior.components
    ]
    assert_close(np.transpose(found), own, 1e-9)


def test_conditioning_on_new_rows():
    x, model = torch.tensor(POINTS), multi_task(likelihood=likelihoods.GaussianLikelihood())
    model.posterior(x)
    new = with_task(x + 0.1, 1, 3), x[:, :1]
    conditioned = model.condition_on_observations(*new)
    assert_agrees(conditioned, task_of(conditioned, 0), POINTS, BASELINE, 0)
    with pytest.warns(UserWarning, match="caches that disagree"):
        gpattr.explain(model.condition_on_observations(*new, noise=50 + x[:, :1]), POINTS)


def test_acquisition_functions_of_one_task_or_of_means():
    def weighted(*weights):
        return objective.ScalarizedPosteriorTransform(torch.tensor(weights).double())

    model, single = multi_task().eval(), multi_task(output_tasks=[1]).eval()
    for function in (
        analytic.LogExpectedImprovement(single, best_f=4.0),
        analytic.UpperConfidenceBound(model, 2.0, posterior_transform=weighted(0, 0, 2)),
        analytic.PosteriorMean(model, posterior_transform=weighted(1, -1, 2)),
    ):
        result = gpattr.explain(function.model, POINTS, quantity=function)
        assert_close(result.prediction, function(torch.tensor(POINTS)[:, None]).detach(), 1e-7)
    for source, message in ((model, "MultiTaskGP's tasks"), (kronecker(), "KroneckerMultiTaskGP")):
        function = analytic.UpperConfidenceBound(source, 2.0, posterior_transform=weighted(1, 1, 0))
        with pytest.raises(gpattr.UnsupportedModelError, match=message):
            gpattr.explain(source, POINTS, quantity=function)


def test_refusals_name_the_model():
    class Clamped(Joint):
        def forward(self, x):
            return super().forward(x.clamp(-20, 20))

    index, rbf = K.IndexKernel(3, active_dims=[1]), K.RBFKernel(active_dims=[0, 2, 3])
    assert_refused(joint(cls=Clamped), r"Clamped.forward\(\) does more")
    assert_refused(joint(K.LCMKernel([K.RBFKernel(), K.RQKernel()], 3)), "Joint.*LCMKernel")
    assert_refused(one_tensor(index + rbf), "Exact.*AdditiveKernel")
    assert_refused(one_tensor(index * K.RBFKernel()), "Exact's kernel of the data also reads")
    assert_refused(one_tensor(index), "Exact's kernel must be one IndexKernel times")
    assert_refused(multi_task(covar_module=K.CosineKernel()), "MultiTaskGP.*CosineKernel")
    by_x = stratified(0)
    assert_refused(multi_task(outcome_transform=by_x), "MultiTaskGP.*StratifiedStandardize")
    X, Y = (values[:24].reshape(2, 12, 3) for values in data(outputs=3))
    assert_refused(models.KroneckerMultiTaskGP(X, Y), "KroneckerMultiTaskGP is a batch")
