"""The prior and the noise of a linear model that was given none, in the units of its data."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from gpattr._support.types import Array

#: A combination of columns that varies by less than this share of their own spread may be only
#: the rounding of a derived column, in float32 or in a text file.
_MAYBE_ROUNDING = 1e-5
#: Below this share of a value, a difference is float64's own rounding.
_ROUNDING = 1e-14
#: The first kind counts as real if y follows it more closely than this share of noises would.
_CHANCE = 1e-6


@dataclass(frozen=True)
class LeastSquares:
    """What least squares finds for b = A w + noise. Variances are widened by `_for_intervals`."""

    #: (D,), the variance of each column that the others leave unexplained.
    own_variances: Array
    #: That of b, and that of its residual, which is never more.
    total_variance: float
    noise_variance: float

    @classmethod
    def of(
        cls, A: Array, b: Array, freedom: int, ranges: Array, noise_floor: float
    ) -> "LeastSquares":
        """`A` and `b` may be rotated into fewer rows than the `freedom` that they stand for.

        `ranges` (2, D) has the least and the greatest value of each column, before any centring.
        """
        rows, sizes = max(freedom, 1), np.abs(ranges).max(axis=0)
        norms = np.linalg.norm(A, axis=0)
        is_used = norms > _ROUNDING * sizes * np.sqrt(rows)
        U, s, Vt = np.linalg.svd(A[:, is_used] / norms[is_used], full_matrices=False)
        along = b @ U

        def residual(kept: np.ndarray) -> tuple[float, int]:
            return float(np.sum((b - U[:, kept] @ along[kept]) ** 2)), freedom - int(kept.sum())

        kept = (s > _ROUNDING * s.max(initial=0)) & (np.arange(len(s)) < freedom)
        # Without an intercept a column's norm includes its offset, which is no spread.
        spreads = np.minimum(np.ptp(ranges, axis=0)[is_used] * np.sqrt(rows) / norms[is_used], 1)
        is_clear = s > _MAYBE_ROUNDING * np.linalg.norm(Vt * spreads, axis=1)
        squares, spare = residual(kept)
        if spare:
            noise_std = np.sqrt(max(squares / spare, noise_floor))
            is_clear |= np.abs(along) > -stdtrit(spare, _CHANCE) * noise_std
        kept &= is_clear
        squares, spare = residual(kept)

        # Nothing can be learned of a constant column, so its value stands in for its spread.
        own_variances = np.where(sizes > 0, sizes, 1.0) ** 2
        own_variances[is_used] = norms[is_used] ** 2 / rows / _inflation(s[kept], Vt[kept], rows)
        total = _for_intervals(float(b @ b), rows)
        return cls(own_variances, total, min(_for_intervals(squares, spare), total))

    def prior_root(self, noise: float) -> Array:
        """A prior under which each column's own part could account for all the variance of b.

        No true slope is much more than one of these stds from zero, whatever the other slopes.
        """
        return np.diag(np.sqrt(max(self.total_variance, noise)) / np.sqrt(self.own_variances))


def _inflation(s: Array, Vt: Array, rows: int) -> Array:
    """Variance inflation factors, from the SVD of unit columns, less what chance gives few rows."""
    rank, width = Vt.shape
    # The mean of a Wishart matrix's pseudoinverse. It is 1 for one column, or for many rows.
    by_chance = rows * max(rank, 1) / (max(width, 1) * (max(rows, width) - rank + 1))
    return np.maximum(np.sum((Vt / s[:, None]) ** 2, axis=0) / by_chance, 1)


def _for_intervals(squares: float, freedom: int) -> float:
    """The variance whose normal 95% interval is Student's t interval for this sum of squares."""
    if freedom == 0:
        return np.inf
    return float(squares / freedom * (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2)
