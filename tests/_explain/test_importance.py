"""Global importance, against samples from the exact joint posterior of the attributions."""

import dataclasses
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpattr
from gpattr._explain.draws import inducing
from gpattr._posterior import (
    AffineMap,
    Component,
    Encoding,
    Factor,
    KernelBasis,
    Mixture,
    Posterior,
)
from gpattr.kernels import (
    Custom,
    Linear,
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from gpattr.kernels._base import Sum

pytestmark = pytest.mark.filterwarnings(
    "ignore::gpattr.SlowPathWarning", "error::gpattr.ConvergenceWarning"
)

N_DRAWS = 1200


def rows(count, width=2, seed=1):
    return np.random.default_rng(seed).uniform(-2, 2, (count, width))


def target(X, noise):
    """Only the first feature matters."""
    return np.sin(X[:, 0]) + np.random.default_rng(2).normal(0, np.sqrt(noise), len(X))


def fit(kernel=None, n_rows=30, width=2, noise=0.02, **options):
    X = rows(n_rows, width)
    model = gpattr.GaussianProcess(
        kernel or SquaredExponential(1.2), noise_variance=noise, optimize=False, **options
    )
    return model.fit(X, target(X, noise))


def posterior_of(*components, width=2):
    outputs = tuple(Mixture.of(component) for component in components)
    return Posterior(outputs, Encoding.numeric(width), np.zeros(width), len(outputs) > 1)


def component_of(model):
    return model._posterior.components[0]


def assert_matches_joint_samples(explainer, X, **options):
    """With 1,200 draws, a mean's and a std's sampling errors are near 0.03 std: allow five."""
    found = explainer.importance(X, n_draws=N_DRAWS, **options)
    expected = np.abs(explainer.sample(X, 20_000, random_state=0, **options)).mean(axis=1)
    std = expected.std(axis=0)
    assert np.all(np.abs(found.mean - expected.mean(axis=0)) <= 0.15 * std)
    np.testing.assert_allclose(found.std, std, rtol=0.15)
    exact_means = explainer(X, **options).mean
    np.testing.assert_allclose(found.of_mean, np.abs(exact_means).mean(axis=0), rtol=1e-9)
    return found, expected


def _gaussian(x, y):
    return np.exp(-((x - y) ** 2).sum(axis=-1) / 2)


def _gaussian_gradient(x, y):
    return (y - x) * _gaussian(x, y)[..., None]


def _gaussian_hessian(x, y):
    outer = (x - y)[..., :, None] * (x - y)[..., None, :]
    return (np.eye(x.shape[-1]) - outer) * _gaussian(x, y)[..., None, None]


KERNELS = {
    "ard": SquaredExponential([0.8, 2.0], 3.0),
    "matern 3/2": Matern(1.5, nu=1.5),
    "matern 7/2": Matern(1.5, nu=3.5),
    "rational quadratic": RationalQuadratic(1.0, alpha=0.5),
    "periodic": Periodic(0.8, period=3.0),
    "locally periodic": Periodic(period=2.0, features=[0]) * SquaredExponential(2.0),
    "additive": SquaredExponential(features=[0]) + 1e-4 * Matern(features=[1]),
    "interactions": (1 + SquaredExponential(features=[0])) * (0.5 + Matern(features=[1])),
    "whole power": Matern(2.0) ** 2,
    "fractional power": Matern(2.0) ** 0.5,
    "linear": Linear(offset=2.0),
    "cubic": Polynomial(3, lengthscale=[1.0, 3.0]),
    "homogeneous": Polynomial(2, offset=0.0),
    "trend and constant": SquaredExponential() + Linear() + 50.0,
    "linear times smooth": Linear(offset=1.0) * SquaredExponential(1.5),
    "custom": Custom(_gaussian, _gaussian_gradient, _gaussian_hessian, stationary=True),
}


@pytest.mark.parametrize("name", KERNELS)
def test_every_kind_of_kernel_matches_joint_samples(name):
    explainer = gpattr.Explainer(fit(KERNELS[name], n_rows=8), "mean")
    assert_matches_joint_samples(explainer, 1.5 * rows(4, seed=3))


@pytest.mark.parametrize(
    ("kernel", "width"),
    [
        (SquaredExponential(1.0), 2),
        (Matern(2.0), 2),
        (Matern(2.0, nu=1.5), 2),
        (Matern(2.0, nu=1.5), 1),
        (RationalQuadratic(1.5), 2),
        (Linear(offset=1.0) * Matern(1.5), 2),
    ],
    ids=str,
)
def test_dense_data_with_little_noise_keeps_its_spread(kernel, width):
    explainer = gpattr.Explainer(fit(kernel, n_rows=300, width=width, noise=1e-8), "mean")
    assert_matches_joint_samples(explainer, 0.8 * rows(4, width, seed=3))


def test_many_weakly_correlated_points_keep_their_narrow_spread():
    explainer = gpattr.Explainer(fit(SquaredExponential(0.7), n_rows=40, width=6), "mean")
    assert_matches_joint_samples(explainer, rows(60, 6, seed=3))


@pytest.mark.parametrize("name", [*list(KERNELS)[:9]])
def test_weighted_frequencies_average_to_the_kernel(name):
    kernel = KERNELS[name]._bind(["a", "b"])
    varying = Sum(tuple(kernel._simple_terms(2)))
    frequencies, weights = varying._weighted_frequencies(40_000, 2, np.random.default_rng(0))
    gaps = np.vstack([np.zeros(2), rows(5)])
    expected = kernel(gaps, np.zeros((1, 2)))[:, 0]
    # A term's std is under twice the peak, so 0.03 of the peak is over three standard errors.
    found = np.cos(gaps @ frequencies.T) @ weights / len(weights)
    np.testing.assert_allclose(found, expected, atol=0.03 * expected[0])


def test_intervals_and_ranks_match_draws_from_joint_covariance():
    explainer, X = gpattr.Explainer(fit(n_rows=10, width=3, noise=0.1)), rows(6, 3, seed=3)
    covariance = explainer.joint_covariance(X).reshape(18, 18)
    normal = np.random.default_rng(0).multivariate_normal(
        explainer(X).mean.ravel(), covariance, 20_000
    )
    expected = np.abs(normal).reshape(-1, 6, 3).mean(axis=1)
    found = explainer.importance(X, n_draws=N_DRAWS)

    # A frequency from 1,200 draws has a standard error of at most 0.015.
    low, high = found.interval(0.8)
    np.testing.assert_allclose((expected < low).mean(axis=0), 0.1, atol=0.04)
    np.testing.assert_allclose((expected > high).mean(axis=0), 0.1, atol=0.04)
    ranks = stats.rankdata(-expected, axis=1) - 1
    shares = (ranks[:, :, None] == np.arange(3)).mean(axis=0)
    assert shares.max() < 0.97
    np.testing.assert_allclose(found.rank_probability, shares, atol=0.06)


def test_noise_alone_lifts_an_idle_feature_above_its_posterior_mean():
    X = rows(40)
    model = gpattr.GaussianProcess(SquaredExponential(1.2), noise_variance=0.05, optimize=False)
    found = gpattr.Explainer(model.fit(X, np.sin(X[:, 0]))).importance(X)
    assert found.interval()[0][1] > 2 * found.of_mean[1]
    assert found.mean[0] == pytest.approx(found.of_mean[0], rel=0.1)
    assert found.rank_probability.tolist() == [[1, 0], [0, 1]]


def sparse_component(split_signs=False):
    """A variational posterior that is wider than its prior in some directions."""
    rng, basis = np.random.default_rng(4), KernelBasis(Matern(1.5), rows(6))
    whiten = np.linalg.inv(np.linalg.cholesky(basis(basis.centres)))
    change = np.array([-0.999, -0.9, -0.5, -0.1, 0.5, 2.0])
    rotated = stats.ortho_group.rvs(6, random_state=rng) @ whiten
    factor = Factor(np.sqrt(np.abs(change))[:, None] * rotated, np.sign(change))
    if split_signs:
        # The same covariance, where the negative rows alone take away more than the prior.
        matrix = np.vstack([np.sqrt(change + 3)[:, None] * rotated, np.sqrt(3) * rotated])
        factor = Factor(matrix, np.repeat([1.0, -1.0], 6))
    return Component(basis, rng.normal(size=6), factor, has_prior=True)


def mapped_component():
    rng = np.random.default_rng(5)
    inputs = AffineMap(rng.normal(size=(3, 2)), rng.normal(size=2), rng.normal(size=3))
    return dataclasses.replace(component_of(fit(width=3)), inputs=inputs, scale=1000.0, shift=7.0)


def feature_model(**options):
    X = rows(30)
    model = gpattr.RandomFeatureGP(
        SquaredExponential(),
        n_frequencies=8,
        noise_variance=0.1,
        optimize=False,
        random_state=0,
        **{"n_draws": 1} | options,
    )
    return model.fit(X, target(X, 0.1))


MODELS = {
    "noise for each row": lambda: (
        gpattr.GaussianProcess(Matern(), noise_variance=np.geomspace(1e-4, 1, 20), optimize=False)
    ).fit(rows(20), target(rows(20), 0.1)),
    "linear mean": lambda: fit(mean="linear"),
    "own mean": lambda: fit(mean=(lambda X: (X**2).sum(axis=1), lambda X: 2 * X)),
    "one row": lambda: fit(n_rows=1),
    "factor alone, little noise": lambda: posterior_of(
        component_of(fit(n_rows=300, noise=1e-8)).observed(row_noise=None)
    ),
    "variational": lambda: posterior_of(sparse_component()),
    "signs that cancel": lambda: posterior_of(sparse_component(split_signs=True)),
    "input map and scale": lambda: posterior_of(mapped_component()),
    "two outputs": lambda: posterior_of(component_of(fit()), mapped_component()),
    "random features": feature_model,
    "marginalised": lambda: feature_model(n_draws=5),
    "linear regression": lambda: gpattr.BayesianLinearRegression(noise_variance=1.0).fit(
        rows(9), target(rows(9), 1.0)
    ),
    "list of models": lambda: [fit(), fit(Linear()), feature_model(n_draws=3)],
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_matches_joint_samples(name):
    assert_matches_joint_samples(gpattr.Explainer(MODELS[name](), "mean"), rows(5, seed=3))


def test_a_compressed_model_matches_the_exact_one():
    model, X = fit(SquaredExponential(3.0), n_rows=400), rows(5, seed=3)
    compressed = gpattr.Explainer(model, tol=1e-3)
    assert compressed.rank < 400
    found = compressed.importance(X, n_draws=N_DRAWS)
    expected = np.abs(gpattr.Explainer(model).sample(X, 20_000, random_state=0)).mean(axis=1)
    assert np.all(np.abs(found.mean - expected.mean(axis=0)) <= 0.15 * expected.std(axis=0))
    np.testing.assert_allclose(found.std, expected.std(axis=0), rtol=0.15)


@pytest.mark.parametrize("kernel", [SquaredExponential(), Linear(offset=1) * SquaredExponential()])
def test_groups_backgrounds_and_own_baselines_match_joint_samples(kernel):
    model, X = fit(kernel, n_rows=12, width=3), rows(3, 3, seed=3)
    explainer = gpattr.Explainer(model, background=rows(2, 3, seed=4), groups={"pair": [2, 0]})
    found, _ = assert_matches_joint_samples(explainer, X)
    assert found.feature_names == ["pair", "x1"]
    assert_matches_joint_samples(gpattr.Explainer(model), X, baseline=rows(3, 3, seed=4))


def test_a_category_is_one_feature():
    frame = pd.DataFrame({"size": rows(18)[:, 0], "colour": ["red", "green", "blue"] * 6})
    model = gpattr.GaussianProcess(Matern(), noise_variance=0.05, optimize=False)
    model.fit(frame, frame["size"] + (frame["colour"] == "red"))
    found, _ = assert_matches_joint_samples(gpattr.Explainer(model), frame[:5][["colour", "size"]])
    assert found.feature_names == ["size", "colour"]


def test_time_stamps_give_the_importance_of_centred_values():
    X = np.round(rows(20) * 1024) / 1024
    found = []
    for offset in (0.0, 2.0**31):
        model = gpattr.GaussianProcess(Matern(), noise_variance=0.02, optimize=False)
        model.fit(X + offset, target(X, 0.02))
        found.append(gpattr.Explainer(model, offset).importance(X + offset, n_draws=N_DRAWS))
    assert np.all(np.abs(found[0].mean - found[1].mean) <= 0.2 * found[0].std)
    np.testing.assert_allclose(found[1].std, found[0].std, rtol=0.2)


def test_each_draw_is_one_function_whatever_the_points():
    explainer, X = gpattr.Explainer(fit(Matern() + Linear())), rows(30, seed=3)
    first, second, both = (explainer.importance(part).draws for part in (X[:10], X[10:], X))
    np.testing.assert_allclose(both, (first + 2 * second) / 3, rtol=1e-9)


def test_inducing_points_follow_a_stream_into_new_ground():
    explainer = gpattr.Explainer(fit(KERNELS["linear times smooth"], n_rows=8), [0.0, 0.0])
    far = np.array([[6.0, -5.0]])
    X = np.vstack([np.full((1024, 2), 1e-6), np.repeat(far, 1024, axis=0)])
    expected = np.abs(explainer.sample(far, 20_000, random_state=0))[:, 0] / 2
    found = explainer.importance(iter([X[:1024], X[1024:]]), n_draws=N_DRAWS)
    np.testing.assert_allclose(found.std, expected.std(axis=0), rtol=0.15)


def test_too_few_inducing_points_keep_the_mean_and_warn(monkeypatch):
    monkeypatch.setattr(inducing, "MOST_POINTS", 2)
    explainer, X = gpattr.Explainer(fit(KERNELS["linear times smooth"], n_rows=3)), rows(9, seed=3)
    with pytest.warns(gpattr.ConvergenceWarning, match="intervals may be too narrow"):
        found = explainer.importance(X, n_draws=N_DRAWS)
    exact = explainer(X)
    expected = stats.foldnorm.mean(np.abs(exact.mean) / exact.std, scale=exact.std).mean(axis=0)
    assert np.all(np.abs(found.mean - expected) <= 0.15 * found.std)


def test_paths_of_thousands_of_length_scales_warn():
    with pytest.warns(gpattr.ConvergenceWarning, match="1 of the 2 points lie over 500 length"):
        gpattr.Explainer(fit()).importance([[0, 1], [3000, 2000]])


@pytest.mark.parametrize("name", ["ard", "linear times smooth"])
def test_batches_and_threads_do_not_change_a_bit(name):
    model, X = fit(KERNELS[name], n_rows=8), rows(1100, seed=3)
    whole = gpattr.Explainer(model, n_threads=1).importance(X, n_draws=8)

    def batches():
        # One buffer for all, as a file reader may use.
        buffer = np.empty_like(X)
        for part in np.split(X, [0, 1, 1, 700, 1030]):
            buffer[: len(part)] = part
            yield buffer[: len(part)]

    streamed = gpattr.Explainer(model, n_threads=2).importance(batches(), n_draws=8)
    assert streamed.n_points == whole.n_points == 1100
    np.testing.assert_array_equal(streamed.draws, whole.draws)
    np.testing.assert_array_equal(streamed.of_mean, whole.of_mean)


def test_the_seed_decides_the_draws_and_the_backend_does_not():
    model, X = fit(), rows(5, seed=3)
    first = gpattr.Explainer(model).importance(X).draws
    assert first.shape == (100, 2)
    assert not np.any(gpattr.Explainer(model).importance(X, random_state=1).draws == first)
    reference = gpattr.Explainer(model, backend="reference").importance(X)
    np.testing.assert_allclose(reference.draws, first, rtol=1e-6)


def test_memory_does_not_grow_with_the_points():
    explainer = gpattr.Explainer(feature_model())

    def peak(count):
        X = rows(count)
        tracemalloc.start()
        try:
            # On a busy machine a bar would appear, and importing it takes memory.
            explainer.importance(X, progress=False)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100_000) < 1.2 * peak(10_000)


@pytest.mark.parametrize("name", ["ard", "linear times smooth"])
def test_unchanged_features_have_no_importance_and_share_their_ranks(name):
    model = fit(KERNELS[name]._map(lambda k: dataclasses.replace(k, lengthscale=1.0)), width=3)
    X = rows(5, 3) * [1, 0, 0]
    found = gpattr.Explainer(model, np.zeros(3)).importance(X)
    assert not found.draws[:, 1:].any()
    assert found.rank_probability.tolist() == [[1, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]]
    assert not gpattr.Explainer(model, np.zeros(3)).importance(0 * X).draws.any()


def test_several_outputs_add_a_last_axis():
    found = gpattr.Explainer(MODELS["two outputs"](), "mean").importance(rows(5), n_draws=7)
    assert found.draws.shape == (7, 2, 2)
    assert found.rank_probability.shape == (2, 2, 2)
    second = found.output(1)
    np.testing.assert_array_equal(second.rank_probability, found.rank_probability[..., 1])
    frame = found.to_frame().query("output == 1")
    np.testing.assert_allclose(frame["mean"], second.mean)
    np.testing.assert_allclose(frame["prob_first"], second.rank_probability[:, 0])
    assert "output 1 of 2" in repr(found)
    with pytest.raises(ValueError, match="below 2"):
        found.output(2)


def test_a_model_without_variances_gives_the_importance_of_its_mean():
    explainer, X = gpattr.Explainer(fit(Matern(nu=0.5))), rows(5, seed=3)
    found = explainer.importance(X)
    assert not found.has_posterior
    np.testing.assert_allclose(found.of_mean, np.abs(explainer(X).mean).mean(axis=0))
    assert list(found.to_frame()) == ["feature", "of_mean"]
    assert "without uncertainty" in repr(found)
    for name in ("mean", "std", "draws", "rank_probability", "interval"):
        with pytest.raises(gpattr.UncertaintyUnavailableError, match=r"Matérn.*of_mean"):
            getattr(found, name)()


def test_tables_put_the_largest_first_and_keep_names_as_text():
    names = [f"x{i}" for i in range(29)] + ["<b>\x1b[31m"]
    frame = pd.DataFrame(rows(80, 30), columns=names)
    model = gpattr.BayesianLinearRegression(noise_variance=0.01).fit(frame, 3 * frame[names[-1]])
    found = pickle.loads(pickle.dumps(gpattr.Explainer(model).importance(frame)))
    lines = repr(found).splitlines()
    caption = "Mean |attribution| (y) over 80 points, from 100 draws. Method: Integrated Gradients"
    assert lines[:2] == [caption, "Measured against the training mean"]
    assert lines[3].startswith(r"<b>\x1b[31m")
    assert f"{found.mean[-1]:.3f}" in lines[3]
    assert lines[-1] == "19 smaller features"
    assert "&lt;b&gt;" in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    table = found.to_frame(0.5)
    assert list(table["feature"]) == names
    np.testing.assert_array_equal(table[["low", "high"]].T, found.interval(0.5))


@pytest.mark.parametrize("wrap", [lambda X: X, lambda X: iter([X])], ids=["table", "batches"])
def test_progress_goes_to_standard_error_on_request(wrap, capsys):
    explainer = gpattr.Explainer(feature_model())
    explainer.importance(wrap(rows(5)))
    assert capsys.readouterr().err == ""
    explainer.importance(wrap(rows(5)), progress=True)
    assert "points" in capsys.readouterr().err


def named(names):
    return pd.DataFrame(rows(2), columns=names)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.empty((0, 2)), {}, "X has no rows"),
        (iter([]), {}, "X has no rows"),
        (rows(3, 3), {}, "X has 3 columns"),
        (iter([rows(2), [[0, 1], [np.inf, 1]]]), {}, r"batch 1 .* column 0 \(row 1\)"),
        (iter([named(["a", "b"]), named(["b", "a"])]), {}, "different columns"),
        (iter([rows(2), rows(2)]), {"baseline": rows(2)}, "one table"),
        (rows(3), {"baseline": rows(2)}, "baseline has 2 rows"),
        (rows(3), {"n_draws": 1}, "n_draws must be at least 2"),
        (rows(3), {"n_draws": 2.5}, "n_draws must be a whole number"),
        (rows(3), {"n_draws": 10**12}, "Lower n_draws"),
        (rows(3), {"random_state": "seed"}, "random_state"),
        ([[1e308, -1e308]] * 9, {}, "one of rows 0 to 8 of X overflow"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, options, message):
    with pytest.raises(ValueError, match=message):
        gpattr.Explainer(MODELS["linear regression"]()).importance(X, **options)
