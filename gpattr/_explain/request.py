"""One batch of points against one baseline: running it, and running parts of it again."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._backends.backend import variances_of
from gpattr._explain.buffers import result_arrays
from gpattr._explain.engine import Engine
from gpattr._explain.slabs import slabs
from gpattr._inputs.baselines import Baseline, OwnBaselines
from gpattr._inputs.groups import Grouping
from gpattr._inputs.table import Table
from gpattr._results.pointwise import Attributions
from gpattr._support.threads import default_thread_count
from gpattr._support.types import Array, Uncertainty


@dataclass(frozen=True, eq=False)
class Anchor:
    """A place (1, 1, E) and the prediction there (outputs,), from which others are reached."""

    start: Array
    value: Array


@dataclass(frozen=True, eq=False)
class Job:
    engine: Engine
    table: Table
    baseline: Baseline
    #: For a shared baseline its mean prediction; else any place near the data.
    anchor: Anchor
    level: Uncertainty
    n_threads: int | None

    @property
    def threads(self) -> int:
        return self.n_threads or default_thread_count()

    @property
    def _inputs(self) -> list[Table]:
        if isinstance(self.baseline, OwnBaselines):
            return [self.table, self.baseline.table]
        return [self.table]

    def slabs(
        self, level: Uncertainty, progress: bool | None = False, extra_values: int = 0
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Rows, with their encoded starts and ends."""
        unit = self.engine.batch_unit(self.baseline.n_legs, level) * self.threads
        values = self.engine.values_per_point(self.baseline.n_legs, level) + extra_values
        for rows in slabs(len(self.table), unit, values, progress):
            yield rows, self.baseline.starts(rows), self.table.encode(rows)

    def run(self, out: Any = None, progress: bool | None = False) -> Attributions:
        posterior, P, threads = self.engine.posterior, len(self.table), self.threads
        own, inputs = isinstance(self.baseline, OwnBaselines), self._inputs
        outputs = (len(posterior.outputs),) if posterior.multi_output else ()
        arrays = result_arrays(out, (P, self.engine.n_columns, *outputs), self.level, inputs)
        for table in inputs:
            table.keep()
        if (base_value := arrays.pop("base_value", None)) is None:
            base_value = np.broadcast_to(self.anchor.value, (P, len(posterior.outputs)))
            base_value = base_value if outputs else base_value[:, 0]
        elif not own:
            base_value[...] = self.anchor.value

        for rows, starts, ends in self.slabs(self.level, progress):
            for output, value in enumerate(self.anchor.value):
                place = (rows, ..., output) if outputs else (rows,)
                if own:
                    # By completeness, and far faster than predicting at each baseline.
                    leg = self.engine.moments(
                        output, self.anchor.start, starts[:, 0], "none", threads
                    )
                    value = base_value[place] = value + _row_sums(leg.mean)
                mean, spread = self.engine.moments(
                    output, starts, ends, self.level, threads, arrays["mean"][place]
                )
                prediction = value + _row_sums(mean)
                _require_finite(prediction, rows)
                arrays["mean"][place], arrays["prediction"][place] = mean, prediction
                if spread is not None:
                    _require_finite(spread, rows)
                    arrays[self.level][place] = spread
                    if self.level == "covariance" and "variance" in arrays:
                        arrays["variance"][place] = variances_of(spread)
        return Attributions(self, arrays, base_value)

    # What a result asks of its source.

    @property
    def units(self) -> str:
        return self.engine.posterior.units

    @property
    def grouping(self) -> Grouping:
        return self.engine.grouping

    @property
    def why_no_variance(self) -> str | None:
        return self.engine.posterior.why_no_variance

    @property
    def n_components(self) -> int:
        return max(map(len, self.engine.outputs))

    def take(self, rows: Any) -> "Job":
        table, baseline = self.table.take(rows), self.baseline.take(rows)
        return dataclasses.replace(self, table=table, baseline=baseline)

    def for_output(self, output: int) -> "Job":
        whole = self.engine.posterior
        single = dataclasses.replace(whole, outputs=(whole.outputs[output],), multi_output=False)
        return dataclasses.replace(
            self,
            engine=Engine(single, self.grouping, self.engine.backend, self.engine.tol),
            anchor=Anchor(self.anchor.start, self.anchor.value[[output]]),
        )

    def regrouped(self, grouping: Grouping, level: Uncertainty) -> "Job":
        engine = Engine(self.engine.posterior, grouping, self.engine.backend, self.engine.tol)
        return dataclasses.replace(self, engine=engine, level=level)

    def components(
        self, output: int, level: Uncertainty
    ) -> Iterator[tuple[slice, Array, Array, Array]]:
        """For each slab: its rows, and the components' shares, means and spreads (C first)."""
        for table in self._inputs:
            table.require_unedited()
        size = len(self.engine.outputs[output]) * self.engine.values_per_point(1, level)
        for rows, starts, ends in self.slabs(level, extra_values=size):
            found = list(self.engine.components(output, starts, ends, level, self.threads))
            means, spreads = zip(*(moments for _, moments in found), strict=True)
            yield rows, np.array([share for share, _ in found]), np.array(means), np.array(spreads)


def _row_sums(values: Array) -> Array:
    # Several times faster than sum(axis=1) on short rows.
    return np.einsum("pi->p", values)


def _require_finite(values: Array, rows: slice) -> None:
    if not np.isfinite(values).all():
        row = rows.start + int(np.argwhere(~np.isfinite(values))[0, 0])
        raise ValueError(
            f"The attributions of row {row} of X overflow: it or its baseline is too far from the "
            "data for double precision. Look for a placeholder value such as 1e300."
        )
