"""Where to compare a rebuilt model with the float64 copy, and how closely they must agree."""

import sys

import numpy as np

from gpattr._adapters.gpytorch.parts import ModelParts
from gpattr._adapters.gpytorch.prior import Prediction
from gpattr._adapters.gpytorch.tasks import KRONECKER_GP
from gpattr._adapters.gpytorch.tensors import to_array
from gpattr._adapters.libraries import class_names, is_before
from gpattr._adapters.probing import LOOK_FOR_CUSTOM_CODE, points_near, require_match
from gpattr._posterior import Component, Encoding
from gpattr._support.types import Array

#: Distances from a training row, in standard deviations. Length scales may be of any size.
_DISTANCES = np.geomspace(1e-4, 3, 12)
#: Beyond this many, a squared distance of one length scale keeps fewer than eight digits.
_MOST_LENGTH_SCALES = 1e4
_ILL_CONDITIONED = (
    "Its Gram matrix is so ill-conditioned that rounding moves its predictions by that much. "
    "Standardise the inputs, or fit it with more noise."
)


def near_points(rows: Array, encoding: Encoding) -> Array:
    """Valid points (P, D) around the (N, D) `rows`, where the posterior depends on the data."""
    points, starts = points_near(rows, _DISTANCES)
    for feature, column, start in zip(encoding.features, points.T, starts.T, strict=True):
        if feature.levels is not None:
            column[:] = start
        for warp in feature.warps:
            # The training row lies in the warp's domain, though a step from it may not.
            np.copyto(column, start, where=~np.isfinite(warp(column)))
    return points


def wide_points(inputs: Array) -> Array:
    """Close pairs of points in and far outside the data, to expose a clamp or an abs()."""
    near, _ = points_near(inputs, _DISTANCES)
    step = near - near.mean(axis=0)
    distance = 30 * (np.ptp(inputs, axis=0) + 1)
    points = np.concatenate([near, -near[::3], near[::4] + distance, near[::4] - distance])
    points = np.concatenate([points, points[-6:] + 0.01 * step[:6]])
    # Values that a float32 model's forward() could cast without changing them.
    return points.astype(np.float32).astype(np.float64)


def require_same_posterior(
    parts: ModelParts, components: list[Component], encoded: Array, own: Prediction, advice: str
) -> None:
    """The tolerances leave room for the jitter that GPyTorch adds to a product of sums."""
    for component, mean, covariance in zip(components, *own, strict=True):
        kernel, scale = component.basis.kernel, abs(component.scale)
        assert kernel is not None
        prior_std = np.sqrt(kernel._diagonal(component.to_inputs(encoded)))
        std = np.sqrt(np.abs(covariance.diagonal()))

        rebuilt = component.predict(encoded)
        # By medians, so that one wild extrapolation does not excuse errors near the data.
        deviation = np.abs(mean - np.median(mean))
        tolerance = 1e-4 * (3 * np.median(deviation) + deviation + std) + 1e-13 * np.abs(mean)
        # Both sides round, by an amount that grows with the terms that cancel in φᵀw.
        largest_term = prior_std * np.sqrt(kernel._diagonal(component.basis.centres).max())
        rounding = 1e-12 * scale * largest_term * np.abs(component.weights).sum()
        require_match("mean", rebuilt, mean, tolerance + rounding, advice)
        require_match("mean", rebuilt, mean, 10 * tolerance, _ILL_CONDITIONED)

        jitter = scale**2 * (component.observation.nugget or 0.0)
        rebuilt = component.covariance(encoded) + jitter * np.eye(len(encoded))
        tolerance = 1e-4 * np.outer(std, std) + 1e-7 * scale**2 * np.outer(prior_std, prior_std)
        if parts.prior.inducing is not None:
            # Between two points we differ on purpose: see `conditioning.sparse`.
            rebuilt, covariance, tolerance = map(np.diagonal, (rebuilt, covariance, tolerance))
        require_match("covariance", rebuilt, covariance, tolerance, advice)


def likely_cause(parts: ModelParts, inputs: Array) -> str:
    """What to tell the user if the rebuilt model turns out to differ."""
    is_kronecker = KRONECKER_GP in class_names(parts.gp) and hasattr(parts.gp, "input_transform")
    if is_kronecker and is_before(sys.modules["botorch"], 0, 17):
        return (
            "In this version of BoTorch, its posterior() applies the input transform to the "
            "training rows once more than the fit did. Upgrade BoTorch to 0.17 or later, or "
            "transform X yourself and build the model without input_transform."
        )
    # GPyTorch expands |x - x'|², which cancels where rows span many length scales.
    spans = np.ptp(inputs, axis=(0, 1))
    for kernel in parts.gp.modules():
        if (lengths := getattr(kernel, "lengthscale", None)) is None:
            continue
        own_spans = spans if lengths.shape[-1] == len(spans) else spans.max()
        if (ratio := np.max(own_spans / to_array(lengths))) > _MOST_LENGTH_SCALES:
            return (
                f"Its inputs span {ratio:.2g} length scales, so its own kernel is dominated by "
                "rounding. Scale the inputs to the unit cube, and refit."
            )
    return LOOK_FOR_CUSTOM_CODE
