"""Rows that say only on which side of a value their noisy y lies, by expectation propagation.

Each such row is replaced by a site: a pseudo-target with more noise, chosen so that the posterior
of that row has the mean and variance that its true likelihood would give it. A class is the case
in which every row is censored at 0 and the noise is 1, which is the probit.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from gpattr._models.fitting.data import Data
from gpattr._support.types import Array

_Fit = TypeVar("_Fit")

#: A site keeps at least this share of the precision that its row's other evidence has.
_WEAKEST = 1e-7
#: Sites are updated together, which overshoots where rows are correlated. So steps are shortened.
_FIRST_STEP, _SHORTEST_STEP = 0.9, 0.15


class Patience(NamedTuple):
    #: For the root mean square of the mismatch of moments, in stds.
    tolerance: float = 0.003
    most_rounds: int = 60


def propagate(
    data: Data,
    noise: Array,
    condition: Callable[[Data], tuple[_Fit, Array, Array]],
    patience: Patience,
) -> tuple[_Fit, Data, float]:
    """The last fit, the Gaussian rows behind it, and what its log likelihood lacks of the evidence.

    `condition` fits Gaussian rows. It also gives each one's error when it is left out, and the
    variance of that error. `noise` is each row's before any site. The sites start from those in
    `data`, and are left there, so that a nearby kernel needs few rounds.
    """
    assert data.sites is not None
    rows = np.flatnonzero(data.sides)
    sides, noise = data.sides[rows], noise[rows]
    offsets, site_noise = data.sites[rows, 1:].T
    is_new = np.isnan(offsets)
    offsets = np.where(is_new, sides * np.sqrt(noise), offsets)
    site_noise = np.where(is_new, noise, site_noise)
    step, last = _FIRST_STEP, np.inf
    for round_ in range(1, patience.most_rounds + 1):
        gaussian = data.with_sites(rows, offsets, site_noise)
        fit, errors, totals = condition(gaussian)
        # The cavity: what the other rows say of this one's noisy y, less its threshold.
        mean, variance = offsets - errors[rows], np.maximum(totals[rows] - site_noise, noise)
        std = np.sqrt(variance)
        z = sides * mean / std
        hazard = np.sqrt(2 / np.pi) / erfcx(np.minimum(-z / np.sqrt(2), 1e3))
        shrinkage = np.clip(hazard * (hazard + z), _WEAKEST, 1 - _WEAKEST)
        gain = variance / (variance + site_noise)
        mismatch = np.hypot(gain * errors[rows] / std - sides * hazard, gain - shrinkage)
        size = float(np.sqrt(np.mean(mismatch**2)))
        if not size > patience.tolerance or round_ == patience.most_rounds:
            break
        step, last = step if size < last else max(step / 2, _SHORTEST_STEP), size
        # The step is taken in the natural parameters of each row's evidence about f.
        kept, added = (
            (1 - step) / (noise + site_noise),
            step / (noise + variance * (1 / shrinkage - 1)),
        )
        offsets = (kept * offsets + added * (mean + sides * std * hazard / shrinkage)) / (
            kept + added
        )
        site_noise = np.maximum(1 / (kept + added) - noise, 0)
    if np.isfinite(size):
        data.sites[rows, 1:] = np.column_stack([offsets, site_noise])
    total = variance + site_noise
    of_sites = -(errors[rows] ** 2 / total + np.log(2 * np.pi * total)) / 2
    return fit, gaussian, float(np.sum(log_ndtr(z) - of_sites))


def typical_errors(to_thresholds: Array, stds: Array, sides: Array) -> Array:
    """Errors for censored rows that, if the model is right, are as normal as the other rows'."""
    shares = (np.arange(1, len(sides) + 1) * (np.sqrt(5) - 1) / 2) % 1
    beyond = log_ndtr(-sides * to_thresholds / stds)
    return np.where(sides == 0, to_thresholds, -sides * stds * ndtri_exp(np.log(shares) + beyond))
