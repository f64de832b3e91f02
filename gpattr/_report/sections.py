"""The report's content for one output, in the form that its template takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._posterior.diagnostics import sample_of
from gpattr._report import sentences
from gpattr._report.analysis import Pair
from gpattr._report.charts import Axis, Curve, Estimate, bars_of
from gpattr._report.controls import Control
from gpattr._report.sentences import percent, share_texts, two_digits, with_unit
from gpattr._results.check import Check
from gpattr._results.class_check import ClassCheck
from gpattr._results.sensitivity import Sensitivity
from gpattr._support.types import Array

#: In the chart of a check.
_MOST_DOTS = 500

Section = dict[str, Any]


def chart_of(control: Control, grid: Array, y: Axis, estimates: dict[str, Estimate]) -> Section:
    """Curves for a number, and for a category a line for each level. The keys label them."""
    if not control.levels:
        x = control.axis
        curves = [Curve.of(x.place(grid), y, own, label) for label, own in estimates.items()]
        return {"x": x, "y": y, "curves": curves}
    bars = []
    for label, own in estimates.items():
        labels = [", ".join(filter(None, [control.text(level), label])) for level in grid]
        bars += bars_of(labels, y, own, own.texts)
    return {"y": y, "bars": bars}


@dataclass(frozen=True)
class OutputSections:
    title: str
    unit: str
    controls: list[Control]
    #: For each control, its settings in the rows, which may be none.
    seen: list[Array]

    def shares(self, result: Sensitivity) -> Section:
        positions = np.array([control.position for control in self.controls])
        order = np.argsort(-result.shapley.mean[positions], kind="stable")
        kinds = result.shapley, result.first_order, result.total
        fair, alone, total = (Estimate.of(kind).at(positions[order]) for kind in kinds)
        names = [self.controls[j].name for j in order]
        bars = bars_of(names, Axis(0, max(np.max(fair.known), 0.01)), fair, share_texts(fair))
        rows = list(zip(bars, share_texts(alone), share_texts(total), strict=True))
        return {"order": order.tolist(), "rows": rows}

    def effects(self, effects: list[tuple[Array, Estimate]], order: list[int]) -> Iterator[Section]:
        y = Axis.over((values for _, own in effects for values in own.known), 0.04)
        for j in order:
            control, (grid, own) = self.controls[j], effects[j]
            chart = chart_of(control, grid, y, {"": own})
            if not control.levels:
                marks = np.unique(control.axis.place(self.seen[j]).round())
                chart["marks"] = marks[(marks >= 0) & (marks <= 100)].tolist()
            text = sentences.shape_of(self.title, self.unit, control, grid, own)
            yield {"control": control, "chart": chart, "text": text}

    def pair(self, pair: Pair, effect: Estimate, shares: Sensitivity) -> Section:
        (across, other), (grid, settings) = pair.controls, pair.grids
        curves = {
            with_unit(f"{other.name} = {other.text(setting)}", other.unit): effect.at((..., k))
            for k, setting in enumerate(settings)
        }
        (share,) = share_texts(Estimate.of(shares.pairs).at(([across.position], [other.position])))
        chart = chart_of(across, grid, Axis.over(effect.known, 0.04), curves)
        return {"across": across, "other": other, "share": share, "chart": chart}


def check_section(found: Check | ClassCheck, unit: str, shows_rows: bool) -> Section:
    if isinstance(found, ClassCheck):
        predicted, observed, sizes = found.reliability
        estimate = Estimate(observed, *found.interval())
        labels = [f"{percent(p)}, in {n:,.0f} rows" for p, n in zip(predicted, sizes, strict=True)]
        scores = [
            (percent(found.accuracy), "of rows got the right class"),
            (f"{found.auc:.2f}", "is how well it ranks them, from 0.5 for guessing to 1 (AUC)"),
        ]
        bars = bars_of(labels, Axis(0, 1), estimate, share_texts(estimate))
        likely = found.classes[1] if len(found.classes) == 2 else None
        return {"scores": scores, "reliability": bars, "likely": likely}
    scores = [
        (
            percent(max(found.r2, 0)) if found.r2 == found.r2 else "None",
            "of the variation is predicted (R²)",
        ),
        (with_unit(two_digits(found.rmse), unit), "is the typical miss (root mean square error)"),
    ]
    rows = sample_of(np.flatnonzero(~np.isnan(found.y)), _MOST_DOTS)
    y, prediction, is_missed = found.y[rows], found.prediction[rows], np.zeros(len(rows), bool)
    if not found.why_no_coverage:
        scores.append((percent(found.coverage), "of measurements fell in their 95% interval"))
        low, high = (ends[rows] for ends in found.interval())
        is_missed = (y < low) | (y > high)
    if not shows_rows:
        return {"scores": scores}
    axis = Axis.over([y, prediction], 0.04)
    dots = list(
        zip(axis.place(prediction).tolist(), axis.place(y).tolist(), is_missed, strict=True)
    )
    return {"scores": scores, "axis": axis, "dots": dots, "is_sample": len(rows) == _MOST_DOTS}
