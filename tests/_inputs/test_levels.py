"""Levels of every type, from every table library, against the pipeline's own predictions."""

import pickle
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gpattr
from gpattr._inputs.levels import Levels
from tests.support.levels import CONTAINERS, ENCODERS, LEVELS, fitted_on, level_table


def assert_agrees(model, table):
    assert_allclose(gpattr.explain(model, table).prediction, model.predict(table), atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "container"),
    [
        (kind, container)
        for kind in LEVELS
        for container in CONTAINERS
        # For the other kinds, that table is the plain pandas one.
        if "nullable" not in container or kind in ("text", "integer", "large integer", "float32")
    ],
)
def test_a_training_table_has_no_unknown_levels(kind, container):
    table, y = level_table(kind, container)
    assert_agrees(fitted_on(table, y), table)


@settings(max_examples=25)
@example(kind="zoned", container="pandas", encoder="one-hot", codes=[None], fitted_with_nulls=True)
@given(
    kind=st.sampled_from(list(LEVELS)),
    container=st.sampled_from(list(CONTAINERS)),
    encoder=st.sampled_from(list(ENCODERS)),
    codes=st.lists(st.sampled_from([0, 1, 2, 3, None]), min_size=4, max_size=8),
    fitted_with_nulls=st.booleans(),
)
def test_known_unknown_and_missing_levels_agree_with_the_pipeline(
    kind, container, encoder, codes, fitted_with_nulls
):
    training = [0, 1, 2, None if fitted_with_nulls else 0] * 6
    table, y = level_table(kind, container, training)
    points = level_table(kind, container, codes)[0]
    try:
        model = fitted_on(table, y, ENCODERS[encoder]())
        expected = model.predict(points)
    except (TypeError, ValueError):
        # scikit-learn takes no nulls of this type, so there is nothing to agree with.
        assert (kind, container) == ("text", "pandas with nullable types")
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_allclose(gpattr.explain(model, points).prediction, expected, atol=1e-9)
    if None not in codes:
        assert any(w.category is gpattr.UnknownLevelWarning for w in caught) == (3 in codes)


@pytest.mark.parametrize("kind", ["date", "time stamp", "zoned", "large integer", "float32"])
@pytest.mark.parametrize("fitted_in", ["pandas", "polars"])
def test_the_same_values_in_another_library_are_the_same_levels(kind, fitted_in, tmp_path):
    table, y = level_table(kind, fitted_in)
    model = fitted_on(table, y)
    gpattr.save(model, tmp_path / "model")
    for container in CONTAINERS:
        result = gpattr.explain(gpattr.load(tmp_path / "model"), level_table(kind, container)[0])
        assert_allclose(result.prediction, model.predict(table), atol=1e-9)


def test_a_large_integer_is_not_taken_for_its_neighbour():
    table, y = level_table("large integer", "pandas")
    model, points = fitted_on(table, y), table.assign(kind=table["kind"] + 1)
    with pytest.warns(gpattr.UnknownLevelWarning):
        assert_agrees(model, points)


def test_nanoseconds_are_not_saved_as_numbers(tmp_path):
    with pytest.raises(gpattr.UnsupportedModelError, match="column 'kind'"):
        gpattr.save(fitted_on(*level_table("nanoseconds", "pandas")), tmp_path / "model")


def test_dates_that_reached_the_encoder_as_numbers_are_refused():
    table, y = level_table("date", "polars")
    model = fitted_on(table.with_columns(pl.col("kind").to_physical()), y)
    with pytest.raises(ValueError, match=r"column 'kind' \(row 0\).*as numbers"):
        gpattr.explain(model, table)


def imputing(container, training, **options):
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(**options))
    return fitted_on(*level_table("text", container, training), encoder)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_text_null_is_imputed_only_where_the_imputer_takes_it_for_one(container, tmp_path):
    options = {"handle_unknown": "ignore", "sparse_output": False}
    model = imputing("pandas", [0, 1, 1, 2, None] * 5, **options)
    points = level_table("text", container, [0, None])[0]
    if container.startswith("pandas with"):
        points = points.astype({"kind": object}).where(points.notna(), None)
    gpattr.save(model, tmp_path / "model")
    for kept in model, gpattr.load(tmp_path / "model"):
        with nullcontext() if container == "pandas" else pytest.warns(gpattr.UnknownLevelWarning):
            assert_allclose(gpattr.explain(kept, points).prediction, model.predict(points))


def test_a_null_that_the_pipeline_would_fail_on_or_treat_otherwise_is_refused():
    strict = imputing("pandas", [0, 1, 1, 2, None] * 5, sparse_output=False)
    with pytest.raises(ValueError, match=r"null in column 'kind' \(row 1\).*only NaN"):
        gpattr.explain(strict, level_table("text", "polars", [0, None])[0])
    knows_none = imputing("polars", [0, 1, 1, 2, None] * 5, sparse_output=False)
    assert_agrees(knows_none, level_table("text", "polars", [0, None])[0])
    with pytest.raises(ValueError, match=r"NaN in column 'kind' \(row 1\).*Pass None"):
        gpattr.explain(knows_none, pd.DataFrame({"x": [0, 0], "kind": ["a", np.nan]}))


def test_none_in_a_baseline_by_name_is_the_missing_level_and_can_be_passed_back():
    model = imputing("pandas", [0, 1, 1, 2, None] * 5, sparse_output=False)
    table = level_table("text", "pandas")[0]
    result = gpattr.explain(model, table, {"x": 0.5, "kind": None})
    assert_allclose(result.base_value, model.predict(pd.DataFrame({"x": [0.5], "kind": ["b"]}))[0])
    assert_allclose(gpattr.explain(model, table, result.baseline).mean, result.mean)


@pytest.mark.parametrize(
    "use",
    [
        lambda explainer, X: explainer(X).regroup({"all": [0, 1]}).interval(),
        lambda explainer, X: pickle.loads(pickle.dumps(explainer)).model.predict(X),
        lambda explainer, X: explainer.importance(X, n_draws=2),
        lambda explainer, X: explainer.importance(iter([X[:2], X[2:4], X[4:]]), n_draws=2),
        lambda explainer, X: explainer.sample(X),
        lambda explainer, X: gpattr.Explainer(explainer.model, background=X),
    ],
)
def test_unknown_levels_are_counted_and_reported_once(use):
    explainer = gpattr.Explainer(fitted_on(*level_table("text", "pandas")))
    points = level_table("text", "pandas", [0, 3, 1, 3, 3])[0]
    with pytest.warns(gpattr.UnknownLevelWarning) as caught:
        use(explainer, points)
    (warning,) = caught
    assert "3 in column 'kind', such as 'd' (row 1)" in str(warning.message)
    assert warning.filename == __file__


CELLS = [1, 1.0, True, "1", "a", None, np.nan, pd.NA, 2**60, float(2**60), np.int64(1), {"a": 1}]


@given(st.lists(st.sampled_from(CELLS), max_size=12))
def test_a_column_gets_the_codes_that_its_cells_get_one_by_one(cells):
    levels = Levels([1, "1", None, 2**60 + 1, "a"])
    assert list(levels.codes(np.fromiter(cells, object))) == list(map(levels.code, cells))
