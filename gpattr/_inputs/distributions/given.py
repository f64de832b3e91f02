"""One entry of `inputs=`: a range, a distribution, levels or a fixed value."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpattr._inputs.cells import numbers_of
from gpattr._inputs.distributions.marginals import FINE_EDGES, Continuous, Marginal, middles
from gpattr._inputs.table import Table
from gpattr._posterior import Encoding, Feature
from gpattr._support.checks import checked_weights, is_number, refusal
from gpattr._support.types import Array

_KINDS = "(low, high), a list of levels, or a frozen distribution such as scipy.stats.norm(0, 1)"
_LEVELS_SHOWN = 4


class Given(NamedTuple):
    marginal: Marginal
    #: In the user's own terms, for each of the marginal's cells.
    values: np.ndarray
    description: str


def read_input(feature: Feature, entry: Any) -> Given:
    if quantiles := getattr(entry, "ppf", None) or getattr(entry, "icdf", None):
        return _of_distribution(feature, entry, quantiles)
    if isinstance(entry, tuple) and feature.levels is None:
        return _of_range(feature, entry)
    if isinstance(entry, Mapping):
        name = f"inputs[{feature.name!r}]"
        masses = checked_weights(list(entry.values()), name, len(entry))
        return _of_levels(feature, list(entry), masses)
    levels = list(entry) if isinstance(entry, Iterable) and not isinstance(entry, str) else [entry]
    if not levels or any(np.ndim(level) for level in levels):
        raise refusal("inputs", f"must give {feature.name!r} {_KINDS}; got {entry!r}.")
    return _of_levels(feature, levels, np.ones(len(levels)))


def _of_range(feature: Feature, ends: tuple[Any, ...]) -> Given:
    are_ends = len(ends) == 2 and all(map(is_number, ends))
    low, high = map(float, ends) if are_ends else (np.nan, np.nan)
    if not 0 < high - low < np.inf:
        why = "It must be two finite numbers, with the lower first. Give levels as a list."
        raise refusal("inputs", f"gives {feature.name!r} the range {ends!r}. {why}")
    return _continuous(feature, lambda shares: low + (high - low) * shares, f"{low:g} to {high:g}")


def _of_distribution(feature: Feature, entry: Any, quantiles: Callable[[Array], Array]) -> Given:
    try:
        values = np.asarray(quantiles(middles(FINE_EDGES)), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise refusal("inputs", f"must give {feature.name!r} {_KINDS} ({error}).") from None
    description = _name_of(entry)
    if values.shape != FINE_EDGES[1:].shape or not np.isfinite(values).all():
        why = "which has no finite quantiles. Check its parameters, and give one of each."
        raise refusal("inputs", f"gives {feature.name!r} the distribution {description}, {why}")
    levels = np.unique(values)
    if len(levels) > len(values) / 2:
        return _continuous(feature, quantiles, description)
    masses = np.diff(entry.cdf(levels), prepend=0)
    return _of_levels(feature, levels.tolist(), masses)._replace(description=description)


def _continuous(feature: Feature, quantiles: Callable[[Array], Array], description: str) -> Given:
    if feature.levels is not None:
        why = f"It is a category, so list some of its levels: {list(feature.levels[:20])}."
        raise refusal("inputs", f"gives {feature.name!r} {description}. {why}")
    values = quantiles(middles(FINE_EDGES))
    encode = partial(_encoded, feature)
    marginal = Continuous(FINE_EDGES, encode(values), lambda shares: encode(quantiles(shares)))
    return Given(marginal, values, description)


def _of_levels(feature: Feature, levels: list[Any], masses: Array) -> Given:
    values = np.fromiter(levels, dtype=object)[masses > 0]
    rows, masses = _encoded(feature, values), masses[masses > 0]
    _, firsts, cells = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    # A copula follows the order of numbers, and the order in which levels were listed.
    order = np.argsort(firsts if feature.levels else numbers_of(values[firsts]))
    marginal = Marginal.of(rows[firsts[order]], np.bincount(cells.ravel(), masses)[order])
    values = values[firsts[order]]
    texts = [f"{value:g}" if is_number(value) else str(value) for value in values]
    shown = " or ".join(texts) if len(texts) <= _LEVELS_SHOWN else f"{len(texts):,} levels"
    if np.ptp(marginal.masses) > 1e-9:
        shown += ", weighted"
    return Given(marginal, values, shown if marginal.latents else f"fixed at {shown}")


def _encoded(feature: Feature, values: np.ndarray) -> Array:
    table = Table({feature.name: values}, Encoding((feature,), named=True), "inputs")
    table.report_unknown_levels()
    return table.encode()


def _name_of(distribution: Any) -> str:
    """Such as "norm(0, scale=2)"."""
    if not hasattr(distribution, "dist"):
        return getattr(distribution, "name", None) or str(distribution)

    def text(value: Any) -> str:
        return f"{value:.4g}" if is_number(value) else str(value)

    named = [f"{key}={text(value)}" for key, value in distribution.kwds.items()]
    return f"{distribution.dist.name}({', '.join([*map(text, distribution.args), *named])})"
