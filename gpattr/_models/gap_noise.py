"""What a training row's gaps do to its y, under a first fit."""

from typing import Any

import numpy as np

from gpattr._backends.native.backend import NativeBackend
from gpattr._inputs.gaps import N_FILLINGS, Imputer, central
from gpattr._posterior import Component, Encoding, Noise, Posterior
from gpattr._rules import Batch, Value
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels._protocol import Pairs

#: The doubt about F is measured at the first few of a row's fillings.
_FILLINGS_FOR_DOUBT = 8


def gap_effects(pilot: Posterior, imputer: Imputer, rows: Array) -> tuple[Array, Array]:
    """The mean and the variance of F at a row's true values, less F at its central filling."""
    (mixture,), rule, backend = pilot.outputs, Value(pilot.encoding), NativeBackend(1)
    component, (shifts, variances) = mixture.components[0], np.empty((2, len(rows)))
    for part in blocks(len(rows), N_FILLINGS * max(rows.shape[1], component.basis.size // 8)):
        fillings = imputer.fillings(rows[part])
        points = np.concatenate([central(fillings)[:, None], fillings], axis=1)
        flat = through_warps(
            points.reshape(-1, rows.shape[1]), imputer.distribution.encoding, pilot.encoding
        )
        means = backend.moments(rule, component, Batch(flat, flat[None, :1]), "none").mean
        changes = means.reshape(len(points), -1)[:, 1:] - means[:: 1 + N_FILLINGS]
        some = flat.reshape(len(points), 1 + N_FILLINGS, -1)[:, : 1 + _FILLINGS_FOR_DOUBT]
        # A feature that the pilot takes for flat may not be, so its doubt counts too.
        shifts[part], variances[part] = changes.mean(axis=1), changes.var(axis=1)
        variances[part] += _doubt(component, some, rule, backend)
    return shifts, variances


def _doubt(component: Component, points: Array, rule: Value, backend: NativeBackend) -> Array:
    """The mean posterior variance of F at each row's other points, less F at its first."""
    assert component.factor is not None
    flat = points.reshape(-1, points.shape[2])
    A = backend.of_basis(rule, component, Batch(flat, flat[None, :1])).reshape(
        *points.shape[:2], -1
    )
    steps = (A[:, 1:] - A[:, :1]).reshape(-1, A.shape[2])
    variances = (steps @ component.factor.matrix.T) ** 2 @ component.factor.signs
    variances = variances.reshape(len(points), -1)
    if (prior := component.prior) is not None:
        own = prior._diagonal(flat).reshape(len(points), -1)
        between = prior._jet(Pairs.of(points[:, 1:], points[:, :1]), 0).value
        variances += own[:, 1:] + own[:, :1] - 2 * between
    return np.maximum(variances.mean(axis=1), 0)


def rows_for_the_noise(extra_noise: Array) -> Indices:
    """Those without gaps, or else the half that gaps disturb least."""
    return np.flatnonzero(extra_noise <= np.median(extra_noise))


def with_noise(fitted: dict[str, Any], noise: float | Array) -> dict[str, Any]:
    """Fitted attributes that report this noise, in place of one with the gaps' added."""
    posterior = fitted["_posterior"].with_each(lambda part: part.observed(noise=Noise.of(noise)))
    return fitted | {"noise_variance_": noise, "_posterior": posterior}


def through_warps(rows: Array, plain: Encoding, warped: Encoding) -> Array:
    """Rows that were encoded without warps, in an encoding of the same features with them."""
    columns = []
    for feature, span in zip(warped.features, plain.spans, strict=True):
        columns += [warp(rows[:, span]) for warp in feature.all_warps]
    return np.hstack(columns)
