"""What would spoil a fit: row counters, columns with many gaps, and copies of the target or rows.

`named` are the columns that the user has asked for as features, and `data` names the table.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpattr._cli.console import say
from gpattr._cli.counters import Counting, counting
from gpattr._cli.files.faults import Fault
from gpattr._cli.files.names import quoted, quoted_list
from gpattr._cli.files.table import FileTable
from gpattr._cli.files.training import Column, gaps_in
from gpattr._inputs.copies import without_copies
from gpattr._inputs.folds import group_equal_rows
from gpattr._models.description import listed
from gpattr._posterior import Feature
from gpattr._support.types import Array, Indices

#: If gaps cost most rows, at least this many must remain, even if the columns were asked for.
_MIN_COMPLETE_ROWS = 20
#: If a column lacks more than this share of its values, the user is told how to drop it.
_NOTABLE_GAPS = 0.1
#: With fewer rows, a few columns may give the target by chance.
_MIN_ROWS_FOR_LEAK = 20


def counters(file: FileTable, columns: Mapping[int, Column], named: Collection[int]) -> list[int]:
    found = {
        j: counting(column.feature.name, column.whole_numbers)
        for j, column in columns.items()
        if column.whole_numbers and j not in named
    }
    n_shuffled = sum(kind is Counting.SHUFFLED for kind in found.values())
    doubtful = [Counting.PERHAPS, Counting.SHUFFLED] if n_shuffled > 1 else [Counting.PERHAPS]
    if unsure := [file.names[j] for j, kind in found.items() if kind in doubtful]:
        raise Fault(
            f"{file.path}: column {quoted_list(unsure)} has a different whole number in each row, "
            "often 1 apart, so it could be a row counter. If it is, pass "
            f"{_drop_flag(unsure)}. If it is a feature, {_features_advice(columns)}.",
            {"--drop": unsure},
        )
    certain = [j for j, kind in found.items() if kind is not Counting.NO]
    if certain:
        file.notes.append(
            f"column {quoted_list([file.names[j] for j in certain])} counts the rows, and is left "
            f"out. If it is a feature, {_features_advice(columns)}"
        )
    return certain


def require_most_rows(data: object, columns: Mapping[int, Column], named: Collection[int]) -> None:
    """Refuse columns whose gaps would cost most of the rows that have a target."""
    emptiest = sorted(columns, key=lambda j: -columns[j].gaps.sum())
    is_lost = np.zeros_like(columns[emptiest[0]].gaps)
    n_rows, costly = len(is_lost), []
    for j in reversed(emptiest):
        if (is_lost | columns[j].gaps).sum() > n_rows / 2:
            costly.append(j)
        else:
            is_lost |= columns[j].gaps
    n_complete = n_rows - np.any([column.gaps for column in columns.values()], axis=0).sum()
    is_enough = n_complete >= _MIN_COMPLETE_ROWS
    if not costly or (is_enough and all(j in named for j in costly)):
        return
    names = [columns[j].feature.name for j in reversed(costly)]
    remedies = [f"Pass {_drop_flag(names)}."]
    if not any(_is_mostly_empty(columns[j]) for j in costly):
        remedies.append("To keep the rows with gaps instead, leave out --skip-missing.")
    if is_enough:
        remedies.append("To fit just those rows, name the --features.")
    raise Fault(
        f"{data}: with the gaps in column {quoted_list(names)}, only {n_complete:,} of the "
        f"{n_rows:,} rows that have a target are complete. {' '.join(remedies)}",
        {"--drop": names},
    )


def require_most_values(
    data: object, columns: Mapping[int, Column], named: Collection[int]
) -> None:
    """Refuse a column that is mostly gaps, as one of stray remarks is."""
    names = [c.feature.name for j, c in columns.items() if _is_mostly_empty(c) and j not in named]
    if names:
        raise Fault(
            f"{data}: column {quoted_list(names)} is empty in most rows. Pass "
            f"{_drop_flag(names)}, or to use it all the same, name it among the --features.",
            {"--drop": names},
        )


def dropping_advice(columns: Collection[Column]) -> str:
    """A sentence on the column that costs the most rows, if that is many."""
    column = max(columns, key=lambda column: column.gaps.sum())
    n_gaps, name = column.gaps.sum(), column.feature.name
    if n_gaps <= _NOTABLE_GAPS * len(column.gaps):
        return ""
    return (
        f"Column {quoted(name)} is empty in {n_gaps:,} of the {len(column.gaps):,} rows that have "
        f"a target. To fit without it, pass {_drop_flag([name])}."
    )


def require_no_leak(
    data: object, features: Sequence[Feature], columns: Sequence[NDArray[Any]], y: Array
) -> None:
    """Refuse the target in other units, or the repeated measurements whose mean it is."""
    is_whole = ~np.any([gaps_in(column) for column in (*columns, y)], axis=0)
    columns, y = [column[is_whole] for column in columns], y[is_whole]
    if len(y) < _MIN_ROWS_FOR_LEAK or y.dtype == object or not np.ptp(y):
        return
    close = {
        feature.name: (column - column.mean()) / column.std()
        for feature, column in zip(features, columns, strict=True)
        if feature.levels is None
        and np.ptp(column) > 0
        and abs(np.corrcoef(column, y)[0, 1]) > 0.95
    }
    # If every feature is close to the target, no other feature loses its credit to them. And if
    # they are many for the rows, they would fit any target.
    if not 0 < len(close) < min(len(features), len(y) / 4):
        return
    design, target = np.column_stack(list(close.values())), (y - y.mean()) / y.std()
    weights = np.linalg.lstsq(design, target, rcond=None)[0]
    # This allows for rounding to three or four digits, and for hardly any real noise.
    is_copy = np.abs(target - design @ weights).mean() < 1e-3
    if names := [name for name, w in zip(close, weights, strict=True) if is_copy and abs(w) > 0.01]:
        raise Fault(
            f"{data}: the target is computed from column {quoted_list(names)}, or the other way "
            f"round, so no other feature would get any credit. Pass {_drop_flag(names)}, or if "
            "that is what you want to explain, name the --features.",
            {"--drop": names},
        )


def distinct_rows(features: list[NDArray[Any]], targets: list[Array], numbers: Indices) -> Indices:
    """The rows that are no copies, which a GP would take for proof that there is no noise."""
    if any(len(np.unique(y)) == len(y) for y in targets):
        return np.arange(len(numbers))
    X, is_kept = np.column_stack([group_equal_rows([x]) for x in features]), np.zeros(len(numbers))
    for y in targets:
        if len(rows := np.flatnonzero(~np.isnan(y))):
            is_kept[rows[without_copies(X[rows].astype(float), y[rows])]] = 1
    kept = np.flatnonzero(is_kept)
    if copies := np.delete(numbers, kept).tolist():
        found = f"{len(copies):,} row(s) are exact copies of others, and count only once"
        say(f"note: {found}: {listed(copies)}")
    return kept


def _is_mostly_empty(column: Column) -> bool:
    return bool(column.gaps.sum() > len(column.gaps) / 2)


def _drop_flag(names: Sequence[str]) -> str:
    return f"--drop {' '.join(map(quoted, names))}"


def _features_advice(columns: Collection[int]) -> str:
    first, last = min(columns) + 1, max(columns) + 1
    return f"name all the features, as in --features {first}{f'-{last}' if last > first else ''}"
