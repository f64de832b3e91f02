"""A basis in the terms of the C core: leaves, expressions and packed centres."""

from typing import NamedTuple

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Kind, Operation
from gpattr._backends.native.packed_factor import aligned
from gpattr._posterior import Basis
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
from gpattr.kernels._protocol import Combination, Leaf, Power, Sigmoid, SineOfDistance, Sum


class NativeKind(NamedTuple):
    #: The kind's name in gpattr.h, and the kernel's field that is its `shape` there.
    name: str
    shape_field: str = ""


_KINDS: dict[type, NativeKind] = {
    SquaredExponential: NativeKind("SQUARED_EXPONENTIAL"),
    RationalQuadratic: NativeKind("RATIONAL_QUADRATIC", "alpha"),
    SineOfDistance: NativeKind("PERIODIC", "smoothness"),
    Polynomial: NativeKind("POLYNOMIAL", "degree"),
    Linear: NativeKind("POLYNOMIAL"),
    Sigmoid: NativeKind("SIGMOID"),
}
_MATERN_KINDS = {
    0.5: NativeKind("MATERN12"),
    1.5: NativeKind("MATERN32"),
    2.5: NativeKind("MATERN52"),
}


class PackedLeaf(NamedTuple):
    """As gp_leaf in gpattr.h."""

    kind: int
    dims: Indices
    slots: Indices
    scale: Array
    variance: float = 1.0
    shape: float = 1.0
    offset: float = 0.0
    width: float = 1.0
    is_rough: bool = False
    is_multiscale: bool = False

    @classmethod
    def unscaled(cls, kind: int, n_inputs: int) -> "PackedLeaf":
        return cls(kind, np.arange(n_inputs), np.arange(n_inputs), np.ones(n_inputs))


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
    leaves = (leaf for term in basis.terms for leaf in term._varying_leaves())
    return next((leaf for leaf in leaves if kind_of(leaf) is None), None)


def terms_of(basis: Basis) -> tuple[list[Term], Array, Array]:
    """The terms; the centres or frequencies; and the origin of the phases."""
    K = basis.n_inputs
    if basis.kernel is not None:
        return [_term(term, K) for term in basis.terms], basis.centres, np.zeros(K)
    kind, rows = Kind.FOURIER, basis.frequencies
    if basis.is_linear:
        # x_i is the dot product with a unit vector, and the constant that with zero.
        kind, rows = Kind.POLYNOMIAL, np.eye(basis.size, K)
    origin = np.ascontiguousarray(basis.origin, dtype=np.float64)
    return [Term([PackedLeaf.unscaled(kind, K)], [])], rows, origin


def pack_basis(basis: Basis) -> PackedBasis:
    terms, rows, origin = terms_of(basis)
    # Among centres, zeros might lie far from the data, and make a chunk take a slower method.
    centres = pack_centres(rows, rows[-1] if len(basis.centres) else 0.0)
    has_expression = any(term.nodes and term.leaves for term in terms)
    leaves = (leaf for term in terms for leaf in term.leaves)
    is_nested = has_expression or any(k.kind == Kind.POLYNOMIAL and k.shape > 1 for k in leaves)
    return PackedBasis(terms, centres, origin, len(rows), basis.size, has_expression, is_nested)


def pack_centres(rows: Array, padding: Array | float = 0.0) -> Array:
    padded = np.empty((len(rows) + -len(rows) % _core.CHUNK, rows.shape[1]))
    padded[: len(rows)], padded[len(rows) :] = rows, padding
    return aligned(padded.reshape(-1, _core.CHUNK, rows.shape[1]).swapaxes(1, 2))


def pack_weights(weights: Array, basis: PackedBasis) -> Array:
    """Fourier features have two sets: the sines', then the cosines'."""
    sets = weights.reshape(2 if basis.n_basis > basis.n_rows else 1, basis.n_rows)
    return aligned(np.pad(sets, [(0, 0), (0, -basis.n_rows % _core.CHUNK)]))


def kind_of(leaf: Kernel) -> NativeKind | None:
    """By exact type, since a subclass may have changed the formula."""
    return _MATERN_KINDS.get(leaf.nu) if type(leaf) is Matern else _KINDS.get(type(leaf))


def _term(kernel: Kernel, n_inputs: int) -> Term:
    term = Term([], [], kernel._has_one_peak)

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
        term.leaves.append(pack_leaf(part, n_inputs))
        return add(Operation.LEAF, len(term.leaves) - 1)

    compile_part(kernel)
    if term.leaves and len(term.nodes) == 1 and not kernel._is_periodic:
        # A lone leaf has path integrals of its own, and needs no expression.
        term.nodes.clear()
    return term


def pack_leaf(leaf: Leaf, n_inputs: int) -> PackedLeaf:
    """A leaf without native code gets a kind of -1. Shapley values still use its centres."""
    kind = kind_of(leaf)
    dims, slots = leaf._active_dims(n_inputs), np.full(n_inputs, -1, dtype=np.intp)
    slots[dims] = np.arange(len(dims))
    return PackedLeaf(
        Kind[kind.name] if kind else -1,
        dims % n_inputs,
        slots,
        leaf._scale(n_inputs),
        leaf.variance,
        shape=getattr(leaf, kind.shape_field, 1.0) if kind else 1.0,
        offset=getattr(leaf, "offset", 0.0),
        width=leaf._width,
        is_rough=leaf._why_not_smooth is not None,
    )
