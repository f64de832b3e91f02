"""From the user's D features, through E encoded columns, to a model's K inputs.

Encoding is fixed and is applied only at a path's ends. It covers levels, gaps, and transforms of
single numbers. What follows is most often affine, as scalers and PCA are, and then a straight path
stays straight.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from gpattr._posterior.c_order import COrdered
from gpattr._posterior.warps import Warp
from gpattr._support.types import Array, Indices


@dataclass(frozen=True)
class Feature:
    """One of the user's columns, and the encoded columns that stand for it.

    ======== =========================================================== ======================
    Kind     Encoded as                                                  Then, if `accepts_gaps`
    ======== =========================================================== ======================
    number   its value under each of `all_warps`, or 0 if it is missing  1 where it is missing
    category an indicator for each of `levels`; None is the missing one  1 for any other level
    ignored  nothing, whatever it holds; its attribution is 0
    ======== =========================================================== ======================
    """

    name: str
    levels: tuple[Any, ...] | None = None
    accepts_gaps: bool = False
    ignored: bool = False
    #: scikit-learn tells NaN from None among labels. This is which of them the missing level is.
    gap_marker: Literal["any", "nan", "none"] = field(default="any", compare=False)
    #: For a number that the model reads through transforms, one for each. Else it is empty.
    warps: tuple[Warp, ...] = ()

    @classmethod
    def number(cls, name: str, warps: tuple[Warp, ...], accepts_gaps: bool = False) -> "Feature":
        """The identity is put first, since `value_of` reads the first warp."""
        ordered = tuple(sorted(warps, key=lambda warp: bool(warp.steps)))
        return cls(name, accepts_gaps=accepts_gaps, warps=() if ordered == (Warp(),) else ordered)

    @property
    def all_warps(self) -> tuple[Warp, ...]:
        return self.warps or (Warp(),)

    def value_of(self, encoded: Array) -> float:
        """A number in the user's units, from its columns. They may be a blend with its gap."""
        present = 1 - encoded[-1] if self.accepts_gaps else 1
        return float(self.all_warps[0].inverse(encoded[0] / present)) if present > 0 else np.nan

    def blend(self, value: float, gaps: float = 0.0) -> Array:
        """A number's mean columns, if a share `gaps` of rows lack it and the rest hold `value`."""
        present = [
            (1 - gaps) * warp(np.float64(value)) if gaps < 1 else 0 for warp in self.all_warps
        ]
        return np.array([*present, gaps] if self.accepts_gaps else present, dtype=np.float64)

    def completed(self, encoded: Array, known: np.ndarray) -> Array:
        """A number's columns (P, width), with each warp not `known` computed from one that is."""
        first = int(known.argmax())
        result = encoded.copy()
        is_gap = encoded[:, -1] > 0.5 if self.accepts_gaps else False
        for column, warp in enumerate(self.all_warps):
            if not known[column]:
                result[:, column] = warp(self.all_warps[first].inverse(encoded[:, first]))
            result[:, column] = np.where(is_gap, 0, result[:, column])
        return result

    @property
    def gap(self) -> float | None:
        """The value that stands for the missing level in a table."""
        return np.nan if self.gap_marker == "nan" else None

    @property
    def width(self) -> int:
        if self.ignored:
            return 0
        return len(self.all_warps if self.levels is None else self.levels) + self.accepts_gaps

    @property
    def is_plain(self) -> bool:
        """Whether it is a number that is encoded as it is."""
        return self.levels is None and not (self.accepts_gaps or self.ignored or self.warps)


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]
    #: Whether the model was fitted with column names. If not, tables match by position.
    named: bool = False

    @classmethod
    def numeric(cls, n_features: int) -> "Encoding":
        return cls(tuple(Feature(f"x{i}") for i in range(n_features)))

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def owners(self) -> Indices:
        """For each encoded column, the position of its feature."""
        return np.repeat(np.arange(len(self.features)), [f.width for f in self.features])

    @cached_property
    def spans(self) -> list[slice]:
        """For each feature, its encoded columns."""
        stops = np.cumsum([feature.width for feature in self.features]).tolist()
        return [slice(stop - f.width, stop) for f, stop in zip(self.features, stops, strict=True)]

    @property
    def width(self) -> int:
        return len(self.owners)

    @cached_property
    def is_plain(self) -> bool:
        return all(feature.is_plain for feature in self.features)

    @cached_property
    def has_warps(self) -> bool:
        return any(feature.warps for feature in self.features)


@dataclass(frozen=True, eq=False)
class AffineMap(COrdered):
    """inputs = matrix @ (encoded - origin) + shift. Subtracting first keeps the digits."""

    matrix: Array  # (K, E)
    origin: Array  # (E,)
    shift: Array  # (K,)

    @cached_property
    def _sparse(self) -> sparse.csr_array:
        return sparse.csr_array(self.matrix)

    def __call__(self, encoded: Array) -> Array:
        # Unlike BLAS, a sparse product gives a row the same bits in any batch.
        flat = (encoded - self.origin).reshape(-1, len(self.origin))
        inputs = np.add((self._sparse @ flat.T).T, self.shift, order="C")
        return inputs.reshape(*encoded.shape[:-1], len(self.shift))

    @property
    def pattern(self) -> Array:
        """(K, E): not 0 where an input depends on an encoded column."""
        return self.matrix

    def after(self, selection: Array) -> "AffineMap":
        """This map, for other rows x whose `selection @ x` gives its first columns."""
        n = len(selection)
        matrix = np.hstack([self.matrix[:, :n] @ selection, self.matrix[:, n:]])
        return AffineMap(matrix, np.r_[self.origin[:n] @ selection, self.origin[n:]], self.shift)
