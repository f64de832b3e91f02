"""Exact GPyTorch models, against Captum and differences of their own posterior."""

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
    torch,
)

K, likelihoods, means = gpytorch.kernels, gpytorch.likelihoods, gpytorch.means
Normal = gpytorch.distributions.MultivariateNormal
Multitask = gpytorch.distributions.MultitaskMultivariateNormal

pytestmark = pytest.mark.filterwarnings("ignore:A not p.d.")

KERNELS = {
    "scaled ard rbf": lambda: K.ScaleKernel(K.RBFKernel(ard_num_dims=3)),
    "matern 5/2": lambda: K.ScaleKernel(K.MaternKernel(ard_num_dims=3)),
    "matern 3/2": lambda: K.MaternKernel(1.5),
    "rq": lambda: K.RQKernel(ard_num_dims=3),
    "ard linear": lambda: K.LinearKernel(ard_num_dims=3),
    "polynomial": lambda: K.ScaleKernel(K.PolynomialKernel(3)),
    "ard periodic": lambda: K.ScaleKernel(K.PeriodicKernel(ard_num_dims=3)),
    "sum": lambda: K.ScaleKernel(K.RBFKernel() + K.LinearKernel()) + K.ConstantKernel(),
    "product": lambda: K.RQKernel() * K.PeriodicKernel(active_dims=[1]) * K.PolynomialKernel(1),
    "dims keep their order": lambda: K.RBFKernel(ard_num_dims=2, active_dims=[2, 0]),
    "scale copies dims": lambda: K.ScaleKernel(K.RBFKernel(ard_num_dims=2, active_dims=[2, 0])),
    "dims within dims": lambda: K.ScaleKernel(
        K.RBFKernel(active_dims=[0]) + K.RQKernel(active_dims=[1]), active_dims=[2, 1]
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernels(name):
    options = {"n_nodes": 80, "rough": True} if name == "matern 3/2" else {}
    assert_explains_gp(exact(KERNELS[name]()), **options)


def test_a_column_outside_active_dims_gets_exactly_zero():
    result = gpattr.explain(exact(KERNELS["scale copies dims"]()), POINTS)
    assert not result.mean[:, 1].any() and not result.std[:, 1].any()


def test_matern_one_half_gives_means_and_says_why_there_is_no_variance():
    model = exact(K.MaternKernel(0.5))
    result = gpattr.explain(model, POINTS, baseline=BASELINE)
    assert_close(result.mean, captum_means(lambda x: model(x).mean), 1e-6)
    with pytest.raises(gpattr.UnsupportedModelError, match=r"nu=0\.5"):
        _ = result.std


@pytest.mark.parametrize(
    "mean", [means.ZeroMean, lambda: means.LinearMean(3), lambda: means.LinearMean(3, bias=False)]
)
def test_means(mean):
    torch.manual_seed(0)
    assert_explains_gp(exact(mean=mean()))


@pytest.mark.parametrize("learned", [False, True])
def test_fixed_noise(learned):
    noise = torch.linspace(0.01, 0.3, 25, dtype=torch.float64)
    likelihood = likelihoods.FixedNoiseGaussianLikelihood(noise, learn_additional_noise=learned)
    assert_explains_gp(exact(likelihood=likelihood))


def test_a_gram_matrix_that_needs_jitter_gets_gpytorchs():
    X, y = data(12)
    likelihood = likelihoods.FixedNoiseGaussianLikelihood(torch.ones(24))
    model = Exact(X.repeat(2, 1), y.repeat(2), likelihood=likelihood).double().eval()
    model.likelihood.noise = torch.zeros(24, dtype=torch.float64)
    with pytest.warns(gpytorch.utils.warnings.NumericalWarning, match="jitter"):
        expected = captum_means(lambda x: model(x).mean)
    assert_close(gpattr.explain(model, POINTS, baseline=BASELINE).mean, expected, 1e-5)


def test_float32_model_agrees_with_itself_to_float32_rounding():
    model = shaken(Exact(*data(dtype=torch.float32), KERNELS["matern 5/2"]())).eval()
    result = gpattr.explain(model, POINTS, baseline=BASELINE)
    assert result.mean.dtype == np.float64
    assert_close(result.mean, captum_means(lambda x: model(x.float()).mean), 1e-4)
    assert_explains_gp(model.train().double().eval())


def test_a_forward_may_cast_to_float32_and_write_its_own_zero_mean():
    class Casting(Exact):
        def forward(self, x):
            return Normal(torch.zeros(len(x)), self.covar_module(x.float()))

    model = Casting(*data(dtype=torch.float32)).eval()
    del model.mean_module
    expected = captum_means(lambda x: model(x.float()).mean)
    assert_close(gpattr.explain(model, POINTS, baseline=BASELINE).mean, expected, 1e-4)


def test_a_product_of_sums_is_accepted_despite_gpytorchs_jitter_in_each_factor():
    model = exact((K.RBFKernel() + K.LinearKernel()) * (K.RQKernel() + K.LinearKernel()))
    model.likelihood.noise = 2e-4
    expected = captum_means(lambda x: model(x).mean)
    assert_close(gpattr.explain(model, POINTS, baseline=BASELINE).mean, expected, 1e-4)


def test_the_training_mean_is_kept():
    result = gpattr.explain(exact(), POINTS, baseline="mean")
    np.testing.assert_allclose(np.ravel(result.baseline), data()[0].mean(0), rtol=1e-14)
    assert result.units == "y"


@pytest.mark.parametrize("gradients", [False, True])
def test_points_and_baseline_may_be_tensors(gradients):
    x, b = (torch.tensor(values, requires_grad=gradients) for values in (POINTS, BASELINE))
    expected = gpattr.explain(exact(), POINTS, baseline=BASELINE).mean
    np.testing.assert_array_equal(gpattr.explain(exact(), x, baseline=b).mean, expected)


def test_no_rows():
    assert gpattr.explain(exact(), torch.empty(0, 3)).std.shape == (0, 3)


def test_one_input_given_as_a_vector():
    X, y = data()
    model = Exact(X[:, 0], y, K.RBFKernel()).double().eval()
    assert_explains_gp(model, points=POINTS[:, :1], baseline=BASELINE[:1])


class OwnNames(gpytorch.models.ExactGP):
    def __init__(self):
        super().__init__(*data(), likelihoods.GaussianLikelihood())
        self.trend = means.ConstantMean()
        self.unused, self.slow, self.fast = K.CosineKernel(), K.RBFKernel(), K.RQKernel()

    def forward(self, x):
        return Normal(self.trend(x), self.slow(x) + self.fast(x))


def test_modules_are_found_under_any_name_and_may_be_added_in_forward():
    assert_explains_gp(shaken(OwnNames().double()).eval())


def batch_of(n):
    shape = torch.Size([n])
    kernel = K.ScaleKernel(K.RQKernel(ard_num_dims=3, batch_shape=shape), batch_shape=shape)
    return kernel + K.PolynomialKernel(2, batch_shape=shape), means.LinearMean(3, shape)


class Tasks(Exact):
    def forward(self, x):
        return Multitask.from_batch_mvn(super().forward(x))


def test_independent_outputs_in_a_multitask_normal():
    likelihood = likelihoods.MultitaskGaussianLikelihood(2)
    model = shaken(Tasks(*data(outputs=2), *batch_of(2), likelihood).double()).eval()
    assert_explains(
        model,
        lambda x: model(x).mean[:, 1],
        lambda x: model(x).covariance_matrix[1::2, 1::2],
        output=1,
    )


def test_a_batch_with_different_targets_is_independent_outputs():
    X, Y = data(outputs=2)
    likelihood = likelihoods.GaussianLikelihood(batch_shape=torch.Size([2]))
    model = shaken(Exact(torch.stack([X, 1 - X]), Y.T, *batch_of(2), likelihood).double()).eval()
    assert gpattr.explain(model, POINTS).mean.shape == (3, 3, 2)
    assert_explains(
        model, lambda x: model(x).mean[1], lambda x: model(x).covariance_matrix[1], output=1
    )


def test_a_batch_on_the_same_data_is_a_mixture():
    model = exact(*batch_of(4))
    assert_explains(
        model,
        lambda x: model(x).mean.mean(0),
        lambda x: model(x).covariance_matrix.mean(0) + model(x).mean.T.cov(correction=0),
    )


@pytest.mark.parametrize("shared", ["kernel", "kernel and inputs", "mean"])
def test_a_batch_may_share_its_kernel_or_its_mean(shared):
    torch.manual_seed(0)
    (X, Y), (kernel, mean) = data(outputs=2), batch_of(2)
    kernel, mean = (kernel, None) if shared == "mean" else (None, mean)
    X = torch.stack([X, 1 - X]) if shared == "kernel" else X
    model = shaken(Exact(X, Y.T, kernel, mean).double()).eval()
    assert_explains(
        model,
        lambda x: model(x.expand(2, -1, -1)).mean[1],
        lambda x: model(x.expand(2, -1, -1)).covariance_matrix[1],
        output=1,
    )


def test_independent_model_list():
    first, second = exact(), exact(K.RQKernel())
    models = gpytorch.models.IndependentModelList(first, second)
    assert_explains(
        models, lambda x: second(x).mean, lambda x: second(x).covariance_matrix, output=1
    )


def test_dirichlet_classifier_is_labelled_latent():
    X, y = data()
    likelihood = likelihoods.DirichletClassificationLikelihood(
        (y > y.median()).long(), learn_additional_noise=True, dtype=torch.float64
    )
    model = Exact(X, likelihood.transformed_targets, *batch_of(2), likelihood).double().eval()
    result = assert_explains(
        model, lambda x: model(x).mean[0], lambda x: model(x).covariance_matrix[0], output=0
    )
    assert result.units == "latent function"
