"""Inputs in one table and outputs in another, joined on a key or set side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpattr._cli.files.cells import to_distinct, to_numbers
from gpattr._cli.files.names import find_name, normalise, quoted, quoted_list
from gpattr._cli.files.table import FileBatch, FileTable, NumberStyle
from gpattr._support.memory import require_memory
from gpattr._support.types import Indices

_IF_MORE_ROWS = "If they are more rows of one table, give each the same columns."


def joined_if_apart(files: list[FileTable], targets: Sequence[str]) -> list[FileTable]:
    """One joined table if only some files hold a target. Else the files, whose rows stack."""
    names = {normalise(name) for typed in targets for name in (typed, *typed.split(","))}
    outputs = [file for file in files if file.named and names & set(map(normalise, file.names))]
    inputs = [file for file in files if file not in outputs]
    if not (inputs and outputs and all(file.named for file in inputs)):
        return files
    # A file whose columns are all in an outputs' file is more rows that lack their target.
    if set(_positions(inputs[0])) <= set(_positions(outputs[0])):
        return files
    return [JoinedTable(inputs, outputs)]


def _positions(file: FileTable) -> dict[str, int]:
    """By normalised name. A first column without a name is an index, and can be a key."""
    return {normalise(name): j for j, name in enumerate(file.names) if name or not j}


class _Whole(NamedTuple):
    """Some columns of a file, in memory."""

    file: FileTable
    columns: dict[int, pa.Array]
    numbers: Indices
    batches: list[FileBatch]

    @classmethod
    def read(cls, file: FileTable, columns: Sequence[int]) -> "_Whole":
        require_memory(4 * (file.n_rows or 0) * len(columns), "The table", "Join a sample of it.")
        if not (batches := list(file.batches(columns or [0]))):
            raise ValueError(f"{file.path} has no rows of data.")
        cells = {
            j: pa.concat_arrays([batch.columns[j].cast(file.column_type(j)) for batch in batches])
            for j in columns
        }
        numbers = np.concatenate([batch.offset + batch.numbers for batch in batches])
        return cls(file, cells, numbers, [replace(batch, columns={}) for batch in batches])

    def where(self, row: int) -> str:
        for batch in self.batches:
            if row < len(batch):
                break
            row -= len(batch)
        return f"{batch.path}: {batch.place(row)}"

    def keys(self, columns: Sequence[int]) -> dict[tuple[Any, ...], int]:
        """Each row under its key. Numbers match by value, so 7 is 7.0 and 007."""
        parts = []
        for j in columns:
            _, labels, codes = to_distinct(self.columns[j])
            numbers = to_numbers(pa.array(labels), self.file.style, ())[0].tolist()
            values = [
                label if number != number else Decimal(label) if label.isdecimal() else number
                for label, number in zip(labels, numbers, strict=True)
            ]
            parts.append([values[code] for code in codes])
        rows: dict[tuple[Any, ...], int] = {}
        for row, key in enumerate(zip(*parts, strict=True)):
            if (is_empty := set(key) == {""}) or rows.setdefault(key, row) != row:
                fault = "is empty" if is_empty else f"repeats {quoted_list(key)}"
                shared = quoted_list([self.file.names[j] for j in columns])
                raise ValueError(
                    f"{self.where(row)} {fault} in {shared}, which the files share and would be "
                    f"joined on. Give each row its own key. To set the files side by side, rename "
                    f"that column in one. {_IF_MORE_ROWS}"
                )
        return rows


class JoinedTable(FileTable):
    """It has the rows of the first file of inputs. Those that another file lacks have gaps."""

    def __init__(self, inputs: list[FileTable], outputs: list[FileTable]) -> None:
        self._first, *others = self._parts = [*inputs, *outputs]
        first, own = self._first, _positions(self._first)
        super().__init__(" with ".join(str(file.path) for file in self._parts), first.options)
        self.names, self.named, self.n_rows = list(first.names), True, first.n_rows
        #: For each column, its file and its position there.
        self._sources = [(first, j) for j in range(len(first.names))]
        #: For each other file, its row for each of ours, or -1.
        self._rows: dict[FileTable, Indices] = {}
        for file in others:
            keys = {own[name]: j for name, j in _positions(file).items() if name in own}
            self._join(file, keys)
            for j, name in enumerate(file.names):
                if name and j not in keys.values():
                    if find_name(name, self.names, self.path) is not None:
                        raise ValueError(
                            f"Two files have the column {quoted(name)}, and {first.path} lacks it, "
                            "so it is not clear which to use. Put all the inputs' rows in one "
                            "file, and all the outputs' rows in another."
                        )
                    if file in outputs:
                        self.not_features[len(self.names)] = f"is an output, in {file.path}"
                    self.names.append(name)
                    self._sources.append((file, j))
        self.units = {j: f.units[k] for j, (f, k) in enumerate(self._sources) if k in f.units}
        self._take_notes()

    def _join(self, file: FileTable, keys: dict[int, int]) -> None:
        """`keys` has the shared columns' positions in the first file, and in this one."""
        ours, theirs = _Whole.read(self._first, list(keys)), _Whole.read(file, list(keys.values()))
        if not keys:
            self._rows[file] = _rows_in_order(ours, theirs)
            self.notes.append(f"{file.path} is set beside {self._first.path}, row by row")
            return
        shared = quoted_list([self.names[j] or "the index" for j in keys])
        our_keys, their_keys = ours.keys(list(keys)), theirs.keys(list(keys.values()))
        if strays := [key for key in their_keys if key not in our_keys]:
            raise ValueError(
                f"{theirs.where(their_keys[strays[0]])} has {quoted_list(strays[0])} in {shared}, "
                f"which the files share, but no row of {self._first.path} does. That is so for "
                f"{len(strays):,} row(s). Correct or remove them. {_IF_MORE_ROWS}"
            )
        self._rows[file] = np.array([their_keys.get(key, -1) for key in our_keys])
        self.notes.append(f"the files are joined on {shared}")
        # Measurements that both files repeat are features all the same.
        is_label = not any(isinstance(value, float) and value % 1 for value, *_ in our_keys)
        if len(keys) == 1 and is_label:
            self.not_features |= dict.fromkeys(keys, "is the key that joins the files")

    def _take_notes(self) -> None:
        for file in self._parts:
            self.notes += [f"in {file.path}, {note}" for note in file.notes]
            file.notes.clear()

    def style_of(self, position: int) -> NumberStyle:
        return self._sources[position][0].style

    def batches(self, columns: Sequence[int]) -> Iterator[FileBatch]:
        wanted = {
            file: {j: self._sources[j][1] for j in columns if self._sources[j][0] is file}
            for file in self._parts
        }
        others = [_Whole.read(file, list(wanted[file].values())) for file in self._rows]
        start = 0
        for batch in self._first.batches(list(wanted[self._first]) or [0]):
            cells, joined = dict(batch.columns), {}
            for other in others:
                rows = self._rows[other.file][start : start + len(batch)]
                for j, k in wanted[other.file].items():
                    cells[j] = other.columns[k].take(pa.array(rows, mask=rows < 0))
                    joined[j] = partial(_where, batch, other, rows)
            start += len(batch)
            yield replace(batch, columns=cells, joined=joined)
        self._take_notes()


def _where(batch: FileBatch, other: _Whole, rows: Indices, row: int) -> str:
    lacking = f"{batch.path}: {batch.place(row)}, which {other.file.path} lacks"
    return lacking if rows[row] < 0 else other.where(rows[row])


def _rows_in_order(ours: _Whole, theirs: _Whole) -> Indices:
    """An empty row, as of a run that failed, keeps its place if the other file has a row there."""
    a, b = ours.numbers, theirs.numbers
    if len(a) == len(b) and (np.array_equal(a, b) or len(a) in (a[-1], b[-1])):
        return np.arange(len(a))
    if a[-1] == b[-1] and (np.isin(a, b).all() or np.isin(b, a).all()):
        return np.where(np.isin(a, b), b.searchsorted(a), -1)
    cause = f"{len(a):,} and {len(b):,} rows" if len(a) != len(b) else "different empty rows"
    raise ValueError(
        f"{ours.file.path} and {theirs.file.path} share no column, so they would be set side by "
        f"side, but they have {cause}. Give them the same rows, or a key column such as 'run'."
    )
