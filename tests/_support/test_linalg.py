"""The tiled factorisations against NumPy's, on one tile and on several."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgError

from gpattr._support import linalg

# The matrices have condition numbers below 10, so only a few digits are lost.
TOLERANCE = {"rtol": 0, "atol": 1e-13}
pytestmark = pytest.mark.native
SIZES = [1, 2, 16, 17, 21, 22, 130, 300]


@pytest.fixture(autouse=True, params=["one call", "tiles"])
def tiling(request, monkeypatch):
    if request.param == "tiles":
        monkeypatch.setattr(linalg, "_ONE_CALL", 16)
        monkeypatch.setattr(linalg, "_TILE", 7)
        monkeypatch.setattr(linalg, "_LARGE_TILE", 33)
        monkeypatch.setattr(linalg, "_SLOW", 200)
        monkeypatch.setattr(linalg, "blas_thread_count", lambda: 3)


def positive_definite(n):
    A = np.random.default_rng(n).normal(size=(n, n))
    return A @ A.T / n + np.eye(n)


@pytest.mark.parametrize("n", SIZES)
def test_cholesky_reads_the_lower_triangle_and_works_in_place(n):
    G = positive_definite(n)
    work = np.tril(G) + np.triu(np.full((n, n), 99.0), 1)
    L = linalg.cholesky(work)
    assert L is work
    assert_allclose(L, np.linalg.cholesky(G), **TOLERANCE)
    assert not np.triu(L, 1).any()


@pytest.mark.parametrize("n", SIZES)
def test_invert_lower_works_in_place(n):
    L = np.linalg.cholesky(positive_definite(n))
    work = L.copy()
    assert linalg.invert_lower(work) is work
    assert_allclose(work, np.linalg.inv(L), **TOLERANCE)
    assert not np.triu(work, 1).any()


@pytest.mark.parametrize("n", SIZES)
def test_the_inverse_is_whole_symmetric_and_needs_no_second_matrix(n):
    G = positive_definite(n)
    work = np.linalg.cholesky(G)
    inverse = linalg.inverse_from_cholesky(work)
    assert np.shares_memory(inverse, work)
    assert_allclose(inverse, np.linalg.inv(G), **TOLERANCE)
    assert_array_equal(inverse, inverse.T)


@pytest.mark.parametrize("n", SIZES)
def test_a_lower_root_is_triangular_and_has_the_same_square(n):
    R = np.random.default_rng(n).normal(size=(n, n))
    root = linalg.lower_root(R)
    assert not np.triu(root, 1).any()
    assert_allclose(root.T @ root, R.T @ R, atol=1e-12)


@pytest.mark.parametrize("row", [0, 6, 7, 29])
def test_an_indefinite_matrix_is_refused_with_its_row(row):
    G = positive_definite(30)
    G[row, row] = -1
    with pytest.raises(LinAlgError, match=f"at row {row}$"):
        linalg.cholesky(G)


@pytest.mark.parametrize("place", [(3, 3), (25, 2)])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_is_refused(place, value):
    G = positive_definite(30)
    G[place] = value
    with pytest.raises(LinAlgError), np.errstate(invalid="ignore"):
        linalg.cholesky(G)
