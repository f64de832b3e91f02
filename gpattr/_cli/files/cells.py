"""Turning one column of cells into numbers or labels."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpattr._cli.files.names import quoted
from gpattr._cli.files.numbers import (
    NUMBER_GAPS,
    SPACERS,
    decimal_marks,
    number_pattern,
    thousands_mark,
)
from gpattr._cli.files.table import NumberStyle
from gpattr._support.types import Array, Indices

_BOOLEANS = ("false", "true")


def holds_text(dtype: pa.DataType) -> bool:
    if pa.types.is_dictionary(dtype):
        return holds_text(dtype.value_type)
    return dtype in (pa.string(), pa.large_string(), pa.string_view(), pa.binary())


def holds_numbers(dtype: pa.DataType) -> bool:
    if pa.types.is_dictionary(dtype):
        return holds_numbers(dtype.value_type)
    kinds = ("floating", "integer", "boolean", "decimal", "null")
    return any(getattr(pa.types, f"is_{kind}")(dtype) for kind in kinds)


def _decoded(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def to_numbers(
    cells: pa.Array, style: NumberStyle, missing: Sequence[str]
) -> tuple[Array, Indices]:
    """The values, with NaN for missing and unreadable cells, and the unreadable cells' rows."""
    cells, unreadable = _decoded(cells), np.empty(0, np.intp)
    if holds_numbers(cells.type):
        values = _floats(cells)
    elif holds_text(cells.type):
        values, unreadable = _parse(cells.cast(pa.string()), style, missing)
    else:
        return np.full(len(cells), np.nan), np.arange(len(cells))
    if missing:
        marks = _missing_numbers(missing, style, cells.type)
        values = np.where(np.isin(values, marks), np.nan, values)
    return values, unreadable


def _missing_numbers(missing: Sequence[str], style: NumberStyle, dtype: pa.DataType) -> Array:
    """The numbers among the user's marks, and what they become in single precision."""
    marks, _ = _parse(pa.array(missing), style, ())
    # A whole number is not rounded unless the column is float32, or 16777217 would match 16777216.
    is_whole = (marks == np.round(marks)) & (np.abs(marks) < 2**63)
    single = pa.array(marks if dtype == pa.float32() else marks[~is_whole]).cast(pa.float32())
    # A file may hold a float32 itself, or the shortest text that stands for it.
    rounded = np.r_[_floats(single), _floats(single.cast(pa.string()))]
    return np.r_[marks, rounded[np.isfinite(rounded)]]


def _floats(cells: pa.Array) -> Array:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _parse(text: pa.Array, style: NumberStyle, missing: Sequence[str]) -> tuple[Array, Indices]:
    if style.decimal == ".":
        with suppress(pa.ArrowInvalid):  # A clean column needs nothing else.
            return _floats(text), np.empty(0, np.intp)
    text = pc.utf8_trim_whitespace(text.fill_null(""))
    lower = pc.utf8_lower(text)
    is_gap = pc.is_in(lower, pa.array([*NUMBER_GAPS, *(mark.lower() for mark in missing)]))
    booleans = pc.index_in(lower, pa.array(_BOOLEANS))
    if pc.all(pc.or_(is_gap, booleans.is_valid())).as_py():
        return _floats(booleans), np.empty(0, np.intp)
    spells_number = pc.match_substring_regex(text, number_pattern(style))
    plain = pc.if_else(spells_number, text, None)
    plain = pc.replace_substring_regex(plain, f"{SPACERS}|{thousands_mark(style)}", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
    is_read = pc.or_(spells_number, is_gap).to_numpy(zero_copy_only=False)
    return _floats(plain), np.flatnonzero(~is_read)


def why_not_a_number(cell: Any) -> str:
    """The end of a sentence that starts with where `cell` is."""
    marks = decimal_marks(cell.strip()) if isinstance(cell, str) else ""
    if len(marks) == 2:
        return (
            f"has {quoted(cell)}, whose mark could be a decimal one or stand between thousands. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    if marks:
        return (
            f"has {quoted(cell)}, whose decimal or thousands mark differs from that of the file's "
            f"other numbers. Fix the value, or pass --decimal {marks}"
        )
    return (
        f"has {quoted(cell)}, which is not a number. Write it as a plain number, or remove the "
        f"row. If it stands for a missing value, pass --missing {quoted(cell)}."
    )


def to_distinct(cells: pa.Array) -> tuple[pa.Array, list[str], Indices]:
    """The distinct values, those as tidy text ("" for null), and each row's position in them."""
    encoded = pc.dictionary_encode(_decoded(cells), null_encoding="encode")
    texts = encoded.dictionary.cast(pa.string()).fill_null("").to_pylist()
    return encoded.dictionary, list(map(tidy, texts)), encoded.indices.to_numpy()


def tidy(label: str) -> str:
    """Labels that differ only in spacing, or in how an accent is stored, are one category."""
    return " ".join(unicodedata.normalize("NFC", label).split())
