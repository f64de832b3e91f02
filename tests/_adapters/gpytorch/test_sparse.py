"""SGPR and variational models."""

import numpy as np
import pytest

import gpattr
from tests._adapters.gpytorch.oracles import is_before
from tests.support.torch_models import (
    BASELINE,
    POINTS,
    Exact,
    assert_close,
    assert_explains,
    assert_explains_gp,
    captum_means,
    data,
    gpytorch,
    shaken,
    snapshot,
    torch,
)

K, V = gpytorch.kernels, gpytorch.variational


def sgpr(n=25, n_inducing=7, active_dims=None, outer=lambda kernel: kernel, dtype=torch.float64):
    X, y = data(n, dtype=dtype)
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    Z = X[:n_inducing, active_dims or slice(None)].clone()
    base = K.ScaleKernel(K.RBFKernel(ard_num_dims=Z.shape[1]))
    kernel = outer(K.InducingPointKernel(base, Z, likelihood, active_dims))
    return shaken(Exact(X, y, kernel, likelihood=likelihood).to(dtype)).eval()


@pytest.mark.parametrize("active_dims", [None, [2, 0]])
def test_sgpr_keeps_all_of_k_minus_q(active_dims):
    model = sgpr(active_dims=active_dims)

    def covariance(x):
        """The model's own, with its prior replaced by the full kernel."""
        if is_before(gpytorch, "1.15.2"):
            return model(x).covariance_matrix
        full = model.covar_module.base_kernel(x[:, active_dims or slice(None)])
        return model(x).covariance_matrix - model.covar_module(x).to_dense() + full.to_dense()

    assert_explains(model, lambda x: model(x).mean, covariance)
    _, std = gpattr.Explainer(model).model.predict(POINTS, return_std=True)
    assert_close(std, model(torch.tensor(POINTS)).stddev.detach(), 1e-9)


def test_sgpr_without_the_diagonal_correction_has_the_models_own_covariance():
    with gpytorch.settings.sgpr_diagonal_correction(False):
        assert_explains_gp(sgpr())


def test_sgpr_with_every_row_inducing_is_the_exact_gp():
    sparse = sgpr(n_inducing=25)
    sparse.covar_module.inducing_points.data = data()[0]
    full = Exact(*data(), sparse.covar_module.base_kernel, sparse.mean_module, sparse.likelihood)
    ours, expected = (gpattr.explain(model, POINTS, baseline="mean") for model in (sparse, full))
    assert_close(ours.mean, expected.mean, 1e-8)
    assert_close(ours.std, expected.std, 1e-8)


@pytest.mark.filterwarnings("ignore:A not p.d.")
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-6), (torch.float32, 1e-2)])
def test_sgpr_with_singular_inducing_points(dtype, tolerance):
    # In float32 the model's own solves, at this condition, are good to about 1e-3.
    model = sgpr(300, 200, active_dims=[0, 1], dtype=dtype)
    expected = captum_means(lambda x: model(x.to(dtype)).mean)
    assert_close(gpattr.explain(model, POINTS, baseline=BASELINE).mean, expected, tolerance)


def test_sgpr_on_more_rows_than_an_exact_gp_could_hold():
    model = sgpr(100_000)
    result = gpattr.explain(model, POINTS, baseline=BASELINE)
    assert_close(result.prediction, model(torch.tensor(POINTS)).mean.detach(), 1e-8)


class Variational(gpytorch.models.ApproximateGP):
    def __init__(
        self,
        strategy=V.VariationalStrategy,
        distribution=V.CholeskyVariationalDistribution,
        tasks=None,
        **options,
    ):
        shape = torch.Size([tasks] if tasks else [])
        Z = data(7)[0].expand(*shape, 7, 3)
        strategy = strategy(self, Z, distribution(7, batch_shape=shape), **options)
        super().__init__(
            V.IndependentMultitaskVariationalStrategy(strategy, tasks) if tasks else strategy
        )
        self.mean_module = gpytorch.means.LinearMean(3, shape)
        self.covar_module = K.ScaleKernel(K.RBFKernel(ard_num_dims=3, batch_shape=shape))

    forward = Exact.forward


def variational(*arguments, dtype=torch.float64, **options):
    torch.manual_seed(0)
    model = Variational(*arguments, **options).to(dtype)
    model(data(dtype=dtype)[0])  # The first call initialises the variational distribution.
    return shaken(model).eval()


def without_jitter(covariance, jitter):
    """Whitened models add white noise to their covariance, and that has no derivative."""
    return covariance - jitter * torch.eye(len(covariance), dtype=torch.float64)


@pytest.mark.parametrize(
    "distribution",
    [
        V.CholeskyVariationalDistribution,
        V.MeanFieldVariationalDistribution,
        V.TrilNaturalVariationalDistribution,
        V.DeltaVariationalDistribution,
    ],
)
def test_whitened(distribution):
    model = variational(V.VariationalStrategy, distribution)
    assert_explains(
        model, lambda x: model(x).mean, lambda x: without_jitter(model(x).covariance_matrix, 1e-6)
    )


@pytest.mark.parametrize("options", [{}, {"jitter_val": 1e-2}])
def test_unwhitened(options):
    assert_explains_gp(variational(V.UnwhitenedVariationalStrategy, **options))


def test_independent_variational_outputs():
    model = variational(tasks=2)
    result = assert_explains(
        model,
        lambda x: model(x).mean[:, 1],
        lambda x: without_jitter(model(x).covariance_matrix[1::2, 1::2], 1e-6),
        output=1,
    )
    assert result.units == "latent function"


def test_float32_keeps_its_larger_jitter():
    model = variational(dtype=torch.float32)
    expected = captum_means(lambda x: model(x.float()).mean)
    assert_close(gpattr.explain(model, POINTS, baseline=BASELINE).mean, expected, 1e-5)


@pytest.mark.parametrize("build", [sgpr, variational])
def test_caches_are_neither_used_nor_changed(build):
    model, fresh = build(), build()
    model(torch.tensor(POINTS)).variance.sum()
    for each in (model, fresh):
        kernel = next(m for m in each.modules() if isinstance(m, K.RBFKernel))
        kernel.lengthscale = 0.3
    before = snapshot(model)
    with pytest.warns(UserWarning, match="predicts from caches"):
        result = gpattr.explain(model, POINTS, baseline=BASELINE)
    assert snapshot(model) == before
    assert_close(result.mean, captum_means(lambda x: fresh(x).mean), 1e-6)


def test_without_training_rows_the_inducing_points_stand_in():
    model = variational()
    points, result = (
        model.variational_strategy.inducing_points.detach(),
        gpattr.explain(model, POINTS),
    )
    assert_close(gpattr.explain(model, POINTS, baseline="mean").baseline, points.mean(0), 1e-14)
    assert result.measured_from.endswith("for the inducing points")
    assert all(row in points.tolist() for row in result.baseline.tolist())


def test_an_untrained_variational_model_is_refused():
    with pytest.raises(gpattr.UnsupportedModelError, match="not been trained"):
        gpattr.explain(Variational(), POINTS, baseline=BASELINE)


def test_other_strategies_are_refused_by_name():
    with pytest.raises(gpattr.UnsupportedModelError, match="CiqVariationalStrategy"):
        gpattr.explain(Variational(V.CiqVariationalStrategy), POINTS, baseline=BASELINE)


@pytest.mark.filterwarnings("ignore")  # GPyTorch warns at length while it makes one.
def test_a_variational_fantasy_is_refused():
    model = variational()
    model.likelihood = gpytorch.likelihoods.GaussianLikelihood().double()
    with pytest.raises(gpattr.UnsupportedModelError, match="fantasy model"):
        gpattr.explain(model.get_fantasy_model(*data(3)), POINTS)


def test_inducing_points_inside_a_sum_are_refused():
    with pytest.raises(gpattr.UnsupportedModelError, match="InducingPointKernel"):
        gpattr.explain(sgpr(outer=lambda kernel: kernel + K.RBFKernel()), np.zeros((1, 3)))
