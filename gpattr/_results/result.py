"""What all results share: outputs, and printing."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TypeAlias

from gpattr._results.text import html_table, printable, text_table

#: A header, rows and a caption.
PrintedTable: TypeAlias = tuple[list[str], list[list[str]], str]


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

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{printable(caption)}\n{text_table(header, rows)}"
            for header, rows, caption in self._tables()
        )

    def _repr_html_(self) -> str:
        return "".join(html_table(*table) for table in self._tables())
