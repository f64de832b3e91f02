"""Points to average over: one table, or an iterator of them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpattr._explain.request import Request
from gpattr._inputs.baselines import OwnBaselines
from gpattr._inputs.levels import UnknownLevels
from gpattr._inputs.table import warn_of_outside
from gpattr._rules import Batch
from gpattr._support.errors import Message
from gpattr._support.memory import blocks


class PointStream:
    """Reads each table once. `request_for` matches a table to the model and the baseline."""

    def __init__(self, X: Any, request_for: Callable[[Any], Request]) -> None:
        #: Of the rows so far, those that lie far outside the model's data.
        self.n_outside = 0
        self._requests = self._with_rows(X, request_for)
        request = next(self._requests, None)
        if request is None:
            raise ValueError("X has no rows, and an importance is an average over them. Pass some.")
        #: For the table that is being read.
        self.request = request
        self.n_points = None if isinstance(X, Iterator) else len(request.table)

    def batches(self, size: int) -> Iterator[Batch]:
        """`size` rows at a time, wherever the tables were cut.

        Sums and random numbers then come in one order, so a seed gives the same bits.
        """
        if self.n_points is not None:
            yield from map(self.request.batch, blocks(self.n_points, 1, size))
            next(self._requests, None)  # Its end reports the unknown levels.
            return
        names, baselines = self.request.table.names, self.request.baseline.for_rows(slice(None))
        held = np.empty((0, self.request.table.encoding.width))
        while True:
            table = self.request.table
            for start in range(-len(held), len(table), size):
                held = np.vstack([held, table.encode(slice(max(start, 0), start + size))])
                if len(held) == size:
                    yield Batch(held, baselines, self.request.baseline.weights)
                    held = held[:0]
            if (request := next(self._requests, None)) is None:
                break
            if request.table.names != names:
                raise ValueError(
                    f"X's batches have different columns: {names}, then {request.table.names}."
                )
            self.request = request
        if len(held):
            yield Batch(held, baselines, self.request.baseline.weights)

    def _with_rows(self, X: Any, request_for: Callable[[Any], Request]) -> Iterator[Request]:
        is_streamed, unknown, first = isinstance(X, Iterator), UnknownLevels(), None
        for position, table in enumerate(X if is_streamed else [X]):
            try:
                request = request_for(table)
                request.table.check()
            except ValueError as error:
                if not is_streamed:
                    raise
                raise ValueError(Message(f"In batch {position} of X: ", error)) from error
            if is_streamed and isinstance(request.baseline, OwnBaselines):
                raise ValueError(
                    "A baseline for each point needs X as one table, not as batches. "
                    "Pass one baseline, or a background."
                )
            unknown.merge([request.table.unknown_levels()])
            if found := request.table.first_outside():
                self.n_outside += int(request.table.is_outside.sum())
                table_name = f"batch {position}" if is_streamed else "X"
                first = first or (f"row {found[0]} of {table_name}", found[1])
            if len(request.table):
                yield request
        unknown.report("X")
        if first:
            warn_of_outside(self.n_outside, *first)
