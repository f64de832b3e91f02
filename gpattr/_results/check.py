"""How well a model predicts rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc

from gpattr._posterior import Bounds, Link, Moments
from gpattr._results import distribution
from gpattr._results.class_check import rows_tested
from gpattr._results.labels import Labels, named_units
from gpattr._results.result import PrintedTable, Result, position_of_output
from gpattr._support.checks import probability
from gpattr._support.errors import CalibrationWarning, UncertaintyUnavailableError, warn
from gpattr._support.types import Array, Indices

#: Coverage outside this range is far from 95%, unless chance explains it with this probability.
_FAIR, _CHANCE = (0.90, 0.99), 0.01
#: Below this R², a model's attributions say little about the world.
POOR_R2 = 0.3


class Predictive(NamedTuple):
    """One model's distribution of a new observation, at the p rows that it predicted."""

    rows: Indices | slice
    shares: Array  # (C,)
    #: The means and variances (C, p) under each component, before the link.
    moments: Moments
    link: Link

    def end(self, sign: int, tail: float) -> Array:
        mixture = self.shares, self.moments.mean, np.sqrt(self.moments.variances)
        return self.link.undo(distribution.interval_end(*mixture, sign, tail))


class HeldOut(NamedTuple):
    """One output at P rows."""

    y: Array
    prediction: Array
    #: One for all rows, or one for each fold.
    predictives: list[Predictive]


@dataclass(eq=False, repr=False)
class Check(Result):
    """A model's errors on P held-out rows, and whether its intervals hold them.

    After cross-validation, each row was held out of the fit that predicted it.
    A model with several outputs adds a last axis to each number and array.
    """

    _labels: Labels
    _outputs: list[HeldOut]
    _fold: Indices | None = None

    _DETAILS = "r2", "rmse", "coverage", "why_no_coverage", "fold"
    _PRINTED_OUTPUTS = 12

    @property
    def fold(self) -> Indices | None:
        """(P,): the fold in which each row was tested, from 0. None without cross-validation."""
        return self._fold

    @property
    def y(self) -> Array:
        """(P,): the observed values."""
        return self._outputs_last([output.y for output in self._outputs])

    @property
    def prediction(self) -> Array:
        """(P,): the model's predictions of them."""
        return self._outputs_last([output.prediction for output in self._outputs])

    @property
    def rmse(self) -> Any:
        """The root mean square error, in the units of y."""
        return _number(np.sqrt(np.nanmean((self.y - self.prediction) ** 2, axis=0)))

    @property
    def r2(self) -> Any:
        """The share of the variance of y that is predicted. It is NaN if y is constant."""
        y = self.y
        return _number(
            1 - self.rmse**2 / np.where(np.nanmax(y, 0) > np.nanmin(y, 0), np.nanvar(y, 0), np.nan)
        )

    @cached_property
    def coverage(self) -> Any:
        """The share of y inside its 95% interval, which includes the noise. NaN without them."""
        return self.rmse * np.nan if self.why_no_coverage else self.coverage_at(0.95)

    @property
    def why_no_coverage(self) -> str | None:
        """Why there are no intervals, or None if there are."""
        return self._labels.why_no_variance

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of each row's central predictive interval for y."""
        if self.why_no_coverage:
            raise UncertaintyUnavailableError(f"There are no intervals: {self.why_no_coverage}.")
        tail = (1 - probability(level, "level")) / 2
        ends = np.empty((self.n_outputs, 2, len(self._outputs[0].y)))
        for own, output in zip(ends, self._outputs, strict=True):
            for predictive in output.predictives:
                own[:, predictive.rows] = [predictive.end(sign, tail) for sign in (-1, 1)]
        low, high = self._outputs_last(ends)
        return low, high

    def coverage_at(self, level: float) -> Any:
        """`coverage`, for intervals of another level."""
        low, high = self.interval(level)
        return _number(np.mean((low <= self.y) & (self.y <= high), axis=0, where=~np.isnan(self.y)))

    def _for_output(self, position: int) -> "Check":
        return Check(self._labels.for_output(position), [self._outputs[position]], self._fold)

    def _keys(self) -> dict[str, Any]:
        return {} if self.fold is None else {"fold": self.fold}

    def _statistics(self, level: float) -> dict[str, Array]:
        columns = {"y": self.y, "prediction": self.prediction}
        if not self.why_no_coverage:
            columns["low"], columns["high"] = self.interval(level)
        return columns

    def _row_labels(self, pandas: Any) -> Any:
        return pandas.Index(np.arange(len(self.y)), name="row")

    def _tables(self) -> Iterator[tuple[PrintedTable, list[str]]]:
        """All outputs share one table."""
        table = self._table()
        yield table, [table.caption]

    def _table(self) -> PrintedTable:
        numbers, why = np.column_stack([self.r2, self.rmse, self.coverage]), self.why_no_coverage
        rows = [
            [target_of(self, k), f"{r2:.3f}", f"{rmse:.4g}", "unknown" if why else f"{inside:.1%}"]
            for k, (r2, rmse, inside) in enumerate(numbers[: self._PRINTED_OUTPUTS])
        ]
        note = f"Coverage is unknown: {why}. " if why else ""
        note = (note + (miscalibration(self) or self._labels.notes[0])).strip()
        header = ["", "R²", "RMS error", "inside 95% intervals"]
        return PrintedTable(header, rows, f"Check on {rows_of(self)}", note)


def rows_of(report: Check) -> str:
    """How many were tested, and how."""
    return rows_tested(len(report.y), report.fold)


def through_link(report: Check, link: Link) -> Check:
    """The check of a model that was given F for y, as that of a model of y with this link."""
    outputs = [
        HeldOut(link.undo(y), link.undo(prediction), [own._replace(link=link) for own in each])
        for y, prediction, each in report._outputs
    ]
    return Check(report._labels, outputs, report._fold)


def target_of(report: Check, output: int | str) -> str:
    k = position_of_output(report, output)
    is_unnamed = report.multi_output and not report.output_names
    return f"output {k}" if is_unnamed else named_units("y", report.output_names, k)


def miscalibration(report: Check) -> str:
    """A sentence or two if any output's coverage is far from 95%, else nothing."""
    counts, findings = np.ravel((~np.isnan(report.y)).sum(axis=0)), []
    wide = "wide, or the model has seen these rows" if report.fold is None else "wide"
    for k, share in enumerate([] if report.why_no_coverage else np.ravel(report.coverage)):
        n = int(counts[k])
        inside, which = round(share * n), f" of output {k}" if report.multi_output else ""
        is_narrow = share < _FAIR[0] and bdtr(inside, n, 0.95) < _CHANCE
        # An interval that ends at a bound holds every value at that bound.
        is_open = not isinstance(report._outputs[k].predictives[0].link, Bounds)
        is_wide = is_open and share > _FAIR[1] and bdtrc(inside - 1, n, 0.95) < _CHANCE
        if is_narrow or is_wide:
            findings.append(
                f"The 95% intervals{which} hold {share:.1%} of {n:,} rows, so its error bars are "
                f"too {'narrow' if is_narrow else wide}."
            )
    return " ".join([*findings[:3], report._labels.notes[0]]).strip() if findings else ""


def warn_if_miscalibrated(report: Check) -> None:
    if finding := miscalibration(report):
        warn(finding, CalibrationWarning)


def _number(values: Array) -> Any:
    return values if np.ndim(values) else float(values)
