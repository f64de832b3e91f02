"""The marginal likelihood of a model with M basis functions, in N·M² time and M² memory."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.likelihood import checked_cholesky, least_squares
from gpattr._support.linalg import inverse_from_cholesky
from gpattr._support.types import Array

#: The most numbers that are kept from the pass for the value to that for the gradient (320 MB).
_KEPT_VALUES = 4 * 10**7


class LowRank:
    """target = H·coefficients + A u + noise, with u ~ N(0, I) and A = features(X) of M columns.

    With Σ the noise, the posterior of u has the precision B = I + AᵀΣ⁻¹A and the mean `weights`.
    With `whitening`, A is features(X)·whiteningᵀ, and is never formed. With `keep_rows`, as much of
    A as `_KEPT_VALUES` allows is kept for `slopes`.
    """

    def __init__(
        self,
        features: Callable[[Array], Array],
        size: int,
        noise: float | Array,
        data: Data,
        chunks: Chunks,
        *,
        keep_rows: bool = False,
        whitening: Array | None = None,
    ) -> None:
        n = len(data.X)
        self._features, self._size = features, size
        self._data, self._chunks = data, chunks
        self.is_noise_fitted = not isinstance(noise, np.ndarray)
        self.noise_std = np.broadcast_to(np.sqrt(noise), n)
        self._width = width = size + data.H.shape[1] + 1
        self._kept: dict[int, Array] = {}

        def kept_rows(rows: slice) -> Array:
            Z = self._scaled_rows(rows)
            if keep_rows and rows.stop * width <= _KEPT_VALUES:
                self._kept[rows.start] = Z
            return Z

        moments = chunks.gram(kept_rows, n, width)
        if whitening is not None:
            moments[:size] = whitening @ moments[:size]
            moments[:, :size] = moments[:, :size] @ whitening.T
        #: AᵀΣ⁻¹A.
        self.gram = moments[:size, :size]
        self.L = L = checked_cholesky(self.gram + np.eye(size))
        # By Woodbury's identity, S = [H t]ᵀ G⁻¹ [H t] for G = AAᵀ + Σ and the target t.
        V = solve_triangular(L, moments[:size, size:], lower=True, check_finite=False)
        S = moments[size:, size:] - V.T @ V
        self.coefficients = least_squares(S[:-1, :-1], S[:-1, -1])
        to_residual = np.append(-self.coefficients, 1)
        self.weights = solve_triangular(
            L, V @ to_residual, lower=True, trans="T", check_finite=False
        )
        self._feature_weights = self.weights if whitening is None else self.weights @ whitening
        log_determinant = 2 * np.log(L.diagonal()).sum() + n * np.mean(np.log(noise))
        squares = to_residual @ S @ to_residual
        self.log_likelihood = float(-(squares + log_determinant + n * np.log(2 * np.pi)) / 2)

    @cached_property
    def covariance(self) -> Array:
        """B⁻¹."""
        return inverse_from_cholesky(self.L.copy())

    def slopes(self, of_chunk: Callable[[slice, Array, Array], Array]) -> tuple[Array, float]:
        """The sum of `of_chunk(rows, Ã, ẽ)`, and the likelihood's slope in the log of the noise.

        Ã and ẽ are the features and the residual, over the noise's std. Without whitening, the
        likelihood's derivative in Ã is ẽ·weightsᵀ - ÃB⁻¹.
        """
        n, size = len(self._data.X), self._size
        to_residual = np.r_[-self._feature_weights, -self.coefficients, 1]

        def sums(rows: slice) -> tuple[Array, float]:
            kept = self._kept.pop(rows.start, None)
            Z = self._scaled_rows(rows) if kept is None else kept
            residual = Z @ to_residual
            return of_chunk(rows, Z[:, :size], residual), residual @ residual

        total, squares = np.zeros(()), 0.0
        for part, own in self._chunks.map(sums, n, self._width):
            total, squares = total + part, squares + own
        residual_dof = n - size + np.trace(self.covariance)
        return total, (squares - residual_dof) / 2 if self.is_noise_fitted else 0.0

    def _scaled_rows(self, rows: slice) -> Array:
        """[A H target] over the noise's std."""
        data = self._data
        Z = np.column_stack([self._features(data.X[rows]), data.H[rows], data.target[rows]])
        Z /= self.noise_std[rows, None]
        return Z
