"""``gpattr fit --impute``: filling gaps for a fit, and a model that fills them in the same way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._cli.files.names import quoted
from gpattr._posterior import AffineMap, Encoding, Feature, Posterior


def gaps_in(column: NDArray[Any]) -> NDArray[np.bool_]:
    """A missing number is NaN, and a missing level is None."""
    return np.not_equal(column, column) if column.dtype != object else column == np.array(None)


def with_gaps(feature: Feature) -> Feature:
    """The feature, accepting missing values. A category still refuses an unknown level."""
    if feature.levels is None:
        return replace(feature, accepts_gaps=True)
    return replace(feature, levels=(*feature.levels, None))


def fill_value(name: str, column: NDArray[Any]) -> Any:
    """The mean, or the commonest level. Of levels that tie, it is the first in sorted order."""
    present = column[~gaps_in(column)]
    if not len(present):
        raise ValueError(
            f"Column {quoted(name)} has no value in any row with a target, so there is nothing to "
            f"fill it with. Pass --drop {quoted(name)}."
        )
    if column.dtype == object:
        counts = Counter(present)
        return max(sorted(counts), key=counts.__getitem__)
    # Rounding must not make a constant column vary, or the fit would scale that up to a feature.
    return float(np.clip(present.mean(), present.min(), present.max()))


def filled(column: NDArray[Any], fill: Any) -> NDArray[Any]:
    column = column.copy()
    column[gaps_in(column)] = fill
    return column


def accepting_gaps(posterior: Posterior, fills: Sequence[Any]) -> Posterior:
    """A copy of the posterior that reads a missing value as the feature's entry in `fills`."""
    assert all(component.inputs is None for component in posterior.components)
    old = posterior.encoding
    new = Encoding(tuple(map(with_gaps, old.features)), old.named)
    # Each feature keeps its encoded columns, and gains a last one that is 1 for a gap.
    kept, gaps = np.zeros((2, old.width, new.width))
    for feature, fill, rows, columns in zip(old.features, fills, old.spans, new.spans, strict=True):
        kept[rows, columns] = np.eye(feature.width, feature.width + 1)
        levels = feature.levels
        gaps[rows, columns.stop - 1] = (
            [x == fill for x in levels] if levels else feature.blend(fill)
        )
    inputs = AffineMap(kept + gaps, np.zeros(new.width), np.zeros(old.width))
    # The training rows were filled, so these summaries of them get 0 in each new column.
    mean, ranges = posterior.training_mean, posterior.training_range
    background, sample = posterior.default_background, posterior.training_sample
    return replace(
        posterior.with_each(lambda part: replace(part, inputs=inputs)),
        background=background and replace(background, rows=background.rows @ kept),
        sample=sample and replace(sample, rows=sample.rows @ kept),
        encoding=new,
        training_mean=None if mean is None else mean @ kept,
        training_range=None if ranges is None else ranges @ kept,
    )
