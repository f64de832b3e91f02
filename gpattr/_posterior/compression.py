"""An exact GP on fewer centres, within a tolerance. docs/maths.md derives the bounds."""

import dataclasses
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import qr, solve_triangular

from gpattr._posterior.basis import KernelBasis
from gpattr._posterior.posterior import Component, Factor, Posterior
from gpattr._support.linalg import lower_root, pivoted_cholesky
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel

_Rows: TypeAlias = Indices | slice

#: Variances cost the square of the rank, so above this share of the rows less than half is saved.
_MOST_RANK = 0.7
#: A round chooses its pivots among this many rows, those with the largest residuals.
_CANDIDATES = 256
#: Up to this many rows, the rounds would evaluate the kernel more often than its whole matrix does.
_MOST_KEPT = 1024
#: A round takes the pivots whose residual is at least this share of the largest.
_PIVOT_SHARE = 0.5
#: A residual below this share of the kernel's diagonal is rounding.
_ROUNDING = 2e-15


def compress(posterior: Posterior, tol: float, has_std: Callable[[Component], bool]) -> Posterior:
    """Each component on fewer centres where that pays. `tol` is in stds, so it needs `has_std`."""
    # Half, because the bounds are of first order, and in a mixture both errors reach the std.
    return posterior.with_each(lambda c: _compressed(c, tol / 2) if has_std(c) else c)


def _compressed(component: Component, tol: float) -> Component:
    kernel, centres = component.basis.kernel, component.basis.centres
    factor, noise = component.factor, component.observation.row_noise
    if kernel is None or factor is None or noise is None or noise.min() <= 0:
        return component
    found = _low_rank_root(kernel, centres, component.weights, noise, tol)
    if found is None:
        return component
    pivots, U = found

    # A ≈ U U_Z⁻¹ A_Z. Solve with U_Z, which is ill-conditioned, rather than invert it.
    RU = np.concatenate([factor.matrix[rows] @ U for rows in blocks(len(U), U.size, 2**32)])
    both = np.column_stack([U.T @ component.weights, qr(RU, mode="r")[0][: len(pivots)].T])
    solved = solve_triangular(U[pivots], both, lower=True, trans="T")
    small = dataclasses.replace(
        component.observed(row_noise=None),
        basis=KernelBasis(kernel, centres[pivots]),
        weights=solved[:, 0].copy(),
        factor=Factor(lower_root(solved[:, 1:].T), -np.ones(len(pivots)), triangular=True),
    )
    return small if _agree(component.latent, small.latent, centres, tol) else component


def _low_rank_root(
    kernel: Kernel, X: Array, alpha: Array, noise: Array, tol: float
) -> tuple[Indices, Array] | None:
    """Pivots and U with K = UUᵀ + E, where trace(E/noise) and αᵀEα are below tol². Or None."""
    most = int(_MOST_RANK * len(X))
    diagonal = kernel._diagonal(X)
    residual, pivots = diagonal.copy(), np.empty(0, dtype=np.intp)
    columns = np.empty((most, len(X)))  # Uᵀ; pages that are never written cost nothing
    trace_by_rank = [float(np.sum(diagonal / noise))]
    fit_norm, gram = None, _gram_of_rows(kernel, X)
    while len(pivots) < most and not _decays_too_slowly(trace_by_rank, most, tol):
        # Pivot among the worst rows alone, so that the rest is a matrix product.
        usable = np.flatnonzero(residual > _ROUNDING * diagonal)
        if not len(usable):
            return None
        worst = usable[np.argsort(-residual[usable] / noise[usable], kind="stable")[:_CANDIDATES]]
        done = columns[: len(pivots)]
        unit = np.sqrt(noise[worst])
        block = gram(worst, worst) - done[:, worst].T @ done[:, worst]
        largest = (block.diagonal() / unit**2).max()
        lower, order = pivoted_cholesky(block, unit, _PIVOT_SHARE * largest)
        count = min(lower.shape[1], most - len(pivots))
        if not count:
            return None
        order = order[:count]
        new = gram(worst[order], slice(None)) - done[:, worst[order]].T @ done
        new = solve_triangular(lower[:count, :count], new, lower=True)
        new[:, pivots] = 0
        columns[len(pivots) : len(pivots) + count] = new
        pivots = np.r_[pivots, worst[order]]
        # E is never negative. Where it seems so, a pivot at the level of rounding has spoilt U.
        for column in new:
            residual -= column**2
            trace_by_rank.append(float(np.sum(np.abs(residual) / noise)))
        residual[pivots] = 0

        if trace_by_rank[-1] <= tol**2:
            if fit_norm is None:
                parts = blocks(len(X), len(X))
                fit_norm = sum(alpha[rows] @ gram(rows, slice(None)) @ alpha for rows in parts)
            left = fit_norm - np.cumsum((columns[: len(pivots)] @ alpha) ** 2)
            rounding = _ROUNDING * (alpha**2 @ diagonal)
            enough = np.maximum(np.abs(left) + rounding, trace_by_rank[1:]) <= tol**2
            if enough.any():
                rank = int(enough.argmax()) + 1
                return pivots[:rank], columns[:rank].T
    return None


def _gram_of_rows(kernel: Kernel, X: Array) -> Callable[[_Rows, _Rows], Array]:
    if len(X) > _MOST_KEPT:
        return lambda rows, columns: kernel._gram(X[rows], X[columns])
    whole = kernel._gram(X, X)
    return lambda rows, columns: whole[rows][:, columns]


def _decays_too_slowly(trace_by_rank: list[float], most: int, tol: float) -> bool:
    """Whether even the recent rate of decay, which tends to slow, cannot reach tol² in time."""
    rank = len(trace_by_rank) - 1
    if rank < 512 or trace_by_rank[-1] <= tol**2:
        return False
    rate = np.log(trace_by_rank[rank // 2] / trace_by_rank[-1]) / (rank - rank // 2)
    return bool(np.log(trace_by_rank[-1] / tol**2) > 2 * rate * (most - rank))


def _agree(exact: Component, small: Component, centres: Array, tol: float) -> bool:
    """The bounds leave out rounding in U_Z, so compare predictions, among the rows and beyond."""
    rows, middle = centres[:: max(1, len(centres) // 32)], centres.mean(axis=0)
    probes = np.vstack([rows, middle + 2 * (rows - middle), middle + 5 * (rows - middle)])
    std = np.sqrt(exact.variance(probes))
    changes = small.predict(probes) - exact.predict(probes), np.sqrt(small.variance(probes)) - std
    return bool(np.all(np.abs(changes) <= tol * std))
