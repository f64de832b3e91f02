"""A kernel made of the user's own functions."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from gpattr._support.checks import positive_float
from gpattr._support.types import Array
from gpattr.kernels._base import Kernel, Range
from gpattr.kernels._jet import Jet, Pairs
from gpattr.kernels._leaf import Leaf

#: For finite differences. A power of two can be added to a time stamp without rounding.
_STEP = 2.0**-17


@dataclass(frozen=True, eq=False, repr=False)
class Custom(Leaf):
    """k = variance · function(x/ℓ, y/ℓ), for any twice differentiable covariance function.

    Each function takes x and y of equal shape (..., D), then `parameters` as keywords.
    The derivatives are checked against finite differences when a model is fitted.

    Parameters
    ----------
    function : callable
        k, of shape (...).
    gradient : callable
        ∂k/∂x_i, of shape (..., D).
    cross_hessian : callable, optional
        ∂²k/∂x_i∂y_j, of shape (..., D, D). Without it, attributions have means only.
    parameters : dict of positive floats, optional
        A fit moves these too, within a factor of 1,000.
    stationary : bool
        True if k depends on x - y alone. It is faster, and keeps the digits of time stamps.
    lengthscale : float, (D,) array or dict
        Quadrature assumes that `function` changes over distances of about 1, so let this carry
        the units.
    variance : float
    features : list of positions or names, optional
        The features that the kernel acts on. The default is all.
    """

    function: Callable[..., Array]
    gradient: Callable[..., Array]
    cross_hessian: Callable[..., Array] | None = None
    parameters: Mapping[str, float] = field(default_factory=dict, kw_only=True)
    stationary: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = {"function": self.function, "gradient": self.gradient}
        if self.cross_hessian is not None:
            given["cross_hessian"] = self.cross_hessian
        for name, function in given.items():
            if not callable(function):
                raise ValueError(f"{name} must be a function of (x, y); got {function!r}.")
        self._set(parameters={k: positive_float(v, k) for k, v in self.parameters.items()})

    @property
    def _stationary(self) -> bool:
        return self.stationary

    @property
    def _why_not_smooth(self) -> str | None:
        return None if self.cross_hessian else "the Custom kernel was given no cross_hessian"

    def _call(self, name: str, x: Array, y: Array) -> Array:
        n_axes = ("function", "gradient", "cross_hessian").index(name)
        result = np.asarray(getattr(self, name)(x, y, **self.parameters), dtype=np.float64)
        expected = x.shape[:-1] + x.shape[-1:] * n_axes
        if result.shape != expected:
            raise ValueError(
                f"The Custom kernel's {name} returned shape {result.shape} for x and y of shape "
                f"{x.shape}. It must return {expected}."
            )
        if not np.isfinite(result).all():
            raise ValueError(f"The Custom kernel's {name} returned NaN or infinity.")
        return self.variance * result

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        n_inputs = pairs.gap.shape[-1]
        ends = (pairs.gap, np.zeros(n_inputs)) if self.stationary else (pairs.x, pairs.y)
        x, y = np.broadcast_arrays(*map(self._in_lengthscales, ends))
        parts = [self._call("function", x, y)]
        if order >= 1:
            parts.append(self._call("gradient", x, y))
        if order == 2:
            parts += [self._call("gradient", y, x), self._call("cross_hessian", x, y)]
        return self._in_inputs(n_inputs, *parts)

    def _verify(self, X: Array) -> None:
        """Refuse derivatives that are not those of `function`: they would give wrong numbers."""
        rng = np.random.default_rng(0)
        x = self._in_lengthscales(X[rng.integers(len(X), size=8)])
        if self.stationary:
            x = x - x[0]
        y = x + rng.normal(size=x.shape) * np.geomspace(0.02, 1, 8)[:, None] / np.sqrt(x.shape[1])

        value = self._call("function", x, y)
        if np.abs(value - self._call("function", y, x)).max() > 1e-6 * np.abs(value).max():
            raise ValueError("The Custom kernel's function is not symmetric. Check its formula.")

        def slopes(at: Callable[[Array], Array]) -> Array:
            steps = _STEP * np.eye(x.shape[1])
            return np.stack([(at(step) - at(-step)) / (2 * _STEP) for step in steps], axis=-1)

        expected = {"gradient": slopes(lambda step: self._call("function", x + step, y))}
        if self.cross_hessian:
            expected["cross_hessian"] = slopes(lambda step: self._call("gradient", x, y + step))
        if self.stationary:
            expected["function"] = self._call("function", x + 0.7, y + 0.7)
        differenced = {"gradient": value, "cross_hessian": self._call("gradient", x, y)}
        for name, want in expected.items():
            rounding = 1e-15 / _STEP * np.abs(differenced.get(name, 0)).max()
            if np.abs(self._call(name, x, y) - want).max() > 1e-4 * np.abs(want).max() + rounding:
                fault = "is not stationary" if name == "function" else "fails finite differences"
                raise ValueError(f"The Custom kernel's {name} {fault}. Check its formula.")

    def _parameters(self) -> Array:
        return np.r_[super()._parameters(), list(self.parameters.values())]

    def _with_parameters(self, values: Array) -> Kernel:
        own = values[len(values) - len(self.parameters) :]
        changed = dataclasses.replace(self, parameters=dict(zip(self.parameters, own, strict=True)))
        return Leaf._with_parameters(changed, values)

    def _range(self, X: Array, variance: float) -> Range:
        own = Range.around(list(self.parameters.values()), 1e3, 1e3)
        return Range.join([super()._range(X, variance), own])

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        values = self._parameters()

        def total(log_change: Array) -> Array:
            return (W * self._with_parameters(values * np.exp(log_change))._gram(X, Y)).sum(axis=1)

        return np.column_stack(
            [(total(step) - total(-step)) / 2e-5 for step in 1e-5 * np.eye(len(values))]
        )
