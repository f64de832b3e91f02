"""The Gram matrix and its slopes in the hyperparameters, for fitting."""

from functools import partial

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Task
from gpattr._backends.native.driver import launch_for
from gpattr._backends.native.packed_basis import foreign_leaf, kind_of, pack_basis, pack_weights
from gpattr._backends.native.processor import active_instruction_set, launch, why_one_thread
from gpattr._posterior import KernelBasis
from gpattr._support.memory import blocks
from gpattr._support.threads import blas_thread_count
from gpattr._support.types import Array
from gpattr.kernels import Kernel, Matern, SquaredExponential

_TILE = 16
#: Entries of the Gram matrix between two chances for Ctrl-C.
_MOST_ENTRIES = 2**25


def gram(kernel: Kernel, X: Array) -> Array | None:
    """k(X, X), or None if the C core lacks a leaf."""
    if foreign_leaf(KernelBasis(kernel, X)) is not None:
        return None
    (X, model), n = _prepared(kernel, X, np.zeros(len(X))), len(X)
    G, unused = np.empty((n, n)), np.empty((n, 1))
    for rows in blocks(n, n, _MOST_ENTRIES):
        routine = partial(model.values, 1.0, X[rows], None, unused[rows], G[rows])
        launch(routine, Task.BASIS, rows.stop - rows.start, _TILE, _n_threads())
    return G


def sensitivity(term: Kernel, X: Array, alpha: Array, inverse: Array | None) -> Array | None:
    """`term._sensitivity(X, X, W)` for the W of src_c/fitting/, or None if that lacks the term."""
    if not isinstance(term, (SquaredExponential, Matern)) or kind_of(term) is None:
        return None
    (X, model), n = _prepared(term, X, alpha), len(X)
    sums = np.empty((n, 1 + len(term._active_dims(X.shape[1]))))
    routine = partial(model.sensitivity, X, inverse, sums)
    launch_for(n * n // _TILE, routine, Task.MEANS, n, _TILE, _n_threads())
    lengths = sums[:, 1:] if np.size(term.lengthscale) > 1 else sums[:, 1:].sum(axis=1)
    return np.column_stack([sums[:, 0], lengths])


def _prepared(kernel: Kernel, X: Array, weights: Array) -> tuple[Array, _core.Model]:
    basis = pack_basis(KernelBasis(kernel, X))
    model = _core.Model(active_instruction_set(), basis, pack_weights(weights, basis), False, None)
    return np.ascontiguousarray(X), model


def _n_threads() -> int:
    """A fit follows the limit on BLAS, as the rest of its work does."""
    return 1 if why_one_thread() else blas_thread_count()
