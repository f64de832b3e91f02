"""A basis in the terms of the C core: leaves, expressions and packed centres."""

from typing import NamedTuple

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Kind, Operation
from gpattr._backends.native.packed_factor import aligned
from gpattr._posterior import Basis, FourierBasis, KernelBasis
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
from gpattr.kernels._protocol import (
    Combination,
    Leaf,
    Power,
    Sigmoid,
    SineOfDistance,
    Sum,
    has_one_peak,
    simple_terms,
)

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


class PackedLeaf(NamedTuple):
    kind: int
    dims: Indices
    slots: Indices
    scale: Array
    variance: float = 1.0
    shape: float = 1.0
    offset: float = 0.0
    width: float = 1.0


class Term(NamedTuple):
    leaves: list[PackedLeaf]
    nodes: list[tuple[int, int, int, float]]
    has_one_peak: bool = False


class PackedBasis(NamedTuple):
    terms: list[Term]
    centres: Array
    origin: Array
    n_rows: int
    n_basis: int
    has_expression: bool
    #: Whether some term's B between two paths is a quadrature within a quadrature.
    has_nested_prior: bool


def foreign_leaf(basis: Basis) -> Kernel | None:
    """The first leaf that the C core cannot run, if any."""
    terms = simple_terms(basis.kernel, basis.n_inputs) if isinstance(basis, KernelBasis) else []
    leaves = (leaf for term in terms for leaf in term._leaves())
    return next((k for k in leaves if not isinstance(k, Constant) and kind_of(k) is None), None)


def terms_of(basis: Basis) -> tuple[list[Term], Array, Array]:
    """The terms; the centres or frequencies; and the origin of the phases."""
    K = basis.n_inputs
    if isinstance(basis, KernelBasis):
        return [_term(t, K) for t in simple_terms(basis.kernel, K)], basis.centres, np.zeros(K)
    # x_i is the dot product with a unit vector, and the constant that with zero.
    rows = basis.frequencies if isinstance(basis, FourierBasis) else np.eye(basis.size, K)
    kind = Kind.FOURIER if isinstance(basis, FourierBasis) else Kind.POLYNOMIAL
    leaf = PackedLeaf(kind, np.arange(K), np.arange(K), np.ones(K))
    return [Term([leaf], [])], rows, np.ascontiguousarray(basis.origin, dtype=np.float64)


def pack_basis(basis: Basis) -> PackedBasis:
    (terms, rows, origin), K = terms_of(basis), basis.n_inputs
    padded = np.pad(rows, [(0, -len(rows) % _core.CHUNK), (0, 0)])
    if isinstance(basis, KernelBasis) and len(rows):
        # A copy of a real row sways no choice of method, where the origin might be far away.
        padded[len(rows) :] = rows[-1]
    centres = aligned(padded.reshape(-1, _core.CHUNK, K).swapaxes(1, 2))
    has_expression = any(term.nodes and term.leaves for term in terms)
    leaves = (leaf for term in terms for leaf in term.leaves)
    is_nested = has_expression or any(k.kind == Kind.POLYNOMIAL and k.shape > 1 for k in leaves)
    return PackedBasis(terms, centres, origin, len(rows), basis.size, has_expression, is_nested)


def pack_weights(weights: Array, basis: PackedBasis) -> Array:
    """Fourier features have two sets: the sines', then the cosines'."""
    sets = weights.reshape(1 + (basis.n_basis > basis.n_rows), basis.n_rows)
    return aligned(np.pad(sets, [(0, 0), (0, -basis.n_rows % _core.CHUNK)]))


def kind_of(leaf: Kernel) -> tuple[int, str] | None:
    if type(leaf) is Matern and leaf.nu in _MATERN_KINDS:
        return _MATERN_KINDS[leaf.nu], ""
    return _KINDS.get(type(leaf))


def _term(kernel: Kernel, n_inputs: int) -> Term:
    term = Term([], [], has_one_peak(kernel))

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
    if isinstance(kernel, Leaf) and not isinstance(kernel, SineOfDistance):
        term.nodes.clear()
    return term


def _leaf(leaf: Leaf, n_inputs: int) -> PackedLeaf:
    kind, shape = kind_of(leaf) or (-1, "")
    dims, slots = leaf._active_dims(n_inputs), np.full(n_inputs, -1, dtype=np.intp)
    slots[dims] = np.arange(len(dims))
    settings = getattr(leaf, shape, 1.0), getattr(leaf, "offset", 0.0), getattr(leaf, "_width", 1.0)
    return PackedLeaf(kind, dims % n_inputs, slots, leaf._scale(n_inputs), leaf.variance, *settings)
