"""The profiler as it opens, which is also all of it where the model cannot run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._explain.forecast import Forecast, forecast
from gpattr._report.charts import Axis, Estimate
from gpattr._report.controls import Control, best_settings, table_at
from gpattr._report.subject import Subject
from gpattr._results.rounding import interval_formats
from gpattr._support.types import Array

#: The page takes four points at a time.
_TRACE_VALUES = 20


def estimate_of(found: Forecast) -> Estimate:
    return Estimate(found.prediction, *(() if found.ends is None else found.ends))


@dataclass(frozen=True, eq=False)
class Profiler:
    controls: list[Control]
    grids: list[Array]
    #: The settings at the start, and then those of each output's highest and lowest prediction.
    settings: Array
    #: For each output: its forecast at those, its trace along each grid, and the traces' axis.
    forecasts: list[Forecast]
    traces: list[list[Estimate]]
    axes: list[Axis]

    @classmethod
    def of(cls, subject: Subject, controls: list[Control], start: Array) -> "Profiler":
        posterior = subject.posterior

        def at(settings: Array) -> list[Forecast]:
            return forecast(posterior, table_at(posterior, controls, settings))

        grids, by_control = [control.grid(posterior, _TRACE_VALUES) for control in controls], []
        for j, grid in enumerate(grids):
            points = np.tile(start, (len(grid), 1))
            points[:, j] = grid
            by_control.append(list(map(estimate_of, at(points))))
        traces = list(map(list, zip(*by_control, strict=True)))
        settings = np.vstack([start, *best_settings(posterior, controls)])
        forecasts, axes = at(settings), []
        for own, found in zip(traces, forecasts, strict=True):
            # One axis serves every setting, so that curves can be compared as they move.
            values = [v for trace in own for v in trace.known]
            values.append(found.prediction)
            axes.append(Axis.over([[0, 1]] if subject.has_classes else values, 0.06))
        return cls(controls, grids, settings, forecasts, traces, axes)

    @property
    def tick_width(self) -> int:
        """In digits. With the same for every output, a slider lines up with all its charts."""
        return max(axis.tick_width for axis in self.axes)

    def texts(self, output: int, row: int = 0) -> dict[str, Any]:
        """Of the forecast at one of the settings."""
        found = self.forecasts[output]
        mean, *ends = estimate_of(found).at([row]).known
        (number,) = interval_formats(mean, *(ends or (None, None)))
        texts = {"exact": float(mean[0]), "prediction": number(mean[0])}
        if ends:
            texts["interval"] = " to ".join(number(end[0]) for end in ends)
        if found.noisy_ends is not None:
            (number,) = interval_formats(mean, *found.noisy_ends[:, [row]])
            texts["measurement"] = " to ".join(map(number, found.noisy_ends[:, row]))
        return texts

    def for_script(self) -> dict[str, Any]:
        """With Python's answers at the settings, by which the page checks its own."""
        pairs = zip(self.controls, self.grids, strict=True)
        return {
            "controls": [
                {"name": c.name, "labels": c.labels, "low": c.low, "high": c.high}
                | {
                    "decimals": c.decimals,
                    "isWhole": c.is_whole,
                    "isLog": c.is_log,
                    "grid": grid.tolist(),
                }
                for c, grid in pairs
            ],
            "settings": self.settings.tolist(),
            "expected": [np.array(estimate_of(own).known).tolist() for own in self.forecasts],
            "axes": [[axis.low, axis.high] for axis in self.axes],
        }
