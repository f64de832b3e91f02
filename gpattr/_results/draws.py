"""Results whose posterior is known through draws: one for each function that was drawn."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np

from gpattr._results.labels import Labels, named_units
from gpattr._results.result import PrintedTable, Result
from gpattr._results.rounding import interval_formats
from gpattr._results.text import split_largest
from gpattr._support.checks import probability
from gpattr._support.errors import UncertaintyUnavailableError
from gpattr._support.types import Array

_Self = TypeVar("_Self", bound="Draws")
_PRINTED_FEATURES = 12


@dataclass(eq=False, repr=False)
class Draws(Result):
    """A statistic of whole functions, with a value for each of D features or groups."""

    _labels: Labels
    _of_mean: Array  # (outputs, D)
    _draws: Array  # (outputs, S, D)

    #: What the statistic is called in messages and headings.
    _NAME: ClassVar[str]
    _PRINTED_OUTPUTS = 3

    @property
    def feature_names(self) -> list[str]:
        """The names of the entries of `mean`."""
        return list(self._labels.feature_names)

    @property
    def has_posterior(self) -> bool:
        """If False the model has means only, and only `of_mean` can be read."""
        return self._labels.why_no_variance is None

    @property
    def of_mean(self) -> Array:
        """(D,): the value for the model's prediction alone, without its uncertainty."""
        return self._outputs_last(self._arranged(self._of_mean))

    @property
    def draws(self) -> Array:
        """(S, D): the value for each function drawn from the posterior."""
        self._require_posterior()
        return self._outputs_last(self._arranged(self._draws))

    @property
    def mean(self) -> Array:
        """(D,): the posterior mean."""
        return self.draws.mean(axis=0)

    @property
    def std(self) -> Array:
        """(D,): the posterior standard deviation."""
        return self.draws.std(axis=0, ddof=1)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central posterior intervals, each (D,)."""
        return interval_of_draws(self.draws, level)

    @property
    def rank_probability(self) -> Array:
        """(D, D): the probability of [feature, rank], where rank 0 is the largest.

        Features that tie, such as those whose attributions are all zero, share their ranks.
        """
        self._require_posterior()
        by_rank = self._arranged(np.array([_rank_shares(draws).T for draws in self._draws]))
        return self._outputs_last(np.moveaxis(by_rank, 1, -1))

    def _require_posterior(self) -> None:
        if not self.has_posterior:
            raise UncertaintyUnavailableError(
                f"The {self._NAME} has no posterior: {self._labels.why_no_variance}. "
                f"Use of_mean, the {self._NAME} of the model's prediction."
            )

    def _arranged(self, values: Array) -> Array:
        """The last axis in the shape that users see."""
        return values

    def _prob_first(self) -> Array:
        is_first = self._draws == self._draws.max(axis=-1, keepdims=True, initial=-np.inf)
        shares = (is_first / is_first.sum(axis=-1, keepdims=True)).mean(axis=1)
        return self._outputs_last(self._arranged(shares))

    def _for_output(self: _Self, position: int) -> _Self:
        return replace(
            self,
            _labels=self._labels.for_output(position),
            _of_mean=self._of_mean[[position]],
            _draws=self._draws[[position]],
        )

    def _statistics(self, level: float) -> dict[str, Array]:
        if not self.has_posterior:
            return {"of_mean": self.of_mean}
        low, high = self.interval(level)
        summary = {"mean": self.mean, "std": self.std, "low": low, "high": high}
        return summary | {"of_mean": self.of_mean, "prob_first": self._prob_first()}

    @abstractmethod
    def _title(self, units: str) -> str: ...

    def _table(self) -> PrintedTable:
        columns, caption = (
            self._statistics(0.95),
            self._title(named_units(self.units, self.output_names)),
        )
        sizes = columns.get("mean", self.of_mean)
        formats, note = interval_formats(sizes, columns.get("low"), columns.get("high")), ""

        def texts(values: Array) -> list[str]:
            return [number(value) for number, value in zip(formats, values, strict=True)]

        cells = {"without uncertainty": texts(self.of_mean)}
        if self.has_posterior:
            caption, note = f"{caption}, from {len(self.draws):,} draws", self._labels.notes[0]
            ends = zip(texts(columns["low"]), texts(columns["high"]), strict=True)
            cells = {
                self._NAME: texts(sizes),
                "95% interval": [f"{low} to {high}" for low, high in ends],
                **cells,
                "P(first)": [f"{share:.2f}" for share in columns["prob_first"]],
            }
        top, rest = split_largest(sizes, _PRINTED_FEATURES)
        names = self.feature_names
        rows = [[names[i], *(column[i] for column in cells.values())] for i in top]
        if len(rest):
            rows.append([f"{len(rest)} smaller features"])
        caption += f". Method: {self._labels.title}"
        return PrintedTable(["feature", *cells], rows, caption, note)


def interval_of_draws(draws: Array, level: float) -> tuple[Array, Array]:
    tail = (1 - probability(level, "level")) / 2
    # With this rule a further draw falls inside as often as `level` says.
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0, method="weibull")
    return low, high


def _rank_shares(draws: Array) -> Array:
    features = np.arange(draws.shape[1])
    total = np.zeros((len(features), len(features)))
    for draw in draws:
        falling = np.sort(-draw)
        first, stop = falling.searchsorted(-draw, "left"), falling.searchsorted(-draw, "right")
        alone = stop - first == 1
        total[features[alone], first[alone]] += 1
        for feature in features[~alone]:
            total[feature, first[feature] : stop[feature]] += 1 / (stop[feature] - first[feature])
    return total / len(draws)
