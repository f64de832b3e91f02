"""How well a classifier's probabilities match rows that it has not seen."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, chdtrc

from gpattr._results.labels import Labels
from gpattr._results.result import PrintedTable, Result
from gpattr._results.text import count
from gpattr._support.checks import probability
from gpattr._support.types import Array, Indices

#: A probability below this counts as this, so that one row cannot make the log loss infinite.
_LEAST_PROBABILITY = 1e-15
#: Bins of equal width, and the fewest rows for each.
_MOST_BINS, _ROWS_PER_BIN = 10, 15
#: Probabilities are off if they miss the bins by this on average, and chance this seldom would.
_FAIR, _CHANCE = 0.05, 0.002
#: Below this AUC, a classifier's attributions say little about the world.
POOR_AUC = 0.65


class Reliability(NamedTuple):
    """For each bin of probabilities that has rows."""

    predicted: Array
    #: The share of those rows that have the class, and their number.
    observed: Array
    rows: Array


@dataclass(eq=False, repr=False)
class ClassCheck(Result):
    """A classifier's probabilities for P held-out rows, and whether they come true.

    Attributes
    ----------
    classes : (K,) array
        The classes. Of two, a loaded model of another library knows only the second.
    probability : (P, K) array
        Each row's probability of each.
    fold : (P,) array or None
        After cross-validation, the fold in which each row was tested, from 0.
    """

    _labels: Labels
    classes: np.ndarray
    _codes: Indices
    probability: Array
    fold: Indices | None = None

    _DETAILS = "classes", "log_loss", "auc", "accuracy", "fold"

    @property
    def y(self) -> np.ndarray:
        """(P,): the observed classes."""
        return self.classes[self._codes]

    @property
    def prediction(self) -> np.ndarray:
        """(P,): the most probable classes."""
        return self.classes[self.probability.argmax(axis=1)]

    @property
    def accuracy(self) -> float:
        """The share of the rows whose class is the most probable one."""
        return float(np.mean(self.probability.argmax(axis=1) == self._codes))

    @property
    def log_loss(self) -> float:
        """The mean of minus the natural logarithm of the observed class's probability."""
        return float(-np.log(np.maximum(self._of_observed, _LEAST_PROBABILITY)).mean())

    @property
    def log_loss_of_guessing(self) -> float:
        """That of giving every row the classes' shares among these rows."""
        return float(-np.log(np.bincount(self._codes)[self._codes] / len(self._codes)).mean())

    @property
    def auc(self) -> float:
        """The chance that a row of a class gets a higher probability of it than another row does.

        With over two classes it is the mean over those that occur. It is NaN if only one does.
        """
        areas = []
        for k in np.unique(self._codes) if np.ptp(self._codes) else ():
            own, is_own = self.probability[:, k], self._codes == k
            others = np.sort(own[~is_own])
            below = others.searchsorted(own[is_own], "left") + others.searchsorted(
                own[is_own], "right"
            )
            areas.append(below.mean() / 2 / len(others))
        return float(np.mean(areas)) if areas else np.nan

    @property
    def reliability(self) -> Reliability:
        """`predicted`, `observed` and `rows`, for up to ten bins of the probabilities.

        Of two classes, these are the second's. With more, they are each row's likeliest class's.
        """
        likeliest = self.probability.argmax(axis=1)
        which = np.ones_like(likeliest) if len(self.classes) == 2 else likeliest
        predicted = self.probability[np.arange(len(which)), which]
        n_bins = int(np.clip(len(which) // _ROWS_PER_BIN, 2, _MOST_BINS))
        bins = np.unique(
            np.minimum(predicted * n_bins, n_bins - 1).astype(int), return_inverse=True
        )[1]
        rows = np.bincount(bins).astype(float)
        sums = np.bincount(bins, predicted), np.bincount(bins, which == self._codes)
        return Reliability(sums[0] / rows, sums[1] / rows, rows)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """For each bin of `reliability`, the ends of Jeffreys's interval for its observed share."""
        (_, observed, rows), tail = self.reliability, (1 - probability(level, "level")) / 2
        shapes = observed * rows + 0.5, (1 - observed) * rows + 0.5
        low, high = betaincinv(*shapes, tail), betaincinv(*shapes, 1 - tail)
        return np.minimum(low, observed), np.maximum(high, observed)

    @property
    def _of_observed(self) -> Array:
        return self.probability[np.arange(len(self._codes)), self._codes]

    def _for_output(self, position: int) -> "ClassCheck":
        return self

    def _keys(self) -> dict[str, Any]:
        return {} if self.fold is None else {"fold": self.fold}

    def _statistics(self, level: float) -> dict[str, Array]:
        probability(level, "level")
        each = {
            f"probability_{name}": p
            for name, p in zip(self.classes, self.probability.T, strict=True)
        }
        return {"y": self.y, "prediction": self.prediction} | each

    def _row_labels(self, pandas: Any) -> Any:
        return pandas.Index(np.arange(len(self._codes)), name="row")

    def _table(self) -> PrintedTable:
        commonest = np.bincount(self._codes).max() / len(self._codes)
        rows = [
            ["the model", f"{self.log_loss:.3f}", f"{self.auc:.3f}", f"{self.accuracy:.1%}"],
            ["guessing", f"{self.log_loss_of_guessing:.3f}", "0.500", f"{commonest:.1%}"],
        ]
        note = unreliability(self) or self._labels.notes[0]
        caption = f"Check on {rows_tested(len(self._codes), self.fold)}"
        return PrintedTable(["", "log loss", "AUC", "right class"], rows, caption, note)


def rows_tested(n_rows: int, fold: Indices | None) -> str:
    how = "" if fold is None else f", cross-validated in {fold.max() + 1:,} folds"
    return count(n_rows, "row") + how


def unreliability(report: ClassCheck) -> str:
    """A sentence if the probabilities plainly do not come true, by Hosmer and Lemeshow's test."""
    predicted, observed, rows = report.reliability
    miss = rows @ np.abs(observed - predicted) / rows.sum()
    # The half row keeps one surprise in a nearly certain bin from deciding.
    statistic = np.sum(
        (rows * (observed - predicted)) ** 2 / (rows * predicted * (1 - predicted) + 0.5)
    )
    if miss < _FAIR or chdtrc(len(rows), statistic) > _CHANCE:
        return ""
    return (
        f"The probabilities differ from how often the classes occur by {miss:.0%} on average, in "
        f"{rows.sum():,.0f} rows, so they should not be taken at face value."
    )
