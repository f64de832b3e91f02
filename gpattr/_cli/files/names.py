"""Finding columns by the names that people type, and quoting names in messages."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from gpattr._cli.files.faults import Fault


def normalise(name: str) -> str:
    """`name` without regard to letter case, spacing, underscores, quotes or a leading #."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_]+", " ", folded).strip().removeprefix("#").strip(' "') or folded


def spelling_of(label: str) -> str:
    """The same for levels that differ only in letter case or punctuation."""
    return normalise(label).rstrip(".")


def find_name(name: str, names: Sequence[str], source: object) -> int | None:
    """The position of `name`, matched exactly or else by `normalise`. `source` is for messages."""
    matches = [i for i, other in enumerate(names) if other == name] or [
        i for i, other in enumerate(names) if normalise(other) == normalise(name)
    ]
    if len(matches) > 1:
        counts = Counter(map(normalise, filter(None, names)))
        renamed = [n + f" {j}" * (counts[normalise(n)] > 1) for j, n in enumerate(names, 1)]
        raise Fault(
            f"{source} has more than one column named {name!r} (columns "
            f"{', '.join(str(i + 1) for i in matches)}). Rename them, in the file or with --names.",
            {"--names": renamed},
        )
    return matches[0] if matches else None


def select_columns(
    typed: Iterable[str], names: Sequence[str], source: object, flag: str
) -> list[int]:
    """The positions that a flag's values mean: names, numbers from 1, or lists such as a,b,4-9."""
    positions: list[int] = []
    for value in typed:
        position = find_name(value, names, source)
        numbers = re.fullmatch(r"\s*([0-9]+)(?:-([0-9]+))?\s*", value)
        first, last = (int(numbers[1]), int(numbers[2] or numbers[1])) if numbers else (0, 0)
        if position is not None:
            positions.append(position)
        elif 1 <= first <= last <= len(names):
            positions += range(first - 1, last)
        elif "," in value:
            positions += select_columns(filter(None, value.split(",")), names, source, flag)
        else:
            known = {normalise(name): name for name in names if name}
            close = difflib.get_close_matches(normalise(value), known, 1)
            close = close or [name for name in known if name.startswith(f"{normalise(value)} ")]
            raise Fault(
                f"{flag}: {source} has no column {value!r}. Its columns are {quoted_list(names)}. "
                f"Give one of these, or its number from 1 to {len(names)}.",
                correction=(value, known[close[0]]) if len(close) == 1 else None,
            )
    return list(dict.fromkeys(positions))


def select_column(typed: str, names: Sequence[str], source: object, flag: str) -> int:
    # An empty value would match a column without a name, such as an index.
    positions = select_columns([typed], names, source, flag) if typed.strip() else []
    if len(positions) != 1:
        raise ValueError(f"{flag} takes one column, not {len(positions)}.")
    return positions[0]


def quoted_list(values: Sequence[object], limit: int = 12) -> str:
    """Text such as: 'a', 'b' and 3 more."""
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(quoted, values[:limit])) + more


def quoted(value: object) -> str:
    """`value` for a message: escaped, and cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
