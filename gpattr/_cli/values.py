"""Parsers of single command-line values. A value that they refuse gives exit code 2."""

import codecs
import math
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import TypeVar

_Number = TypeVar("_Number", int, float)

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "wide-space": "  "}


def _number(
    kind: Callable[[str], _Number], accepts: Callable[[_Number], bool], what: str
) -> Callable[[str], _Number]:
    def parse(text: str) -> _Number:
        try:
            if accepts(value := kind(text)):
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"must be {what}; got {text!r}")

    return parse


count = _number(int, lambda n: n >= 1, "a whole number of at least 1")
whole = _number(int, lambda n: n >= 0, "a whole number of at least 0")
positive = _number(float, lambda x: 0 < x < math.inf, "a positive number")
fraction = _number(float, lambda x: 0 < x < 1, "a number between 0 and 1")
share = _number(float, lambda x: 0 <= x < 1, "a number from 0 to below 1")


def bound(text: str) -> float | None:
    accepted = _number(float, lambda x: not math.isnan(x), "a number, or none for an open end")
    return None if text.lower() == "none" else accepted(text)


def separator(text: str) -> str:
    if text not in _SEPARATORS and (len(text) != 1 or text in '"\r\n'):
        raise ArgumentTypeError(f"must be one character, tab, space or wide-space; got {text!r}")
    return _SEPARATORS.get(text, text)


def encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise ArgumentTypeError(f"{text!r} is not an encoding, such as cp1252") from None
    return codecs.lookup(text).name


def line(text: str) -> tuple[str, int]:
    table, _, number = text.rpartition(":")
    return table, count(number)


def group(text: str) -> tuple[str, str]:
    name, _, columns = text.partition("=")
    if not name.strip() or not columns:
        raise ArgumentTypeError(f"must be NAME=COLUMN,COLUMN,...; got {text!r}")
    return name.strip(), columns
