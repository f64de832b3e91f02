"""Users' names and values as labels: wrapped, literal, and in a font that has their letters."""

import textwrap
from functools import cache
from typing import Any

from gpattr._results.text import display_width, printable, shorten

#: Characters in a line of a label, and in a whole name.
_LINE, _NAME = 36, 90


def label(name: Any, suffix: str = "", *, line: int = _LINE) -> str:
    text = shorten(printable(name), _NAME) + suffix
    # textwrap counts characters, and a Chinese one is two wide.
    return textwrap.fill(text, line * len(text) // max(display_width(text), 1) or line)


def literal(*texts: str) -> dict[str, Any]:
    """Text properties under which `texts` are drawn as written, with no maths or TeX."""
    from matplotlib import rcParams

    families = list(rcParams["font.family"])
    letters = sorted({letter for text in texts for letter in text if not letter.isascii()})
    for family in filter(None, map(_family_with, letters)):
        if family not in families:
            families.append(family)
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _family_with(letter: str) -> str | None:
    """An installed font that has `letter`. matplotlib tries only the fonts that it is given."""
    from matplotlib import font_manager

    fonts = sorted(
        font_manager.fontManager.ttflist,
        key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, font.name),
    )
    for font in fonts:
        # The Last Resort font has a placeholder for every letter.
        is_plain = font.style == "normal" and not font.name.startswith("Last Resort")
        if is_plain and font_manager.get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return None
