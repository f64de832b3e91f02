"""Arrays and data frames of every ordinary kind give the answer of a plain float64 array."""

import decimal
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpattr
from gpattr._adapters import to_posterior
from tests.support.interface import NAMES, X, Y, fit, frame, mixed_frame

WHOLE = np.round(3 * X[:9])
LIBRARIES = {
    "pandas": lambda table: table,
    "nullable": lambda table: table.convert_dtypes(),
    "arrow-backed": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda table: table.astype(object),
    "polars": pl.from_pandas,
    "arrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
    "record batch": lambda table: pa.RecordBatch.from_pandas(table, preserve_index=False),
    "dict": lambda table: table.to_dict("list"),
    "records": lambda table: table.to_records(index=False),
}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


@pytest.mark.parametrize(
    "points",
    [
        WHOLE.tolist(),
        WHOLE.astype(np.int8),
        WHOLE.astype(np.float32),
        WHOLE.astype(">f8"),
        WHOLE.astype(object),
        np.asfortranarray(WHOLE),
        np.repeat(WHOLE, 2, axis=1)[:, ::2],
        np.frombuffer(b"x" + WHOLE.tobytes(), offset=1).reshape(9, 3),
        np.ma.masked_invalid(WHOLE),
        [[decimal.Decimal(cell) for cell in row] for row in WHOLE],
        pd.DataFrame(WHOLE),
    ],
)
def test_any_layout_of_the_same_numbers_gives_the_same_bits(points):
    explainer = gpattr.Explainer(fit())
    result = explainer(points)
    assert_array_equal(result.mean, explainer(WHOLE).mean)
    assert_array_equal(result.data, WHOLE)


@pytest.mark.parametrize("points", [[], np.empty((0, 3)), frame()[:0], pl.from_pandas(frame())[:0]])
def test_no_rows_give_an_empty_result(points):
    result = gpattr.explain(fit(frame()), points, uncertainty="covariance")
    assert result.mean.shape == result.interval()[0].shape == result.data.shape == (0, 3)
    assert result.covariance.shape == (0, 3, 3)


@pytest.mark.parametrize("row", [X[4], list(X[4]), frame().iloc[4], dict(frame().iloc[4][::-1])])
def test_one_row_needs_no_second_axis(row):
    explainer = gpattr.Explainer(fit(frame()))
    assert_array_equal(explainer(row).mean, explainer(X[4:5]).mean)


def test_with_one_feature_a_series_is_a_column_and_keeps_its_index():
    result = gpattr.explain(fit(X[:, :1]), pd.Series(X[:3, 0], index=[7, 8, 9]))
    assert result.mean.shape == (3, 1)
    assert list(result.index) == [7, 8, 9]


@each_library
def test_columns_match_by_name_and_others_are_left_out(convert):
    explainer = gpattr.Explainer(fit(frame()))
    result = explainer(convert(frame().assign(note="private")[["c", "note", "a", "b"]]))
    assert result.feature_names == NAMES
    assert_array_equal(result.mean, explainer(X).mean)
    assert b"private" not in pickle.dumps(result)


@each_library
def test_a_text_column_is_one_feature_equal_to_the_group_of_its_indicators(convert):
    table = mixed_frame()
    indicators = np.c_[table["a"], pd.get_dummies(table["kind"]), table[["n", "on"]]].astype(float)
    expected = gpattr.explain(
        fit(indicators), indicators, baseline="mean", groups={"kind": [1, 2, 3]}
    )
    result = gpattr.explain(fit(convert(table)), convert(table), baseline="mean")
    assert result.feature_names == list(table)
    assert_allclose(result.mean, expected.mean[:, [1, 0, 2, 3]], atol=1e-11)
    assert_allclose(result.variance, expected.variance[:, [1, 0, 2, 3]], atol=1e-11)
    assert result[::-3].data.tolist() == table.to_numpy()[::-3].tolist()


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_categories_match_by_label_and_not_by_code(library):
    table = mixed_frame()
    recoded = table.astype({"kind": pd.CategoricalDtype(["shop", "unused", "house", "flat"])})
    explainer = gpattr.Explainer(fit(table))
    assert_array_equal(explainer(LIBRARIES[library](recoded)).mean, explainer(table).mean)


def test_whole_numbers_of_categorical_type_are_levels():
    table = mixed_frame().astype({"n": "category"})
    with pytest.raises(ValueError, match=r"7 in column 'n' \(row 0\).*only \[0, 1, 2\]"):
        gpattr.explain(fit(table), mixed_frame().assign(n=7))


def test_the_index_is_kept_through_selection():
    table = frame().set_index([np.arange(40) // 2, frame().index])
    result = gpattr.explain(fit(frame()), table)
    assert result.index.equals(table.index)
    assert result[[5, 2]].index.equals(table.index[[5, 2]])


def test_a_model_without_names_takes_them_from_the_table():
    result = gpattr.explain(fit(), frame(), {"b": 0}, groups={"ends": ["a", "c"]})
    assert result.feature_names == ["ends", "b"]
    assert gpattr.Explainer(fit())(frame()).feature_names == NAMES


@pytest.fixture(scope="module")
def mixed_explainer():
    return gpattr.Explainer(fit(mixed_frame()))


@each_library
@pytest.mark.parametrize("column", ["a", "kind", "n", "on"])
def test_a_null_is_a_gap_or_is_named_by_row_and_column(convert, column, mixed_explainer):
    table = mixed_frame().convert_dtypes()
    table.loc[17, column] = None
    result = mixed_explainer(convert(table))
    assert np.argwhere(result.gaps).tolist() == [[17, result.feature_names.index(column)]]
    assert np.isfinite(result.std).all()
    with pytest.raises(ValueError, match=rf"X has a missing value.* column '{column}' \(row 17\)"):
        gpattr.explain(refusing_gaps(mixed_explainer.model), convert(table))


def refusing_gaps(model):
    """As another library's model does."""
    return gpattr.FittedModel(replace(to_posterior(model), takes_gaps=False))


def spoilt(cell, rows=(2,), dtype=float):
    points = X.astype(dtype)
    for row in rows:
        points[row, 1] = cell
    return points


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (spoilt(np.nan, [2, 5, 9]), r"missing value \(NaN\) in column 'b' \(row 2, and 2 more\)"),
        (spoilt(-np.inf), r"infinite value in column 'b' \(row 2\)"),
        (spoilt("1.5", dtype=object).tolist(), r"'1.5' in column 'b' \(row 2\)"),
        (np.ma.masked_equal(spoilt(99), 99), r"missing value.*row 2"),
        ([[0, np.nan, 0]], r"missing value.*row 0"),
        (X + 1j, "needs a number"),
        (frame().assign(b=pd.Timestamp("2020-01-01")), "column 'b'.*needs a number"),
        (X[:, :2], "2 columns, but the model has 3"),
        (X[:, 0], "40 values in its one row"),
        (X[None], r"shape \(1, 40, 3\)"),
        ([[1, 2, 3], [1, 2]], "different lengths"),
        ({"a": [1, 2], "b": [1], "c": [1, 2]}, "differ in length"),
        (None, "Pass X, the rows to explain"),
        (object(), "got object"),
        ("points.csv", "got str"),
        (sparse.csr_array(X), "toarray"),
        (pl.from_pandas(frame()).lazy(), "Collect it"),
        (frame().rename(columns={"b": "B"}), "lacks the column 'b'"),
        (frame().rename(columns={"b": 0}), "lacks the column 'b'"),
        (frame()[["a", "b", "c", "b"]], "unique"),
        (frame().iloc[0][["a", "b", "c", "b"]], "twice"),
    ],
)
def test_bad_points_are_refused_with_their_place(points, message):
    with pytest.raises(ValueError, match=message):
        gpattr.explain(refusing_gaps(fit(frame())), points)


@pytest.mark.parametrize("cell", ["barn", ["flat"]])
def test_an_unknown_level_is_refused_with_the_known_ones(cell):
    table = mixed_frame().astype(object)
    table.at[3, "kind"] = cell
    with pytest.raises(ValueError, match=r"column 'kind' \(row 3\).*'flat', 'house', 'shop'"):
        gpattr.explain(fit(mixed_frame()), table)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(39)), "?"], r"'\?' in column 'b' \(row 39\)"),
        ([*range(39), "7"], r"'7' in column 'b' \(row 39\)"),
        ([f"{i},5" for i in range(40)], "looks numeric"),
        ([None] * 40, "'b' has no values"),
        ([[1]] * 40, "one number or label"),
        (pd.date_range("2020", periods=40), "needs a number"),
    ],
)
def test_a_fit_refuses_a_column_that_is_neither_numbers_nor_labels(cells, message):
    with pytest.raises(ValueError, match=message):
        fit(frame().assign(b=cells))


def test_a_fit_refuses_identifiers():
    with pytest.raises(ValueError, match="1,001 different labels"):
        fit(pd.DataFrame({"id": [f"k{i}" for i in range(1001)]}), np.zeros(1001))


def test_inputs_are_left_as_they_were():
    table, y, baselines = frame(), Y.copy(), X[::-1].copy()
    result = gpattr.explain(fit(table, y), table, baselines)
    result.data[:] = result.baseline[:] = 0
    assert table.equals(frame())
    assert_array_equal(y, Y)
    assert_array_equal(baselines, X[::-1])
    assert_array_equal(result.data, X)
    assert baselines.flags.writeable
