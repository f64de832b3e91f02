"""Results as short tables, for a terminal and for a notebook."""

from __future__ import annotations

import html
import math
import numbers
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._inputs.baselines import OwnBaselines
from gpattr._inputs.cells import is_missing
from gpattr._support.types import Array, Indices

if TYPE_CHECKING:
    from gpattr._results.pointwise import Attributions

#: The most rows, features and outputs that a printed result shows.
_ROWS, _FEATURES, _OUTPUTS = 3, 12, 2
#: Controls, formats (such as a right-to-left override), surrogates and line breaks.
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")
#: Persian and Indic spelling need these two format characters.
_JOINERS = "\u200c\u200d"


def as_text(result: Attributions) -> str:
    return "\n\n".join(
        f"{printable(title)}\n{text_table(header, rows)}" for title, header, rows in _tables(result)
    )


def as_html(result: Attributions) -> str:
    return "".join(html_table(header, rows, title) for title, header, rows in _tables(result))


def _tables(result: Attributions) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """A title, a header and rows for each output shown. Only the first rows are read."""
    title = f"Attributions of {count(len(result), 'row')}"
    if len(result) > _ROWS:
        title += f" (first {_ROWS} shown)"
    title += f" to {count(result.mean.shape[1], 'feature')}, in units of {result.units}"
    title += ": means only" if result.uncertainty == "none" else ": mean ± std"
    baseline = result._source.baseline
    if baseline.n_legs > 1:
        title += f", against {baseline.n_legs:,} background rows"
    elif isinstance(baseline, OwnBaselines):
        title += ", against a baseline for each row"
    n_outputs = result.mean.shape[2] if result.mean.ndim == 3 else 1
    for output in range(min(n_outputs, _OUTPUTS)):
        which = f" (output {output} of {n_outputs})" if n_outputs > 1 else ""
        yield title + which, *_table(result[:_ROWS].output(output))


def _table(head: Attributions) -> tuple[list[str], list[list[str]]]:
    """Features run down the table, since there may be many, with long names."""
    top, rest = split_largest(np.abs(head.mean).sum(axis=0), _FEATURES)
    top, names = np.sort(top), head.feature_names
    std = None if head.uncertainty == "none" else head.std
    number = number_format(head.mean if std is None else np.maximum(np.abs(head.mean), std))
    inputs = _input_columns(head)

    rows = []
    for i in top:
        cells = [number(mean) for mean in head.mean[:, i]]
        if std is not None:
            cells = [f"{cell} ± {number(s)}" for cell, s in zip(cells, std[:, i], strict=True)]
        rows.append([names[i], *(column[i] for column in inputs.values()), *cells])
    totals = {f"{len(rest)} other features": head.mean[:, rest].sum(axis=1)} if len(rest) else {}
    totals |= {"base value": head.base_value, "prediction": head.prediction}
    rows += [[name, *[""] * len(inputs), *map(number, values)] for name, values in totals.items()]
    points = range(len(head)) if head.index is None else head.index
    return ["feature", *inputs, *(f"row {point}" for point in points)], rows


def _input_columns(head: Attributions) -> dict[str, list[str]]:
    """The baseline if it is one row, and the point if it is the only one."""
    columns, baseline = {}, head.baseline
    if baseline.size == len(head.input_names):
        columns["baseline"] = baseline.ravel()
    if len(head) == 1:
        columns["value"] = head.data[0]
    groups = head._source.grouping.members
    return {
        name: [value_text(cells[group[0]]) if len(group) == 1 else "" for group in groups]
        for name, cells in columns.items()
    }


def split_largest(sizes: Array, lines: int) -> tuple[Indices, Indices]:
    """Positions by falling size: those with a line of their own, and those that share the last."""
    order = np.argsort(-sizes, kind="stable")
    kept = len(order) if len(order) <= lines else lines - 1
    return order[:kept], order[kept:]


def number_format(values: Array, digits: int = 4) -> Callable[[float], str]:
    """A format with one count of decimals, which gives the largest of `values` `digits` digits."""
    largest = float(np.abs(values).max(initial=0)) or 1.0
    if not 1e-3 <= largest < 1e7:
        return lambda value: f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(largest)))
    return lambda value: f"{round(value, decimals) + 0.0:.{decimals}f}"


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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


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


def text_table(header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> str:
    """Align the first column left and the others right. Cells may hold any text."""
    lines = [[shorten(printable(cell), 40) for cell in line] for line in (header, *rows)]
    widths = [max(map(display_width, column)) for column in zip(*lines, strict=True)]

    def join(line: list[str]) -> str:
        gaps = [" " * (w - display_width(cell)) for w, cell in zip(widths, line, strict=True)]
        others = [gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True)]
        return "  ".join([line[0] + gaps[0], *others]).rstrip()

    return "\n".join(map(join, lines))


def html_table(header: Sequence[Any], rows: Sequence[Sequence[Any]], caption: str = "") -> str:
    """The table of `text_table` in HTML. Cells and the caption may hold any text."""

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
        + f"<tbody>{''.join(join(row, 'td') for row in rows)}</tbody></table>"
    )
