from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import (
    RBF,
    ConstantKernel,
    DotProduct,
    ExpSineSquared,
    Matern,
    PairwiseKernel,
    RationalQuadratic,
    WhiteKernel,
)
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ARDRegression, BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

import gpattr
from tests.support.sklearn_models import (
    assert_matches,
    gp,
    latent_posterior,
    numbers,
    numeric_stencil,
)

X, y = numbers()
POINT, BASELINE = np.array([1.1, -0.7, 0.9]), np.array([-0.4, 0.3, -0.2])
POINTS, WEIGHTS = numeric_stencil(POINT, BASELINE)


def explained(model, uncertainty="covariance"):
    return gpattr.explain(model, POINT[None], BASELINE, uncertainty=uncertainty)


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
@pytest.mark.parametrize(
    "kernel",
    [
        RBF([1.0, 2.0, 3.0]),
        RBF([1.3]),
        2 * RBF(1.5) + 1,
        ConstantKernel(2) * Matern([1.5, 2.0, 2.5], nu=2.5) + WhiteKernel(0.3),
        Matern(1.5, nu=np.inf),
        Matern(2.0, nu=3.5),
        RationalQuadratic(1.5, alpha=0.7),
        DotProduct(0.5),
        DotProduct(0.0, "fixed") + RBF(),
        DotProduct(1.5) ** 3,
        RBF(2.0) * DotProduct() + 0.5 * RationalQuadratic(),
        (RBF(2.0) + WhiteKernel(0.2)) * DotProduct(),
        (RBF(2.0) + RationalQuadratic(3.0) + WhiteKernel(0.1)) ** 2,
        Matern(1.5, nu=2.5) ** 0.5,
        RBF() + DotProduct() ** 0,
        PairwiseKernel(0.3, metric="rbf"),
        PairwiseKernel(0.3, metric="poly", pairwise_kernels_kwargs={"degree": 2, "coef0": 2}),
    ],
    ids=str,
)
def test_regressor_matches_finite_differences_of_its_own_posterior(kernel):
    model = gp(kernel, normalize_y=True, alpha=np.linspace(0.02, 0.2, len(X))).fit(X, 3 * y + 7)
    assert_matches(explained(model), WEIGHTS, *latent_posterior(model, POINTS))


def test_the_default_matern_matches_finite_differences():
    model = gp(Matern(2.0)).fit(X, y)
    points, weights = numeric_stencil(POINT, BASELINE, n_nodes=128)
    # Its second derivative has a kink, which n nodes resolve only to about 8/n².
    assert_matches(explained(model), weights, *latent_posterior(model, points), tolerance=1e-3)


def test_the_fitted_kernel_is_used_and_not_the_given_one():
    model = GaussianProcessRegressor(1.0 * RBF(5.0) + WhiteKernel()).fit(X, y)
    assert_matches(explained(model), WEIGHTS, *latent_posterior(model, POINTS))


def test_a_periodic_kernel_has_variances_on_one_feature_and_means_on_several():
    kernel = RBF(3.0) * ExpSineSquared(1.2, 2.5)
    model = gp(kernel).fit(X[:, :1], y)
    points, weights = numeric_stencil(POINT[:1], BASELINE[:1])
    result = gpattr.explain(model, POINT[None, :1], BASELINE[:1], uncertainty="covariance")
    assert_matches(result, weights, *latent_posterior(model, points))

    model = gp(kernel, alpha=5.0).fit(X, y)
    assert np.linalg.eigvalsh(model.kernel_(X))[0] < -0.1
    result = explained(model, "auto")
    assert_matches(result, WEIGHTS, model.predict(POINTS))
    with pytest.raises(gpattr.UnsupportedModelError, match="not positive definite"):
        _ = result.std


def test_matern_one_half_gives_means_and_says_why_no_more():
    model = gp(Matern(2.0, nu=0.5)).fit(X, y)
    result = explained(model, "auto")
    points, weights = numeric_stencil(POINT, BASELINE, n_nodes=256)
    assert_matches(result, weights, model.predict(points))
    with pytest.raises(gpattr.UnsupportedModelError, match="not twice differentiable"):
        _ = result.std


def test_y_times_1000_under_normalize_y_scales_means_and_stds():
    small, large = (gpattr.explain(gp(normalize_y=True).fit(X, s * y), X) for s in (1, 1000))
    assert_allclose(large.mean, 1000 * small.mean, rtol=1e-9, atol=1e-9)
    assert_allclose(large.std, 1000 * small.std, rtol=1e-9)


@pytest.mark.parametrize("normalize_y", [False, True])
def test_each_output_is_explained_as_if_fitted_alone(normalize_y):
    Y = np.column_stack([y, 100 * X[:, 1] + 5])
    together = gpattr.explain(gp(normalize_y=normalize_y).fit(X, Y), X[:4], baseline="mean")
    assert together.mean.shape == (4, 3, 2)
    for output in range(2):
        alone = gpattr.explain(
            gp(normalize_y=normalize_y).fit(X, Y[:, [output]]), X[:4], baseline="mean"
        )
        assert_allclose(together.mean[..., output], alone.mean, rtol=1e-9)
        assert_allclose(together.std[..., output], alone.std, rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_training_rows_of_any_type_and_order_work(dtype):
    rows = np.asfortranarray(np.round(2 * X).astype(dtype))
    model = gp(copy_X_train=False).fit(rows, y)
    assert_matches(explained(model), WEIGHTS, *latent_posterior(model, POINTS))
    assert_allclose(
        gpattr.explain(model, rows, baseline="mean").baseline, rows.mean(axis=0, dtype=float)
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::gpattr.RoundingWarning")  # It depends on where the fit ends.
def test_the_default_noiseless_regressor_on_dense_rows_is_accepted():
    x = np.linspace(0, 3, 60)[:, None]
    model = GaussianProcessRegressor().fit(x, np.sin(3 * x[:, 0]))
    result = gpattr.explain(model, x, baseline=[0.0])
    # The weights reach 1e8, so scikit-learn's own predictions carry errors of 1e-7.
    assert_allclose(result.mean[:, 0], model.predict(x) - model.predict(x[:1]), atol=1e-5)
    assert np.all(result.std < 1e-4)


def test_a_rational_quadratic_with_alpha_at_its_bound_is_accepted():
    model = gp(RationalQuadratic(3.0, alpha=1e5), alpha=1e-6).fit(X[:, :2], y)
    # scikit-learn raises 1 + r²/2α to the power 1e5, and weights of 1e5 magnify the error.
    assert_allclose(gpattr.explain(model, X[:, :2]).prediction, model.predict(X[:, :2]), atol=1e-4)


@pytest.mark.parametrize("model", [gp(normalize_y=True), BayesianRidge(), SVR()], ids=repr)
def test_a_constant_target_gives_zeros(model):
    result = gpattr.explain(model.fit(X, np.full(len(X), 3.0)), X[:2], BASELINE)
    assert_allclose(result.mean, 0, atol=1e-12)
    assert_allclose(result.prediction, 3.0)


def test_a_kernel_of_noise_alone_gives_zeros():
    result = gpattr.explain(gp(WhiteKernel()).fit(X, y), X[:2])
    assert not result.mean.any() and not result.std.any()


def laplace_posterior(binary, points):
    """Rasmussen and Williams, equations 3.21 and 3.24."""
    kernel, p = binary.kernel_, binary.pi_
    cross = kernel(points, X)
    G = kernel(X) + np.diag(1 / (p * (1 - p)))
    covariance = kernel(points, points) - cross @ np.linalg.solve(G, cross.T)
    return binary.latent_mean_and_variance(points)[0], covariance


def test_a_classifier_gives_its_latent_function_with_the_laplace_covariance():
    model = GaussianProcessClassifier(4 * RBF(1.5) + WhiteKernel(0.2), optimizer=None)
    result = explained(model.fit(X, np.where(y > 0, "yes", "no")))
    assert_matches(result, WEIGHTS, *laplace_posterior(model.base_estimator_, POINTS))
    assert "latent" in result.units


def test_a_classifier_of_three_classes_gives_a_latent_function_for_each():
    model = GaussianProcessClassifier(4 * RBF(1.5), optimizer=None)
    result = explained(model.fit(X, np.digitize(y, [-0.5, 0.5])))
    for label, binary in enumerate(model.base_estimator_.estimators_):
        assert_matches(result.output(label), WEIGHTS, *laplace_posterior(binary, POINTS))
    assert result.mean.shape == (1, 3, 3)


@pytest.mark.parametrize(
    ("steps", "linear"),
    [
        ([], BayesianRidge()),
        ([], BayesianRidge(fit_intercept=False)),
        ([], ARDRegression()),
        ([RBFSampler(gamma=0.3, n_components=30, random_state=0)], ARDRegression()),
        ([RBFSampler(gamma="scale", random_state=0), StandardScaler()], BayesianRidge()),
        ([StandardScaler(), Nystroem(gamma=0.2, n_components=15, random_state=0)], BayesianRidge()),
        (
            [Nystroem("poly", degree=2, n_components=8, random_state=0), StandardScaler()],
            ARDRegression(),
        ),
        (
            [Nystroem(kernel_params={"gamma": 0.1}, n_components=10, random_state=0)],
            BayesianRidge(fit_intercept=False),
        ),
        ([Nystroem(Matern(2.0, nu=2.5), n_components=10, random_state=0)], BayesianRidge()),
    ],
    ids=repr,
)
def test_bayesian_linear_models_match_their_weights_posterior(steps, linear):
    model = make_pipeline("passthrough", *steps, linear).fit(X + 0.5, y)
    kept = np.flatnonzero(linear.lambda_ < 1e4) if type(linear) is ARDRegression else slice(None)
    features = model[:-1].transform(POINTS)[:, kept]
    covariance = features @ linear.sigma_ @ features.T
    assert_matches(explained(model), WEIGHTS, model.predict(POINTS), covariance)
    centred = (model[:-1].transform(X) - linear.X_offset_)[:, kept]
    rebuilt = gpattr.Explainer(model, BASELINE).model.predict(X, return_std=True)[1] ** 2
    assert_allclose(rebuilt, np.diag(centred @ linear.sigma_ @ centred.T), rtol=1e-7)
    # scikit-learn's own std is least at the origin that it measures from, which varies by release.
    inputs, zero = model[:-1].transform(X), 0 * linear.X_offset_
    least = min(zero, linear.X_offset_, key=lambda z: linear.predict(z[None], True)[1][0])
    own = linear.predict(inputs - linear.X_offset_ + least, return_std=True)[1]
    assert_allclose(rebuilt, own**2 - 1 / linear.alpha_, rtol=1e-7)


def test_a_feature_that_ard_prunes_is_exactly_zero():
    model = ARDRegression(threshold_lambda=100).fit(X, 3 * X[:, 1] + 0.01 * y)
    assert model.sigma_.shape == (1, 1)
    result = gpattr.explain(model, X)
    assert not result.mean[:, [0, 2]].any() and not result.std[:, [0, 2]].any()
    gap = np.abs(X[:, 1] - X[:, 1].mean())
    assert_allclose(result.std[:, 1], gap * model.sigma_[0, 0] ** 0.5, rtol=1e-10)

    all_pruned = ARDRegression(threshold_lambda=1e-9).fit(X, y)
    assert not gpattr.explain(all_pruned, X).std.any()


def test_a_linear_model_keeps_the_variances_of_features_in_any_units():
    units = np.array([1e-4, 1.0, 1e4])
    model = BayesianRidge().fit(X * units, y + X[:, 1])
    result = gpattr.explain(model, X * units)
    gaps = (X - X.mean(axis=0)) * units
    assert_allclose(result.variance, gaps**2 * np.diag(model.sigma_), rtol=1e-9)


SETTINGS = [
    {},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 0.7},
    {"kernel": "linear"},
    {"kernel": "poly"},
    {"kernel": "poly", "degree": 2, "coef0": -0.5, "gamma": 0.2},
    {"kernel": "sigmoid", "gamma": 0.1, "coef0": 0.3},
]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [*product([KernelRidge, SVR], SETTINGS), *product([NuSVR, SVC, NuSVC], [{}])],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Singular matrix")
def test_kernel_machines_give_means_and_say_why_there_is_no_std(kind, settings):
    classifies = kind in (SVC, NuSVC)
    model = kind(**settings).fit(X, y > 0 if classifies else y)
    own = model.decision_function if classifies else model.predict
    result = explained(model, "auto")
    assert_matches(result, WEIGHTS, own(POINTS))
    assert_allclose(result.prediction, own(POINT[None]), rtol=1e-9)
    assert result.units == ("margin" if classifies else "y")
    with pytest.raises(gpattr.UnsupportedModelError, match=f"{kind.__name__} has no posterior"):
        _ = result.std


@pytest.mark.parametrize("model", [SVR(), KernelRidge(kernel="rbf")], ids=repr)
@pytest.mark.parametrize("convert", [sparse.csr_matrix, np.float32])
def test_kernel_machines_fitted_on_sparse_or_float32_rows_work(model, convert):
    model.fit(convert(X), y)
    assert_matches(explained(model, "auto"), WEIGHTS, model.predict(POINTS))


def test_kernel_ridge_equals_the_gp_mean_for_each_output():
    Y = np.column_stack([y, X[:, 1]])
    expected = gpattr.explain(gp(RBF(2.0), alpha=0.3).fit(X, Y), X[:3]).mean
    for ridge in (KernelRidge(0.3, kernel="rbf", gamma=1 / 8), KernelRidge(0.3, kernel=RBF(2.0))):
        assert_allclose(gpattr.explain(ridge.fit(X, Y), X[:3]).mean, expected, atol=1e-12)


def test_a_linear_support_vector_machine_may_follow_a_feature_map():
    sampler = RBFSampler(gamma=0.3, n_components=20, random_state=0)
    model = make_pipeline(sampler, SVC(kernel="linear")).fit(X, y > 0)
    assert_matches(explained(model, "auto"), WEIGHTS, model.decision_function(POINTS))


@pytest.mark.parametrize("model", [gp(), BayesianRidge(), KernelRidge(), SVR()], ids=repr)
def test_no_rows_give_no_rows(model):
    assert gpattr.explain(model.fit(X, y), X[:0], BASELINE).mean.shape == (0, 3)


def test_an_explainer_does_not_follow_later_changes_to_the_model():
    rows = X.copy()
    model = gp(copy_X_train=False).fit(rows, y)
    explainer = gpattr.Explainer(model)
    before = explainer(X).mean
    rows *= 2
    model.alpha_ *= 2
    assert_array_equal(explainer(X).mean, before)
