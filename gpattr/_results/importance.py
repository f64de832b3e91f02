"""The posterior of each feature's mean absolute attribution."""

import numbers
from typing import Any

import numpy as np

from gpattr._results.text import (
    count,
    html_table,
    number_format,
    printable,
    split_largest,
    text_table,
)
from gpattr._support.checks import probability
from gpattr._support.errors import UncertaintyUnavailableError, import_extra
from gpattr._support.types import Array

_LINES = 12


class Importance:
    """How much each of D features or groups matters: its mean absolute attribution over points.

    Arrays are in the units of the model's output. A model with several outputs adds a last axis
    to each.

    Attributes
    ----------
    feature_names : list of str
    of_mean : (D,) array
        The importance of the posterior mean. Uncertainty alone lifts `mean` above it, so a
        feature with a large `mean` and a small `of_mean` is one that the data cannot rule out.
    n_points : int
    units : str
    has_posterior : bool
        If False the model has means only, and all but `of_mean` raise
        `UncertaintyUnavailableError`.
    """

    def __init__(
        self,
        feature_names: list[str],
        of_mean: Array,
        draws: Array,
        n_points: int,
        units: str,
        why_no_posterior: str | None,
    ) -> None:
        self.feature_names, self.of_mean = feature_names, of_mean
        self.n_points, self.units = n_points, units
        self.has_posterior = why_no_posterior is None
        self._draws, self._why_no_posterior = draws, why_no_posterior

    @property
    def draws(self) -> Array:
        """(S, D): the importances of each function drawn from the posterior."""
        if not self.has_posterior:
            raise UncertaintyUnavailableError(
                f"The importance has no posterior: {self._why_no_posterior}. "
                "Use of_mean, the importance of the model's prediction."
            )
        return self._draws

    @property
    def mean(self) -> Array:
        """(D,): the posterior mean of the importance."""
        return self.draws.mean(axis=0)

    @property
    def std(self) -> Array:
        """(D,): its posterior standard deviation."""
        return self.draws.std(axis=0, ddof=1)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of each importance's central posterior interval."""
        tail = (1 - probability(level, "level")) / 2
        # With this rule a further draw falls inside as often as `level` says.
        low, high = np.quantile(self.draws, [tail, 1 - tail], axis=0, method="weibull")
        return low, high

    @property
    def rank_probability(self) -> Array:
        """(D, D): the probability of [feature, rank], where rank 0 is the most important.

        Features that tie, such as those whose attributions are all zero, share their ranks.
        """
        if self.draws.ndim == 3:
            return np.stack([_rank_shares(own) for own in np.moveaxis(self.draws, 2, 0)], axis=2)
        return _rank_shares(self.draws)

    def output(self, output: int) -> "Importance":
        """The importance for one of several outputs."""
        total = self.of_mean.shape[1] if self.of_mean.ndim == 2 else 1
        if not isinstance(output, numbers.Integral) or not -total <= output < total:
            raise ValueError(f"output must be a position below {total}; got {output!r}.")
        if self.of_mean.ndim == 1:
            return self
        arrays = self.of_mean[:, output], self._draws[..., output]
        rest = self.n_points, self.units, self._why_no_posterior
        return Importance(self.feature_names, *arrays, *rest)

    def to_frame(self, level: float = 0.95) -> Any:
        """A tidy pandas table, with a row for each feature and output.

        The columns are feature, output (if there are several), mean, std, the interval's ends
        low and high, of_mean, and prob_first, the probability of being the most important.
        A model with means only has of_mean alone.
        """
        pandas = import_extra("pandas", "pandas")
        places = np.indices(self.of_mean.shape)
        columns = {"feature": np.array(self.feature_names, dtype=object)[places[0]]}
        if len(places) == 2:
            columns["output"] = places[1]
        columns |= self._columns(level)
        return pandas.DataFrame({name: values.flatten() for name, values in columns.items()})

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{printable(caption)}\n{text_table(header, rows)}"
            for header, rows, caption in self._tables()
        )

    def _repr_html_(self) -> str:
        return "".join(html_table(*table) for table in self._tables())

    def _columns(self, level: float) -> dict[str, Array]:
        if not self.has_posterior:
            return {"of_mean": self.of_mean}
        low, high = self.interval(level)
        summary = {"mean": self.mean, "std": self.std, "low": low, "high": high}
        return summary | {"of_mean": self.of_mean, "prob_first": self.rank_probability[:, 0]}

    def _tables(self) -> list[tuple[list[str], list[list[str]], str]]:
        if self.of_mean.ndim == 1:
            return [self._table("")]
        total = self.of_mean.shape[1]
        return [self.output(k)._table(f", output {k} of {total}") for k in range(min(total, 3))]

    def _table(self, which: str) -> tuple[list[str], list[list[str]], str]:
        caption = f"Mean |attribution| ({self.units}) over {count(self.n_points, 'point')}{which}"
        columns = self._columns(0.95)
        sizes = columns.get("mean", self.of_mean)
        number = number_format(sizes)
        cells = {"of the mean": [number(value) for value in self.of_mean]}
        if self.has_posterior:
            caption += f", from {count(len(self.draws), 'draw')}"
            ends = zip(columns["low"], columns["high"], strict=True)
            cells = {
                "importance": [number(value) for value in sizes],
                "95% interval": [f"{number(low)} to {number(high)}" for low, high in ends],
                **cells,
                "P(first)": [f"{share:.2f}" for share in columns["prob_first"]],
            }
        top, rest = split_largest(sizes, _LINES)
        rows = [[self.feature_names[i], *(column[i] for column in cells.values())] for i in top]
        if len(rest):
            rows.append([f"{len(rest)} smaller features", *[""] * len(cells)])
        return ["feature", *cells], rows, caption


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
