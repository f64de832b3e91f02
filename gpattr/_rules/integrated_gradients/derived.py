"""Mean gradients of a function of the posterior, such as its std, by adaptive quadrature.

Near a noise-free training row the std has a kink and few digits, and a probability of improvement
may rise from 0 to 1 between two nodes. So each panel must also account for the change between its
two ends. The rounding error that is measured inside a panel is not counted against it.
"""

import numpy as np

from gpattr._posterior import DerivedMean
from gpattr._rules.integrated_gradients.quadrature import MAX_PANELS, Panels, integrate
from gpattr._support.errors import RoundingWarning, warn
from gpattr._support.types import Array, Indices

#: The last Legendre coefficients overstate the error of a smooth integrand by at least this factor.
#: A kink does not go unseen, because the change between the panel's ends reveals it.
_OVERSTATED = 1e3
#: Two triples of places in a panel. Each is so close that its second difference is rounding.
_TRIPLES = np.add.outer([0.3, 0.7], [-1e-5, 0, 1e-5]).ravel()
_SECOND_DIFFERENCE = np.array([1.0, -2.0, 1.0])
#: One sample of the rounding may be several times below its usual size.
_MARGIN = 16
#: The relative size of rounding that comes in steps too wide for a triple to see.
_COARSE_ROUNDING = 1e-11
#: A warning is given if attributions miss the change by more than this share of their size.
_WORST_MISS = 1e-4
#: Resolving a kink at every training row would take ten times the nodes, so such a model is
#: allowed this many times the error. That leaves about five digits.
_WITH_MANY_KINKS = 1e5
#: Beside error bars, three digits are enough, and then most paths take one panel.
_WITH_ERROR_BARS = 1e3
#: For three digits, a first panel may be this many times as long.
_LONGER = 8


def derived_gradients(mean: DerivedMean, b: Array, x: Array) -> Array:
    """The mean gradient on each of J paths from b to x, (J, K)."""
    step = x - b
    before, after = np.split(mean(np.vstack([b, x])), 2)
    # A column that moves alone has the whole change.
    attributions = (after - before)[:, None] * (step != 0)
    several = np.count_nonzero(step, axis=1) > 1
    if several.any():
        attributions[several] = _integrated(mean, b[several], step[several])
    miss = np.abs(attributions.sum(axis=1) - (after - before))
    size = np.abs(attributions).sum(axis=1) + 1e-6 * (np.abs(before) + np.abs(after))
    if (miss > _WORST_MISS * max(_leeway(mean) / _WITH_MANY_KINKS, 1) * size + 1e-290).any():
        warn(
            "Rounding in the model's variance is so large that some attributions miss the change "
            f"in the quantity by {np.max(miss / (size + 1e-290)):.0e} of their size. This happens "
            "near the rows of a model with almost no noise. Fit it with a larger noise variance.",
            RoundingWarning,
        )
    if mean.has_many_kinks:  # Each column takes its share of the miss, so that the sum is exact.
        shares = np.abs(attributions) / (np.abs(attributions).sum(axis=1, keepdims=True) + 1e-290)
        attributions += shares * (after - before - attributions.sum(axis=1))[:, None]
    return attributions / np.where(step != 0, step, 1)


def _leeway(mean: DerivedMean) -> float:
    if not mean.has_many_kinks:
        return 1.0
    return _WITH_MANY_KINKS * (_WITH_ERROR_BARS if mean.has_error_bars else 1)


def _integrated(mean: DerivedMean, b: Array, step: Array) -> Array:
    leeway = _leeway(mean)

    def places(which: Indices, t: Array) -> Array:
        return (b[which, None] + t[..., None] * step[which, None]).reshape(-1, b.shape[1])

    def values(which: Indices, t: Array) -> Array:
        return mean(places(which, t)).reshape(t.shape)

    def slopes(which: Indices, t: Array) -> Array:
        return mean.slope_at(places(which, t)).reshape(*t.shape, -1) * step[which, None]

    def error_of(panels: Panels) -> Array:
        which, left, width = panels.which, panels.left[:, None], panels.width[:, None]
        start, end = values(which, left + width * [0, 1]).T
        miss = np.abs(panels.value.sum(axis=1) - (end - start)) - _COARSE_ROUNDING * np.abs(end)
        error = np.maximum(panels.error / _OVERSTATED, miss) / leeway
        if (failed := error > panels.allowed).any():
            which, t = which[failed], (left + width * _TRIPLES)[failed]
            samples = np.dstack([values(which, t), slopes(which, t) * width[failed, None]])
            differences = _SECOND_DIFFERENCE @ samples.reshape(len(t), 2, 3, -1)
            # A kink may lie inside one triple, and rounding is in both.
            error[failed] -= _MARGIN * np.abs(differences).max(axis=2).min(axis=1) / leeway
        return error

    return integrate(slopes, _first_edges(mean, b, step), b.shape[1], error_of=error_of)


def _first_edges(mean: DerivedMean, b: Array, step: Array) -> Array:
    """Halve each path until no peak can lie unseen between a panel's nodes."""
    which, left, width = np.arange(len(b)), np.zeros(len(b)), 1.0
    owners, places = [which, which], [left, left + 1]
    stretch = _LONGER if mean.has_many_kinks and mean.has_error_bars else 1
    while len(which) and width > 1e-12:
        middles = b[which] + (left + width / 2)[:, None] * step[which]
        split = mean.may_hide_peak(middles, width / stretch * step[which])
        split &= (np.bincount(which[split], minlength=len(b)) <= MAX_PANELS // 16)[which]
        which, left, width = which[split], left[split], width / 2
        owners.append(which)
        places.append(left + width)
        which, left = np.r_[which, which], np.r_[left, left + width]
    # Sort each path's edges into a row of its own, padded with 1.
    owner, place = np.concatenate(owners), np.concatenate(places)
    order = np.lexsort((place, owner))
    owner = owner[order]
    edges = np.ones((len(b), np.bincount(owner).max()))
    edges[owner, np.arange(len(owner)) - np.searchsorted(owner, owner)] = place[order]
    return edges
