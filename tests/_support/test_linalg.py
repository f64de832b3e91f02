"""The factorisations against NumPy's."""

import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgError

from gpattr._support import linalg

# The matrices have condition numbers below 10, so only a few digits are lost.
TOLERANCE = {"rtol": 0, "atol": 1e-13}
SIZES = [1, 2, 64, 130]


def positive_definite(n):
    A = np.random.default_rng(n).normal(size=(n, n))
    return A @ A.T / n + np.eye(n)


@pytest.mark.parametrize("n", SIZES)
def test_cholesky_reads_the_lower_triangle_and_works_in_place(n):
    G = positive_definite(n)
    work = np.tril(G) + np.triu(np.full((n, n), 99.0), 1)
    L = linalg.cholesky(work)
    assert np.shares_memory(L, work)
    assert_allclose(L, np.linalg.cholesky(G), **TOLERANCE)
    assert not np.triu(L, 1).any()


@pytest.mark.parametrize("n", SIZES)
def test_invert_lower_works_in_place(n):
    L = np.linalg.cholesky(positive_definite(n))
    work = L.copy()
    assert np.shares_memory(linalg.invert_lower(work), work)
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


@pytest.mark.parametrize(
    "convert",
    [np.asfortranarray, lambda A: np.broadcast_to(A, A.shape), lambda A: A.astype(">f8")],
    ids=["fortran", "read-only", "big-endian"],
)
def test_a_matrix_that_lapack_cannot_overwrite_is_copied(convert):
    G = positive_definite(9)
    given = convert(G.copy())
    assert_allclose(linalg.cholesky(given), np.linalg.cholesky(G), **TOLERANCE)
    assert_array_equal(given, G)


def test_an_empty_matrix_is_its_own_inverse_and_an_oblong_one_is_refused():
    assert linalg.inverse_from_cholesky(linalg.cholesky(np.eye(0))).shape == (0, 0)
    with pytest.raises(ValueError, match="square"):
        linalg.cholesky(np.eye(3, 2))


def test_other_threads_run_during_a_factorisation():
    matrix, finished = 4 * np.eye(1500), threading.Event()

    def factorise():
        linalg.invert_lower(matrix)
        finished.set()

    # Without forced switches, this thread goes on only when the other lets go of the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)
    try:
        thread = threading.Thread(target=factorise)
        thread.start()
        was_running = not finished.is_set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert was_running and matrix[-1, -1] == 0.25


@pytest.mark.parametrize("row", [0, 6, 29])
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


def test_pivoted_cholesky_finds_the_rank_and_keeps_the_digits_of_small_rows():
    root = np.random.default_rng(0).normal(size=(9, 4)) * np.logspace(-12, 12, 9)[:, None]
    G, sizes = root @ root.T, np.linalg.norm(root, axis=1)
    L, order = linalg.pivoted_cholesky(G, sizes, 1e-10)
    assert L.shape == (9, 4) and not np.triu(L, 1).any()
    unit = np.outer(sizes[order], sizes[order])
    assert_allclose(L @ L.T / unit, G[np.ix_(order, order)] / unit, **TOLERANCE)


def test_pivoted_cholesky_takes_no_pivot_from_a_matrix_below_its_tolerance():
    assert linalg.pivoted_cholesky(np.eye(3), np.ones(3), 2.0)[0].shape == (3, 0)
