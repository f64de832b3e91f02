"""What all results share: outputs, and printing."""

import math
import numbers
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpattr._results.text import html_table, printable, shorten, text_table
from gpattr._rules import METHODS, IntegratedGradients
from gpattr._support.errors import Message
from gpattr._support.pickling import ForOneVersion


class PrintedTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    caption: str
    #: A line below it, in which users' text is printable already.
    note: str = ""
    #: A second line of the caption, for what the numbers are measured from.
    origin: str = ""


class Result(ForOneVersion, ABC):
    #: The name of each output's target or class, or None.
    output_names: list[str] | None = None

    def __init__(
        self, output_shape: tuple[int, ...], output_names: Sequence[str] | None = None
    ) -> None:
        self.n_outputs, self.multi_output = math.prod(output_shape), bool(output_shape)
        self.output_names = None if output_names is None else list(output_names)

    def _position_of(self, output: int | str) -> int:
        """An integer is always a position, even where the classes are integers."""
        count, names = self.n_outputs, self.output_names or []
        if isinstance(output, str) and output in names:
            return names.index(output)
        if not isinstance(output, numbers.Integral) or not -count <= output < count:
            others = f" or one of the names {names}" * bool(names)
            raise ValueError(f"output must be a position below {count}{others}; got {output!r}.")
        return int(output) % count

    def _name_of(self, output: int) -> list[str] | None:
        """`output_names` for that output alone."""
        return self.output_names and [self.output_names[output]]

    def _which(self, output: int) -> str:
        """For a caption."""
        return f" (output {output} of {self.n_outputs})" * (self.n_outputs > 1)

    @abstractmethod
    def _tables(self) -> Iterator[PrintedTable]:
        """One for each output that is shown."""

    def _message(self) -> Message:
        parts: list[str] = []
        for header, rows, caption, note, origin in self._tables():
            lines = [printable(line) for line in (caption, origin) if line]
            parts += ["\n\n", "\n".join([*lines, text_table(header, rows)])]
            parts += ["\n", note] * bool(note)
        return Message(*parts[1:])

    def __repr__(self) -> str:
        return str(self._message())

    def _repr_html_(self) -> str:
        return "".join(
            html_table(header, rows, f"{caption}. {origin}" if origin else caption, note)
            for header, rows, caption, note, origin in self._tables()
        )


def message_of(result: Result) -> Message:
    """What `print` shows, with the arguments that it names kept apart."""
    return result._message()  # noqa: SLF001


def named_units(units: str, names: Sequence[str] | None, output: int = 0) -> str:
    """Such as "log(mpg)" for "log(y)", or "probability of setosa" for "probability"."""
    if not names:
        return units
    name = shorten(printable(names[output]), 40)
    named, count = re.subn(r"\by\b", lambda _: name, units)
    return named if count else f"{units} of {name}"


def against(measured_from: str) -> str:
    return f"Measured against {measured_from}"


def method_title(method: str) -> str:
    return METHODS[method].title


def with_method(frame: Any, result: Any) -> Any:
    """A column of text would break sums over a frame, so its attrs and its header say it."""
    method = result.method
    frame.attrs.update(attrs_of(result))
    # Released programs expect `melt` to find the default method's header unnamed.
    frame.columns.name = None if method == IntegratedGradients.method else method
    return frame


def attrs_of(result: Any) -> dict[str, str]:
    """How it was made. A slope is measured from nothing."""
    return {
        name: getattr(result, name) for name in ("method", "measured_from") if hasattr(result, name)
    }


def statistics(result: Any, level: float = 0.95) -> dict[str, Any]:
    """The last columns of a tidy table, for a result that has `mean`, `std` and `interval`."""
    found = {"mean": result.mean}
    if result.uncertainty != "none":
        found |= {"std": result.std} | dict(
            zip(("low", "high"), result.interval(level), strict=True)
        )
    return {name: values.flatten() for name, values in found.items()}
