"""Numbers, names and tables as text, for a terminal and for a notebook."""

import html
import numbers
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpattr._support.checks import is_missing
from gpattr._support.types import Array, Indices

#: Controls, formats (such as a right-to-left override), surrogates and line breaks.
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
#: Persian and Indic spelling need these two format characters.
_JOINERS = "\u200c\u200d"


def split_largest(sizes: Array, lines: int) -> tuple[Indices, Indices]:
    """Positions by falling size: those with a line of their own, and those that share the last."""
    order = np.argsort(-sizes, kind="stable")
    kept = len(order) if len(order) <= lines else lines - 1
    return order[:kept], order[kept:]


def value_text(cell: Any, digits: int = 6) -> str:
    """A feature's value. A baseline's category may be a dict of its levels' shares."""
    if isinstance(cell, dict):
        return "mixed"
    if is_missing(cell):
        return "missing"
    if isinstance(cell, numbers.Real) and not isinstance(cell, bool):
        value = float(cell)
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
    return shorten(printable(cell), 20)


def distinct_texts(cells: Any, shortens: bool = True) -> list[str]:
    """`value_text` for each of a grid's values, with more digits or letters if two look alike."""
    n_different = len(set(map(repr, cells)))
    for digits in range(6, 18):
        texts = [
            value_text(cell, digits) if shortens or not isinstance(cell, str) else printable(cell)
            for cell in cells
        ]
        if len(set(texts)) == n_different:
            return texts
    # Long levels lose their middles, where they may differ. A table keeps 40 letters.
    for texts in list(map(printable, cells)), list(map(repr, cells)):
        if len({shorten(text, 40) for text in texts}) == n_different:
            return texts
    return [f"{k}: {value_text(cell)}" for k, cell in enumerate(cells, 1)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: Any) -> str:
    """`text` on one line, with the characters that would steer a terminal written as escapes."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _UNPRINTABLE and char not in _JOINERS
        else char
        for char in str(text)
    )


def display_width(text: str) -> int:
    """The terminal cells that `text` fills: two for a Chinese character, none for an accent."""
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
        if unicodedata.category(char) not in ("Mn", "Me", "Cf")
    )


def shorten(text: str, width: int) -> str:
    """Cut out the middle, since long names most often differ at their ends."""
    if display_width(text) <= width:
        return text
    head, tail = text[: width // 2], text[len(text) - (width - 1) // 2 :]
    while display_width(head + tail) >= width:
        head, tail = head[:-1], tail[1:]
    return f"{head}…{tail}"


def _padded(header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """The header and the rows, with empty cells at the end of any short row."""
    return [[*line, *[""] * (len(header) - len(line))] for line in (header, *rows)]


def text_table(header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> str:
    """Align the first column left and the others right. Cells may hold any text."""
    lines = [[shorten(printable(cell), 40) for cell in line] for line in _padded(header, rows)]
    widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]

    def join(line: list[str]) -> str:
        gaps = [" " * (w - display_width(cell)) for w, cell in zip(widths, line, strict=True)]
        others = [gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True)]
        return "  ".join([line[0] + gaps[0], *others]).rstrip()

    return "\n".join(map(join, lines))


def html_table(
    header: Sequence[Any], rows: Sequence[Sequence[Any]], caption: str = "", note: str = ""
) -> str:
    """The table of `text_table` in HTML. Cells, the caption and the note may hold any text."""

    def escape(text: Any) -> str:
        return html.escape(printable(text))

    def join(line: Sequence[Any], tag: str) -> str:
        others = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line[1:])
        return f'<tr><th style="text-align:left">{escape(line[0])}</th>{others}</tr>'

    # The classes stop a notebook from typesetting what lies between two dollar signs.
    return (
        '<table class="tex2jax_ignore mathjax_ignore" style="text-align:right">'
        + (f"<caption>{escape(caption)}</caption>" if caption else "")
        + f"<thead>{join(header, 'th')}</thead>"
        + f"<tbody>{''.join(join(row, 'td') for row in _padded(header, rows)[1:])}</tbody></table>"
        + (f'<p class="tex2jax_ignore mathjax_ignore">{escape(note)}</p>' if note else "")
    )
