"""Estimator how a TransformedTargetRegressor turns its regressor's output f into y."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._adapters.sklearn.parts import dense, unsupported
from gpattr._posterior import Link, Logarithm
from gpattr._posterior.observation import IDENTITY
from gpattr._support.types import Array

#: Both signs of 24 orders of magnitude, none a round number: a clip or a rounding will show.
_PROBES = np.outer([-1, 1], np.geomspace(1.234e-6, 1.234e18, 200)).reshape(-1, 1)
#: A power of two, so far out that the intercept does not disturb the slope.
_FAR = 2.0**100


@dataclass(frozen=True)
class Target:
    """scale · f + shift is y, or its logarithm."""

    scale: Array  # (outputs,)
    shift: Array  # (outputs,)
    link: Link = IDENTITY


def read_target(model: Any, n_outputs: int) -> Target:
    """Only the inverse transform shapes predictions, so it is all that is looked at."""

    def inverse(f: Any) -> Array:
        f = dense(np.broadcast_to(f, (len(np.atleast_2d(f)), n_outputs)))
        try:
            return dense(model.transformer_.inverse_transform(f.copy())).reshape(f.shape)
        except (ValueError, ArithmeticError):
            return np.full(f.shape, np.nan)

    # Each output takes them in another order, so that any mixing of outputs shows too.
    probes = np.hstack([np.roll(_PROBES, 7 * output) for output in range(n_outputs)])
    target = _affine(inverse, probes) or _logarithmic(inverse, probes)
    if target is None:
        function = getattr(model.transformer_, "func", None)
        name = getattr(function, "__name__", type(model.transformer_).__name__)
        raise unsupported(
            model,
            f"its target transformer {name} is neither affine nor a logarithm for each output",
            "Explain model.regressor_, in the transformed units.",
        )
    return target


def _agree(found: Array, expected: Array, size: Array) -> bool:
    return bool(np.isfinite(found).all() and np.all(np.abs(found - expected) <= 1e-9 * size))


def _affine(inverse: Callable[[Any], Array], probes: Array) -> Target | None:
    shift = inverse(0.0)[0]
    scale = (inverse(_FAR)[0] - shift) / _FAR
    size = np.abs(scale * probes) + np.abs(shift)
    return Target(scale, shift) if _agree(inverse(probes), scale * probes + shift, size) else None


def _logarithmic(inverse: Callable[[Any], Array], probes: Array) -> Target | None:
    floor = float(np.fmin(inverse(-_FAR), inverse(_FAR)).min())
    shift, at_one = np.log(inverse([[0.0], [1.0]]) - floor)
    scale = at_one - shift
    # As far as exp reaches without overflow.
    f = np.where(np.abs(scale * probes + shift) < 600, probes, 0.0)
    growth = np.exp(scale * f + shift)
    if not (np.all(scale != 0) and _agree(inverse(f), growth + floor, growth + abs(floor))):
        return None
    base = next((b for b in (10.0, 2.0) if np.allclose(scale, np.log(b), 1e-12, 0)), np.e)
    return Target(scale / np.log(base), shift / np.log(base), Logarithm(floor, base))
