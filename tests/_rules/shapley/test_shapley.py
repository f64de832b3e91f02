"""What is particular to Shapley values: groups that do not add, limits, and their names."""

import pickle

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import gpattr
from gpattr._results.attributions import interval_of_sum
from gpattr.kernels import Linear, Matern, Periodic, Polynomial, SquaredExponential
from tests.conformance.models import BASELINE, BOWL, POINTS, X, model
from tests.support.coalitions import by_enumeration
from tests.support.numerics import assert_within, cauchy_kernel, fixed_gp, smooth_data
from tests.support.sklearn_models import gp

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")


def shapley(fitted, *baseline, **options):
    return gpattr.Explainer(fitted, *baseline, method="shapley", **options)


def test_regrouping_computes_again():
    groups, alone = {"pair": [0, 1]}, shapley(model("se"))(POINTS)
    regrouped = alone.regroup(groups)
    assert regrouped.method == "shapley"
    assert_array_equal(regrouped.std, shapley(model("se"), groups=groups)(POINTS).std)
    assert np.abs(regrouped.mean[:, 0] - alone.mean[:, :2].sum(axis=1)).max() > 1e-3


def test_a_plots_folded_line_is_the_sum_of_values_and_not_their_group():
    result = shapley(model("se"), uncertainty="covariance")(POINTS)
    std = np.sqrt(result.covariance[:, :2, :2].sum(axis=(1, 2)))
    expected = result.mean[:, :2].sum(axis=1) + np.outer([-1, 1], 1.959963984540054 * std)
    assert_allclose(interval_of_sum(shapley(model("se"))(POINTS), [0, 1], 0.95), expected)


def test_samples_have_the_joint_covariance():
    explainer, count = shapley(model("matern 1/2"), BASELINE), 20_000
    draws = explainer.sample(POINTS, count, random_state=0).reshape(count, 9)
    joint = explainer.joint_covariance(POINTS).reshape(9, 9)
    assert_within(np.cov(draws.T), joint, 6 * joint.max() / np.sqrt(count))


@pytest.mark.parametrize("kernel", [SquaredExponential(2.0), Matern(1.0, nu=0.5)], ids=repr)
def test_tol_holds_with_and_without_compression(kernel):
    rows, y = smooth_data(600, 2)
    fitted, points = fixed_gp(kernel, rows, y), np.vstack([rows[:40], 4 * rows[:10]])
    exact, fast = shapley(fitted), shapley(fitted, tol=1e-3)
    assert (fast.rank < 200) == isinstance(kernel, SquaredExponential)
    for want, got in (
        (exact(points), fast(points)),
        (exact.interactions(points), fast.interactions(points)),
    ):
        assert_within([got.mean, got.std], [want.mean, want.std], 1e-3 * want.std)
    assert not np.array_equal(exact(points).std, fast(points).std)


WIDE = smooth_data(12, 30)


@pytest.mark.parametrize(
    "kernel",
    [
        Linear(),
        Polynomial(3, lengthscale=6.0),
        Matern(5.0) * Linear(offset=1.0, lengthscale=6.0),
        (SquaredExponential(6.0) + 0.5) * Periodic(9.0, period=5.0),
        Matern(2.0, features=[0]) * Matern(2.0, features=[1]) * Matern(5.0, nu=3.3),
        cauchy_kernel(features=[0, 1]) + cauchy_kernel(features=[2]) * SquaredExponential(6.0),
    ],
    ids=["linear", "cubic", "mixture by linear", "sum by periodic", "own factors", "custom"],
)
def test_kernels_that_factor_have_no_limit_on_features(kernel):
    fitted, (point, baseline) = fixed_gp(kernel, *WIDE), 0.9 * WIDE[0][:2]
    result = shapley(fitted, baseline, uncertainty="covariance")(point)
    mean, covariance = fitted.predict([point, baseline], return_cov=True)
    assert_allclose(result.mean.sum(), mean[0] - mean[1], rtol=1e-9)
    assert_allclose(result.covariance.sum(), [1, -1] @ covariance @ [1, -1], rtol=1e-9)


def test_two_mixtures_are_enumerated_when_few_and_multiplied_when_many():
    rows, y = WIDE[0][:3, :15], WIDE[1][:3]
    fitted = fixed_gp(Matern(4.0) * Matern(5.0, nu=3.5), rows, y)
    point = np.where(np.arange(15) < 3, rows[0], rows[1])
    Z, L, _ = by_enumeration(point[None], rows[1:2], np.minimum(np.arange(15), 3))
    for groups, columns in (None, slice(3)), ({"rest": range(3, 15)}, slice(1, 4)):
        result = shapley(fitted, rows[1], groups=groups, uncertainty="none")(point)
        assert_within(result.mean[:, columns], (L @ fitted.predict(Z))[:, :3], 1e-11)


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: fixed_gp(cauchy_kernel(lengthscale=6.0), *WIDE),
            "Custom kernel, which does not factor.*30.*14",
        ),
        (lambda: make_pipeline(PCA(3), gp()).fit(*WIDE), "as PCA does.*30.*14"),
        (lambda: fixed_gp(Linear(), *WIDE, mean=BOWL), "own mean function.*30.*20"),
    ],
    ids=["custom", "pca", "mean"],
)
def test_too_many_players_are_refused_at_once_and_groups_are_the_remedy(make, message, backend):
    with pytest.raises(gpattr.UnsupportedModelError, match=message + ".*groups="):
        shapley(fitted := make(), backend=backend)
    result = shapley(fitted, groups={"most": range(26)}, backend=backend)(WIDE[0][:1])
    assert_allclose(result.prediction, fitted.predict(WIDE[0][:1]), rtol=1e-9)


def test_an_enumerated_variance_over_too_large_a_background_is_refused():
    rows, y = smooth_data(40, 12)
    with pytest.raises(gpattr.UnsupportedModelError, match=r"163,840.*fewer background rows"):
        shapley(fixed_gp(cauchy_kernel(lengthscale=3.0), rows[:2], y[:2]), background=rows)(
            rows[0] + 1
        )


def test_only_what_runs_in_numpy_warns():
    with pytest.warns(gpattr.SlowPathWarning) as caught:
        for name in (
            "custom",
            "matern 3.2",
            "sum",
            "linear regression",
            "product",
            "random features",
        ):
            shapley(model(name))(POINTS)
    assert ["Custom" in str(warning.message) for warning in caught] == [True]


def test_an_unknown_method_is_named():
    with pytest.raises(ValueError, match=r"method must be one of.*'shapley'"):
        gpattr.Explainer(model("se"), method="shap")


@pytest.mark.parametrize(
    ("method", "title"),
    [("shapley", "Shapley values"), ("integrated_gradients", "Integrated Gradients")],
)
def test_results_say_which_method_made_them(method, title):
    explainer = gpattr.Explainer(model("se"), method=method)
    for result in explainer(POINTS), explainer.importance(POINTS, n_draws=4):
        assert result.method == result.to_frame().attrs["method"] == method
        assert title in str(result) and title in result._repr_html_()
    assert method in repr(explainer)


def test_it_pickles_and_runs_on_dask():
    explainer = pickle.loads(pickle.dumps(shapley(model("sum"), background=X[:4])))
    expected = explainer(X)
    found = gpattr.dask.explain(explainer, dask.array.from_array(X, chunks=7)).compute()
    assert found.method == "shapley"
    assert_array_equal([found.mean, found.std], [expected.mean, expected.std])
    frame = dask.dataframe.from_pandas(pd.DataFrame(X, columns=["x0", "x1", "x2"]), 2)
    assert_array_equal(
        gpattr.dask.explain(explainer, frame).compute()["x1_std"], expected.std[:, 1]
    )
