"""The settings that a reader can choose, where they start, and which are predicted to be best."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._explain.forecast import predictions
from gpattr._inputs.baselines import own_baseline
from gpattr._inputs.cells import numbers_of
from gpattr._inputs.distributions.marginals import values_of
from gpattr._inputs.grids import Column
from gpattr._inputs.levels import UNKNOWN, Levels
from gpattr._inputs.ranges import known_range
from gpattr._inputs.table import Table
from gpattr._posterior import Background, Feature, Posterior
from gpattr._posterior.background import SEARCH_SPACE
from gpattr._report.charts import Axis
from gpattr._report.subject import Subject
from gpattr._results.text import distinct_texts, printable
from gpattr._support.types import Array

_WIDE_RATIO = 20
#: The search for the best settings: its random points, the starts that it climbs from, and rounds.
_CANDIDATES, _STARTS, _ROUNDS = 1024, 6, 8


@dataclass(frozen=True, eq=False)
class Control:
    """One feature. Its setting is a number, or the position of a level."""

    position: int
    name: str
    unit: str
    #: A category's levels as the model takes them, and as the page shows them.
    levels: list[Any]
    labels: list[str]
    low: float
    high: float
    is_whole: bool
    #: Whether the model reads its logarithm and it spans a wide range, so that its axis does too.
    is_log: bool
    #: The settings of the training rows that have it, and their weights.
    settings: Array
    weights: Array

    @classmethod
    def of(cls, subject: Subject, position: int) -> "Control":
        posterior = subject.posterior
        feature, sample = posterior.encoding.features[position], _sample(posterior)
        encoded = sample.rows[:, posterior.encoding.spans[position]]
        levels = [feature.gap if level is None else level for level in feature.levels or ()]
        if levels:
            settings = encoded[:, : len(levels)].argmax(axis=1).astype(float)
            low, high = 0.0, len(levels) - 1.0
        else:
            ends = known_range(posterior, position) or (0.0, 0.0)
            tidied = _tidy(np.r_[ends, values_of(feature, encoded)], feature)
            (low, high), settings = tidied[:2].tolist(), tidied[2:]
        is_whole = not np.nansum(np.r_[settings, low, high] % 1)
        steps = [kind for kind, _ in feature.all_warps[0].steps]
        is_log = steps[:1] == ["log"] and high > _WIDE_RATIO * low > 0
        is_present, labels = ~np.isnan(settings), distinct_texts(levels, shortens=False)
        name, unit = printable(feature.name), printable(subject.origin.units.get(feature.name, ""))
        known = settings[is_present], sample.weights[is_present]
        return cls(position, name, unit, levels, labels, low, high, is_whole, is_log, *known)

    @property
    def decimals(self) -> int:
        """Chosen settings are rounded to these, which leave 100 to 1,000 steps in the range."""
        decimals = 2 - math.floor(math.log10(self.high - self.low or 1))
        return min(decimals, 0) if self.is_whole else decimals

    @property
    def axis(self) -> Axis:
        ends = Axis.over([[self.low, self.high]])
        return Axis(ends.low, ends.high, self.is_log)

    def grid(self, posterior: Posterior, size: int) -> Array:
        """Every level, or numbers across the range that follow a skewed feature's quantiles."""
        if self.levels:
            return np.arange(float(len(self.levels)))
        if self.is_log:
            return np.geomspace(self.low, self.high, size)
        rows = own_baseline(_sample(posterior).thinned(1), posterior.encoding)
        column = Column(posterior, self.position, self.name, rows)
        return column.read_grid(None, size).values()[:, 0].clip(self.low, self.high)

    def quantiles(self, shares: list[float]) -> Array:
        """Rounded, and each once."""
        order = np.argsort(self.settings)
        if not len(order):
            return np.array([self.low])
        reached = np.cumsum(self.weights[order]) / self.weights.sum()
        return np.unique(self.rounded(self.settings[order[reached.searchsorted(shares)]]))

    def commonest(self, count: int) -> Array:
        shares = np.bincount(self.settings.astype(int), self.weights, len(self.levels))
        return np.sort(np.argsort(-shares, kind="stable")[:count]).astype(float)

    def rounded(self, settings: Array) -> Array:
        """On a logarithmic axis, to three digits."""
        settings = settings.clip(self.low, self.high)
        rounded = np.round(settings, self.decimals)
        if self.is_log:
            rounded = np.vectorize(lambda value: float(f"{value:.3g}"), [float])(settings)
            rounded = rounded.round() if self.is_whole else rounded
        is_end = (settings == self.low) | (settings == self.high)
        return np.where(is_end, settings, rounded).clip(self.low, self.high)

    def cells(self, settings: Array) -> np.ndarray:
        """As the model takes them."""
        if not self.levels:
            return settings
        return np.fromiter((self.levels[int(k)] for k in settings), dtype=object)

    def settings_of(self, cells: np.ndarray) -> Array:
        """NaN for a gap, and for a level that is unknown or a blend."""
        if not self.levels:
            return numbers_of(cells)
        codes = Levels(self.levels).codes(cells)
        return np.where(codes == UNKNOWN, np.nan, codes)

    def text(self, setting: float) -> str:
        if self.levels:
            return self.labels[int(setting)]
        is_zero = self.low <= 0 and abs(setting) < 1e-13 * (self.high - self.low)
        return "0" if is_zero else f"{setting:.13g}"


def controls_of(subject: Subject) -> list[Control]:
    features = enumerate(subject.posterior.encoding.features)
    return [Control.of(subject, j) for j, feature in features if not feature.ignored]


def table_at(posterior: Posterior, controls: list[Control], settings: Array) -> Table:
    """`settings` is (P, controls)."""
    has_levels = any(control.levels for control in controls)
    shape = len(settings), len(posterior.encoding.features)
    cells = np.zeros(shape, object if has_levels else float)
    for control, column in zip(controls, settings.T, strict=True):
        cells[:, control.position] = control.cells(column)
    return Table(cells, posterior.encoding, "The settings")


def typical_settings(controls: list[Control]) -> Array:
    """Each number's median, and each category's commonest level."""
    return np.array([(c.commonest(1) if c.levels else c.quantiles([0.5]))[0] for c in controls])


def most_central(controls: list[Control], rows: Array) -> int | None:
    """The whole row, within the ranges, that is nearest to the typical settings."""
    low, high = np.array([[c.low, c.high] for c in controls]).T
    is_usable = ((low <= rows) & (rows <= high)).all(axis=1)
    each = zip(controls, rows.T, typical_settings(controls), strict=True)
    gaps = np.column_stack(
        [
            100 * (x != at) if c.levels else abs(c.axis.place(x) - c.axis.place(at))
            for c, x, at in each
        ]
    )
    return int(np.where(is_usable, gaps.sum(axis=1), np.inf).argmin()) if is_usable.any() else None


def best_settings(posterior: Posterior, controls: list[Control]) -> Array:
    """(outputs, 2, controls): for the highest prediction within the ranges, and for the lowest."""
    rng = np.random.default_rng(0)

    def predict(settings: Array) -> Array:
        return predictions(posterior, table_at(posterior, controls, settings))

    # A narrow peak lies among the rows, where random points could miss it.
    rows = own_baseline(_sample(posterior).thinned(2 * _CANDIDATES), posterior.encoding).cells
    if posterior.trials is not None:
        rows = np.vstack([rows, Table(posterior.trials.X, posterior.encoding).values()])
    seen = np.column_stack(
        [np.nan_to_num(c.settings_of(rows[:, c.position]), nan=c.low) for c in controls]
    )
    if _sample(posterior).stands_for == SEARCH_SPACE:
        # Any other point could break a constraint, or lie between a parameter's choices.
        for control, column in zip(controls, seen.T, strict=True):
            if len(np.unique(column)) > len(column) / 2:  # It takes any value.
                column[:] = control.rounded(column)
        predicted = predict(seen)
        return seen[np.column_stack([predicted.argmax(axis=0), predicted.argmin(axis=0)])]
    uniform = np.column_stack([c.axis.value(rng.uniform(0, 100, _CANDIDATES)) for c in controls])
    columns = np.vstack([uniform, seen]).T
    candidates = np.column_stack([c.rounded(x) for c, x in zip(controls, columns, strict=True)])
    predicted = predict(candidates)
    goals = [(k, sign) for k in range(predicted.shape[1]) for sign in (1, -1)]
    points = np.vstack([candidates[np.argsort(-s * predicted[:, k])[:_STARTS]] for k, s in goals])
    outputs, signs = np.repeat(goals, _STARTS, axis=0).T
    each, heights = np.arange(len(points)), np.zeros(len(points))
    for turn in range(_ROUNDS):
        for j, control in enumerate(controls):
            # The first value is the present one, so that a tie changes nothing.
            places = control.axis.place(points[:, [j]]) + np.array([-100, 100, -40, 40]) / 2.2**turn
            values = np.c_[points[:, j], control.rounded(control.axis.value(places))]
            if control.levels:
                others = np.tile(rng.permutation(len(control.levels))[:20], (len(points), 1))
                values = np.c_[points[:, j], others]
            trials = points.repeat(values.shape[1], axis=0)
            trials[:, j] = values.ravel()
            found = signs[:, None] * predict(trials).reshape(*values.shape, -1)[each, :, outputs]
            points[:, j], heights = values[each, found.argmax(axis=1)], found.max(axis=1)
    winners = heights.reshape(-1, _STARTS).argmax(axis=1) + _STARTS * np.arange(len(goals))
    return points[winners].reshape(-1, 2, len(controls))


def _sample(posterior: Posterior) -> Background:
    assert posterior.training_sample is not None
    return posterior.training_sample


def _tidy(values: Array, feature: Feature) -> Array:
    """Without the rounding error of undoing a transform, which would turn 0 into 1e-16."""
    if all(np.isfinite(warp(np.float64(0))) for warp in feature.all_warps):
        values = np.where(np.abs(values) < 1e-13 * np.nanmax(np.abs(values)), 0, values)
    return np.array([float(f"{value:.13g}") for value in values])
