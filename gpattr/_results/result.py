"""What all results share: outputs, and printing."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpattr._results.text import html_table, printable, text_table
from gpattr._rules import METHODS, IntegratedGradients
from gpattr._support.errors import Message


class PrintedTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    caption: str
    #: A line below it, in which users' text is printable already.
    note: str = ""


class Result(ABC):
    def __init__(self, output_shape: tuple[int, ...]) -> None:
        self.n_outputs, self.multi_output = math.prod(output_shape), bool(output_shape)

    def _require_output(self, output: int) -> None:
        count = self.n_outputs
        if not isinstance(output, numbers.Integral) or not -count <= output < count:
            raise ValueError(f"output must be a position below {count}; got {output!r}.")

    @abstractmethod
    def _tables(self) -> Iterator[PrintedTable]:
        """One for each output that is shown."""

    def _message(self) -> Message:
        parts: list[str] = []
        for header, rows, caption, note in self._tables():
            parts += ["\n\n", f"{printable(caption)}\n{text_table(header, rows)}"]
            parts += ["\n", note] * bool(note)
        return Message(*parts[1:])

    def __repr__(self) -> str:
        return str(self._message())

    def _repr_html_(self) -> str:
        return "".join(html_table(*table) for table in self._tables())


def message_of(result: Result) -> Message:
    """What `print` shows, with the arguments that it names kept apart."""
    return result._message()  # noqa: SLF001


def method_title(method: str) -> str:
    return METHODS[method].title


def with_method(frame: Any, method: str) -> Any:
    """A column of text would break sums over a frame, so its attrs and its header say it."""
    frame.attrs["method"] = method
    # Released programs expect `melt` to find the default method's header unnamed.
    frame.columns.name = None if method == IntegratedGradients.method else method
    return frame
