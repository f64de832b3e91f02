"""Which features are reported together."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._posterior import Encoding
from gpattr._support.types import Indices


@dataclass(frozen=True, eq=False)
class Grouping:
    """The reported columns: the named groups first, then each feature that is in none."""

    group_names: tuple[str, ...]
    members: tuple[tuple[int, ...], ...]

    @classmethod
    def read(cls, groups: Any, names: list[str]) -> "Grouping":
        owner: dict[int, str] = {}
        members = []
        groups = groups_as_lists(groups)
        for group, columns in groups.items():
            positions = tuple(position_of(c, names, f"groups[{group!r}]") for c in columns)
            if not positions:
                raise ValueError(f"groups[{group!r}] is empty. List at least one column.")
            for position in positions:
                if position in owner:
                    raise ValueError(
                        f"groups overlap: column {names[position]!r} is in {owner[position]!r} and "
                        f"again in {group!r}. List each column once."
                    )
                owner[position] = group
            members.append(positions)
        alone = [(position,) for position in range(len(names)) if position not in owner]
        grouping = cls(tuple(map(str, groups)), (*members, *alone))
        reported = grouping.names(names)
        for group in grouping.group_names:
            if reported.count(group) > 1:
                raise ValueError(f"groups[{group!r}] has the name of a column outside it.")
        return grouping

    @classmethod
    def by_table(cls, groups: Any, names: list[str] | None, encoding: Encoding) -> "Grouping":
        """As `read`, for a model without column names. `names` are the table's, if it has any."""
        try:
            return cls.read(groups, names or encoding.names)
        except ValueError as error:
            if names:
                raise
            remedy = "The model has no column names, so other names need a table that has them."
            raise ValueError(f"{error} {remedy}") from None

    def names(self, input_names: list[str]) -> list[str]:
        alone = self.members[len(self.group_names) :]
        return [*self.group_names, *(input_names[position] for (position,) in alone)]

    @property
    def column_of_feature(self) -> Indices:
        columns = np.empty(sum(map(len, self.members)), dtype=np.intp)
        for column, positions in enumerate(self.members):
            columns[list(positions)] = column
        return columns


def groups_as_lists(groups: Any) -> dict[Any, list[Any]]:
    """A copy in which each group is a list."""
    if not isinstance(groups, Mapping | None):
        raise ValueError('groups must map names to columns, such as {"place": ["lat", "lon"]}.')
    lists = {}
    for group, columns in (groups or {}).items():
        is_several = isinstance(columns, Iterable) and not isinstance(columns, str)
        lists[group] = list(columns) if is_several else [columns]
    return lists


def needs_names(groups: dict[Any, list[Any]], encoding: Encoding) -> bool:
    """Whether they use names that only a table can supply, because the model has none."""
    used = {c for columns in groups.values() for c in columns if isinstance(c, str)}
    return not (encoding.named or used <= set(encoding.names))


def position_of(column: Any, names: list[str], argument: str) -> int:
    """The position of a column given by name or by position."""
    if isinstance(column, str) and column in names:
        return names.index(column)
    is_position = isinstance(column, numbers.Integral) and not isinstance(column, bool)
    if is_position and -len(names) <= column < len(names):
        return int(column) % len(names)
    raise ValueError(
        f"{argument} has the unknown column {column!r}. Use a position below {len(names)} "
        f"or one of {names}."
    )


def read_pairs(pairs: Any, names: list[str], other_names: list[str] | None = None) -> Indices:
    """(pairs, 2) positions among `names`. None gives every pair once, and each with itself.

    `other_names` are used instead if they hold every name in `pairs`.
    """
    if pairs is None:
        return np.column_stack(np.triu_indices(len(names)))

    def is_list(item: Any) -> bool:
        return isinstance(item, Iterable) and not isinstance(item, (str, Mapping))

    chosen = [list(pair) if is_list(pair) else [] for pair in pairs] if is_list(pairs) else []
    if not chosen or any(len(pair) != 2 for pair in chosen):
        raise ValueError('pairs must list pairs of features or groups, such as [("age", "dose")].')
    if other_names and all(c in other_names for pair in chosen for c in pair if isinstance(c, str)):
        names = other_names
    return np.array([[position_of(c, names, "pairs") for c in pair] for pair in chosen], np.intp)
