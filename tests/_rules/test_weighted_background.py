"""A background with whole weights is the background that repeats each row so many times."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from gpattr.kernels import Matern, SquaredExponential
from tests.conformance.models import NAMES, POINTS, X, Y, model
from tests.formats import models as stored
from tests.support.numerics import (
    BACKENDS,
    BACKENDS_AND_CUDA,
    INSTRUCTION_SETS,
    NATIVE_ROUTES,
    assert_same_posterior,
    assert_within,
    fixed_gp,
    make_explainer,
    smooth_data,
)

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")

ROWS, COUNTS = X[[7, 2, 5]], np.array([1, 0, 2])
#: The two sides take the same integrals, but that a row's pair with its own copy may be found by
#: quadrature in place of a closed form. A weight that is left out moves them by about 0.1.
TOLERANCE = 1e-9
every_method = pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])


def both(route, fitted, rows=ROWS, counts=COUNTS, **options):
    """The explainer with weights, and the one with repeated rows."""
    repeated = rows.take(np.repeat(np.arange(len(rows)), counts), axis=0)
    return (
        make_explainer(route, fitted, background=rows, background_weights=counts, **options),
        make_explainer(route, fitted, background=repeated, **options),
    )


def assert_close(found, expected):
    assert_within(found, expected, TOLERANCE * np.abs(expected).max())


def assert_same_result(found, expected):
    assert_same_posterior(found, expected, TOLERANCE)
    assert_close(found.base_value, expected.base_value)
    assert_close(found.prediction, expected.prediction)


@every_method
@pytest.mark.parametrize("name", NAMES)
def test_weights_are_repeated_rows_for_every_model_and_route(name, method):
    for uncertainty in "none", "variance", "covariance":
        if uncertainty != "none" and (name, method) == ("matern 1/2", "integrated_gradients"):
            continue
        options = {"method": method, "uncertainty": uncertainty}
        expected = gpattr.explain(model(name), POINTS[:1], background=X[[7, 5, 5]], **options)
        # The reference takes variances from covariances, and is slow.
        routes = INSTRUCTION_SETS if uncertainty == "variance" else [*INSTRUCTION_SETS, "reference"]
        for route in routes:
            weighted = make_explainer(
                route, model(name), background=ROWS, background_weights=COUNTS, **options
            )
            assert_same_result(weighted(POINTS[:1]), expected)


@every_method
@pytest.mark.parametrize("route", NATIVE_ROUTES)
@pytest.mark.parametrize("name", ["se", "matern 5/2", "random features"])
def test_weights_follow_their_rows_past_a_block_of_lanes(name, route, method):
    rows, points = smooth_data(37, 3, seed=1)[0], smooth_data(9, 3, seed=2)[0]
    counts = np.random.default_rng(0).choice([1, 1, 1, 2, 3], len(rows))
    for uncertainty, at in ("none", points), ("covariance", points[:2]):
        options = {"method": method, "uncertainty": uncertainty}
        weighted, repeated = both(route, model(name), rows, counts, **options)
        assert_same_result(weighted(at), repeated(at))


@every_method
@pytest.mark.parametrize("backend", BACKENDS_AND_CUDA)
@pytest.mark.parametrize("name", ["se", "polynomial", "marginalised"])
def test_every_exact_question_takes_the_weights(name, backend, method):
    weighted, repeated = both(backend, model(name), method=method)
    assert_close(weighted.base_value, model(name).predict(ROWS) @ COUNTS / 3)
    assert_close(weighted.joint_covariance(POINTS[:2]), repeated.joint_covariance(POINTS[:2]))
    for ask in (
        lambda explainer: explainer.average(POINTS[:2], [1, -0.5]),
        lambda explainer: explainer.effect(0, [-1, 0.5]),
        lambda explainer: explainer.effect(1, [-1, 0.5], relative=True),
        lambda explainer: explainer.interactions(POINTS[:1]),
        lambda explainer: explainer(POINTS)[:1].regroup({"ends": [0, 2]}),
    ):
        found, expected = ask(weighted), ask(repeated)
        for statistic in "mean", "variance", "base_value":
            assert_close(getattr(found, statistic), getattr(expected, statistic))


@every_method
@pytest.mark.parametrize("name", ["matern 5/2", "periodic", "product"])
def test_the_covariance_between_points_takes_the_weights(name, method):
    weighted, repeated = both("native", model(name), method=method)
    assert_close(weighted.joint_covariance(POINTS[:2]), repeated.joint_covariance(POINTS[:2]))


@every_method
@pytest.mark.parametrize("name", ["se", "custom", "marginalised"])
def test_draws_have_the_moments_of_repeated_rows(name, method):
    weighted, repeated = both("native", model(name), counts=[1, 0, 5], method=method)
    expected, n = repeated(POINTS[:1]), 400
    draws = weighted.sample(POINTS[:1], n, random_state=0)
    # Four standard errors.
    assert_within(draws.mean(axis=0), expected.mean, 4 * expected.std / np.sqrt(n))
    assert_within(draws.std(axis=0), expected.std, 4 * expected.std / np.sqrt(2 * n))

    found = weighted.importance(POINTS[:1], n_draws=n)
    sizes = np.abs(repeated.sample(POINTS[:1], 100 * n, random_state=1))[:, 0]
    assert_within(found.mean, sizes.mean(axis=0), 4 * sizes.std(axis=0) / np.sqrt(n))


@every_method
def test_the_sampled_std_of_a_large_cohort_takes_the_weights(method, monkeypatch):
    weighted, repeated = both("native", model("se"), counts=[1, 0, 5], method=method)
    expected = repeated.average(POINTS)
    monkeypatch.setattr("gpattr._explain.average._EXACT_SECONDS", 0)
    found = weighted.average(POINTS)
    assert_close(found.mean, expected.mean)
    assert_allclose(found.std, expected.std, rtol=0.1)  # As `average` promises.


@every_method
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_quantity_takes_the_weights(backend, method):
    weighted, repeated = both(backend, model("se"), method=method, quantity="std")
    assert_same_result(weighted(POINTS[:1]), repeated(POINTS[:1]))
    assert_close(weighted.base_value, model("se").predict(ROWS, return_std=True)[1] @ COUNTS / 3)
    assert_close(weighted.effect(0, [0.5]).mean, repeated.effect(0, [0.5]).mean)


@pytest.mark.parametrize("backend", BACKENDS_AND_CUDA)
@pytest.mark.parametrize(
    ("make", "method"),
    [
        (stored.sparse, "integrated_gradients"),
        (stored.sparse, "shapley"),
        (stored.warped, "integrated_gradients"),
        (stored.warped, "shapley"),
        (stored.mixed, "shapley"),
    ],
)
def test_groups_categories_transforms_and_outputs_take_the_weights(make, method, backend):
    rows, groups = stored.training_table(3)[0], {"size": ["age", "höhe"]}
    options = {"groups": groups, "method": method, "uncertainty": "covariance"}
    rows["kind"] = ["a", "a", "c"]
    weighted, repeated = both(backend, make(), rows, **options)
    assert_same_result(weighted(stored.points()), repeated(stored.points()))


@every_method
@pytest.mark.parametrize("kernel", [SquaredExponential(4.0), Matern(0.7)], ids=["low", "full"])
def test_tol_keeps_its_promise_at_low_rank_and_at_full(kernel, method):
    fitted = fixed_gp(kernel, *smooth_data(150, 3))
    weighted = both("native", fitted, method=method, tol=1e-2)[0]
    found, exact = weighted(POINTS), both("native", fitted, method=method)[1](POINTS)
    assert (weighted.rank < 150) == isinstance(kernel, SquaredExponential)
    assert_within(found.mean, exact.mean, 1e-2 * exact.std)
    assert_within(found.std, exact.std, 1e-2 * exact.std)


def test_pickles_and_dask_keep_the_weights():
    import dask.array as da
    import dask.dataframe as dd

    weighted, repeated = both("native", model("se"))
    expected, weighted = repeated(POINTS), pickle.loads(pickle.dumps(weighted))
    assert_same_result(pickle.loads(pickle.dumps(weighted(POINTS))), expected)
    lazy = gpattr.dask.explain(weighted, da.from_array(POINTS, chunks=2))
    assert_same_result(lazy.compute(scheduler="sync"), expected)
    frame = gpattr.dask.explain(weighted, dd.from_pandas(pd.DataFrame(POINTS), npartitions=2))
    assert_close(frame.compute(scheduler="sync").filter(like="_std").to_numpy(), expected.std)


def test_results_and_plots_show_the_weights():
    from matplotlib.figure import Figure

    rows = np.array([[1.0, 0, 0], [9, 0, 0], [2, 0, 0]])
    explainer = gpattr.Explainer(model("se"), background=rows, background_weights=[3, 0, 1])
    result, effect = explainer(POINTS), explainer.effect(0)
    assert_array_equal(result.baseline, rows[[0, 2]])
    for shown in result, result[1:], effect:
        assert_allclose(shown.background_weights, [0.75, 0.25])
        assert "2 weighted background rows" in " ".join(str(shown).split())
    ax = gpattr.plot.waterfall(result, 0, ax=Figure().subplots())
    assert any("(baseline mean 1.25)" in tick.get_text() for tick in ax.get_yticklabels())
    assert gpattr.explain(model("se"), POINTS, background=X[:2]).background_weights is None


@pytest.mark.parametrize("is_frame", [False, True])
def test_the_result_of_shap_kmeans_gives_the_values_of_kernel_shap(is_frame):
    shap = pytest.importorskip("shap")
    table = pd.DataFrame(X, columns=["b", "c", "a"]) if is_frame else X
    fitted, summary = fixed_gp(Matern(1.5), table, Y), shap.kmeans(table, 4)
    assert np.ptp(summary.weights) > 0.1
    # With three features it visits every coalition, and so is exact.
    peer = shap.KernelExplainer(lambda rows: fitted.predict(rows), summary)
    if is_frame:
        summary = shap.kmeans(table[["a", "b", "c"]], 4)  # Columns match by name.
    found = gpattr.explain(fitted, POINTS, background=summary, method="shapley").to_shap()
    assert_close(found.base_values, np.full(3, peer.expected_value))
    assert_close(found.values, peer.shap_values(POINTS, silent=True, l1_reg=False))
    with pytest.raises(ValueError, match="has its own weights"):
        gpattr.Explainer(fitted, background=summary, background_weights=np.ones(4))


@pytest.mark.parametrize("size", [1e-320, 0.1, 8e307])
def test_only_the_ratios_of_the_weights_count(size):
    weights = size * COUNTS
    found = gpattr.explain(model("se"), POINTS, background=ROWS, background_weights=weights)
    assert_same_result(found, both("native", model("se"))[1](POINTS))
    assert_array_equal(weights, size * COUNTS)


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        *((wrong, "one number for each of 3 rows") for wrong in (1, [1, 2], [[1, 2, 3]], [])),
        ([1, -1, 1], "must not be negative"),
        ([0, 0, 0], "nor all 0"),
        ([1, np.nan, 1], "missing value"),
        ([1, np.inf, 1], "infinite value"),
        (["1", "2", "3"], "must hold numbers"),
        (pd.Series([1, 2, 3], [2, 1, 0]), "in another order"),
    ],
)
def test_bad_weights_are_refused(weights, words):
    with pytest.raises(ValueError, match=f"background_weights.*{words}"):
        gpattr.Explainer(model("se"), background=pd.DataFrame(ROWS), background_weights=weights)


def test_weights_need_a_background():
    with pytest.raises(ValueError, match="rows of a background"):
        gpattr.Explainer(model("se"), ROWS, background_weights=COUNTS)
