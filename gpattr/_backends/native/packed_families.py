"""A kernel as the families of src_c/families/, if it is a sum of them."""

from typing import NamedTuple

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native.packed_basis import PackedLeaf, kind_of, pack_leaf
from gpattr._posterior import Component
from gpattr._rules import Rule
from gpattr._rules.shapley.game import Players
from gpattr._rules.shapley.quadrature import centred_rule
from gpattr._support.types import Array, Indices
from gpattr.kernels._protocol import SHORT_TRUNCATION, Leaf

_GAUSSIAN = _core.Kind["SQUARED_EXPONENTIAL"]
_ONE_COLUMN_KINDS = _core.Kind["MATERN32"], _core.Kind["MATERN52"]
#: With fewer players, a kernel is quicker to evaluate at every coalition than as a mixture.
_LEAST_MIXED_PLAYERS = 7
#: With more, the rates would pass the range of single precision.
_MOST_MIXED_TERMS = 96


class Family(NamedTuple):
    """As gp_family in gpattr.h."""

    leaf: PackedLeaf
    rates: Array
    shares: Array
    columns: Indices
    first_dim: Indices
    middle: Array
    spread: Array
    nodes: Array
    weights: Array


def pack_families(rule: Rule, component: Component, single: bool) -> _core.Families | None:
    """For a rule whose columns are Integrated Gradients or Shapley values."""
    basis, inputs = component.basis, component.inputs
    if not (basis.varying_terms and basis.size):
        return None
    of_encoded = rule.grouping.column_of_feature[rule.encoding.owners]
    column_of_input = Players(of_encoded, None if inputs is None else inputs.pattern).of_input
    leaves, least_size = [], 0.0
    for term in basis.varying_terms:
        if not isinstance(term, Leaf) or not term.variance > 0:
            return None
        leaf = pack_leaf(term, basis.n_inputs)
        columns = np.unique(column_of_input[leaf.dims])
        is_too_wide = len(columns) > _core.MAX_PLAYERS and not rule.follows_paths
        if not len(columns) or columns[0] < 0 or is_too_wide:
            return None
        if leaf.kind == _GAUSSIAN or (len(columns) == 1 and leaf.kind in _ONE_COLUMN_KINDS):
            leaves.append(leaf)
            continue
        # A mixture's slopes need far more terms than its values do.
        pays = single and not rule.follows_paths and len(columns) >= _LEAST_MIXED_PLAYERS
        mixture = term._short_mixture if pays and kind_of(term) else None
        if mixture is None or len(mixture[0]) > _MOST_MIXED_TERMS:
            return None
        leaves += _gaussians(leaf, *mixture)
        least_size = 16 * SHORT_TRUNCATION / float(np.finfo(np.float32).eps)
    middle, spread = basis.centres.mean(axis=0), basis.centres.std(axis=0)
    families = [_family(alike, column_of_input, middle, spread) for alike in _relatives(leaves)]
    return _core.Families(families, rule.follows_paths, least_size)


def _gaussians(leaf: PackedLeaf, rates: Array, weights: Array) -> list[PackedLeaf]:
    return [
        leaf._replace(kind=_GAUSSIAN, scale=leaf.scale * factor, variance=leaf.variance * weight)
        for factor, weight in zip(np.sqrt(2 * rates), weights, strict=True)
    ]


def _relatives(leaves: list[PackedLeaf]) -> list[list[PackedLeaf]]:
    """The leaves of each family, with the coarsest first."""
    families: list[list[PackedLeaf]] = []
    for leaf in sorted(leaves, key=lambda leaf: leaf.scale[0]):
        with_room = (family for family in families if len(family) < _core.MAX_SCALES)
        if family := next((f for f in with_room if _is_finer_copy(leaf, f[0])), None):
            family.append(leaf)
        else:
            families.append([leaf])
    return families


def _is_finer_copy(leaf: PackedLeaf, other: PackedLeaf) -> bool:
    if not leaf.kind == other.kind == _GAUSSIAN:
        return False
    if not np.array_equal(leaf.dims, other.dims):
        return False
    with np.errstate(all="ignore"):
        ratios = leaf.scale / other.scale
    return bool(ratios[0] < 1e3 and np.ptp(ratios) <= 4 * np.spacing(ratios[0]))


def _family(
    leaves: list[PackedLeaf], column_of_input: Indices, middle: Array, spread: Array
) -> Family:
    coarsest, variances = leaves[0], np.array([leaf.variance for leaf in leaves])
    order = np.argsort(column_of_input[coarsest.dims], kind="stable")
    dims = coarsest.dims[order]
    columns, first_dim = np.unique(column_of_input[dims], return_index=True)
    nodes, weights = centred_rule(-(-min(len(columns), _core.MAX_PLAYERS) // 2))
    return Family(
        coarsest._replace(dims=dims, scale=coarsest.scale[order], variance=variances.sum()),
        np.array([1.0, *((leaf.scale[0] / coarsest.scale[0]) ** 2 for leaf in leaves[1:])]),
        variances / variances.sum(),
        columns,
        np.append(first_dim, len(dims)),
        middle[dims],
        spread[dims],
        nodes + 0.5,
        weights,
    )
