"""Prior mean functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpattr._posterior.c_order import COrdered
from gpattr._support.checks import as_floats
from gpattr._support.types import Array


@dataclass(frozen=True, eq=False)
class LinearMean(COrdered):
    """m(x) = intercept + slope·(x - origin). Without a slope it is constant."""

    intercept: float = 0.0
    slope: Array | None = None  # (K,)
    origin: Array | float = 0.0

    def __call__(self, X: Array) -> Array:
        if self.slope is None:
            return np.full(len(X), self.intercept)
        return self.intercept + (X - self.origin) @ self.slope

    def slope_at(self, X: Array) -> Array:
        return np.broadcast_to(0.0 if self.slope is None else self.slope, X.shape)


@dataclass(frozen=True, eq=False)
class CustomMean:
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
        slope, noise = self.slope_at(x), 1e-13 * np.abs(self(x)).max()
        for column, step in enumerate(np.diag(1e-6 * spread)):
            above, below = x + step, x - step
            claimed = slope[:, column] * (above - below)[:, column]
            change = self(above) - self(below)
            if np.abs(claimed - change).max() > 1e-3 * np.abs(change).max() + noise:
                raise ValueError(
                    f"The gradient of mean fails finite differences in column {column}. "
                    "Check its formula."
                )


class DerivedMean(ABC):
    """A function of another model's posterior, such as its std. Its slopes are exact."""

    @abstractmethod
    def __call__(self, X: Array) -> Array: ...

    @abstractmethod
    def slope_at(self, X: Array) -> Array: ...

    @abstractmethod
    def is_too_long(self, middles: Array, steps: Array) -> np.ndarray:
        """Whether a peak could hide between two dozen nodes on each of these (P, K) stretches."""


Mean: TypeAlias = LinearMean | CustomMean | DerivedMean


def _checked(result: Array, name: str, shape: tuple[int, ...]) -> Array:
    values = as_floats(result, f"The result of mean's {name}")
    if values.shape != shape:
        raise ValueError(f"mean's {name} returned shape {values.shape}. It must return {shape}.")
    return values
