"""The steps that one column has passed through, which can be run again with their own rounding.

The rebuilt model computes in float64, and in another order. That matters only where a later step
jumps: there we must know exactly which values the model's own arithmetic takes to the jump.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import Any, TypeAlias

import numpy as np

from gpattr._posterior.warps import Warp
from gpattr._support.types import Array

#: The dtype in which a column enters each step of a history.
Dtypes: TypeAlias = tuple[Any, ...]
Transform: TypeAlias = Callable[[np.ndarray], np.ndarray]

#: Fitted attributes whose last axis is the step's columns.
_BY_COLUMN = ("mean_", "center_", "scale_", "min_", "lambdas_", "quantiles_")
#: Those that have the dtype of the training rows. StandardScaler keeps none.
_IN_OWN_DTYPE = ("data_min_", "max_abs_", "center_", "lambdas_")


def recorded_dtype(step: Any) -> Any:
    """The dtype in which `step` was fitted, or None if it does not show."""
    kept = (getattr(step, name, None) for name in _IN_OWN_DTYPE)
    return next((values.dtype.type for values in kept if values is not None), None)


def one_column(step: Any, place: int) -> Transform:
    """The step's own `transform`, for its column at `place` alone."""

    def transform(values: np.ndarray) -> np.ndarray:
        # A step with copy=False overwrites its input.
        return np.ravel(_for_column(step, place).transform(values[:, None].copy()))

    return transform


def _for_column(step: Any, place: int) -> Any:
    single = copy.copy(step)
    for name in _BY_COLUMN:
        if getattr(step, name, None) is not None:
            setattr(single, name, getattr(step, name)[..., [place]])
    if hasattr(step, "_scaler"):
        single._scaler = _for_column(step._scaler, place)
    vars(single).pop("feature_names_in_", None)
    single.n_features_in_, single._sklearn_output_config = 1, {"transform": "default"}
    return single


def is_exact_in(values: Array, dtype: Any) -> bool:
    return np.array_equal(values.astype(dtype), values, equal_nan=True)


def shows_rounding(values: Any, dtype: Any = np.float32) -> bool:
    """Whether they came from `dtype`: all are exact in it, and some use most of its digits."""
    values, digits = np.asarray(values, np.float64), np.finfo(dtype).nmant + 1
    has_long_fraction = values * 2 ** (digits // 3) % 1 != 0
    is_long = has_long_fraction & (np.frexp(values)[0] * 2 ** (digits // 2) % 1 != 0)
    # What is left of a sum that cancels has few digits in any dtype.
    return is_exact_in(values, dtype) and bool(np.any(is_long & (np.abs(values) > 1e-10)))


@dataclass(frozen=True)
class History:
    """The steps since one of the user's numbers, an encoder's code or a mix of columns."""

    #: Each step's own arithmetic, and its dtype if that is recorded.
    steps: tuple[tuple[Transform, Any], ...] = ()
    #: The same steps in gpattr's arithmetic.
    warp: Warp = field(default_factory=Warp)
    #: What a missing value has become, in gpattr's arithmetic.
    gap: float = np.nan
    #: Whether it starts at a mix of columns, whose rounding cannot be followed.
    is_mixed: bool = False
    #: If a projection mixed them, its dtype.
    projected_in: Any = None

    def then(self, own: Transform, warp: Warp, dtype: Any = None) -> "History":
        gap = self.gap if np.isnan(self.gap) else float(warp(np.float64(self.gap)))
        whole = Warp(self.warp.steps + warp.steps)
        return replace(self, steps=(*self.steps, (own, dtype)), warp=whole, gap=gap)

    def filled(self, fill: float) -> "History":
        after = self.then(lambda x: np.where(np.isnan(x), x.dtype.type(fill), x), Warp())
        return replace(after, gap=fill) if np.isnan(self.gap) else self

    @property
    def recorded_dtypes(self) -> set[Any]:
        return {dtype for _, dtype in self.steps} - {None}

    def low_precisions(self) -> Iterator[Dtypes]:
        """The dtypes that the steps may have run in, lowest first, other than all in float64.

        Precision never falls along the steps. NumPy's log of 8-bit integers is a float16.
        """
        widths = (np.float16, np.float32, np.float64)
        for dtypes in combinations_with_replacement(widths, len(self.steps)):
            pairs = zip(self.steps, dtypes, strict=True)
            if set(dtypes) - {np.float64} and all(own in (None, d) for (_, own), d in pairs):
                yield dtypes

    def takes(self, values: np.ndarray) -> np.ndarray:
        """Whether each value lies in the domain of all the steps."""
        return np.isfinite(values) & np.isfinite(self.warp(values.astype(np.float64)))

    def run(self, values: np.ndarray, dtypes: Dtypes) -> Array:
        """The model's own results, after as many steps as there are `dtypes`."""
        # Steps raise an error for a value outside their domain, and for an infinite one.
        values = np.where(np.isnan(values) | self.takes(values), values, np.inf)
        for (own, _), dtype in zip(self.steps, dtypes, strict=False):
            values = values.astype(dtype)
            is_finite = ~np.isinf(values)
            if is_finite.any():
                values[is_finite] = own(values[is_finite])
        return values.astype(np.float64)

    def preimage(self, low: Array, high: Array, dtypes: Dtypes, start: Any) -> tuple[Array, Array]:
        """The first and last numbers of the dtype `start` that the steps take into each interval.

        Where none is taken there, the first lies beyond the last.
        """
        inside = self.warp.inverse(np.float64(low[0] + high[-1]) / 2)
        inside = np.where(self.takes(inside), inside, 1.0)
        sign = -1.0 if self.warp.slope(inside) < 0 else 1.0

        def result(x: np.ndarray) -> Array:
            is_valid = self.takes(x)
            is_below = np.where(np.isnan(x), np.signbit(x), x < inside)
            found = np.where(is_below, -np.inf, np.inf)
            found[is_valid] = sign * self.run(x[is_valid], dtypes)
            return found

        low, high = np.sort([sign * low, sign * high], axis=0)
        limits = np.r_[low, np.nextafter(high, np.inf)][:, None]
        before, last = np.split(_last_where(lambda x: result(x) < limits, len(limits), start), 2)
        return np.nextafter(before, start(np.inf)).astype(np.float64), last.astype(np.float64)


def _last_where(holds: Callable[[np.ndarray], np.ndarray], count: int, dtype: Any) -> np.ndarray:
    """For each of `count` conditions, the last number of `dtype` where it holds, by a search."""
    n_bits = np.finfo(dtype).bits
    unsigned = np.dtype(f"uint{n_bits}").type
    top, ranks = unsigned(1 << (n_bits - 1)), np.zeros(count, unsigned)

    def number(rank: np.ndarray) -> np.ndarray:
        """The float at this position, if all floats are sorted."""
        return np.where(rank >= top, rank - top, ~rank).view(dtype)

    # Four bits at a time, since a call into scikit-learn costs more than its arithmetic.
    for shift in range(n_bits - 4, -1, -4):
        steps = np.arange(16, dtype=unsigned) << unsigned(shift)
        ranks += steps[holds(number(ranks[:, None] + steps[1:])).sum(axis=1)]
    return number(ranks)
