"""Printed numbers end where their error bars do, and grid values stay apart."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpattr
from gpattr._results.rounding import estimate_cells, interval_cells
from gpattr._results.text import distinct_texts
from tests.support.regression import by_likelihood


@pytest.mark.parametrize(
    ("mean", "std", "expected"),
    [
        (12.3456789, 1.4999, "12.3 ± 1.5"),
        (4494.4, 1234.0, "4500 ± 1200"),
        (0.0012, 0.0996, "0.00 ± 0.10"),
        (-0.0004, 0.31, "0.00 ± 0.31"),
        (1_000_000.123, 0.012, "1000000.123 ± 0.012"),
        (1.23456e-9, 2.1e-11, "1.235e-09 ± 2.1e-11"),
        (3.21987e12, 4.4e10, "3.220e+12 ± 4.4e+10"),
        (2.5, 0.0, "2.500 ± 0.000"),
    ],
)
def test_an_estimate_ends_at_the_second_digit_of_its_std(mean, std, expected):
    assert estimate_cells(np.array([mean]), np.array([std])).tolist() == [expected]


def test_each_estimate_has_its_own_digits_but_an_unused_feature_adds_no_long_zeros():
    cells = estimate_cells(np.array([51.234, 0.7123, 1e-12]), np.array([8.1, 0.23, 1e-11]))
    assert cells.tolist() == ["51.2 ± 8.1", "0.71 ± 0.23", "0.000 ± 0.000"]
    assert interval_cells([51.234], [35.01], [67.77]) == ["51.2 (35.0 to 67.8)"]


@given(st.floats(-1e15, 1e15), st.floats(1e-9, 1e3))
def test_rounding_moves_a_mean_by_at_most_a_twentieth_of_its_std(mean, share):
    std = share * (abs(mean) + 1e-100)
    (cell,) = estimate_cells(np.array([mean]), np.array([std]))
    assert list(map(float, cell.split(" ± "))) == pytest.approx([mean, std], abs=0.051 * std)


@given(st.lists(st.floats(allow_nan=False) | st.text(max_size=40), unique=True, max_size=6))
def test_no_two_values_of_a_grid_are_written_alike(grid):
    assert len(set(distinct_texts(grid))) == len(grid)


def test_an_effect_tells_apart_coordinates_and_long_levels():
    rng = np.random.default_rng(0)
    levels = [f"palladium on carbon, lot {k}, from the cold store" for k in (1, 2)]
    X = pd.DataFrame({"east": 121.54 + 1e-4 * rng.random(30), "kind": levels * 15})
    explainer = gpattr.Explainer(by_likelihood().fit(X, rng.normal(size=30) + 1e4 * X["east"]))
    for feature in "east", "kind", ("east", "kind"), ("kind", "east"):
        lines = repr(explainer.effect(feature)).splitlines()[2:]
        header, *rows = (re.split(r"\s{2,}", line) for line in lines if "Note" not in line)
        assert len({row[0] for row in rows}) == len(rows) > 1 and len(set(header)) == len(header)
