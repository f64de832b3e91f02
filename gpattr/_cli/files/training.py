"""Reading a table to fit: which columns hold numbers, and which hold categories."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
from gpattr._cli.files.names import normalise, quoted, quoted_list
from gpattr._cli.files.numbers import ERRORS, GAPS, spells_number
from gpattr._cli.files.table import FileBatch, FileTable
from gpattr._inputs.categories import FORMATTED_NUMBER, MAX_LEVELS, Objection, objection_to
from gpattr._posterior import Feature
from gpattr._support.types import Array

#: From this many rows on, a text that differs in each is taken for an identifier.
_MIN_IDENTIFIERS = 6


@dataclass(frozen=True)
class Column:
    feature: Feature
    #: For each row that has a target, whether it lacks this feature.
    gaps: NDArray[np.bool_]
    #: Its values in each file, if all of them are whole numbers. Otherwise it is empty.
    whole_numbers: list[Array]


class _ColumnCounts:
    """What one column holds, over all files. `is_categorical` is whether the user has said so."""

    def __init__(
        self, file: FileTable, position: int, is_categorical: bool, is_target: bool
    ) -> None:
        self.path, self.name = file.path, file.names[position]
        self.is_categorical, self._is_target = is_categorical, is_target
        self.n_numbers = self.n_words = 0
        self.first_word_error = ""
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
            raise ValueError(
                f"{batch.path}: column {quoted(self.name)} holds {cells.type}. Give each value a "
                f"column of its own, or pass --drop {quoted(self.name)}."
            )
        if not (self.is_categorical or holds_numbers(cells.type) or holds_text(cells.type)):
            raise self._refusal(f"holds {cells.type}", "Convert it to numbers", batch.path)
        values, words = to_numbers(cells, file.style, file.options.missing)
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
            place = f"{batch.path}: {batch.place(words[0])}"
            self.first_word_error = f"{place}, column {quoted(self.name)} {why}"
        if (self.is_categorical or not self.n_numbers) and len(self.labels) <= MAX_LEVELS:
            _, labels, codes = to_distinct(cells)
            for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
                if label.lower() not in self.gaps:
                    self.labels[label] += count
            self.label_gaps.append(np.array([text not in self.labels for text in labels])[codes])

    def column(self, has_target: NDArray[np.bool_]) -> Column | None:
        """None for an empty column."""
        # A word among a target's numbers is refused, with its row, when it is read.
        if self.is_categorical or (self.n_words and not (self._is_target and self.n_numbers)):
            levels = self._levels(len(has_target))
            gaps = np.concatenate(self.label_gaps)[has_target]
            return Column(Feature(self.name, levels), gaps, []) if levels else None
        gaps = np.concatenate(self.number_gaps)[has_target]
        whole = list(map(np.concatenate, (self.whole_numbers or {}).values()))
        return Column(Feature(self.name), gaps, whole) if self.n_numbers else None

    def _levels(self, n_rows: int) -> tuple[str, ...]:
        levels, name = sorted(self.labels), quoted(self.name)
        n_numbers = self.n_numbers + sum(map(spells_number, levels))
        match objection_to(self.labels, n_numbers, "category" if self.is_categorical else None):
            case Objection.NUMBERS:
                raise ValueError(
                    f"{self.first_word_error} If the column holds categories, pass "
                    f"--categorical {name}; to leave it out, --drop {name}."
                )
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
                raise ValueError(
                    f"{self.path}: column {name} has over {MAX_LEVELS:,} categories, which is too "
                    f"many. Pass --drop {name}."
                )
        if self.is_categorical:
            return tuple(levels)
        if len(levels) == n_rows >= _MIN_IDENTIFIERS:
            cause = "has a different text in each row, like an identifier"
            raise self._refusal(cause, "Merge them into fewer categories")
        plain = [normalise(level).rstrip(".") for level in levels]
        counts = Counter(plain)
        if alike := [level for level, key in zip(levels, plain, strict=True) if counts[key] > 1]:
            cause = f"has {quoted_list(alike)}, which differ only in letter case or punctuation"
            raise self._refusal(cause, "Spell each category in one way")
        return tuple(levels)

    def _refusal(self, cause: str, remedy: str, path: Path | str = "") -> ValueError:
        name = quoted(self.name)
        dropping = "" if self._is_target else f"--drop {name} to leave it out, or "
        return ValueError(
            f"{path or self.path}: column {name} {cause}. {remedy}, or pass {dropping}"
            f"--categorical {name} to take each value as a category."
        )


def survey_columns(
    files: Mapping[FileTable, Mapping[int, int]],
    columns: Sequence[int],
    targets: Sequence[int],
    categorical: Sequence[int],
    check_size: Callable[[int], None] | None,
) -> tuple[dict[int, Column], list[Feature]]:
    """Each of the first file's `columns` that is not empty in all files, and the `targets`.

    `files` says where each file has them. `check_size` gets the rows so far.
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
    features, has_target = [], np.zeros(n_rows, bool)
    for j in targets:
        if not (target := counted.pop(j).column(np.ones(n_rows, bool))):
            raise ValueError(
                f"{first.path}: the target {quoted(first.names[j])} is empty in every row. "
                "Fill it in, or name another --target."
            )
        features.append(target.feature)
        has_target |= ~target.gaps
    found = {}
    for j, counts in counted.items():
        if column := counts.column(has_target):
            found[j] = column
        else:
            first.notes.append(f"column {quoted(counts.name)} is empty, and is left out")
    return found, features


def gaps_in(column: np.ndarray) -> NDArray[np.bool_]:
    """A missing number is NaN, and a missing level is None."""
    return np.not_equal(column, column) if column.dtype != object else column == np.array(None)


def as_table(features: Sequence[Feature], columns: Sequence[np.ndarray]) -> pa.Table:
    # As a dictionary, a column is a category even if its labels spell numbers.
    arrays = [pa.array(c).dictionary_encode() if c.dtype == object else c for c in columns]
    return pa.table(arrays, names=[feature.name for feature in features])
