"""Reading a model's features from a table, with every bad value named by row and column."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpattr._cli.files.cells import tidy, to_distinct, to_numbers, why_not_a_number
from gpattr._cli.files.names import find, listed, quoted
from gpattr._cli.files.numbers import GAPS, NUMBER_GAPS
from gpattr._cli.files.spellings import Spellings
from gpattr._cli.files.table import FileBatch, FileTable, NumberStyle
from gpattr._inputs.levels import Counted, UnknownLevels
from gpattr._posterior import Encoding, Feature
from gpattr._support.memory import blocks
from gpattr._support.types import Indices


@dataclass(frozen=True)
class Rows:
    """A batch without its skipped rows."""

    #: One for each feature: floats, or the model's own levels as objects.
    features: list[NDArray[Any]]
    kept: list[pa.Array]
    #: Each row's position among all of the table's rows.
    positions: Indices

    def split(self, size: int) -> Iterator["Rows"]:
        """Pieces of at most `size` rows, of which none is empty."""
        for rows in blocks(len(self.positions), 1, size):
            features, kept = [f[rows] for f in self.features], [k[rows] for k in self.kept]
            yield Rows(features, kept, self.positions[rows])

    def matrix(self) -> NDArray[Any]:
        return np.stack(self.features, axis=1)


def match_features(
    encoding: Encoding, file: FileTable, keep: Sequence[int], drop: Sequence[int]
) -> list[int | None]:
    """Each feature's column: by name, or in order if the model or the table has no names.

    Matching in order passes over the columns `drop`, and `keep` too if there are enough others.
    """
    found = [find(name, file.names, file.path) for name in encoding.names]
    absent = [
        feature.name
        for feature, position in zip(encoding.features, found, strict=True)
        if position is None and not feature.ignored
    ]
    used = [position for position in found if position is not None]
    if not absent and len(set(used)) == len(used) and (file.named or not {*used} & {*drop}):
        if not file.named and len(used) < len(file.names):
            file.notes.append("with no header, columns are taken from where the fit had them")
        return found

    model_named = encoding.named and not all(re.fullmatch(r"column\d+", n) for n in encoding.names)
    if model_named and file.named:
        twins = [n for n, p in zip(encoding.names, found, strict=True) if found.count(p) > 1]
        raise ValueError(
            f"{file.path} lacks the model's column {listed(absent or twins)}. It has "
            f"{listed([name for name in file.names if name])}. Add or rename the column, or "
            "pass --names, --header or --separator if the file's header was misread."
        )
    free: list[int | None] = [j for j, name in enumerate(file.names) if name and j not in drop]
    if len(free) > len(found):
        free = [j for j in free if j not in keep]
    if len(free) != len(found):
        raise ValueError(
            f"{'The model' if file.named else file.path} has no column names, so columns "
            f"match in order, but the file has {len(free)} and the model {len(found)} "
            f"({listed(encoding.names)}). Pass --drop for those that are not features, or --names."
        )
    if model_named or file.named:
        file.notes.append(f"columns are taken in order, as {listed(encoding.names)}")
    return free


class FeatureReader:
    """Iterates over a table's `Rows`, and counts those that it skips and unknown levels.

    `gap_advice` has, for some columns, one more sentence on what to do about a missing value.
    """

    def __init__(
        self,
        file: FileTable,
        features: Sequence[Feature],
        columns: Sequence[int | None],
        keep: Sequence[int] = (),
        gap_advice: Mapping[int, str] | None = None,
    ) -> None:
        self.file, self._features, self.columns, self.keep = file, features, columns, keep
        self.gap_advice = gap_advice or {}
        self.n_read = self.n_skipped = 0
        #: How many rows each column has cost.
        self.n_gaps: Counter[int] = Counter()
        self.first_skipped = ""
        self.unknown = UnknownLevels()

    def __iter__(self) -> Iterator[Rows]:
        pairs = zip(self._features, self.columns, strict=True)
        used = [j for feature, j in pairs if j is not None and not feature.ignored]
        start = 0
        for batch in self.file.batches(sorted({*self.keep, *used})):
            self._latest, self.n_read = (batch, start), start + batch.n_rows
            yield self._convert(batch, start)
            start += batch.n_rows

    def require_last(self, rows: Rows, is_valid: NDArray[np.bool_], remedy: str) -> None:
        """Refuse the first invalid number of the last feature, among the `rows` just given."""
        if len(bad := np.flatnonzero(~is_valid)):
            (batch, start), j = self._latest, self.columns[-1]
            assert j is not None
            where = self._where(batch, rows.positions[bad[0]] - start, j)
            raise ValueError(f"{where} is {rows.features[-1][bad[0]]:g}. {remedy}")

    def _convert(self, batch: FileBatch, start: int) -> Rows:
        values, gaps = [], {}
        for feature, j in zip(self._features, self.columns, strict=True):
            if feature.ignored or j is None:
                values.append(np.zeros(batch.n_rows))
                continue
            read = self._numbers if feature.levels is None else self._levels
            column, gaps[j] = read(feature, batch, j)
            values.append(column)
        kept, positions = [batch.columns[j] for j in self.keep], start + np.arange(batch.n_rows)
        gaps = {j: rows for j, rows in gaps.items() if len(rows)}
        if gaps:
            complete = self._without(gaps, batch)
            values, positions = [column[complete] for column in values], positions[complete]
            kept = [column.take(complete) for column in kept]
        return Rows(values, kept, positions)

    def _without(self, gaps: dict[int, Indices], batch: FileBatch) -> Indices:
        j = min(gaps, key=lambda j: gaps[j][0])
        if not self.file.options.skip_missing:
            cell = batch.columns[j][gaps[j][0]].as_py()
            raise ValueError(
                f"{self._where(batch, gaps[j][0], j)} has a missing value"
                f"{f' ({quoted(cell)})' if cell else ''}. "
                "Fill it in, or pass --skip-missing to leave such rows out."
                f"{f' {self.gap_advice[j]}' if self.gap_advice.get(j) else ''}"
            )
        skipped = np.unique(np.concatenate(list(gaps.values())))
        self.n_skipped += len(skipped)
        self.n_gaps.update({j: len(rows) for j, rows in gaps.items()})
        self.first_skipped = self.first_skipped or self._where(batch, gaps[j][0], j)
        return np.delete(np.arange(batch.n_rows), skipped)

    def _where(self, batch: FileBatch, row: int, j: int) -> str:
        return f"{batch.path}: {batch.place(row)}, column {quoted(self.file.names[j])}"

    def _numbers(self, feature: Feature, batch: FileBatch, j: int) -> tuple[NDArray[Any], Indices]:
        cells, file = batch.columns[j], self.file
        values, unreadable = to_numbers(cells, file.style, file.options.missing)
        if len(unreadable):
            why = why_not_a_number(cells[unreadable[0]].as_py())
            raise ValueError(f"{self._where(batch, unreadable[0], j)} {why}")
        odd = np.flatnonzero(~np.isfinite(values))
        if len(infinite := odd[np.isinf(values[odd])]):
            raise ValueError(
                f"{self._where(batch, infinite[0], j)} is infinite. Fix the value, or treat it as "
                f"missing with --missing={values[infinite[0]]} --skip-missing."
            )
        return values, odd[:0] if feature.accepts_gaps else odd

    def _levels(self, feature: Feature, batch: FileBatch, j: int) -> tuple[NDArray[Any], Indices]:
        assert feature.levels is not None
        cells, options = batch.columns[j], self.file.options
        try:
            distinct, labels, which = to_distinct(cells)
        except pa.ArrowException as error:
            raise ValueError(
                f"{batch.path}: column {quoted(self.file.names[j])} holds {cells.type}, which "
                f"cannot be a category ({error})."
            ) from error
        numbers, unmarked = (
            to_numbers(pa.array(labels), self.file.style, marks)[0]
            for marks in ((), options.missing)
        )
        is_marked = np.isnan(unmarked) & ~np.isnan(numbers)
        known, marks = Spellings(feature.levels), {mark.lower() for mark in options.missing}
        gap_marks = marks.union(NUMBER_GAPS if known.has_numbers else GAPS)
        values = np.full(len(labels), feature.gap, object)
        is_gap, is_unknown = np.zeros((2, len(labels)), bool)
        for i, (cell, label) in enumerate(zip(distinct.to_pylist(), labels, strict=True)):
            is_marked[i] |= label.lower() in marks
            if not is_marked[i] and (level := known.match(cell, label, numbers[i])) is not None:
                values[i] = level
            elif is_marked[i] or label.lower() in gap_marks:
                is_gap[i] = None not in feature.levels
            elif feature.accepts_gaps:
                values[i], is_unknown[i] = Counted(label), True
            else:
                raise ValueError(
                    f"{self._where(batch, int(np.argmax(which == i)), j)} has {quoted(label)}, "
                    f"which the model never saw. It knows {listed(known.present)}. Fix the "
                    f"value, or leave such rows out with --missing {quoted(label)} --skip-missing."
                )
        if len(strays := np.flatnonzero(is_unknown[which])):
            example = f"{quoted(labels[which[strays[0]]])} in {batch.place(strays[0])}"
            self.unknown.add(self.file.names[j], len(strays), example)
        return values[which], np.flatnonzero(is_gap[which])


def read_value(feature: Feature, text: str, owner: str) -> Any:
    """One value of `feature` as it was typed."""
    (number,), _ = to_numbers(pa.array([text]), NumberStyle(), ())
    if feature.levels is None and np.isfinite(number):
        return float(number)
    if (level := Spellings(feature.levels or ()).match(text, tidy(text), number)) is None:
        wanted = f"one of {listed(feature.levels)}" if feature.levels else "a number such as 2.5"
        raise ValueError(f"{owner}: {quoted(feature.name)} must be {wanted}; got {quoted(text)}.")
    return level
