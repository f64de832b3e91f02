"""The Gram matrix and its slopes in the hyperparameters, for fitting."""

from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from scipy.linalg import block_diag

from gpattr._backends.native import _core
from gpattr._backends.native._core import Routine, Task
from gpattr._backends.native.launch import Job
from gpattr._backends.native.packed_basis import (
    PackedBasis,
    PackedLeaf,
    Term,
    foreign_leaf,
    kind_of,
    pack_basis,
    pack_centres,
    pack_leaf,
    pack_weights,
)
from gpattr._backends.native.processor import active_instruction_set, why_one_thread
from gpattr._posterior import KernelBasis
from gpattr._support.memory import blocks
from gpattr._support.threads import blas_thread_count
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Jet, Leaf, Pairs, Range, Sum

_TILE, _THREADED_ROWS = 16, 128
#: Entries of the Gram matrix, times its terms, between two chances for Ctrl-C.
_MAX_ENTRIES = 2**25
#: A multiscale leaf has this many finer copies, each with this many times shorter length scales.
FINER_COPIES, SCALE_RATIO = 2, 4.0


@dataclass(frozen=True, eq=False, repr=False)
class RadialSum(Kernel):
    """A sum of radial leaves that a fit can evaluate at new hyperparameters in microseconds.

    The leaves' hyperparameters, in the order of src_c/fitting/, have the logarithms
    `ties @ log(values)`. So several of them may share one value.
    """

    leaves: list[PackedLeaf]
    ties: Array
    values: Array
    instruction_set: str = field(default_factory=active_instruction_set)

    @classmethod
    def of(cls, kernel: Kernel, n_inputs: int) -> "RadialSum | None":
        """The same kernel, or None if the C core lacks one of its slopes."""
        if isinstance(kernel, RadialSum):
            return kernel
        leaves = cast(list[Leaf], kernel.parts if isinstance(kernel, Sum) else [kernel])
        kinds = [kind_of(leaf) if leaf._has_one_peak else None for leaf in leaves]
        if any(kind is None or kind.shape_field for kind in kinds):
            return None
        packed, ties = [pack_leaf(leaf, n_inputs) for leaf in leaves], []
        for leaf, own in zip(leaves, packed, strict=True):
            n_dims, is_shared = len(own.dims), np.size(leaf.lengthscale) == 1
            ties += [np.ones((1, 1)), -np.ones((n_dims, 1)) if is_shared else -np.eye(n_dims)]
        return cls(packed, block_diag(*ties), kernel._parameters())

    def lower_gram(self, X: Array) -> Array:
        """k(X, X), of which only the lower triangle is set."""
        model, G = self._model(X), np.zeros((len(X), len(X)))
        for rows in blocks(len(X), len(X) * len(self.leaves), _MAX_ENTRIES):
            self._launch(Routine.GRAM, model, X[rows], G[rows], first_end=rows.start)
        return G

    def likelihood_sensitivity(self, X: Array, alpha: Array, inverse: Array | None) -> Array:
        """`_sensitivity(X, X, W)`, for the W that src_c/fitting/ makes from these."""
        model, sums = self._model(X, alpha), np.empty((len(X), len(self.ties)))
        for rows in blocks(len(X), len(X) * len(self.leaves), _MAX_ENTRIES):
            lower = {} if inverse is None else {"A": inverse[rows], "first_end": rows.start}
            self._launch(Routine.SENSITIVITY, model, X[rows], sums[rows], **lower)
        return sums @ self.ties

    def _matrix(self, X: Array, Y: Array) -> Array:
        K = np.empty((len(X), len(Y)))
        if K.size:
            self._launch(Routine.GRAM, self._model(Y), X, K)
        return K

    _gram = _matrix

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        sums = np.empty((len(X), len(self.ties)))
        self._launch(Routine.SENSITIVITY, self._model(Y), X, sums, A=np.ascontiguousarray(W))
        return sums @ self.ties

    def _diagonal(self, X: Array) -> Array:
        origin = np.zeros((1, X.shape[1]))
        return np.full(len(X), self._matrix(origin, origin).item())

    @property
    def _stationary(self) -> bool:
        return True

    def _parameters(self) -> Array:
        return self.values

    def _with_parameters(self, values: Array) -> Kernel:
        return replace(self, values=values)

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        raise NotImplementedError("A fit needs no slopes in the inputs.")

    def _range(self, X: Array, variance: float) -> Range:
        raise NotImplementedError("Whoever ties the hyperparameters knows their range.")

    def _model(self, centres: Array, weights: Array | None = None) -> _core.Model:
        terms, (n, K) = [Term([leaf], [], True) for leaf in self.leaves], centres.shape
        packed = PackedBasis(terms, pack_centres(centres), np.zeros(K), n, n, False, False)
        return _core.Model(self.instruction_set, packed, weights)

    def _launch(self, routine: int, model: _core.Model, X: Array, out: Array, **batch: Any) -> None:
        batch["hyperparameters"] = np.exp(self.ties @ np.log(self.values))
        job = Job(model, Task.MEANS, _n_threads() if len(X) > _THREADED_ROWS else 1, out)
        job.launch(routine, len(X), _TILE, ends=np.ascontiguousarray(X), **batch)


def lower_gram(kernel: Kernel, X: Array) -> Array | None:
    """At least the lower triangle of k(X, X), or None if the C core lacks a leaf."""
    if (radial := RadialSum.of(kernel, X.shape[1])) is not None:
        return radial.lower_gram(X)
    basis, n = KernelBasis(kernel, X), len(X)
    if foreign_leaf(basis) is not None:
        return None
    packed, G = pack_basis(basis), np.empty((n, n))
    model = _core.Model(active_instruction_set(), packed, pack_weights(np.zeros(n), packed))
    for rows in blocks(n, n, _MAX_ENTRIES):
        points = basis.centres[rows]
        job = Job(model, Task.BASIS, _n_threads(), np.empty((len(points), 1)), G[rows])
        job.launch(Routine.VALUE, len(points), _TILE, ends=points)
    return G


def _n_threads() -> int:
    """A fit follows the limit on BLAS, as the rest of its work does."""
    return 1 if why_one_thread() else blas_thread_count()
