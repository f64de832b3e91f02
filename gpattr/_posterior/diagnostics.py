"""Signs that one fit's error bars are too narrow: features switched off, and collinear ones."""

from dataclasses import dataclass, replace

import numpy as np

from gpattr._posterior.observation import Noise
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Pairs

#: A feature is off if the prior lets it move F by less than this share of the std of y.
_IDLE_SHARE = 0.005
#: A column is nearly collinear if the other features leave less than 1% of its variance.
_INFLATION = 100.0
#: A feature takes part in that if its standardised coefficient is at least this.
_PARTNER = 0.2
#: More rows than this, or more columns, only add time.
_MOST_ROWS, _MOST_COLUMNS = 2000, 1000
#: With more rows than this, the default fit draws no hyperparameters.
MOST_ROWS_FOR_DRAWS = 1000


@dataclass(frozen=True)
class Diagnostics:
    """What was found in one fit. `idle` and `collinear` hold the positions of features."""

    idle: tuple[int, ...] = ()
    collinear: tuple[int, ...] = ()
    #: Whether the model already mixes draws of its hyperparameters.
    has_draws: bool = False
    #: Whether it has too many rows for that to be the remedy.
    is_large: bool = False
    #: Whether the target looked like pure noise, so that the model is flat.
    found_nothing: bool = False
    #: For a model of several targets, the positions of those that did.
    flat_outputs: tuple[int, ...] = ()

    @classmethod
    def of_outputs(cls, each: "list[Diagnostics | None]") -> "Diagnostics | None":
        """A feature is idle only if it is for every target."""
        found = [own for own in each if own is not None]
        if len(found) < 2:
            return each[0]
        idle = tuple(j for j in found[0].idle if all(j in own.idle for own in found))
        flat = tuple(k for k, own in enumerate(found) if own.found_nothing)
        return replace(found[0], idle=idle, found_nothing=False, flat_outputs=flat)

    def for_output(self, output: int) -> "Diagnostics":
        is_flat = self.found_nothing or output in self.flat_outputs
        return replace(self, found_nothing=is_flat, flat_outputs=())


def idle_features(
    kernel: Kernel, X: Array, owners: Indices, spread: float, noise: Noise | None
) -> tuple[int, ...]:
    """Features that the kernel acts on, but with so long a length scale that they cannot move F.

    `owners` gives each input's feature, or -1 if it mixes several. `spread` is the std of y.
    """
    # An effect above the noise has been measured, however small it is.
    least = min((_IDLE_SHARE * spread) ** 2, noise.variance if noise else np.inf)
    rng = np.random.default_rng(0)
    here, there = (X[rng.integers(len(X), size=128)] for _ in range(2))
    at_start = kernel._diagonal(here)
    idle = []
    for feature in np.unique(owners[owners >= 0]).tolist():
        moved = np.where(owners == feature, there, here)
        between = kernel._jet(Pairs.of(here, moved), 0).value
        changes = at_start + kernel._diagonal(moved) - 2 * between
        # A rare level moves few of the pairs, and those are the ones to judge it by.
        changes = changes[(moved != here).any(axis=1)]
        if changes.any() and changes.mean() < least:
            idle.append(feature)
    return tuple(idle)


def collinear_features(X: Array, owners: Indices) -> tuple[int, ...]:
    """Features that the others nearly determine, and those that mainly determine them."""
    features = np.unique(owners[owners >= 0])
    if len(features) < 2 or X.shape[1] > _MOST_COLUMNS:
        return ()
    # A category's indicators are collinear among themselves, which must not count.
    bases = [_orthonormal(X[:, owners == feature]) for feature in features]
    Q, owner = np.hstack(bases), np.repeat(features, [basis.shape[1] for basis in bases])
    n, width = Q.shape
    # With few rows to spare, chance alone makes columns collinear.
    if n < width + 10:
        return ()
    inverse = np.linalg.inv(Q.T @ Q + 1e-10 * np.eye(width))
    inflated = inverse.diagonal() * (n - width) / (n - 1) > _INFLATION
    coefficients = inverse[inflated] / inverse.diagonal()[inflated, None]
    return tuple(np.unique(owner[(np.abs(coefficients) >= _PARTNER).any(axis=0)]).tolist())


def sample_of(X: np.ndarray, count: int = _MOST_ROWS) -> np.ndarray:
    """At most `count` rows, the same ones on every call."""
    return X if len(X) <= count else X[np.random.default_rng(0).choice(len(X), count, False)]


def _orthonormal(columns: Array) -> Array:
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    centred = varying - varying.mean(axis=0)
    basis, sizes, _ = np.linalg.svd(centred / np.abs(centred).max(axis=0), full_matrices=False)
    return basis[:, sizes > 1e-8 * sizes.max(initial=0)]
