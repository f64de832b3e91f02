"""What is refused, and that explaining leaves the model and the library as they were."""

import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpattr
from tests.support import ROOT
from tests.support.torch_models import (
    BASELINE,
    POINTS,
    Exact,
    assert_close,
    captum_means,
    data,
    exact,
    gpytorch,
    snapshot,
    torch,
)

K, settings, likelihoods = gpytorch.kernels, gpytorch.settings, gpytorch.likelihoods
Normal = gpytorch.distributions.MultivariateNormal
Multitask = gpytorch.distributions.MultitaskMultivariateNormal


def assert_refused(model, message):
    with pytest.raises(gpattr.UnsupportedModelError, match=message):
        gpattr.explain(model, POINTS)


SECRETS = {
    "scales x": lambda gp, x: Exact.forward(gp, 3 * x),
    "scales x a little": lambda gp, x: Exact.forward(gp, 1.0001 * x),
    "clamps far from the data": lambda gp, x: Exact.forward(gp, x.clamp(-10, 10)),
    "folds negative values": lambda gp, x: Exact.forward(gp, x.abs()),
    "drops a column": lambda gp, x: Exact.forward(gp, x[..., :2]),
    "adds to the mean": lambda gp, x: Normal(gp.mean_module(x) + x[:, 0], gp.covar_module(x)),
    "scales the kernel": lambda gp, x: Normal(gp.mean_module(x), gp.covar_module(x) * 2),
}


@pytest.mark.parametrize("name", SECRETS)
def test_a_forward_with_a_secret_is_refused(name):
    secretive = type("Secretive", (Exact,), {"forward": SECRETS[name]})
    assert_refused(exact(K.RBFKernel(), cls=secretive), r"Secretive\.forward\(\) does more")


def test_a_deep_kernel_is_refused():
    class Deep(Exact):
        def forward(self, x):
            return super().forward(self.network(x))

    model = Deep(*data(), K.RBFKernel(ard_num_dims=2))
    model.network = torch.nn.Linear(3, 2)
    assert_refused(model, r"Deep\.forward\(\) does more")


@pytest.mark.parametrize("moment", ["mean", "covariance"])
def test_a_prediction_that_differs_from_the_parts_is_refused(moment):
    class Adjusted(Exact):
        def __call__(self, x):
            own = super().__call__(x)
            factors = (1.001, 1) if moment == "mean" else (1, 1.001)
            return Normal(factors[0] * own.mean, factors[1] * own.covariance_matrix)

    assert_refused(exact(cls=Adjusted), f"its {moment} is off")


def test_a_model_that_cannot_predict_is_refused_with_its_own_error():
    class Broken(Exact):
        def __call__(self, x):
            raise KeyError("no such table")

    assert_refused(exact(cls=Broken), "Broken's own prediction failed.*KeyError: 'no such table'")


class RBFKernel(K.RBFKernel):
    """A subclass under its parent's name."""


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda: K.ScaleKernel(K.CosineKernel()) + K.RBFKernel(), "CosineKernel"),
        (lambda: K.SpectralMixtureKernel(2, ard_num_dims=3), "SpectralMixtureKernel"),
        (lambda: K.GridInterpolationKernel(K.RBFKernel(), 8, 3), "GridInterpolationKernel"),
        (RBFKernel, "RBFKernel is not supported"),
        (lambda: K.RBFKernel(active_dims=[0, 0]), "RBFKernel.*twice"),
    ],
)
def test_other_kernels_are_refused_by_name(kernel, message):
    assert_refused(exact(kernel()), message)


class Joint(Exact):
    def forward(self, x):
        return Multitask(self.mean_module(x), self.covar_module(x))


def test_derivative_observations_are_refused():
    def joint(kernel, mean, tasks):
        likelihood = likelihoods.MultitaskGaussianLikelihood(tasks)
        return Joint(*data(outputs=tasks), kernel, mean, likelihood)

    assert_refused(joint(K.RBFKernelGrad(), gpytorch.means.ConstantMeanGrad(), 4), "RBFKernelGrad")


def test_correlated_noise_is_refused():
    class Tasks(Exact):
        def forward(self, x):
            return Multitask.from_batch_mvn(super().forward(x))

    shape = torch.Size([2])
    kernel, mean = K.RBFKernel(batch_shape=shape), gpytorch.means.ZeroMean(shape)
    likelihood = likelihoods.MultitaskGaussianLikelihood(2, rank=1)
    assert_refused(Tasks(*data(outputs=2), kernel, mean, likelihood), "rank 1")


def test_another_mean_is_refused_by_name():
    class Bowl(gpytorch.means.Mean):
        def forward(self, x):
            return (x**2).sum(-1)

    assert_refused(exact(mean=Bowl()), "mean Bowl")


def test_models_without_usable_data_are_refused():
    X, y = data()
    assert_refused(Exact(None, None), "no training data")
    assert_refused(Exact((X, X), y), "takes 2 tensors")
    assert_refused(Exact(X, y / 0), "train_targets hold NaN")
    assert_refused(Exact(X / 0, y), "train_inputs hold NaN")
    assert_refused(K.RBFKernel(), "RBFKernel is not supported. Pass an ExactGP")


def test_a_model_whose_predictions_are_rounding_noise_is_refused():
    X, y = data(100)
    assert_refused(Exact(2000 + 10 * X, y, K.PolynomialKernel(2)).double(), "ill-conditioned")


def test_a_batch_with_two_axes_is_refused():
    kernel = K.RBFKernel(batch_shape=torch.Size([3, 1]))
    assert_refused(exact(kernel, gpytorch.means.ConstantMean(batch_shape=(2,))), r"shape \(3, 2\)")


def test_a_diverged_fit_is_refused():
    model = exact()
    model.covar_module.raw_lengthscale.data[0, 1] = torch.nan
    assert_refused(model, "raw_lengthscale is NaN")


def global_state():
    classes = inspect.getmembers(settings, inspect.isclass)
    names = ("_state", "_default", "_global_value", "_num_probe_vectors")
    values = {(label, name): getattr(cls, name, None) for label, cls in classes for name in names}
    fast = settings.fast_computations
    flags = [flag._state for flag in (fast.solves, fast.log_prob, fast.covar_root_decomposition)]
    return values, flags, torch.get_rng_state().tolist(), torch.is_grad_enabled()


@pytest.mark.parametrize("mode", ["train", "eval", "predicted"])
def test_model_and_settings_are_untouched(mode):
    model = Exact(*data(dtype=torch.float32)).train(mode == "train")
    if mode == "predicted":
        model(torch.tensor(POINTS).float())
    before = snapshot(model), global_state()
    gpattr.explain(model, POINTS)
    assert (snapshot(model), global_state()) == before


def test_settings_survive_a_refusal_and_several_threads():
    before = global_state()
    assert_refused(exact(K.CosineKernel()), "Cosine")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(gpattr.Explainer, [exact()] * 8))
    assert global_state() == before


def test_the_callers_approximate_settings_do_not_matter():
    model = exact()
    with (
        settings.fast_computations(True, True, True),
        settings.max_cholesky_size(0),
        settings.max_root_decomposition_size(3),
        settings.fast_pred_var(),
        settings.skip_posterior_variances(),
    ):
        model(torch.tensor(POINTS))  # Leaves the result of an iterative solve in the cache.
        result = gpattr.explain(model, POINTS, baseline=BASELINE)
        assert settings.fast_pred_var.on() and settings.fast_computations.solves.on()
    fresh = exact()
    assert_close(result.mean, captum_means(lambda x: fresh(x).mean), 1e-6)


def test_a_hyperparameter_set_in_eval_mode_counts():
    model, fresh = exact(), exact()
    model(torch.tensor(POINTS))
    model.covar_module.lengthscale = fresh.covar_module.lengthscale = 0.3
    with pytest.warns(UserWarning, match="predicts from caches"):
        result = gpattr.explain(model, POINTS, baseline=BASELINE)
    assert_close(result.mean, captum_means(lambda x: fresh(x).mean), 1e-6)


def test_an_explainer_does_not_follow_later_changes_to_the_model():
    model = exact()
    explainer = gpattr.Explainer(model)
    before = explainer(POINTS).mean
    for tensor in (*model.parameters(), *model.train_inputs):
        tensor.data += 1
    assert (explainer(POINTS).mean == before).all()


def test_the_example_runs_without_importing_botorch():
    """Importing BoTorch would change GPyTorch's settings for the whole process."""
    script = (
        "import runpy, sys; runpy.run_path('examples/gpytorch_model.py', run_name='__main__');"
        "assert 'botorch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "temperature" in done.stdout
