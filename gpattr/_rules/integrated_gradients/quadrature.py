"""Many one-dimensional integrals at once, each refined until its own error estimate is met."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from gpattr._support.errors import ConvergenceWarning, overflow_error, warn
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel

N_NODES = 24
#: Bound on a panel's last two Legendre coefficients. On a smooth integrand the rule's own
#: error is about the square of this.
TOLERANCE = 1e-10
MAX_PANELS = 8192
_MAX_HALVINGS = 60

_x, _w = legendre.leggauss(N_NODES)
_NODES, _WEIGHTS = (_x + 1) / 2, _w / 2
#: Rows of weights: for the integral, and for the last two Legendre coefficients.
_RULES = np.vstack([_WEIGHTS, _w * legendre.legvander(_x, N_NODES - 1).T[-2:] * np.sqrt(N_NODES)])

Integrand = Callable[[Indices, Array], Array]


class Panels(NamedTuple):
    """Subintervals [left, left + width], each of the integral that `which` names."""

    which: Indices
    left: Array
    width: Array
    value: Array  # (n, size)
    error: Array
    #: The largest error that is accepted.
    allowed: Array


def integrate(
    f: Integrand,
    edges: Array,
    size: int,
    floor: Array | float = 0.0,
    error_of: Callable[[Panels], Array] | None = None,
) -> Array:
    """∫ f dt from the first to the last of each row of `edges` (J, B), as (J, size).

    `f(which (n,), t (n, nodes))` returns (n, nodes, size). The inner edges mark kinks and
    narrow peaks. An integral's error is judged against ∫|f| or `floor`, whichever is larger.
    `error_of` replaces the estimate of each panel's error, for a caller that knows more.
    """
    total = np.zeros((len(edges), size))
    settled_mass = np.zeros(len(edges))
    which, position = np.nonzero(np.diff(edges, axis=1) > 0)
    left, width = edges[which, position], edges[which, position + 1] - edges[which, position]
    for halvings in range(_MAX_HALVINGS + 1):
        if not len(which):
            break
        value = np.empty((len(which), size))
        error, mass = np.empty((2, len(which)))  # mass is ∫|f|
        for part in blocks(len(which), N_NODES * size, 2**16):
            sums, sizes = np.zeros((part.stop - part.start, 3, size)), np.zeros((1, size))
            # An integrand as large as a wide table's Hessian comes a few nodes at a time.
            for nodes in blocks(N_NODES, size, 2**18):
                samples = f(which[part], left[part, None] + width[part, None] * _NODES[nodes])
                sums += _RULES[:, nodes] @ samples
                sizes = sizes + _WEIGHTS[nodes] @ np.abs(samples)
            sums *= width[part, None, None]
            value[part], error[part] = sums[:, 0], np.abs(sums[:, 1:]).max(axis=(1, 2))
            mass[part] = sizes.max(axis=1) * width[part]
        scale = np.maximum(settled_mass + np.bincount(which, mass, len(edges)), floor)
        allowed = TOLERANCE * scale[which] + 1e-290
        error = error_of(Panels(which, left, width, value, error, allowed)) if error_of else error
        unsettled = error > allowed
        n_unsettled = np.bincount(which[unsettled], minlength=len(edges))
        is_over_limit = n_unsettled[which] > MAX_PANELS // 2
        split = unsettled & ~is_over_limit & (halvings < _MAX_HALVINGS)
        if (unsettled & ~split).any():
            warn(
                "Quadrature along a path did not converge (a panel's relative error is near "
                f"{(error[unsettled] / scale[which[unsettled]]).max():.0e}), so some attributions "
                "are inaccurate. The kernel or mean is not smooth there, or the path crosses "
                "thousands of periods.",
                ConvergenceWarning,
            )
        np.add.at(total, which[~split], value[~split])
        settled_mass += np.bincount(which[~split], mass[~split], len(edges))
        which, width = np.repeat(which[split], 2), np.repeat(width[split] / 2, 2)
        left = np.repeat(left[split], 2) + width * (np.arange(len(which)) % 2)
    return total


def edges_around(peak: Array, width: Array) -> Array:
    """Edges in [0, 1]: `peak`, and on both sides of it 4, 16, 64 ... times `width`."""
    peak = np.clip(peak, 0, 1)[:, None]
    if not (width > 0).all():
        raise overflow_error()
    count = int(np.ceil(-np.log(width.min(initial=1.0)) / np.log(4)))
    distance = width[:, None] * 4.0 ** np.arange(1, count)
    ends = np.ones_like(peak)
    return np.clip(
        np.hstack([0 * ends, peak - distance[:, ::-1], peak, peak + distance, ends]), 0, 1
    )


def kernel_edges(kernel: Kernel, gap: Array, step: Array) -> Array:
    """Edges for an integrand made of `kernel` at x - y = gap + t·step, for (J, K) arrays."""
    edges = [np.tile([0.0, 1.0], (len(gap), 1))]
    for leaf in kernel._varying_leaves():
        if not leaf._has_peak:
            continue
        z, u = leaf._in_lengthscales(gap), leaf._in_lengthscales(step)
        length2 = np.maximum((u * u).sum(axis=1), 1e-200)
        width = leaf._width / np.sqrt(length2)
        if leaf._is_periodic:
            edges.append(_periodic_edges(width))
        else:
            edges.append(edges_around(-(z * u).sum(axis=1) / length2, width))
    return np.sort(np.hstack(edges), axis=1)


def _periodic_edges(width: Array) -> Array:
    """Even edges in [0, 1], close enough that no peak of this width falls between nodes."""
    count = np.minimum(np.ceil(1 / (8 * width)), MAX_PANELS // 8)[:, None]
    return np.minimum(np.arange(count.max(initial=1) + 1) / count, 1)
