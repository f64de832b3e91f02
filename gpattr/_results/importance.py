"""The posterior of each feature's mean absolute attribution."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpattr._results.result import (
    PrintedTable,
    Result,
    against,
    method_title,
    named_units,
    with_method,
)
from gpattr._results.text import (
    count,
    number_format,
    split_largest,
)
from gpattr._support.checks import probability
from gpattr._support.errors import UncertaintyUnavailableError, import_extra
from gpattr._support.types import Array

#: The most features and outputs that are printed.
_LINES, _OUTPUTS = 12, 3


class Importance(Result):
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
    method, measured_from, n_outputs, multi_output, output_names
        As in `Attributions`.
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
        notes: Sequence[str] = (),
        method: str = "integrated_gradients",
        output_names: Sequence[str] | None = None,
        measured_from: str = "the baseline given",
    ) -> None:
        super().__init__(np.shape(of_mean)[1:], output_names)
        self.feature_names, self.of_mean = feature_names, of_mean
        self.n_points, self.units, self.method = n_points, units, method
        self.measured_from = measured_from
        self.has_posterior = why_no_posterior is None
        self._draws, self._why_no_posterior = draws, why_no_posterior
        self._notes = notes or [""] * self.n_outputs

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
        if self.multi_output:
            return np.stack([_rank_shares(own) for own in np.moveaxis(self.draws, 2, 0)], axis=2)
        return _rank_shares(self.draws)

    def output(self, output: int | str) -> "Importance":
        """The importance for one of several outputs, by position or by name."""
        output = self._position_of(output)
        if not self.multi_output:
            return self
        names, why = self.feature_names, self._why_no_posterior
        of_mean, draws = self.of_mean[:, output], self._draws[..., output]
        return Importance(
            names,
            of_mean,
            draws,
            self.n_points,
            self.units,
            why,
            [self._notes[output]],
            self.method,
            self._name_of(output),
            self.measured_from,
        )

    def to_frame(self, level: float = 0.95) -> Any:
        """A tidy pandas table, with a row for each feature and output.

        The columns are feature, output (if there are several), mean, std, the interval's ends
        low and high, of_mean, and prob_first, the probability of being the most important.
        A model with means only has of_mean alone.
        """
        pandas = import_extra("pandas", "pandas")
        places = np.indices(self.of_mean.shape)
        columns = {"feature": np.array(self.feature_names, dtype=object)[places[0]]}
        if self.multi_output:
            columns["output"] = places[1]
        columns |= statistics_of(self, level)
        frame = pandas.DataFrame({name: values.flatten() for name, values in columns.items()})
        return with_method(frame, self)

    def _tables(self) -> Iterator[PrintedTable]:
        for k in range(min(self.n_outputs, _OUTPUTS)):
            which = f", output {k} of {self.n_outputs}" * self.multi_output
            yield PrintedTable(
                *_table(self.output(k), which), self._notes[k], against(self.measured_from)
            )


def statistics_of(result: Importance, level: float) -> dict[str, Array]:
    """The numeric columns of every table of importances."""
    if not result.has_posterior:
        return {"of_mean": result.of_mean}
    low, high = result.interval(level)
    summary = {"mean": result.mean, "std": result.std, "low": low, "high": high}
    return summary | {"of_mean": result.of_mean, "prob_first": result.rank_probability[:, 0]}


def _table(result: Importance, which: str) -> tuple[list[str], list[list[str]], str]:
    units = named_units(result.units, result.output_names)
    caption = f"Mean |attribution| ({units}) over {count(result.n_points, 'point')}{which}"
    columns = statistics_of(result, 0.95)
    sizes = columns.get("mean", result.of_mean)
    number = number_format(sizes)
    cells = {"of the mean": [number(value) for value in result.of_mean]}
    if result.has_posterior:
        caption += f", from {count(len(result.draws), 'draw')}"
        ends = zip(columns["low"], columns["high"], strict=True)
        cells = {
            "importance": [number(value) for value in sizes],
            "95% interval": [f"{number(low)} to {number(high)}" for low, high in ends],
            **cells,
            "P(first)": [f"{share:.2f}" for share in columns["prob_first"]],
        }
    top, rest = split_largest(sizes, _LINES)
    rows = [[result.feature_names[i], *(column[i] for column in cells.values())] for i in top]
    if len(rest):
        rows.append([f"{len(rest)} smaller features", *[""] * len(cells)])
    return ["feature", *cells], rows, f"{caption}. Method: {method_title(result.method)}"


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
