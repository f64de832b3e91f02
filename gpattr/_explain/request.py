"""One call of an explainer, which its result keeps in order to ask about parts of it again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._backends.executor import Executor
from gpattr._backends.fillings import predict_with_gaps
from gpattr._explain.buffers import result_arrays
from gpattr._inputs.groups import Grouping
from gpattr._results.labels import Labels
from gpattr._support.memory import blocks
from gpattr._support.types import Array


class Request(Executor):
    """An executor that is a `ResultSource`."""

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.posterior, self.rule, self.baseline, self.table.names)

    def run(self, out: Any = None, progress: bool | None = False) -> tuple[dict[str, Array], Array]:
        """The result's arrays by name, and its base values."""
        P, axis = len(self.table), self.posterior.output_shape
        shape = P, self.rule.n_columns, *axis
        arrays = result_arrays(
            out, self.backend, shape, self.uncertainty, self.tables, self.rule.has_baseline
        )
        self.fill_all(arrays, progress)
        if "base_value" in arrays:
            return arrays, np.asanyarray(arrays.pop("base_value"))
        return arrays, np.broadcast_to(self.base_value, (P, *axis))

    def with_fixed_threads(self) -> "Request":
        """For work that holds BLAS to one thread, which with some builds limits OpenMP too."""
        return replace(self, backend=self.backend.with_threads(self.backend.n_threads))

    def take(self, rows: Any) -> "Request":
        return replace(self, table=self.table.take(rows), baseline=self.baseline.take(rows))

    def for_output(self, output: int) -> "Request":
        one = self.posterior.for_output(output)
        return replace(self, posterior=one, base_value=self.base_value[[output]])

    def regrouped(self, grouping: Grouping) -> "Request":
        return replace(self, rule=type(self.rule)(self.rule.encoding, grouping))

    def summed(self, columns: Sequence[int]) -> "Request | None":
        rule = self.rule.summed(columns)
        return None if rule is None else replace(self, rule=rule)

    def predict(self) -> Array:
        """(P, outputs), from the model itself."""
        self.table.require_unedited()
        values = np.empty((len(self.table), len(self.posterior.outputs)))
        for rows in blocks(len(values), self.posterior.encoding.width):
            points = self.table.encode(rows)
            for output, column in enumerate(values.T):
                column[rows] = predict_with_gaps(self.posterior, output, points)
        return values
