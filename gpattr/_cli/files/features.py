"""Reading a model's features from a table, with every bad value named by row and column."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpattr._cli.files.cells import tidy, to_distinct, to_numbers, why_not_a_number
from gpattr._cli.files.faults import Fault, skipping
from gpattr._cli.files.levels import LevelMatcher
from gpattr._cli.files.names import find_name, quoted, quoted_list
from gpattr._cli.files.numbers import GAPS, NUMBER_GAPS
from gpattr._cli.files.table import FileBatch, FileTable, NumberStyle
from gpattr._inputs.levels import Counted, UnknownLevels
from gpattr._posterior import Encoding, Feature
from gpattr._support.errors import Message
from gpattr._support.memory import blocks
from gpattr._support.types import Indices

_T = TypeVar("_T")


@dataclass(frozen=True)
class Rows:
    """A batch without its skipped rows."""

    #: One for each feature: floats, or the model's own levels as objects.
    features: list[NDArray[Any]]
    kept: list[pa.Array]
    #: Each row's number in the whole table, from 1.
    numbers: Indices

    def split(self, size: int) -> Iterator["Rows"]:
        """Pieces of at most `size` rows, of which none is empty."""
        for rows in blocks(len(self.numbers), 1, size):
            features, kept = [f[rows] for f in self.features], [k[rows] for k in self.kept]
            yield Rows(features, kept, self.numbers[rows])

    def points(self) -> Any:
        """For an explainer. In one matrix with levels, every number would be an object."""
        has_levels = any(column.dtype == object for column in self.features)
        return dict(enumerate(self.features)) if has_levels else self.matrix()

    def matrix(self) -> NDArray[Any]:
        return np.stack(self.features, axis=1)


def match_features(
    encoding: Encoding, file: FileTable, keep: Sequence[int], drop: Sequence[int]
) -> list[int | None]:
    """Each feature's column: by name, or in order if the model or the table has no names.

    Matching in order leaves out the columns `drop`, and `keep` too if there are enough others.
    """
    found = [find_name(name, file.names, file.path) for name in encoding.names]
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
        ambiguous = [n for n, p in zip(encoding.names, found, strict=True) if found.count(p) > 1]
        raise ValueError(
            f"{file.path} lacks the model's column {quoted_list(absent or ambiguous)}. It has "
            f"{quoted_list([name for name in file.names if name])}. Add or rename the column, or "
            "pass --names, --header or --separator if the file's header was misread."
        )
    free: list[int | None] = [j for j, name in enumerate(file.names) if name and j not in drop]
    if len(free) > len(found):
        free = [j for j in free if j not in keep]
    if len(free) != len(found):
        unnamed = "The model" if file.named else file.path
        raise ValueError(
            f"{unnamed} has no column names, so columns match in order, but the file has "
            f"{len(free)} and the model {len(found)} ({quoted_list(encoding.names)}). Pass --drop "
            "for those that are not features, or --names."
        )
    if model_named or file.named:
        file.notes.append(f"columns are taken in order, as {quoted_list(encoding.names)}")
    return free


class FeatureReader:
    """Iterates over a table's `Rows`, and counts those that it skips and unknown levels.

    In the columns `with_gaps`, a missing value is passed on as NaN or None.
    """

    def __init__(
        self,
        file: FileTable,
        features: Sequence[Feature],
        columns: Sequence[int | None],
        keep: Sequence[int] = (),
        with_gaps: Collection[int | None] = (),
    ) -> None:
        self.file, self.keep, self._with_gaps = file, keep, with_gaps
        #: The rows so far that were passed on with a missing value, and where the first is.
        self.n_with_gaps, self.first_gap = 0, ""
        self._features, self.columns = features, columns
        self.n_read = self.n_skipped = 0
        #: For each column, the rows that were skipped for a missing value in it.
        self.n_gaps: Counter[int] = Counter()
        self.first_skipped = ""
        self.unknown = UnknownLevels()
        #: If it is set, a bad row stops nothing. It gets each batch's, with their reasons.
        self.set_aside: Callable[[FileBatch, dict[int, str]], None] | None = None
        self.n_rejected, self.first_reason = 0, ""
        self._reasons: dict[int, str] = {}

    @property
    def positions(self) -> list[int]:
        """Those of the file's columns that are read."""
        pairs = zip(self._features, self.columns, strict=True)
        return sorted({*self.keep, *(j for own, j in pairs if j is not None and not own.ignored)})

    def __iter__(self) -> Iterator[Rows]:
        for batch in self.file.batches(self.positions):
            self._latest, self._reasons = batch, {}
            self.n_read += len(batch)
            yield self._convert(batch)
            if self.set_aside and self._reasons:
                self.n_rejected += len(self._reasons)
                self.first_reason = self.first_reason or self._reasons[min(self._reasons)]
                self.set_aside(batch, self._reasons)

    def again(self) -> "FeatureReader":
        """Another reader of the same features, with counts of its own."""
        return FeatureReader(self.file, self._features, self.columns, with_gaps=self._with_gaps)

    def answered(self, answer: Callable[[Rows], _T], rows: Rows) -> Iterator[tuple[Rows, _T]]:
        """The answer for some of the rows just read, in pieces if any of them must be rejected."""
        try:
            found = answer(rows)
        except ValueError as error:
            place = f"{self.file.path}, where row {rows.numbers[0]} is counted as row 0: "
            if self.set_aside is None:
                raise ValueError(Message(place, error)) from error
            if len(rows.numbers) == 1:
                row = self._latest.numbers.searchsorted(rows.numbers[0] - self._latest.offset)
                self._reasons[int(row)] = str(Message(place, error))
                return
        else:
            yield rows, found
            return
        for half in rows.split((len(rows.numbers) + 1) // 2):
            yield from self.answered(answer, half)

    def _refuse(self, rows: Indices, fault_at: Callable[[int], ValueError]) -> None:
        """Raise the first row's fault, or keep each row's as the reason to reject it."""
        for row in rows.tolist():
            if self.set_aside is None:
                raise fault_at(row)
            if row not in self._reasons:
                self._reasons[row] = str(fault_at(row))

    def check_column(self, rows: Rows, k: int, is_valid: NDArray[np.bool_], remedy: str) -> None:
        """Refuse the first of the `rows` just read whose value of feature `k` is not valid."""
        if len(bad := np.flatnonzero(~is_valid)):
            batch, j = self._latest, self.columns[k]
            assert j is not None
            places = batch.numbers.searchsorted(rows.numbers[bad] - batch.offset)
            where = self._where(batch, int(places[0]), j)
            others = f", and {len(bad) - 1:,} more are as bad" * (len(bad) > 1)
            flags = None if batch.lines is None else skipping(batch.path, *batch.lines[places])
            raise Fault(f"{where} is {rows.features[k][bad[0]]:g}{others}. {remedy}", flags)

    def _convert(self, batch: FileBatch) -> Rows:
        values, gaps = [], {}
        for feature, j in zip(self._features, self.columns, strict=True):
            if feature.ignored or j is None:
                values.append(np.zeros(len(batch)))
                continue
            read = self._numbers if feature.levels is None else self._levels
            column, gaps[j] = read(feature, batch, j)
            values.append(column)
        kept = [batch.columns[j] for j in self.keep]
        numbers = batch.offset + batch.numbers
        if not self.file.options.skip_missing:
            refused = [j for j in gaps if j not in self._with_gaps and len(gaps[j])]
            for j in sorted(refused, key=lambda j: gaps[j][0]):
                self._refuse(gaps[j], partial(self._missing, batch, j))
        left_out = np.fromiter(self._reasons, np.intp)
        gaps = {j: rest for j, rows in gaps.items() if len(rest := np.setdiff1d(rows, left_out))}
        if passed := {j: gaps.pop(j) for j in list(gaps) if j in self._with_gaps}:
            self.n_with_gaps += len(np.unique(np.concatenate(list(passed.values()))))
            row, j = min((rows[0], j) for j, rows in passed.items())
            self.first_gap = self.first_gap or self._where(batch, row, j)
        if gaps:
            left_out = np.r_[left_out, self._skip(gaps, batch)]
        if len(left_out):
            complete = np.delete(np.arange(len(batch)), left_out)
            values, numbers = [column[complete] for column in values], numbers[complete]
            kept = [column.take(complete) for column in kept]
        return Rows(values, kept, numbers)

    def _missing(self, batch: FileBatch, j: int, row: int) -> Fault:
        shown = f" ({quoted(cell)})" if (cell := batch.columns[j][row].as_py()) else ""
        return Fault(
            f"{self._where(batch, row, j)} has a missing value{shown}. Fill it in, or pass "
            "--skip-missing to leave such rows out.",
            {"--skip-missing": [], "--impute": []},
        )

    def _skip(self, gaps: dict[int, Indices], batch: FileBatch) -> Indices:
        """Count and return the rows that lack a column, which `gaps` has for each."""
        j = min(gaps, key=lambda j: gaps[j][0])
        skipped = np.unique(np.concatenate(list(gaps.values())))
        self.n_skipped += len(skipped)
        self.n_gaps.update({j: len(rows) for j, rows in gaps.items()})
        self.first_skipped = self.first_skipped or self._where(batch, gaps[j][0], j)
        return skipped

    def _where(self, batch: FileBatch, row: int, j: int) -> str:
        return f"{batch.where(row, j)}, column {quoted(self.file.names[j])}"

    def _numbers(self, feature: Feature, batch: FileBatch, j: int) -> tuple[NDArray[Any], Indices]:
        cells = batch.columns[j]
        values, unreadable = to_numbers(cells, self.file.style_of(j), self.file.options.missing)

        def not_a_number(row: int) -> ValueError:
            why = why_not_a_number(cells[row].as_py())
            return ValueError(f"{self._where(batch, row, j)} {why}")

        def infinite(row: int) -> Fault:
            return Fault(
                f"{self._where(batch, row, j)} is infinite. Fix the value, or treat it as "
                f"missing with --missing={values[row]} --skip-missing.",
                {"--missing": [str(values[row])]},
            )

        not_finite = np.flatnonzero(~np.isfinite(values))
        self._refuse(unreadable, not_a_number)
        self._refuse(not_finite[np.isinf(values[not_finite])], infinite)
        return values, not_finite[:0] if feature.accepts_gaps else not_finite

    def _levels(self, feature: Feature, batch: FileBatch, j: int) -> tuple[NDArray[Any], Indices]:
        assert feature.levels is not None
        cells, missing = batch.columns[j], self.file.options.missing
        try:
            distinct, labels, which = to_distinct(cells)
        except pa.ArrowException as error:
            raise ValueError(
                f"{batch.path}: column {quoted(self.file.names[j])} holds {cells.type}, which "
                f"cannot be a category ({error})."
            ) from error
        numbers, _ = to_numbers(pa.array(labels), self.file.style_of(j), ())
        # A label matches one of the user's marks by its value, as -999.0 does -999, or by its text.
        without_marked, _ = to_numbers(pa.array(labels), self.file.style_of(j), missing)
        is_marked = np.isnan(without_marked) & ~np.isnan(numbers)
        marks = {mark.lower() for mark in missing}
        known = LevelMatcher(feature.levels)
        gap_marks = marks.union(NUMBER_GAPS if known.has_numbers else GAPS)
        values = np.full(len(labels), feature.gap, object)
        is_gap, is_unknown, is_refused = np.zeros((3, len(labels)), bool)
        for i, (cell, label) in enumerate(zip(distinct.to_pylist(), labels, strict=True)):
            is_marked[i] |= label.lower() in marks
            if not is_marked[i] and (level := known.match(cell, label, numbers[i])) is not None:
                values[i] = level
            elif is_marked[i] or label.lower() in gap_marks:
                is_gap[i] = None not in feature.levels
            elif feature.accepts_gaps:
                values[i], is_unknown[i] = Counted(label), True
            else:
                is_refused[i] = True

        def unseen(row: int) -> ValueError:
            label = quoted(labels[which[row]])
            return ValueError(
                f"{self._where(batch, row, j)} has {label}, which the model never saw. It knows "
                f"{quoted_list(known.present)}. Fix the value, or leave such rows out with "
                f"--missing {label} --skip-missing."
            )

        self._refuse(np.flatnonzero(is_refused[which]), unseen)
        if len(unknown := np.flatnonzero(is_unknown[which])):
            example = f"{quoted(labels[which[unknown[0]]])} in {batch.place(unknown[0])}"
            self.unknown.add(self.file.names[j], len(unknown), example)
        return values[which], np.flatnonzero(is_gap[which])


def read_value(feature: Feature, text: str, flag: str) -> Any:
    """The number or the level of `feature` that was typed after a flag."""
    (number,), _ = to_numbers(pa.array([text]), NumberStyle(), ())
    if feature.levels is None and np.isfinite(number):
        return float(number)
    if (level := LevelMatcher(feature.levels or ()).match(text, tidy(text), number)) is None:
        wanted = (
            f"one of {quoted_list(feature.levels)}" if feature.levels else "a number such as 2.5"
        )
        raise ValueError(f"{flag}: {quoted(feature.name)} must be {wanted}; got {quoted(text)}.")
    return level
