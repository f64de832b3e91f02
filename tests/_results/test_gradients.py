import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.svm import SVR

import gpattr
from tests.support.mixed import mixed_pipeline, mixed_table
from tests.support.results import linear_case

X, Y = mixed_table()


@pytest.mark.parametrize("middle", [[], [PCA(3)]], ids=["scaled", "after pca"])
def test_slopes_are_in_the_users_own_units(middle):
    model, rows = mixed_pipeline(*middle).fit(X, Y), X[2:5]
    result = gpattr.Explainer(model, groups={"both": ["metres", "share"]}).gradient(rows)
    assert result.feature_names == list(X)
    for name, step in ("metres", 1.0), ("share", 1e-6):
        for k in range(3):
            pair = rows.iloc[[k, k]].assign(**{name: rows[name].iloc[k] + np.array([step, -step])})
            mean, covariance = model.predict(pair, return_cov=True)
            L, column = np.array([1, -1]) / (2 * step), list(X).index(name)
            assert_allclose(result.mean[k, column], L @ mean, rtol=1e-5)
            assert_allclose(result.variance[k, column], L @ covariance @ L, rtol=1e-4)


@pytest.mark.parametrize("n_models", [1, 2])
def test_a_category_and_a_missing_value_have_no_slope_in_any_statistic(n_models):
    models = [mixed_pipeline().fit(X, Y * scale) for scale in (1, 2)][:n_models]
    result = gpattr.Explainer(models, uncertainty="covariance").gradient(X[:3])
    lacks = np.array([[0, 1, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0]], dtype=bool)
    for values in result.mean, result.std, *result.interval(), result.prob_positive():
        assert_array_equal(np.isnan(values), lacks)
    assert_array_equal(np.isnan(result.covariance), lacks[:, :, None] | lacks[:, None])
    assert_array_equal(np.isnan(result.prob_outweighs("share", "metres")), lacks[:, 2])
    assert list(result.has_slope) == [True, False, True, True]
    assert not result.mean[:, 3].any() and not result.std[:, 3].any()
    assert str(result).count("no slope") == 5 and "levels of 'kind'" in str(result)
    assert result["case 1"].to_frame()["mean"].isna().tolist() == list(lacks[1])


def test_a_linear_models_slopes_are_its_coefficients():
    case = linear_case(3)
    result = gpattr.Explainer(case.model, uncertainty="covariance").gradient(case.X)
    assert_allclose(result.mean, np.tile(case.weights, (60, 1)))
    assert_allclose(result.covariance[7], case.covariance)


def test_a_model_without_a_default_baseline_still_has_slopes():
    points = np.random.default_rng(0).normal(size=(30, 2))
    model = SVR().fit(points, points[:, 0] ** 2)
    out = np.empty((30, 2))
    result = gpattr.Explainer(model).gradient(points, out=out)
    differences = (model.predict(points + [1e-6, 0]) - model.predict(points - [1e-6, 0])) / 2e-6  # noqa: RUF005
    assert_allclose(out[:, 0], differences, atol=1e-7)
    with pytest.raises(gpattr.UncertaintyUnavailableError, match="SVR has no posterior"):
        _ = result.std


def test_no_rows_give_no_slopes():
    result = gpattr.Explainer(mixed_pipeline().fit(X, Y)).gradient(X[:0])
    assert (
        result.std.shape == (0, 4) and result.prediction.shape == (0,) and "0 rows" in str(result)
    )
