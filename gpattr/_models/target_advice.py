"""Targets that a plain regression does not suit."""

import numpy as np

from gpattr._support.errors import Argument, Message
from gpattr._support.types import Array

#: A pile at an extreme has at least this many rows and this share of them all.
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.03
#: It is this many times as high as the next few values, or it could be the end of a coarse scale.
_TALLER, _NEIGHBOURS = 3, 5
#: Fewer rows than this could have two values by chance.
_FEWEST_FOR_CLASSES = 10


def has_two_classes(values: Array, n_rows: int) -> bool:
    """`values` are the distinct ones."""
    return len(values) == 2 and n_rows >= _FEWEST_FOR_CLASSES


def piles_of(y: Array, low: float, high: float) -> Array:
    """(piles, 3): the value, rows and side of each extreme that has many rows but is no bound.

    A target with two values has a pile at both, whose side is 0.
    """
    values, counts = np.unique(y, return_counts=True)
    if has_two_classes(values, len(y)):
        return np.column_stack([values, counts, [0, 0]])
    found = []
    for side, own, heights in (-1, values, counts), (1, values[::-1], counts[::-1]):
        others = heights[1 : 1 + _NEIGHBOURS]
        least = max(_FEWEST_ROWS, _LEAST_SHARE * len(y), _TALLER * others.max(initial=0))
        if len(others) == _NEIGHBOURS and heights[0] >= least and own[0] not in (low, high):
            found.append([own[0], heights[0], side])
    return np.reshape(found, (-1, 3))


def advice_on(piles: Array, name: str) -> Message:
    if not piles[0, 2]:
        found = f"{name} has only the values {piles[0, 0]:g} and {piles[1, 0]:g}, and a regression"
        classifier = Argument("GaussianProcessClassifier")
        return Message(
            found, " can predict beyond them. If they are classes, use ", classifier, "."
        )
    ends = {side: f"{value:.15g}" for value, _, side in piles}
    each = (
        f"{n:,.0f} sit at its {'lowest' if s < 0 else 'highest'}, {ends[s]}" for _, n, s in piles
    )
    found = f"Of the values of {name}, {', and '.join(each)}. If it cannot go beyond that, pass "
    ranged = f" with the ends {ends.get(-1, 'None')} and {ends.get(1, 'None')}."
    return Message(found, Argument("target_range"), ranged)
