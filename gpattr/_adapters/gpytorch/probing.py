"""Where to compare a rebuilt model with the original, and how closely they must agree."""

import numpy as np

from gpattr._adapters.gpytorch.parts import WHITENED, ModelParts
from gpattr._adapters.gpytorch.reading import kind, to_array
from gpattr._adapters.probe import require_match
from gpattr._posterior import Component, Encoding, KernelBasis
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

#: Distances from a training row, in standard deviations. Length scales may be of any size.
_STEPS = np.geomspace(1e-4, 3, 12)[:, None]
#: Beyond this many, a squared distance of one length scale keeps fewer than eight digits.
_MOST_LENGTH_SCALES = 1e4


def near_points(rows: Array, encoding: Encoding) -> Array:
    """Points (P, D) around the (N, D) `rows`, where the posterior depends on the data."""
    rng = np.random.default_rng(0)
    spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)
    spread[[feature.levels is not None for feature in encoding.features]] = 0
    centres = rows[rng.integers(len(rows), size=len(_STEPS))]
    points = centres + _STEPS * spread * rng.normal(size=centres.shape)
    for feature, column, centre in zip(encoding.features, points.T, centres.T, strict=True):
        for warp in feature.warps:
            # The centre lies in the warp's domain, though a step from it may not.
            np.copyto(column, centre, where=~np.isfinite(warp(column)))
    return points


def wide_points(inputs: Array) -> Array:
    """Close pairs of points in and far outside the data, to expose a clamp or an abs()."""
    near = near_points(inputs, Encoding.numeric(inputs.shape[1]))
    step = near - near.mean(axis=0)
    distance = 30 * (np.ptp(inputs, axis=0) + 1)
    points = np.concatenate([near, -near[::3], near[::4] + distance, near[::4] - distance])
    points = np.concatenate([points, points[-6:] + 0.01 * step[:6]])
    # Values that a float32 model's forward() could cast without changing them.
    return points.astype(np.float32).astype(np.float64)


def require_same_posterior(
    parts: ModelParts, component: Component, encoded: Array, mean: Array, covariance: Array
) -> None:
    """The limits leave room for the jitter that GPyTorch adds to a product of sums."""
    assert isinstance(component.basis, KernelBasis)
    kernel, scale = component.basis.kernel, abs(component.scale)
    prior_std = np.sqrt(kernel._diagonal(component.to_inputs(encoded)))
    std = np.sqrt(np.abs(covariance.diagonal()))

    rebuilt = component.predict(encoded)
    # By medians, so that one wild extrapolation does not excuse errors near the data.
    swing = np.abs(mean - np.median(mean))
    tolerance = 1e-4 * (3 * np.median(swing) + swing + std) + 1e-13 * np.abs(mean)
    # Both sides round, by an amount that grows with the terms that cancel in φᵀw.
    largest_term = prior_std * np.sqrt(kernel._diagonal(component.basis.centres).max())
    rounding = 1e-12 * scale * largest_term * np.abs(component.weights).sum()
    gap = np.abs(rebuilt - mean)
    if (gap > 10 * tolerance).any() and (gap <= tolerance + rounding).all():
        raise UnsupportedModelError(
            f"The {parts.name}'s Gram matrix is so ill-conditioned that rounding moves its "
            f"predictions by {gap.max():.3g}. Standardise the inputs, or fit it with more noise."
        )
    _require_match(parts, "mean", rebuilt, mean, np.minimum(tolerance + rounding, 10 * tolerance))

    rebuilt = component.covariance(encoded)
    if kind(parts.strategy) == WHITENED:
        rebuilt += scale**2 * parts.strategy.jitter_val * np.eye(len(rebuilt))
    tolerance = 1e-4 * np.outer(std, std) + 1e-7 * scale**2 * np.outer(prior_std, prior_std)
    if parts.prior.inducing is not None:
        # Between two points we differ on purpose: see `conditioning.sparse`.
        rebuilt, covariance, tolerance = map(np.diagonal, (rebuilt, covariance, tolerance))
    _require_match(parts, "covariance", rebuilt, covariance, tolerance)


def _require_match(
    parts: ModelParts, what: str, rebuilt: Array, own: Array, tolerance: Array
) -> None:
    """GPyTorch expands |x - x'|², which cancels where rows span many length scales."""
    if np.all(np.abs(rebuilt - own) <= tolerance):
        return
    spans = np.ptp(parts.inputs(parts.rows), axis=(0, 1))
    for kernel in parts.gp.modules():
        if (lengths := getattr(kernel, "lengthscale", None)) is None:
            continue
        own_spans = spans if lengths.shape[-1] == len(spans) else spans.max()
        if (ratio := np.max(own_spans / to_array(lengths))) > _MOST_LENGTH_SCALES:
            raise UnsupportedModelError(
                f"The {parts.name}'s inputs span {ratio:.2g} length scales, so rounding in its "
                f"kernel moves its {what} by {np.abs(rebuilt - own).max():.3g}. Scale the inputs "
                "to the unit cube, and refit."
            )
    require_match(what, rebuilt, own, tolerance)
