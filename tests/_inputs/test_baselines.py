"""Baselines, backgrounds, and the warning for a baseline far from the data."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpattr
from gpattr.kernels import Linear, Matern, RationalQuadratic, SquaredExponential
from tests.support.interface import X, Y, fit, frame, mixed_frame
from tests.support.regression import by_likelihood

ROW = frame().iloc[7]


def test_the_training_mean_is_there_by_name():
    model = fit(X + 10)
    result = gpattr.explain(model, X[:3] + 10, baseline="mean")
    assert_allclose(result.baseline, X.mean(axis=0) + 10)
    assert_allclose(result.base_value, model.predict([result.baseline] * 3), atol=1e-12)
    assert_allclose(result.prediction, model.predict(X[:3] + 10), atol=1e-11)


@pytest.mark.parametrize(
    "baseline",
    [
        list(ROW),
        X[7:8],
        ROW[::-1],
        pd.concat([pd.Series({"target": 5.0}), ROW]),
        dict(ROW[::-1]),
        frame().iloc[[7], ::-1],
        pl.from_pandas(frame()[7:8]),
        pa.Table.from_pandas(frame()[7:8]),
    ],
)
def test_every_form_of_one_row_means_that_row(baseline):
    result = gpattr.explain(fit(frame()), frame(), baseline)
    assert_array_equal(result.baseline, X[7])
    assert not result.mean[7].any() and not result.std[7].any()


def test_a_mapping_leaves_other_features_at_the_training_mean():
    result = gpattr.explain(fit(frame()), X[:1], {"b": 0.5})
    assert_allclose(result.baseline, [X[:, 0].mean(), 0.5, X[:, 2].mean()])


@pytest.mark.parametrize("as_dict", [False, True])
def test_the_baseline_that_a_result_shows_can_be_passed_back(as_dict):
    table = mixed_frame()
    result = gpattr.explain(model := fit(table), table, baseline="mean")
    shown = result.baseline
    assert shown[1] == pytest.approx({"flat": 0.5, "house": 0.25, "shop": 0.25})
    baseline = dict(zip(result.input_names, shown, strict=True)) if as_dict else shown
    assert_array_equal(gpattr.explain(model, table, baseline).mean, result.mean)


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ({"kind": {"flat": 0.5}}, "sum to 1"),
        ({"kind": {"flat": 2, "shop": -1}}, "0 or more"),
        ({"kind": {"flat": np.nan}}, "sum to 1"),
        ({"kind": {"barn": 1}}, "knows only"),
        ({"kind": "barn"}, "baseline has 'barn' in column 'kind'"),
        ({"A": 0}, "baseline names 'A'"),
        ({"a": np.nan}, "baseline has a missing value.*'a'"),
        ([0, "flat"], "baseline has 2 values"),
        (mixed_frame()[:5], "baseline has 5 rows and X has 40.*background="),
        (mixed_frame().assign(a=np.inf), "baseline has an infinite value"),
        ("median", 'baseline must be "mean", a row'),
    ],
)
def test_a_bad_baseline_is_refused(baseline, message):
    with pytest.raises(ValueError, match=message):
        gpattr.Explainer(fit(mixed_frame()))(mixed_frame(), baseline)


def test_a_baseline_for_each_point_equals_one_call_for_each():
    explainer = gpattr.Explainer(fit())
    result = explainer(X[:5], baseline=X[5:10])
    assert_array_equal(result.baseline, X[5:10])
    for row in range(5):
        alone = explainer(X[row], baseline=X[5 + row])
        for name in ("mean", "variance", "base_value", "prediction"):
            assert_allclose(getattr(result[row], name), getattr(alone, name), atol=1e-11)


def test_many_baselines_may_be_an_arrow_table():
    table = pa.table(dict(zip("abc", np.tile(X, (5, 1)).T, strict=True)))
    assert not gpattr.explain(fit(frame()), table, table).mean.any()


@pytest.mark.parametrize(("option", "rows"), [("baseline", 1), ("baseline", 4), ("background", 4)])
def test_editing_the_baseline_does_not_reach_the_explainer(option, rows):
    given = X[:rows].copy()
    explainer = gpattr.Explainer(fit(), **{option: given})
    before = explainer(X[4:8])
    given += 1
    assert_array_equal(explainer(X[4:8]).mean, before.mean)


@pytest.mark.parametrize("option", ["baseline", "background"])
def test_columns_in_two_orders_are_refused_if_the_model_has_no_names(option):
    explainer = gpattr.Explainer(fit(), **{option: frame().iloc[:1, ::-1]})
    with pytest.raises(ValueError, match="give both in its order"):
        explainer(frame())


@pytest.mark.parametrize("backend", ["native", "reference"])
@pytest.mark.parametrize("kernel", [SquaredExponential(1.5), Matern(2.0)])
def test_a_background_averages_baselines_with_the_covariance_between_paths(kernel, backend):
    model, background, x = fit(kernel=kernel), X[10:14], X[0]
    options = {"uncertainty": "covariance", "backend": backend}
    result = gpattr.explain(model, x, background=background, **options)
    paths = gpattr.Explainer(model, background, backend=backend)
    assert_allclose(result.mean[0], paths([x] * 4).mean.mean(axis=0), atol=1e-11)
    joint = paths.joint_covariance([x] * 4)
    assert_allclose(result.covariance[0], joint.mean(axis=(0, 2)), atol=1e-8)

    mean, covariance = model.predict(np.vstack([x, background]), return_cov=True)
    contrast = np.r_[1, [-0.25] * 4]
    assert_allclose(result.base_value, mean[1:].mean())
    assert_allclose(result.mean.sum(), contrast @ mean)
    assert_allclose(result.covariance.sum(), contrast @ covariance @ contrast)
    assert_array_equal(result.baseline, background)


def test_a_background_has_from_one_to_a_thousand_rows_and_excludes_a_baseline():
    explainer = gpattr.Explainer(fit(), background=np.zeros((1000, 3)))
    for rows in (0, 1001):
        with pytest.raises(ValueError, match="from 1 to 1,000"):
            gpattr.Explainer(fit(), background=np.zeros((rows, 3)))
    with pytest.raises(ValueError, match="not both"):
        gpattr.Explainer(fit(), X[0], background=X)
    with pytest.raises(ValueError, match="has a background"):
        explainer(X, baseline=X[0])


MODELS = {
    "default": gpattr.GaussianProcess,
    "se": by_likelihood,
    "matern": lambda: by_likelihood(Matern()),
    "with a constant": lambda: by_likelihood(SquaredExponential() + 1.0),
    "with a trend": lambda: by_likelihood(SquaredExponential() + Linear()),
    "random features": lambda: gpattr.RandomFeatureGP(n_draws=4),
}


@pytest.mark.filterwarnings("ignore::gpattr.ConvergenceWarning")
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_far_baseline_warns_at_the_callers_line(make):
    model = make().fit(X + 1000, Y)
    with pytest.warns(gpattr.BaselineWarning, match="The baseline is so far") as caught:
        gpattr.Explainer(model, [0, 0, 0])
    assert caught[0].filename == __file__


def test_a_far_row_among_many_is_named():
    rows = np.vstack([X[:2], X[:1] + 100])
    with pytest.warns(gpattr.BaselineWarning, match="row 2"):
        gpattr.Explainer(fit(), background=rows)
    with pytest.warns(gpattr.BaselineWarning, match="row 2"):
        gpattr.Explainer(fit())(X[:3], baseline=rows)


def ordinary_data(kind):
    random = np.random.default_rng(1)
    points = {
        "wide": random.normal(size=(100, 30)),
        "raw units": random.normal(size=(100, 3)) * [1e-3, 1, 1e4] + [0, 2000, 1e6],
        "skewed": random.lognormal(size=(100, 4)),
        "binary": random.integers(0, 2, size=(100, 8)).astype(float),
    }[kind]
    z = (points - points.mean(axis=0)) / points.std(axis=0)
    return points, np.sin(z[:, 0]) + z[:, 1] * z[:, 2] / 2 + random.normal(0, 0.2, 100)


@pytest.mark.filterwarnings("ignore::gpattr.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["wide", "raw units", "skewed"])
@pytest.mark.parametrize("name", ["default", "random features"])
def test_ordinary_baselines_raise_no_alarm(name, kind):
    points, y = ordinary_data(kind)
    model = MODELS[name]().fit(points, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gpattr.Explainer(model)
        gpattr.Explainer(model, np.median(points, axis=0))
        gpattr.Explainer(model, background=points)


def test_the_mean_of_binary_features_warns_only_if_the_model_knows_nothing_there():
    points, y = ordinary_data("binary")
    gpattr.Explainer(fit(points, y, SquaredExponential(1.0)), baseline="mean")
    rough = fit(points, y, SquaredExponential(0.2))
    assert rough.predict(points.mean(axis=0)[None], return_std=True)[1] == pytest.approx(1)
    with pytest.warns(gpattr.BaselineWarning, match="few distinct values"):
        gpattr.Explainer(rough, baseline="mean")
    gpattr.Explainer(rough, background=points)


@pytest.mark.parametrize("kernel", [SquaredExponential(0.01) + Linear(), RationalQuadratic(0.1)])
def test_a_trend_or_a_long_tail_informs_the_gaps_between_rows(kernel):
    assert gpattr.explain(fit(kernel=kernel), X[:1]).mean.shape == (1, 3)
