"""Reading a table to fit: which columns hold numbers, and which hold categories."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpattr._cli.files.cells import (
    holds_numbers,
    holds_text,
    to_distinct,
    to_numbers,
    why_not_a_number,
)
from gpattr._cli.files.faults import Fault, Faults, Flags
from gpattr._cli.files.free_text import MIN_IDENTIFIERS, why_no_feature
from gpattr._cli.files.names import quoted, quoted_list, spelling_of
from gpattr._cli.files.numbers import ERRORS, GAPS, decimal_marks, spells_number
from gpattr._cli.files.table import FileBatch, FileTable
from gpattr._inputs.categories import FORMATTED_NUMBER, MAX_LEVELS, Objection, objection_to
from gpattr._posterior import Feature
from gpattr._support.types import Array

#: A column of numbers with more different words than this is not mended by naming them.
_MOST_MARKS = 10


@dataclass(frozen=True)
class Column:
    feature: Feature
    #: For each row that has a target, whether it lacks this feature.
    gaps: NDArray[np.bool_]
    #: Its values in each file, if all of them are whole numbers. Otherwise it is empty.
    whole_numbers: list[Array]


class Survey(NamedTuple):
    """Columns are under their positions in the first file."""

    columns: dict[int, Column]
    targets: list[Feature]
    #: Why each of the others is no feature.
    left_out: dict[int, str]


class _ColumnCounts:
    """What one column holds, over all files. `is_categorical` is whether the user has said so."""

    def __init__(
        self, file: FileTable, position: int, is_categorical: bool, is_target: bool
    ) -> None:
        self.path, self.name = file.path, file.names[position]
        self.is_categorical, self._is_target = is_categorical, is_target
        self.n_numbers = self.n_words = 0
        self.first_word_error = ""
        #: The cells that are no numbers, until too many differ.
        self.words: Counter[str] = Counter()
        self._decimal = file.style_of(position).decimal
        #: A type that is neither numbers nor text, in words.
        self._type_fault: Fault | None = None
        #: Which cells of each batch are missing if it holds numbers, and if it holds categories.
        self.number_gaps: list[NDArray[np.bool_]] = []
        self.label_gaps: list[NDArray[np.bool_]] = []
        self.whole_numbers: dict[FileTable, list[Array]] | None = None if is_categorical else {}
        self.labels: Counter[str] = Counter()
        # In a --categorical column even NA is a level, since it may stand for Namibia.
        gaps = ("", "nan", *ERRORS) if is_categorical else GAPS
        self.gaps = {*gaps, *map(str.lower, file.options.missing)}

    def add(self, batch: FileBatch, position: int, file: FileTable) -> None:
        cells = batch.columns[position]
        if pa.types.is_nested(cells.type):
            self._type_fault = Fault(
                f"{batch.path}: column {quoted(self.name)} holds {cells.type}. Give each value a "
                f"column of its own, or pass --drop {quoted(self.name)}.",
                self._dropping,
            )
        elif not (self.is_categorical or holds_numbers(cells.type) or holds_text(cells.type)):
            cause = f"holds {cells.type}"
            self._type_fault = self._refusal(cause, "Convert it to numbers", batch.path)
        if self._type_fault:
            return
        values, words = to_numbers(cells, file.style_of(position), file.options.missing)
        self.number_gaps.append(np.isnan(values))
        numbers = values[~self.number_gaps[-1]]
        self.n_numbers += len(numbers)
        is_whole = np.isfinite(numbers) & (numbers == numbers.round())
        if self.whole_numbers is not None and is_whole.all():
            self.whole_numbers.setdefault(file, []).append(numbers)
        else:
            self.whole_numbers = None
        self.n_words += len(words)
        if len(words) and not self.first_word_error:
            why = why_not_a_number(cells[words[0]].as_py())
            place = batch.where(words[0], position)
            self.first_word_error = f"{place}, column {quoted(self.name)} {why}"
        if len(words) and len(self.words) <= MAX_LEVELS:
            self.words.update(str(cell).strip() for cell in cells.take(words).to_pylist())
        if (self.is_categorical or not self.n_numbers) and len(self.labels) <= MAX_LEVELS:
            _, labels, codes = to_distinct(cells)
            for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
                if label.lower() not in self.gaps:
                    self.labels[label] += count
            self.label_gaps.append(np.array([text not in self.labels for text in labels])[codes])

    def why_no_feature(self, n_rows: int) -> str:
        if self._type_fault:
            return ""
        # Of a long column only the first words were counted, so the rest is scaled to them.
        share = self.words.total() / self.n_words if self.n_words else 1
        counts = round(share * self.n_numbers), round(share * n_rows)
        return why_no_feature(self.name, self.words, *counts)

    def column(
        self, has_target: NDArray[np.bool_], all_levels: set[str], merges: bool
    ) -> Column | None:
        """None for an empty column. `all_levels` are those of every category, in lower case."""
        if self._type_fault:
            raise self._type_fault
        if self.n_words and self.n_numbers and not self.is_categorical:
            raise self._mixed(all_levels)
        if self.is_categorical or self.n_words:
            levels = self._levels(len(has_target), merges)
            gaps = np.concatenate(self.label_gaps)[has_target]
            return Column(Feature(self.name, levels), gaps, []) if levels else None
        gaps = np.concatenate(self.number_gaps)[has_target]
        whole = list(map(np.concatenate, (self.whole_numbers or {}).values()))
        return Column(Feature(self.name), gaps, whole) if self.n_numbers else None

    def _mixed(self, all_levels: set[str]) -> Fault:
        """The fault of a column that has both numbers and words."""
        words, name, flags = list(self.words), quoted(self.name), self._dropping
        marks = {decimal_marks(word) for word in words}
        if marks == {".,"}:  # As in 1,250. Among other numbers, that is more likely a thousand.
            flags = {"--decimal": [self._decimal if self.n_numbers else ","]}
        elif len(words) <= _MOST_MARKS and self.n_words <= self.n_numbers:
            is_safe = all(word.isprintable() and word.lower() not in all_levels for word in words)
            flags = {"--missing": words} if is_safe else flags
        elif len(words) <= _MOST_MARKS and not any(map(FORMATTED_NUMBER.fullmatch, words)):
            flags = {"--categorical": [self.name]}
        others = f" It also has {quoted_list(words[1:], 5)}." if words[1:] else ""
        advice = f" If the column holds categories, pass --categorical {name}"
        advice += "." if self._is_target else f"; to leave it out, --drop {name}."
        return Fault(self.first_word_error + others + advice, flags)

    def _levels(self, n_rows: int, merges: bool) -> tuple[str, ...]:
        levels, name = sorted(self.labels), quoted(self.name)
        n_numbers = self.n_numbers + sum(map(spells_number, levels))
        match objection_to(self.labels, n_numbers, "category" if self.is_categorical else None):
            case Objection.NUMBERS:
                raise self._mixed(set())
            case Objection.FORMATTED_NUMBERS:
                example = quoted(next(filter(FORMATTED_NUMBER.fullmatch, levels)))
                raise self._refusal(
                    f"has values such as {example}, which look like dates or like numbers with a "
                    "unit or symbol",
                    "Write them as plain numbers",
                )
            case Objection.IDENTIFIERS:
                cause = f"has {len(levels):,} or more different texts, like an identifier"
                raise self._refusal(cause, "Merge them into fewer categories")
            case Objection.TOO_MANY_LEVELS:
                raise Fault(
                    f"{self.path}: column {name} has over {MAX_LEVELS:,} categories, which is too "
                    f"many. Pass --drop {name}.",
                    self._dropping,
                )
        if merges:  # The commonest spelling stands for the others.
            by_count = sorted(levels, key=self.labels.__getitem__)
            return tuple(sorted({spelling_of(level): level for level in by_count}.values()))
        if self.is_categorical:
            return tuple(levels)
        if len(levels) == n_rows >= MIN_IDENTIFIERS:
            cause = "has a different text in each row, like an identifier"
            raise self._refusal(cause, "Merge them into fewer categories")
        plain = list(map(spelling_of, levels))
        counts = Counter(plain)
        if alike := [level for level, key in zip(levels, plain, strict=True) if counts[key] > 1]:
            cause = f"has {quoted_list(alike)}, which differ only in letter case or punctuation"
            remedy = "Spell each category in one way, or pass --merge-spellings if they are one"
            raise Fault(str(self._refusal(cause, remedy)), {"--merge-spellings": []})
        return tuple(levels)

    @property
    def _dropping(self) -> Flags:
        return {} if self._is_target else {"--drop": [self.name]}

    def _refusal(self, cause: str, remedy: str, path: Path | str = "") -> Fault:
        name = quoted(self.name)
        dropping = "" if self._is_target else f"--drop {name} to leave it out, or "
        return Fault(
            f"{path or self.path}: column {name} {cause}. {remedy}, or pass {dropping}"
            f"--categorical {name} to take each value as a category.",
            self._dropping,
        )


def survey_columns(
    files: Mapping[FileTable, Mapping[int, int]],
    columns: Sequence[int],
    targets: Sequence[int],
    categorical: Sequence[int],
    check_size: Callable[[int], None] | None,
    named: Collection[int] = (),
    merges_spellings: bool = False,
) -> Survey:
    """What the first file's `columns` and `targets` hold in all files.

    `files` says where each file has them. `check_size` gets the rows so far. The columns that the
    user has `named` as features are never taken for identifiers or free text.
    """
    first = next(iter(files))
    n_rows = 0
    counted = {
        j: _ColumnCounts(first, j, j in categorical, j in targets) for j in (*columns, *targets)
    }
    for file, positions in files.items():
        for batch in file.batches(list(positions.values())):
            n_rows += len(batch)
            if check_size is not None:
                check_size(n_rows)
            for j, counts in counted.items():
                counts.add(batch, positions[j], file)
    if not n_rows:
        raise ValueError(f"{first.path} has no rows of data.")
    reasons = {j: counted[j].why_no_feature(n_rows) for j in columns if j not in named}
    left_out = {j: why for j, why in reasons.items() if why}
    kept = {j: counts for j, counts in counted.items() if j not in left_out}
    levels = {text.lower() for own in kept.values() if not own.n_numbers for text in own.labels}
    found: dict[int, Column] = {}
    faults: list[ValueError] = []

    def read(j: int, rows: NDArray[np.bool_]) -> None:
        try:
            if column := kept[j].column(rows, levels, merges_spellings):
                found[j] = column
            elif j in targets:
                raise ValueError(
                    f"{first.path}: the target {quoted(first.names[j])} is empty in every row. "
                    "Fill it in, or name another --target."
                )
            else:
                left_out[j] = "is empty"
        except ValueError as fault:
            faults.append(fault)

    for j in targets:
        read(j, np.ones(n_rows, bool))
    has_target = np.full(n_rows, not found)
    for target in found.values():
        has_target |= ~target.gaps
    for j in kept:
        if j not in targets:
            read(j, has_target)
    if faults:
        raise Faults(faults)
    outcomes = [found.pop(j).feature for j in targets]
    return Survey(found, outcomes, left_out)


def gaps_in(column: np.ndarray) -> NDArray[np.bool_]:
    """A missing number is NaN, and a missing level is None."""
    return np.not_equal(column, column) if column.dtype != object else column == np.array(None)


def as_table(features: Sequence[Feature], columns: Sequence[np.ndarray]) -> pa.Table:
    # As a dictionary, a column is a category even if its labels spell numbers.
    arrays = [pa.array(c).dictionary_encode() if c.dtype == object else c for c in columns]
    return pa.table(arrays, names=[feature.name for feature in features])
