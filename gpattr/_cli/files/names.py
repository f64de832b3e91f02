"""Finding columns by the names that people type."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def loose(name: str) -> str:
    """`name` without regard to letter case, spacing, underscores, quotes or a leading #."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]+", " ", folded).strip().removeprefix("#").strip(' "') or folded


def find(name: str, names: Sequence[str], owner: object) -> int | None:
    """The position of `name`: of an exact match if there is one, else of a loose match."""
    matches = [i for i, other in enumerate(names) if other == name] or [
        i for i, other in enumerate(names) if loose(other) == loose(name)
    ]
    if len(matches) > 1:
        raise ValueError(
            f"{owner} has more than one column named {name!r} (columns "
            f"{', '.join(str(i + 1) for i in matches)}). Rename them, in the file or with --names."
        )
    return matches[0] if matches else None


def select(typed: Iterable[str], names: Sequence[str], owner: object, flag: str) -> list[int]:
    """The positions that a flag's values mean: names, numbers from 1, or lists such as a,b,4-9."""
    positions: list[int] = []
    for value in typed:
        position = find(value, names, owner)
        numbers = re.fullmatch(r"\s*([0-9]+)(?:-([0-9]+))?\s*", value)
        first, last = (int(numbers[1]), int(numbers[2] or numbers[1])) if numbers else (0, 0)
        if position is not None:
            positions.append(position)
        elif 1 <= first <= last <= len(names):
            positions += range(first - 1, last)
        elif "," in value:
            positions += select(filter(None, value.split(",")), names, owner, flag)
        else:
            raise ValueError(
                f"{flag}: {owner} has no column {value!r}. Its columns are {listed(names)}. "
                f"Give one of these, or its number from 1 to {len(names)}."
            )
    return list(dict.fromkeys(positions))


def listed(values: Sequence[object], limit: int = 12) -> str:
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(quoted, values[:limit])) + more


def quoted(value: object) -> str:
    """`value` for a message: escaped, and cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
