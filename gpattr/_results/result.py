"""What all results share: their labels and outputs, their printed tables and their exports."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from gpattr._results.labels import Labels, against
from gpattr._results.text import html_table, printable, text_table
from gpattr._support.errors import Message, import_extra
from gpattr._support.memory import require_memory
from gpattr._support.pickling import ForOneVersion
from gpattr._support.types import Array

_Self = TypeVar("_Self", bound="Result")


class PrintedTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    caption: str
    #: A line below it, in which users' text is printable already.
    note: str = ""


class Result(ForOneVersion, ABC):
    """A subclass supplies its numbers and the layout of one output. This does the rest."""

    _labels: Labels
    #: The attributes that `to_dict` gives beside the labels and the statistics.
    _DETAILS: ClassVar[tuple[str, ...]] = ()
    _PRINTED_OUTPUTS: ClassVar[int] = 2

    @property
    def method(self) -> str:
        """What made it, such as "integrated_gradients", "shapley" or "gradient"."""
        return self._labels.method

    @property
    def units(self) -> str:
        """What the numbers are measured in, such as "y", "log(y)" or "probability"."""
        return self._labels.units

    @property
    def measured_from(self) -> str | None:
        """The baseline or the background, in words. Slopes and checks have none."""
        return self._labels.measured_from

    @property
    def n_outside(self) -> int:
        """How many of the rows that were explained lie far outside the model's training rows."""
        return self._labels.n_outside

    @property
    def n_outputs(self) -> int:
        """The number of the model's targets or classes."""
        return len(self._labels.shares)

    @property
    def multi_output(self) -> bool:
        """Whether the arrays end in an axis for outputs."""
        return self._labels.multi_output

    @property
    def output_names(self) -> list[str] | None:
        """The name of each output's target or class, if the model knows them."""
        names = self._labels.output_names
        return None if names is None else list(names)

    def output(self: _Self, output: int | str) -> _Self:
        """The result for one of several outputs, by position or by name.

        An integer is always a position, even where the classes are integers.
        """
        position = position_of_output(self, output)
        return self._for_output(position) if self.multi_output else self

    @abstractmethod
    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central intervals that hold the probability `level`."""

    def to_frame(self, level: float = 0.95) -> Any:
        """A tidy pandas table, with a row for each estimate.

        The first columns say what is estimated, and for which output if there are several. The
        others are its statistics. `low` and `high` are the ends of `interval(level)`.
        """
        pandas = import_extra("pandas", "pandas")
        columns, index = tidy_columns(self, level), self._row_labels(pandas)
        if index is not None:
            index = index.repeat(len(next(iter(columns.values()))) // max(1, len(index)))
        return with_method(pandas.DataFrame(columns, index), self)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The result as lists, numbers and text, ready for JSON. NaN becomes None.

        The keys are the names of its attributes. `low` and `high` are the ends of
        `interval(level)`.
        """
        names = "method", "units", "measured_from", "output_names", *self._DETAILS
        entries = {name: getattr(self, name) for name in names} | self._statistics(level)
        entries |= self._marks()
        return {name: _plain(value) for name, value in entries.items()} | {"level": float(level)}

    def __repr__(self) -> str:
        return str(message_of(self))

    def _repr_html_(self) -> str:
        return "".join(
            html_table(table.header, table.rows, ". ".join(captions), table.note)
            for table, captions in self._tables()
        )

    @abstractmethod
    def _for_output(self: _Self, position: int) -> _Self: ...

    @abstractmethod
    def _statistics(self, level: float) -> dict[str, Array]:
        """The numbers that are exported, all of one shape."""

    @abstractmethod
    def _table(self) -> PrintedTable:
        """How a result for one output prints."""

    def _keys(self) -> dict[str, Any]:
        """The first columns of the tidy table, which broadcast to the statistics of one output."""
        return {"feature": np.array(self._labels.feature_names, dtype=object)}

    def _marks(self) -> dict[str, Any]:
        """What an export adds if rows lie far outside the model's data."""
        return {"n_outside": self.n_outside} if self.n_outside else {}

    def _size(self) -> int:
        """The rows of the tidy table, if they can be too many for memory."""
        return 0

    def _row_labels(self, pandas: Any) -> Any:
        """An index for the first axis of the statistics, if that runs over points."""
        return None

    def _origin(self) -> str | None:
        """The second line of the caption."""
        return self.measured_from and against(self.measured_from)

    def _tables(self) -> Iterator[tuple[PrintedTable, list[str]]]:
        """Those that are printed, each with the lines of its caption."""
        for k in range(min(self.n_outputs, self._PRINTED_OUTPUTS)):
            table = self.output(k)._table()
            which = f" (output {k} of {self.n_outputs})" if self.n_outputs > 1 else ""
            lines = table.caption + which, self._origin(), outside_line(self)
            yield table, [line for line in lines if line]

    def _outputs_last(self, by_output: Any) -> Any:
        """One array from one for each output."""
        return np.stack(by_output, axis=-1) if self.multi_output else by_output[0]


def position_of_output(result: Result, output: int | str) -> int:
    count, names = result.n_outputs, result.output_names or []
    if isinstance(output, str) and output in names:
        return names.index(output)
    if not isinstance(output, numbers.Integral) or not -count <= output < count:
        others = f" or one of the names {names}" if names else ""
        raise ValueError(f"output must be a position below {count}{others}; got {output!r}.")
    return int(output) % count


def why_no_variance(result: Result) -> str | None:
    """Why the model can give this result no error bars, or None if it can."""
    return result._labels.why_no_variance


def outside_line(result: Result) -> str:
    caution = f"Caution: {result.n_outside:,} row(s) lie far outside the model's training rows"
    return caution if result.n_outside else ""


def message_of(result: Result) -> Message:
    """What `print` shows, with the arguments that it names kept apart."""
    parts: list[str] = []
    for table, captions in result._tables():
        lines = [*map(printable, captions), text_table(table.header, table.rows)]
        parts += ["\n\n", "\n".join(lines)]
        if table.note:
            parts += ["\n", table.note]
    return Message(*parts[1:])


def tidy_columns(result: Result, level: float) -> dict[str, np.ndarray]:
    """The columns of `to_frame`, for any library's table."""
    require_memory(12 * result._size(), "The tidy table", "Convert result[rows], in parts.")
    keys, statistics = result._keys(), result._statistics(level)
    if result.multi_output:
        keys = {name: np.asarray(values)[..., None] for name, values in keys.items()}
        keys["output"] = np.arange(result.n_outputs)
    shape = next(iter(statistics.values())).shape
    for name, mark in result._marks().items():
        statistics[name] = np.reshape(mark, (-1, *[1] * (len(shape) - 1)))
    return {name: np.broadcast_to(a, shape).flatten() for name, a in (keys | statistics).items()}


def with_method(frame: Any, result: Result) -> Any:
    """A column of text would break sums over a frame, so its attrs and its header say it."""
    frame.attrs.update(attrs_of(result))
    frame.columns.name = result.method
    return frame


def attrs_of(result: Result) -> dict[str, str]:
    """How it was made."""
    attrs = {"method": result.method, "measured_from": result.measured_from}
    attrs["caution"] = outside_line(result) or None
    return {name: text for name, text in attrs.items() if text is not None}


def _plain(value: Any) -> Any:
    """As JSON can hold it. A level of another type, such as a date, becomes its text."""
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.kind == "f" and np.isfinite(value).all():
            return value.tolist()
        value = value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, (str, int, type(None))) else str(value)
