"""The Gram matrix and its slopes in the hyperparameters, for fitting."""

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Routine, Task
from gpattr._backends.native.launch import Job
from gpattr._backends.native.packed_basis import foreign_leaf, kind_of, pack_basis, pack_weights
from gpattr._backends.native.processor import active_instruction_set, why_one_thread
from gpattr._posterior import KernelBasis
from gpattr._support.memory import blocks
from gpattr._support.threads import blas_thread_count
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import has_one_peak

_TILE = 16
#: Entries of the Gram matrix between two chances for Ctrl-C.
_MAX_ENTRIES = 2**25


def gram(kernel: Kernel, X: Array) -> Array | None:
    """k(X, X), or None if the C core lacks a leaf."""
    basis, n = KernelBasis(kernel, X), len(X)
    if foreign_leaf(basis) is not None:
        return None
    model, G = _model(basis, np.zeros(n)), np.empty((n, n))
    for rows in blocks(n, n, _MAX_ENTRIES):
        points = basis.centres[rows]
        job = Job(model, Task.BASIS, _n_threads(), np.empty((len(points), 1)), G[rows])
        job.launch(Routine.VALUE, len(points), _TILE, ends=points)
    return G


def sensitivity(term: Kernel, X: Array, alpha: Array, inverse: Array | None) -> Array | None:
    """`term._sensitivity(X, X, W)` for the W of src_c/fitting/, or None if that lacks the term."""
    kind = kind_of(term)
    # The C core has no slope in a shape parameter.
    if not has_one_peak(term) or kind is None or kind.shape_field:
        return None
    basis, n = KernelBasis(term, X), len(X)
    sums = np.empty((n, 1 + len(term._active_dims(X.shape[1]))))
    job = Job(_model(basis, alpha), Task.MEANS, _n_threads(), sums)
    job.launch(Routine.SENSITIVITY, n, _TILE, n * n // _TILE, ends=basis.centres, A=inverse)
    lengths = sums[:, 1:] if np.size(term.lengthscale) > 1 else sums[:, 1:].sum(axis=1)
    return np.column_stack([sums[:, 0], lengths])


def _model(basis: KernelBasis, weights: Array) -> _core.Model:
    packed = pack_basis(basis)
    return _core.Model(active_instruction_set(), packed, pack_weights(weights, packed))


def _n_threads() -> int:
    """A fit follows the limit on BLAS, as the rest of its work does."""
    return 1 if why_one_thread() else blas_thread_count()
