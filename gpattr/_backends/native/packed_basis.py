"""A component in the terms of the C core: leaves, expressions and packed centres."""

from typing import NamedTuple

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Kind, Operation
from gpattr._backends.native.packed_factor import NativeFactor, aligned
from gpattr._posterior import Component, FourierBasis, KernelBasis
from gpattr._rules.integrated_gradients.gradients import has_one_peak
from gpattr._support.types import Array, Indices
from gpattr.kernels import (
    Constant,
    Kernel,
    Linear,
    Matern,
    Polynomial,
    RationalQuadratic,
    SquaredExponential,
)
from gpattr.kernels._base import Combination, Power, Sum
from gpattr.kernels._dot import Sigmoid
from gpattr.kernels._leaf import Leaf
from gpattr.kernels._periodic import SineOfDistance

#: For each kernel, its kind and the field that is its `shape`.
_KINDS = {
    SquaredExponential: (Kind.SQUARED_EXPONENTIAL, ""),
    RationalQuadratic: (Kind.RATIONAL_QUADRATIC, "alpha"),
    SineOfDistance: (Kind.PERIODIC, "smoothness"),
    Polynomial: (Kind.POLYNOMIAL, "degree"),
    Linear: (Kind.POLYNOMIAL, ""),
    Sigmoid: (Kind.SIGMOID, ""),
}
_MATERN_KINDS = {0.5: Kind.MATERN12, 1.5: Kind.MATERN32, 2.5: Kind.MATERN52}


class NativeLeaf(NamedTuple):
    kind: int
    dims: Indices
    slots: Indices
    scale: Array
    variance: float = 1.0
    shape: float = 1.0
    offset: float = 0.0
    width: float = 1.0


class Term(NamedTuple):
    leaves: list[NativeLeaf]
    nodes: list[tuple[int, int, int, float]]
    has_prior: bool = False


class Plan(NamedTuple):
    terms: list[Term]
    centres: Array
    weights: Array
    origin: Array
    n_rows: int
    n_basis: int
    factor: NativeFactor | None = None


def foreign_leaf(terms: list[Kernel]) -> Kernel | None:
    """The first leaf that the C core cannot run, if any."""
    leaves = (leaf for term in terms for leaf in term._leaves())
    return next((k for k in leaves if not isinstance(k, Constant) and _kind(k) is None), None)


def make_plan(component: Component, terms: list[Kernel]) -> Plan:
    basis, factor = component.basis, component.factor
    K, N = basis.n_inputs, basis.size
    shapes_agree = component.weights.shape == (N,) and (
        factor is None or factor.matrix.shape == (N if factor.triangular else len(factor.signs), N)
    )
    if not shapes_agree or (factor is not None and len(factor.signs) != len(factor.matrix)):
        raise ValueError("The model's weights and covariance do not match its basis functions.")
    if isinstance(basis, KernelBasis):
        rows, origin = basis.centres, np.zeros(K)
        native = [_term(term, K, component.has_prior) for term in terms]
    else:
        waves = isinstance(basis, FourierBasis)
        # x_i is the dot product with a unit vector, and the constant that with zero.
        rows = basis.frequencies if isinstance(basis, FourierBasis) else np.eye(N, K)
        origin = np.ascontiguousarray(basis.origin, dtype=np.float64)
        kind = Kind.FOURIER if waves else Kind.POLYNOMIAL
        native = [Term([NativeLeaf(kind, np.arange(K), np.arange(K), np.ones(K))], [])]

    n_chunks, n_sets = -(-len(rows) // _core.CHUNK), 1 + isinstance(basis, FourierBasis)
    padded = np.zeros((n_chunks * _core.CHUNK, K))
    padded[: len(rows)] = rows
    if isinstance(basis, KernelBasis) and len(rows):
        # A copy of a real row sways no choice of method, where the origin might be far away.
        padded[len(rows) :] = rows[-1]
    weights = np.zeros((n_sets, len(padded)))
    weights[:, : len(rows)] = component.weights.reshape(n_sets, len(rows))
    centres = padded.reshape(n_chunks, _core.CHUNK, K).swapaxes(1, 2)
    return Plan(native, aligned(centres), aligned(weights), origin, len(rows), N)


def _kind(leaf: Kernel) -> tuple[int, str] | None:
    if type(leaf) is Matern and leaf.nu in _MATERN_KINDS:
        return _MATERN_KINDS[leaf.nu], ""
    return _KINDS.get(type(leaf))


def _term(kernel: Kernel, n_inputs: int, has_prior: bool) -> Term:
    term = Term([], [], has_prior and has_one_peak(kernel))

    def add(operation: int, left: int = 0, right: int = 0, value: float = 0.0) -> int:
        term.nodes.append((operation, left, right, value))
        return len(term.nodes) - 1

    def compile_part(part: Kernel) -> int:
        if isinstance(part, Constant):
            return add(Operation.CONSTANT, value=part.variance)
        if isinstance(part, Power):
            return add(Operation.POWER, compile_part(part.base), value=part.exponent)
        if isinstance(part, Combination):
            operation = Operation.ADD if isinstance(part, Sum) else Operation.MULTIPLY
            node = compile_part(part.parts[0])
            for operand in part.parts[1:]:
                node = add(operation, node, compile_part(operand))
            return node
        assert isinstance(part, Leaf)
        term.leaves.append(_leaf(part, n_inputs))
        return add(Operation.LEAF, len(term.leaves) - 1)

    compile_part(kernel)
    if len(term.nodes) == 1 and term.leaves[0].kind != Kind.PERIODIC:
        term.nodes.clear()
    return term


def _leaf(leaf: Leaf, n_inputs: int) -> NativeLeaf:
    kind, shape = _kind(leaf) or (-1, "")
    dims, slots = leaf._active_dims(n_inputs), np.full(n_inputs, -1, dtype=np.intp)
    slots[dims] = np.arange(len(dims))
    settings = getattr(leaf, shape, 1.0), getattr(leaf, "offset", 0.0), getattr(leaf, "_width", 1.0)
    return NativeLeaf(kind, dims % n_inputs, slots, leaf._scale(n_inputs), leaf.variance, *settings)
