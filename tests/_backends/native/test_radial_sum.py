"""The default kernel's native form, against the same kernel written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import multivariate_normal

from gpattr._backends.native import gram
from gpattr._models.default.kernel import DefaultKernel
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import Likelihood
from tests.support.numerics import NATIVE_ROUTES, assert_within, smooth_data

pytestmark = pytest.mark.parametrize("isa", NATIVE_ROUTES)
#: For each column, its feature. The columns of a category share their length scales.
every_table = pytest.mark.parametrize(
    "owners", [[0], [0, 1, 1, 1, 2]], ids=["one feature", "with a category"]
)

STEP = 1e-5
#: Central differences err by about the step squared, and by 1e-16 over the step.
BY_DIFFERENCES = 1e-8


class Case:
    """The default kernel at a random position, which ends in the noise."""

    def __init__(self, owners, isa, monkeypatch):
        monkeypatch.setenv("GPATTR_ISA", isa)
        self._kernel, self.width = DefaultKernel(np.array(owners)), len(owners)
        # Near 0, the finer scales are as large as the first, and cannot hide in a tolerance.
        self.position = np.random.default_rng(0).normal(0.3, 0.6, len(self._kernel.starts[0]))
        one_row = Data(np.zeros((1, len(owners))), np.zeros(1), np.ones((1, 1)))
        self.native = self._kernel.posterior(one_row, None).search.kernel._with_parameters(
            np.exp(self.position[:-1])
        )

    def rows(self, count, seed=0):
        """At every scale of distance, with a repeat, and far from the origin."""
        X = smooth_data(count, self.width, seed)[0] * np.resize([1, 1, 0.2, 0.03], (count, 1))
        X[-1] = X[0]
        return X + 1e3

    def written_out(self, step=0.0):
        return self._kernel.written_out(self.position + step, np.ones(self.width), 1.0)

    def slopes(self, function):
        """Of a function of the step in the position, along the last axis."""
        steps = STEP * np.eye(len(self.position))
        return np.stack([(function(h) - function(-h)) / (2 * STEP) for h in steps], axis=-1)


@every_table
def test_the_gram_matrix(owners, isa, monkeypatch):
    case = Case(owners, isa, monkeypatch)
    monkeypatch.setattr(gram, "_MAX_ENTRIES", 40_000)  # The larger ones then take several blocks.
    for count in 1, 2, 33, 128, 129, 261:
        X, Y = case.rows(count), case.rows(7, seed=1)
        kernel = case.written_out()
        # The finest scale is a 256th power, and so has 256 times the rounding error.
        bound = 1e-12 * kernel(X[:1]).item()
        assert_within(np.tril(case.native.lower_gram(X)), np.tril(kernel(X)), bound)
        assert_within(case.native._matrix(X, Y), kernel(X, Y), bound)
        assert_within(case.native._matrix(Y, X), kernel(Y, X), bound)
        assert_within(case.native._diagonal(X), kernel(X).diagonal(), bound)


@every_table
@pytest.mark.parametrize("shape", [(1, 1), (5, 131), (131, 5)], ids=str)
def test_the_sensitivity_of_a_rectangle(owners, shape, isa, monkeypatch):
    case = Case(owners, isa, monkeypatch)
    X, Y = case.rows(shape[0]), case.rows(shape[1], seed=1)
    W = np.random.default_rng(2).normal(size=shape[::-1]).T
    expected = case.slopes(lambda h: np.sum(W * case.written_out(h)(X, Y), axis=1))[:, :-1]
    bound = BY_DIFFERENCES * np.abs(expected).max()
    assert_within(case.native._sensitivity(X, Y, W), expected, bound)


@every_table
@pytest.mark.parametrize("count", [9, 131])
def test_the_likelihood_and_its_derivatives(owners, count, isa, monkeypatch):
    case = Case(owners, isa, monkeypatch)
    monkeypatch.setattr(gram, "_MAX_ENTRIES", 20_000)
    X, y, factors = case.rows(count), smooth_data(count, 1)[1], np.geomspace(0.05, 0.5, count)
    found = Likelihood(case.native, float(np.exp(case.position[-1])), Data(X, y, X[:, :0], factors))

    def G(step):
        return case.written_out(step)(X) + np.diag(np.exp((case.position + step)[-1]) * factors)

    assert found.value == pytest.approx(multivariate_normal(cov=G(0)).logpdf(y), rel=1e-11)
    inverse, slopes = np.linalg.inv(G(0)), case.slopes(G)
    alpha = inverse @ y
    gradient = np.einsum("mn,mnh->h", np.outer(alpha, alpha) - inverse, slopes) / 2
    assert_within(found.gradient(), gradient, BY_DIFFERENCES * np.abs(gradient).max())
    changes = np.einsum("mnh,n->mh", slopes, alpha)
    information = changes.T @ inverse @ changes / 2
    assert_within(found.information(), information, BY_DIFFERENCES * np.abs(information).max())


def test_rows_too_far_apart_to_square_are_unrelated(isa, monkeypatch):
    case = Case([0, 1, 1], isa, monkeypatch)
    X = case.rows(3)
    assert_within(case.native._matrix(X, X * 1e200), 0, 1e-100)


def test_the_bits_do_not_depend_on_the_threads_or_the_blocks(isa, monkeypatch):
    case, found = Case([0, 1, 1], isa, monkeypatch), []
    X, alpha = case.rows(300), smooth_data(300, 1)[1]
    for count, entries in (1, 2**25), (3, 2**25), (3, 170_000):
        monkeypatch.setattr(gram, "blas_thread_count", lambda count=count: count)
        monkeypatch.setattr(gram, "_MAX_ENTRIES", entries)
        G = case.native.lower_gram(X)
        found.append(np.hstack([G, case.native.likelihood_sensitivity(X, alpha, G)]))
    assert_array_equal(found[1:], [found[0]] * 2)
