"""Timing several sides in turn, round after round, and keeping the best time of each."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.records import Timing

#: Long enough to hide the cost of a call, short enough that some rounds run undisturbed.
_TURN_SECONDS = 0.06


@dataclass
class Side:
    """One way to do the work. `check` maps the output of `run` to its error."""

    name: str
    run: Callable[[], Any]
    points: float = 1
    check: Callable[[Any], float] | None = None
    allowed: float | None = None
    note: str = ""
    output: Any = field(default=None, init=False)
    times: list[float] = field(default_factory=list, init=False)

    @classmethod
    def sized(cls, name, function, X, least=32, **details):
        """`function` on enough rows of X to fill a turn, so that sides run about equally long."""
        function(X[:least])
        count = least
        while count < len(X) and seconds_of(function, X[:count]) < _TURN_SECONDS:
            count *= 2
        rows = X[:count]
        return cls(name, lambda: function(rows), len(rows), **details)

    def take_turn(self):
        began = time.perf_counter()
        output = self.run()
        self.times.append(time.perf_counter() - began)
        self.output = output

    def timing(self):
        error = None if self.check is None else float(self.check(self.output))
        return Timing(self.name, min(self.times), self.points, error, self.allowed, self.note)


def seconds_of(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def interleave(benchmark, sides, rounds):
    """pytest-benchmark drives the first side, and the others take their turns between its own."""

    def others():
        for side in sides[1:]:
            side.take_turn()

    benchmark.pedantic(sides[0].take_turn, setup=others, rounds=rounds)
    return [side.timing() for side in sides]


def fastest_option(function, options, X):
    """The option, such as a batch size, with which `function(X, option)` is fastest."""
    trials = [(seconds_of(function, X, option), option) for _ in range(3) for option in options]
    return min(trials)[1]
