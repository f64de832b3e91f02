"""Prior mean functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gpattr._posterior.c_order import COrdered
from gpattr._support.checks import as_floats
from gpattr._support.types import Array


class Mean(ABC):
    """A function of (P, K) inputs, with values (P,)."""

    #: Whether its slope is the same everywhere.
    is_linear: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, X: Array) -> Array: ...

    @abstractmethod
    def slope_at(self, X: Array) -> Array:
        """The gradient, (P, K)."""

    @property
    def is_constant(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class LinearMean(Mean, COrdered):
    """m(x) = intercept + slope·(x - origin). Without a slope it is constant."""

    intercept: float = 0.0
    slope: Array | None = None  # (K,)
    origin: Array | float = 0.0

    is_linear = True

    @property
    def is_constant(self) -> bool:
        return self.slope is None

    def __call__(self, X: Array) -> Array:
        if self.slope is None:
            return np.full(len(X), self.intercept)
        return self.intercept + (X - self.origin) @ self.slope

    def slope_at(self, X: Array) -> Array:
        return np.broadcast_to(0.0 if self.slope is None else self.slope, X.shape)


@dataclass(frozen=True, eq=False)
class CustomMean(Mean):
    """The user's mean function, (P, K) -> (P,), and its gradient, (P, K) -> (P, K)."""

    function: Callable[[Array], Array]
    gradient: Callable[[Array], Array]

    def __call__(self, X: Array) -> Array:
        return _checked(self.function(X.copy()), "function", X.shape[:1])

    def slope_at(self, X: Array) -> Array:
        return _checked(self.gradient(X.copy()), "gradient", X.shape)

    def verify(self, X: Array) -> None:
        """Refuse a gradient that is not that of the function: it would give wrong numbers."""
        spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
        x = X[:: max(1, len(X) // 8)]
        slope = self.slope_at(x)
        rounding = 1e-13 * np.abs(self(x)).max()
        for column, step in enumerate(np.diag(1e-6 * spread)):
            above, below = x + step, x - step
            claimed = slope[:, column] * (above - below)[:, column]
            change = self(above) - self(below)
            if np.abs(claimed - change).max() > 1e-3 * np.abs(change).max() + rounding:
                raise ValueError(
                    f"The gradient of mean fails finite differences in column {column}. "
                    "Check its formula."
                )


class DerivedMean(Mean):
    """A function of another model's posterior, such as its std. Its slopes are exact."""

    #: Whether those slopes have a kink wherever a feature passes its value in a training row.
    has_many_kinks: bool = False
    has_error_bars: bool = False

    @abstractmethod
    def may_hide_peak(self, middles: Array, steps: Array) -> np.ndarray:
        """For (P, K) segments, whether a peak could fall between two dozen quadrature nodes."""


def _checked(result: Array, name: str, shape: tuple[int, ...]) -> Array:
    values = as_floats(result, f"The result of mean's {name}")
    if values.shape != shape:
        raise ValueError(f"mean's {name} returned shape {values.shape}. It must return {shape}.")
    return values
