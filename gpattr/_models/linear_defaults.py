"""The prior and the noise of a linear model that was given none, in the units of its data."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from gpattr._support.types import Array

#: A combination of columns that varies by less than this share of their own spread may be only
#: the rounding of a derived column, in float32 or in a text file.
_FLOAT32_ROUNDING = 1e-5
#: Such a combination still counts as real if a t-test finds its effect on y at this level.
_P_VALUE = 1e-6
#: Below this share of a value, a difference is float64's own rounding.
_FLOAT64_ROUNDING = 1e-14


@dataclass(frozen=True)
class LeastSquares:
    """What least squares finds for b = A w + noise."""

    #: (D,), the variance of each column that the others leave unexplained.
    partial_variances: Array
    #: The `_widened_variance` of b, and that of its residual, which is never more.
    total_variance: float
    noise_variance: float

    @classmethod
    def of(cls, A: Array, b: Array, dof: int, ranges: Array, noise_floor: float) -> "LeastSquares":
        """`A` and `b` may have been rotated into fewer rows than their `dof` degrees of freedom.

        `ranges` (2, D) has the least and the greatest value of each column, before any centring.
        """
        rows = max(dof, 1)
        sizes = np.abs(ranges).max(axis=0)
        norms = np.linalg.norm(A, axis=0)
        is_used = norms > _FLOAT64_ROUNDING * sizes * np.sqrt(rows)
        U, s, Vt = np.linalg.svd(A[:, is_used] / norms[is_used], full_matrices=False)
        along = b @ U

        def residual(kept: np.ndarray) -> tuple[float, int]:
            return float(np.sum((b - U[:, kept] @ along[kept]) ** 2)), dof - int(kept.sum())

        kept = (s > _FLOAT64_ROUNDING * s.max(initial=0)) & (np.arange(len(s)) < dof)
        # Without an intercept a column's norm includes its offset, which is no spread.
        spreads = np.minimum(np.ptp(ranges, axis=0)[is_used] * np.sqrt(rows) / norms[is_used], 1)
        is_real = s > _FLOAT32_ROUNDING * np.linalg.norm(Vt * spreads, axis=1)
        squares, residual_dof = residual(kept)
        if residual_dof:
            noise_std = np.sqrt(max(squares / residual_dof, noise_floor))
            is_real |= np.abs(along) > -stdtrit(residual_dof, _P_VALUE) * noise_std
        kept &= is_real
        squares, residual_dof = residual(kept)

        # Nothing can be learned of a constant column, so its value stands in for its spread.
        partial_variances = np.where(sizes > 0, sizes, 1.0) ** 2
        inflation = _inflation(s[kept], Vt[kept], rows)
        partial_variances[is_used] = norms[is_used] ** 2 / rows / inflation
        total = _widened_variance(float(b @ b), rows)
        return cls(partial_variances, total, min(_widened_variance(squares, residual_dof), total))

    def prior_root(self, noise: float) -> Array:
        """A prior under which each column's unexplained part could account for all of b.

        No true slope is much more than one of these stds from zero, whatever the other slopes.
        """
        return np.diag(np.sqrt(max(self.total_variance, noise)) / np.sqrt(self.partial_variances))


def _inflation(s: Array, Vt: Array, rows: int) -> Array:
    """Variance inflation factors from the SVD of unit columns, over what chance alone gives."""
    rank, width = Vt.shape
    # The mean of a Wishart matrix's pseudoinverse. It is 1 for one column, or for many rows.
    by_chance = rows * max(rank, 1) / (max(width, 1) * (max(rows, width) - rank + 1))
    return np.maximum(np.sum((Vt / s[:, None]) ** 2, axis=0) / by_chance, 1)


def _widened_variance(squares: float, dof: int) -> float:
    """The variance whose normal 95% interval is Student's t interval for this sum of squares."""
    if dof == 0:
        return np.inf
    return float(squares / dof * (stdtrit(dof, 0.975) / ndtri(0.975)) ** 2)
