"""A row of units or types under the header."""

import re
from collections.abc import Sequence

from gpattr._cli.files.numbers import is_word

_TYPE = re.compile(
    r"\W*((meta)?data|type|u?int(eger)?\d*|float\d*|double|dbl|num(eric|ber)?|real|str(ing)?|chr"
    r"|text|object|categor(y|ical)|factor|fct|continuous|discrete|nominal|ordinal|bool(ean)?"
    r"|date(time)?|input|output|response)\W*",
    re.IGNORECASE,
)
#: Even one such cell shows units, where most columns have none.
_UNIT = re.compile(
    r"[\[(].+[\])]|.*[°%µμ²³].*|\w+/\w\S*|[mkM]?(g|m|L|mol|Pa|bar|V|W|J|Hz|M|s)|K|h|min|ppm|rpm|psi"
)
#: A digit starts a value, but for those of units such as 1/s.
_VALUE = re.compile(r"(?!\W*1/[^\W\d])\W*\d")


def is_second_header(cells: list[str], numeric: list[int], missing: Sequence[str]) -> bool:
    """Whether it has units or types over the columns of numbers, and nothing like a value."""
    marks = {mark.lower() for mark in missing}
    if any(_VALUE.match(cell) or cell.lower() in marks for cell in cells if cell):
        return False
    words = [cells[j] for j in numeric if j < len(cells) and is_word(cells[j])]
    are_known = all(_UNIT.fullmatch(word) or _TYPE.fullmatch(word) for word in words)
    return len(words) > (0 if are_known else max(1, len(numeric) / 2))


def units_in(cells: list[str], numeric: list[int]) -> dict[int, str]:
    """By position, without brackets. A row of types has none."""
    words = {j: cells[j] for j in numeric if j < len(cells) and is_word(cells[j])}
    if sum(bool(_TYPE.fullmatch(word)) for word in words.values()) > len(words) / 2:
        return {}
    units = {j: re.sub(r"^[\[(](.*)[\])]$", r"\1", word) for j, word in words.items()}
    return {j: unit for j, unit in units.items() if is_word(unit)}
