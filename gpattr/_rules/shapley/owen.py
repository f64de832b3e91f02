"""Owen's integral, for a function that is a product of one factor for each player.

A factor has a table with three entries along each side that moves: its value at the baseline, its
value at the point, and their difference, which is kept apart for its digits. Between them it is
f(t) = (1 - t)·q + t·p, with the slope d = p - q. Then

    Shapley value       ∫ d_i Π_{j≠i} f_j dt
    interaction index   ∫ d_i d_j Π_{l≠i,j} f_l dt

and B is the same with a second side, for the kernel's other argument.

Tables are (players, orders, 3 or 9, L). The orders are the coefficients of a power series, of
which the highest is asked for. Only a polynomial kernel has more than one.
"""

import numpy as np

from gpattr._rules.shapley.game import Columns
from gpattr._rules.shapley.quadrature import centred_rule
from gpattr._support.memory import blocks
from gpattr._support.types import Array

_SLOPE = np.array([[0.0, 0.0, 1.0]])


def integrate(table: Array, columns: Columns, n_nodes: int) -> Array:
    """(columns, L): A for tables with one side, and the diagonal of B for those with two."""
    sides = 1 if table.shape[2] == 3 else 2
    rule = _rule(n_nodes, not columns.are_values)
    at_nodes, weights, main_weights = (part if sides == 1 else np.kron(part, part) for part in rule)
    first, second = columns
    is_pair = (second >= 0) & (second != first)
    d = table[:, :, -1:]
    found = np.zeros((len(first), table.shape[-1]), table.dtype)
    for nodes in blocks(len(weights), table[:, :, 0].size):
        f = at_nodes[nodes] @ table
        found[~is_pair] += (main_weights[nodes] @ _each_swapped(f, d))[first[~is_pair]]
        for i in np.unique(first[is_pair]):
            own = is_pair & (first == i)
            pairs = weights[nodes] @ _each_swapped(_swapped(f, i, d), d)
            found[own] += pairs[second[own]] / 2**sides
    return found


def integrate_covariance(table: Array, n_nodes: int) -> Array:
    """(players, players, L): B between Shapley values, for tables with two sides."""
    at, weights, _ = _rule(n_nodes, False)
    slope, weights = np.repeat(_SLOPE, len(at), axis=0), np.outer(weights, weights).ravel()
    readings = np.kron(at, at), np.kron(slope, at), np.kron(at, slope)
    found = np.zeros((len(table), len(table), table.shape[-1]))
    for nodes in blocks(len(weights), table[:, :, 0].size):
        f, along_s, along_t = (reading[nodes] @ table for reading in readings)
        for i in range(len(table)):
            swapped = _swapped(f, i, along_s), _swapped(along_t, i, table[:, :, -1:])
            found[i] += weights[nodes] @ _each_swapped(*swapped)
    return found


def _rule(count: int, with_main_effects: bool) -> tuple[Array, Array, Array]:
    """Rows that interpolate a table to each node, then weights for pairs and for one player."""
    centred, weights = centred_rule(count)
    main_weights = weights
    if with_main_effects:
        # A player's indices sum to its integrand at t = 1 less that at t = 0.
        centred = np.r_[centred, -0.5, 0.5]
        weights, main_weights = np.r_[weights, 0, 0], np.r_[weights, 0.5, -0.5]
    return np.column_stack([0.5 - centred, 0.5 + centred, 0 * centred]), weights, main_weights


def _swapped(factors: Array, i: int, others: Array) -> Array:
    changed = factors.copy()
    changed[i] = others[i]
    return changed


def _each_swapped(f: Array, d: Array) -> Array:
    """d_i Π_{j≠i} f_j for each i. Prefixes and suffixes avoid dividing by a factor of 0."""
    before, after = _running_products(f), _running_products(f[::-1])[::-1]
    return _times(_times(before, after), d)[:, -1]


def _running_products(f: Array) -> Array:
    """For each factor, the product of those before it."""
    products = np.zeros_like(f)
    products[0, 0] = 1
    for j in range(1, len(f)):
        products[j] = _times(products[j - 1 : j], f[j - 1 : j])[0]
    return products


def _times(a: Array, b: Array) -> Array:
    """The product of power series, to the same order."""
    product = a[:, :1] * b
    for order in range(1, a.shape[1]):
        product[:, order:] += a[:, order : order + 1] * b[:, :-order]
    return product
