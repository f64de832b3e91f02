"""How people write numbers and missing values. The patterns suit both Python and Arrow."""

import re
from collections import Counter
from collections.abc import Iterable

from gpattr._cli.files.table import NumberStyle

#: What a spreadsheet shows for a formula that fails, in lower case.
ERRORS: tuple[str, ...] = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
ERRORS += ("#spill!", "#calc!", "#error!")
#: What stands for a missing value in any column.
GAPS = ("", "?", "na", "n/a", "nan", "null", "<na>", "\\n", *ERRORS)
#: The same in a column of numbers. Among words, "none" and "-" may well be categories.
NUMBER_GAPS = (*GAPS, "none", "-", "--", ".", "–", "—", "-nan")

#: What stands between thousands in any style: spaces of three widths, and the Swiss apostrophe.
SPACERS = "[ \u00a0\u202f'’]"


def number_pattern(style: NumberStyle) -> str:
    point = re.escape(style.decimal)
    between = f"(?:{SPACERS}|{thousands_mark(style)})" if style.grouped else SPACERS
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+)"
    digits = f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"^[-+−]?(?:{digits}|(?i:inf|infinity))$"


def thousands_mark(style: NumberStyle) -> str:
    """The pattern of the mark that is not the decimal one."""
    return "," if style.decimal == "." else r"\."


#: A number whose decimal mark is a point, and one whose decimal mark is a comma.
WITH_POINT = re.compile(number_pattern(NumberStyle(".", grouped=True)))
WITH_COMMA = re.compile(number_pattern(NumberStyle(",", grouped=True)))


def decimal_marks(cell: str) -> str:
    """The decimal marks under which `cell` is a number: ".", ",", both or neither."""
    return ("." if WITH_POINT.match(cell) else "") + ("," if WITH_COMMA.match(cell) else "")


def spells_number(cell: str) -> bool:
    return bool(WITH_POINT.match(cell) or WITH_COMMA.match(cell))


def is_word(cell: str) -> bool:
    return cell.lower() not in NUMBER_GAPS and not spells_number(cell)


def detect_style(cells: Iterable[str]) -> NumberStyle | None:
    """The style of those cells that can be read in only one way; None if there are none."""
    votes: Counter[str] = Counter()
    grouped = set()
    for cell in cells:
        mark = decimal_marks(cell)
        if len(mark) == 1:
            votes[mark] += 1
            if (mark == "." and "," in cell) or (mark == "," and "." in cell):
                grouped.add(mark)
    if not votes:
        return None
    mark = max(".,", key=votes.__getitem__)
    return NumberStyle(mark, mark in grouped)
