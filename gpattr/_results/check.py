"""How well a model predicts rows that it has not seen."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import bdtr, bdtrc

from gpattr._posterior import Link
from gpattr._results import distribution
from gpattr._results.result import PrintedTable, Result, named_units
from gpattr._results.text import count
from gpattr._support.checks import probability
from gpattr._support.errors import (
    CalibrationWarning,
    UncertaintyUnavailableError,
    import_extra,
    warn,
)
from gpattr._support.types import Array

#: Coverage outside this range is far from 95%, unless chance explains it with this probability.
_FAIR, _CHANCE = (0.90, 0.99), 0.01
#: The most outputs that are printed.
_OUTPUTS = 12

#: A mixture's shares (C,), with the means and stds (C, P) of a new observation under each part.
Predictive = tuple[Array, Array, Array]


class Check(Result):
    """A model's errors on P held-out rows, and whether its intervals hold them.

    A model with several outputs adds a last axis to each number and array.

    Attributes
    ----------
    r2 : float
        The share of the variance of y that is predicted. NaN if y is constant.
    rmse : float
        The root mean square error, in the units of y.
    coverage : float
        The share of y inside its 95% predictive interval, which includes the noise. NaN if
        there are no intervals.
    why_no_coverage : str or None
    y, prediction : (P,) array
    n_outputs, multi_output, output_names
        As in `Attributions`.
    """

    def __init__(
        self,
        y: Array,
        prediction: Array,
        predictives: list[Predictive],
        link: Link,
        why_no_coverage: str | None,
        caveat: str,
        output_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(y.shape[1:], output_names)
        self.y, self.prediction, self.why_no_coverage = y, prediction, why_no_coverage
        self._predictives, self._link, self._caveat = predictives, link, caveat
        squared, varies = np.mean((y - prediction) ** 2, axis=0), np.ptp(y, axis=0) > 0
        self.r2 = _plain(1 - squared / np.where(varies, y.var(axis=0), np.nan))
        self.rmse = _plain(np.sqrt(squared))
        self.coverage = self.rmse * np.nan if why_no_coverage else self.coverage_at(0.95)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of each row's central predictive interval for y."""
        if self.why_no_coverage:
            raise UncertaintyUnavailableError(f"There are no intervals: {self.why_no_coverage}.")
        tail = (1 - probability(level, "level")) / 2
        ends = [
            [distribution.interval_end(*predictive, sign, tail) for predictive in self._predictives]
            for sign in (-1, 1)
        ]
        low, high = (np.transpose(end).reshape(self.y.shape) for end in ends)
        return self._link.undo(low), self._link.undo(high)

    def coverage_at(self, level: float) -> Any:
        """`coverage`, for intervals of another level."""
        low, high = self.interval(level)
        return _plain(np.mean((low <= self.y) & (self.y <= high), axis=0))

    def output(self, output: int | str) -> "Check":
        """The check of one of several outputs, by position or by name."""
        output = self._position_of(output)
        if not self.multi_output:
            return self
        predictives = [] if self.why_no_coverage else [self._predictives[output]]
        rest = self._link, self.why_no_coverage, self._caveat, self._name_of(output)
        return Check(self.y[:, output], self.prediction[:, output], predictives, *rest)

    def to_frame(self, level: float = 0.95) -> Any:
        """A tidy pandas table, with a row for each point and output.

        The columns are output (if there are several), y, prediction and, if there are intervals,
        their ends low and high.
        """
        pandas = import_extra("pandas", "pandas")
        places = np.indices(self.y.shape)
        columns = {"output": places[-1]} if self.multi_output else {}
        columns |= {"y": self.y, "prediction": self.prediction}
        if not self.why_no_coverage:
            columns |= dict(zip(("low", "high"), self.interval(level), strict=True))
        index = pandas.Index(places[0].ravel(), name="row")
        return pandas.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def _tables(self) -> Iterator[PrintedTable]:
        numbers = np.column_stack([self.r2, self.rmse, self.coverage])
        rows = []
        for k, (r2, rmse, coverage) in enumerate(numbers[:_OUTPUTS]):
            inside = "unknown" if self.why_no_coverage else f"{coverage:.1%}"
            rows.append([target_of(self, k), f"{r2:.3f}", f"{rmse:.4g}", inside])
        why = self.why_no_coverage
        note = f"Coverage is unknown: {why}." if why else miscalibration(self) or self._caveat
        header = ["", "R²", "RMS error", "inside 95% intervals"]
        yield PrintedTable(header, rows, f"Check on {count(len(self.y), 'row')}", note)


def target_of(report: Check, output: int | str) -> str:
    k = report._position_of(output)  # noqa: SLF001
    is_unnamed = report.multi_output and not report.output_names
    return f"output {k}" if is_unnamed else named_units("y", report.output_names, k)


def miscalibration(report: Check) -> str:
    """A sentence or two if any output's coverage is far from 95%, else nothing."""
    n, findings = len(report.y), []
    for k, share in enumerate([] if report.why_no_coverage else np.ravel(report.coverage)):
        inside, which = round(share * n), f" of output {k}" * report.multi_output
        is_narrow = share < _FAIR[0] and bdtr(inside, n, 0.95) < _CHANCE
        is_wide = share > _FAIR[1] and bdtrc(inside - 1, n, 0.95) < _CHANCE
        if is_narrow or is_wide:
            findings.append(
                f"The 95% intervals{which} hold {share:.1%} of {n:,} rows, so its error bars are "
                f"too {'narrow' if is_narrow else 'wide, or the model has seen these rows'}."
            )
    return " ".join([*findings[:3], report._caveat]).strip() if findings else ""  # noqa: SLF001


def warn_if_miscalibrated(report: Check) -> None:
    if finding := miscalibration(report):
        warn(finding, CalibrationWarning)


def _plain(values: Array) -> Any:
    return values if np.ndim(values) else float(values)
