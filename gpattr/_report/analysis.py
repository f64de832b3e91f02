"""The questions that a report asks of a model, sized so that none takes long."""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gpattr._background.sample import rows_for_effects
from gpattr._explain.explainer import Explainer, sensitivity_within
from gpattr._posterior import Logarithm, MixingMap, Posterior, Sigmoid
from gpattr._posterior.quantities import own_prediction
from gpattr._report.controls import Control
from gpattr._results.attributions import Attributions
from gpattr._results.effect import Effect
from gpattr._results.labels import method_title
from gpattr._results.sensitivity import Sensitivity
from gpattr._rules import Value
from gpattr._support.errors import UnsupportedModelError, silenced
from gpattr._support.types import Array

#: The most sampling for one output's shares, in about nanoseconds. Intervals include its error.
_SENSITIVITY_WORK = 3e9
#: A pair is shown if it has this share of the variance, and is among the strongest few.
NOTABLE_PAIR, _MOST_PAIRS = 0.01, 3
#: Where pairs take a run of their own, they are sought among this many features.
_MOST_PAIRED = 8
_VALUES_OF_A_PAIR, _LEVELS_OF_A_PAIR = 15, 8


class _Sizes(NamedTuple):
    #: The values in an effect, and the rows that it is averaged over.
    grid: int
    effect_rows: int
    #: Over all rows' waterfalls.
    attributions: int


#: A probability, or a target with bounds or a logarithm, costs about 30 times as much.
_PLAIN, _COSTLY = _Sizes(50, 512, 40_000), _Sizes(17, 48, 2400)


class Pair(NamedTuple):
    """The first control runs across, and the second has a curve for each of a few settings."""

    controls: list[Control]
    grids: list[Array]
    effect: Effect


class Analysis:
    def __init__(
        self, posterior: Posterior, controls: list[Control], n_threads: int | None
    ) -> None:
        self._posterior, self._controls = posterior, controls
        is_undone = isinstance(posterior.link, Logarithm) or own_prediction(posterior)
        quantity = "response" if is_undone else "mean"
        quantity = "probability" if isinstance(posterior.link, Sigmoid) else quantity
        self._sizes = _PLAIN if quantity == "mean" else _COSTLY
        options: dict[str, Any] = {"quantity": quantity, "n_threads": n_threads}
        self._explainer = _explainer_of(posterior, options)
        rows = rows_for_effects(posterior)
        fewer = replace(posterior, sample=rows and rows.thinned(self._sizes.effect_rows))
        self._of_effects = Explainer(fewer, method=self._explainer.method, **options)
        self._pairs: dict[tuple[int, ...], Pair] = {}

    def shares(self) -> tuple[Sensitivity, Sensitivity]:
        """As the features vary in the data, and then the result to read pairs from.

        Between dependent features, a second-order index mixes their dependence with interaction.
        So pairs are always found with the features varying independently.
        """
        with silenced():
            shares = sensitivity_within(self._explainer, _SENSITIVITY_WORK)
            if len(self._controls) < 2 or not np.isnan(shares.pairs.mean).any():
                return shares, shares
            sizes = shares.total.mean + shares.shapley.mean
            sizes = sizes.reshape(len(sizes), -1).max(axis=1)
            top = sorted((c.position for c in self._controls), key=lambda j: -sizes[j])
            pairs = list(combinations(top[:_MOST_PAIRED], 2))
            return shares, sensitivity_within(self._explainer, _SENSITIVITY_WORK / 2, "none", pairs)

    def effect(self, control: Control) -> tuple[Array, Effect]:
        """With its grid of settings."""
        grid = control.grid(self._posterior, self._sizes.grid)
        return grid, self._of_effects.effect(control.position, control.cells(grid), progress=False)

    def strongest_pairs(self, independent: Sensitivity, output: int) -> list[Pair]:
        shares = np.nan_to_num(independent.output(output).pairs.mean)
        sizes = {(a, b): shares[a.position, b.position] for a, b in combinations(self._controls, 2)}
        top = sorted(sizes, key=lambda pair: -sizes[pair])[:_MOST_PAIRS]
        return [self._pair(list(pair)) for pair in top if sizes[pair] >= NOTABLE_PAIR]

    def _pair(self, controls: list[Control]) -> Pair:
        # A number runs across, and of two, the one that takes more values.
        controls.sort(key=lambda control: (bool(control.levels), -len(set(control.settings))))
        if (positions := tuple(c.position for c in controls)) not in self._pairs:
            across, other = controls
            grids = [
                across.commonest(_LEVELS_OF_A_PAIR)
                if across.levels
                else across.grid(self._posterior, _VALUES_OF_A_PAIR),
                other.commonest(4) if other.levels else other.quantiles([0.05, 0.5, 0.95]),
            ]
            cells = [control.cells(grid) for control, grid in zip(controls, grids, strict=True)]
            effect = self._of_effects.effect(positions, cells, progress=False)
            self._pairs[positions] = Pair(controls, grids, effect)
        return self._pairs[positions]

    def waterfalls(self, values: np.ndarray) -> tuple[list[int], Attributions]:
        """The rows that get one, spread evenly over these, and their attributions."""
        size = len(self._controls) * len(self._posterior.outputs)
        most = max(self._sizes.attributions // size, 100)
        rows = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)
        with silenced():  # Unknown levels have been reported once.
            return rows.tolist(), self._explainer(values[rows], progress=False)

    def description(self) -> dict[str, Any]:
        """Of the waterfalls."""
        empty = self._explainer(np.empty((0, len(self._posterior.encoding.features))))
        return {"background": empty.measured_from, "attribution": method_title(empty.method)}


def _explainer_of(posterior: Posterior, options: dict[str, Any]) -> Explainer:
    """By Integrated Gradients, unless only Shapley values can serve the model with error bars."""
    if any(isinstance(component.inputs, MixingMap) for component in posterior.components):
        return Explainer(posterior, method="shapley", **options)
    explainer = Explainer(posterior, **options)
    has_variance = not Value(posterior.encoding).why_no_variance(*posterior.components)
    if explainer.why_no_variance and has_variance:
        with suppress(UnsupportedModelError):
            return Explainer(posterior, method="shapley", **options)
    return explainer
