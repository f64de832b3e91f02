"""The marginal likelihood of an exact GP and its gradient, in one N × N array."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.linalg import LinAlgError, solve_triangular

from gpattr._backends.native.gram import RadialSum, lower_gram
from gpattr._models.fitting.censoring import Patience, propagate
from gpattr._models.fitting.data import Data
from gpattr._support.linalg import cholesky, inverse_from_cholesky, invert_lower
from gpattr._support.memory import blocks
from gpattr._support.threads import blas_thread_count, single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers
from gpattr.kernels import Custom, Kernel
from gpattr.kernels._protocol import Sum

#: Up to this size threads gain little, and one thread gives the same bits on every setting.
_SINGLE_THREAD_SIZE = 1024
#: Up to this size, packing the rows for the C core takes longer than NumPy's whole work.
_NUMPY_SIZE = 128
#: Values in one strip of the Gram matrix: a kernel's temporaries of this size stay in cache.
_STRIP_VALUES = 2**15
#: Part of each strip's work holds the GIL, so more threads than this gain nothing.
_MOST_WORKERS = 16
#: A pivot below this share of its diagonal entry is rounding error, whatever its sign.
_SMALLEST_PIVOT = 16 * np.finfo(np.float64).eps

_Result = TypeVar("_Result")


class Solution(NamedTuple):
    L: Array  # (N, N), with L Lᵀ = G = K + diag(noise)
    coefficients: Array  # (q,)
    alpha: Array  # (N,), G⁻¹ (target - H·coefficients)
    log_likelihood: float
    #: The rows that were conditioned on. Sites stand for any that were censored.
    gaussian: Data


def blas_threads_for(size: int) -> AbstractContextManager[None]:
    """Hold BLAS to one thread for small matrices, and leave it its threads for large ones."""
    return single_threaded_blas() if size <= _SINGLE_THREAD_SIZE else nullcontext()


def checked_cholesky(G: Array) -> Array:
    """`cholesky`, which also refuses a singular matrix that rounding let through."""
    diagonal = G.diagonal().copy()
    L = cholesky(G)
    is_rounding = L.diagonal() ** 2 < _SMALLEST_PIVOT * diagonal
    if is_rounding.any():
        raise LinAlgError(f"not positive definite at row {is_rounding.argmax()}")
    return L


def solve(kernel: Kernel, noise: float | Array, data: Data) -> Solution:
    """Condition on the data, with the mean's coefficients by generalised least squares."""
    # An overflow leaves a pivot that is not finite, and that is refused.
    with np.errstate(over="ignore", invalid="ignore"):
        K = _lower_gram(kernel, data.X)
    if data.sites is None:
        return _solved(K, noise, data)

    def condition(gaussian: Data) -> tuple[Solution, Array, Array]:
        solution = _solved(K.copy(), noise, gaussian)
        R = invert_lower(solution.L.copy())
        variances = 1 / np.einsum("mn,mn->n", R, R)
        return solution, solution.alpha * variances, variances

    solution, _, rest = propagate(data, data.total_noise(noise), condition, Patience())
    return solution._replace(log_likelihood=solution.log_likelihood + rest)


def _solved(G: Array, noise: float | Array, data: Data) -> Solution:
    """It overwrites the Gram matrix G."""
    n = len(G)
    with np.errstate(over="ignore", invalid="ignore"):
        G.flat[:: n + 1] += data.total_noise(noise)
        L = checked_cholesky(G)
    # Threads gain little on N² work, and NumPy's would go on spinning while SciPy's factorise.
    with np.errstate(over="ignore", invalid="ignore"), single_threaded_blas():
        right = np.column_stack([data.H, data.target])
        white = solve_triangular(L, right, lower=True, check_finite=False)
        coefficients = least_squares(white[:, :-1], white[:, -1])
        residual = white[:, -1] - white[:, :-1] @ coefficients
        alpha = solve_triangular(L, residual, lower=True, trans="T", check_finite=False)
        log_density = -0.5 * (residual @ residual + n * np.log(2 * np.pi))
    return Solution(L, coefficients, alpha, float(log_density - np.log(L.diagonal()).sum()), data)


class Likelihood:
    """The log likelihood, with derivatives in the log of each kernel parameter, then of the noise.

    Noise for each row is fixed, so its derivatives are zero.
    """

    def __init__(self, kernel: Kernel, noise: float | Array, data: Data) -> None:
        self._L, _, self._alpha, self.value, _ = solve(kernel, noise, data)
        self._kernel, self._X = kernel, data.X
        self._fitted_noise = data.row_noise(0.0 if isinstance(noise, np.ndarray) else noise)

    @cached_property
    def _inverse(self) -> Array:
        return inverse_from_cholesky(self._L)

    def gradient(self) -> Array:
        """½ Σ (ααᵀ - G⁻¹) ∘ ∂G. The mean's coefficients are at their optimum, and add nothing."""
        alpha, inverse = self._alpha, self._inverse
        gradient = self._sensitivity(inverse).sum(axis=0)
        return np.append(gradient, self._fitted_noise @ (alpha**2 - inverse.diagonal()) / 2)

    def information(self) -> Array:
        """½ (∂G α)ᵀ G⁻¹ (∂G α), which estimates the negated Hessian in N² time.

        It is the "average information" of restricted maximum likelihood.
        """
        changes = np.column_stack([self._sensitivity(None), self._fitted_noise * self._alpha])
        inverse = self._inverse  # This is N³ work, so it comes before the limit on threads.
        with single_threaded_blas():
            return changes.T @ (inverse @ changes) / 2

    def _sensitivity(self, inverse: Array | None) -> Array:
        """The sum of each row of W ∘ ∂G, for each kernel parameter: (N, P).

        Without `inverse`, every row of W is α. With it, W is ½(ααᵀ - G⁻¹), of which only the lower
        triangle is visited, so that only the total over the rows has a meaning.
        """
        X, alpha = self._X, self._alpha

        def of_strip(term: Kernel, rows: slice) -> Array:
            if inverse is None:
                return term._sensitivity(X[rows], X, np.broadcast_to(alpha, (len(X[rows]), len(X))))
            W = np.outer(alpha[rows], alpha[: rows.stop])
            W -= inverse[rows, : rows.stop]
            # Left of the diagonal block each entry stands for its mirror image too.
            W[:, rows] /= 2
            return term._sensitivity(X[rows], X[: rows.stop], W)

        def of_term(term: Kernel) -> Array:
            radial = RadialSum.of(term, X.shape[1]) if _is_native(term, X) else None
            if radial is None:
                return np.vstack(_by_strips(partial(of_strip, term), term, len(X)))
            return radial.likelihood_sensitivity(X, alpha, inverse)

        terms = self._kernel.parts if isinstance(self._kernel, Sum) else [self._kernel]
        return np.hstack([of_term(term) for term in terms])


def _is_native(kernel: Kernel, X: Array) -> bool:
    return isinstance(kernel, RadialSum) or len(X) > _NUMPY_SIZE


def _lower_gram(kernel: Kernel, X: Array) -> Array:
    if _is_native(kernel, X) and (found := lower_gram(kernel, X)) is not None:
        return found
    G = np.zeros((len(X), len(X)))

    def fill(rows: slice) -> None:
        G[rows, : rows.stop] = kernel._matrix(X[rows], X[: rows.stop])

    _by_strips(fill, kernel, len(X))
    return G


def least_squares(A: Array, b: Array) -> Array:
    if A.shape[1] == 0:
        return np.zeros(0)
    return np.asarray(np.linalg.lstsq(A, b, rcond=None)[0], dtype=np.float64)


def n_workers_for(kernel: Kernel) -> int:
    """As many as BLAS may use, or one for a user's own kernel, which may not be thread-safe."""
    is_custom = any(isinstance(leaf, Custom) for leaf in kernel._leaves())
    return 1 if is_custom else blas_thread_count()


def _by_strips(function: Callable[[slice], _Result], kernel: Kernel, n: int) -> list[_Result]:
    """`function(rows)` for strips of an n × n matrix, which are the same for any thread count."""
    if n <= _SINGLE_THREAD_SIZE:
        return [function(rows) for rows in blocks(n, n, _STRIP_VALUES)]
    count = min(n_workers_for(kernel), _MOST_WORKERS)
    with single_threaded_blas(count), Workers(count) as workers:
        # With fewer than 16 rows the work for each column would outweigh that for each entry.
        return list(workers.map(function, blocks(n, n, max(3 * _STRIP_VALUES, 16 * n))))
