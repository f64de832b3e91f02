"""Naming every problem of a table in one run, with a command that gets past them all.

A fault says which flags get past it. The table is read again with those, until nothing is left.
"""

import io
import shlex
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import TypeVar

from gpattr._cli.arguments import build_parser
from gpattr._cli.console import with_flags
from gpattr._cli.files.faults import Fault, Faults

_Table = TypeVar("_Table")
#: Each reading finds the faults of all columns, but only one line that is damaged.
_MOST_READINGS = 20


def naming_every_problem(read: Callable[[Namespace], _Table], args: Namespace) -> _Table:
    try:
        return read(args)
    except ValueError as error:
        first = found = error
    typed, works = list(args.argv), False
    added: dict[str, list[str]] = {}
    problems: list[str] = []
    for _ in range(_MOST_READINGS):
        each = found.each if isinstance(found, Faults) else [found]
        problems += map(with_flags, each)
        before = _command(typed, added)
        for fault in each:
            if isinstance(fault, Fault):
                _apply(fault, typed, added)
        if (command := _command(typed, added)) == before:
            break
        try:
            with redirect_stderr(io.StringIO()):  # Its notes would repeat the first reading's.
                read(build_parser().parse_args(command))
        except ValueError as error:
            found = error
        except SystemExit:  # The user has given that flag another value.
            break
        else:
            works = True
            break
    raise ValueError(_message(list(dict.fromkeys(problems)), command if works else [])) from first


def _apply(fault: Fault, typed: list[str], added: dict[str, list[str]]) -> None:
    for flag, values in fault.flags.items():
        if values or flag not in typed:
            known = added.setdefault(flag, [])
            known += [value for value in values if value not in known]
    if fault.correction:
        old, new = fault.correction
        for k, word in enumerate(typed[1:], 1):
            flag, is_joined, value = word.partition("=")
            if word == old or (flag.startswith("--") and is_joined and value == old):
                typed[k] = word.removesuffix(old) + new


def _command(typed: list[str], added: dict[str, list[str]]) -> list[str]:
    words = []
    for flag, values in added.items():
        # A value that starts with a dash would be taken for a flag.
        is_plain = not any(value.startswith("-") for value in values)
        words += [flag, *values] if is_plain else [f"{flag}={value}" for value in values]
    end = typed.index("--") if "--" in typed else len(typed)
    return [*typed[:end], *words, *typed[end:]]


def _message(problems: list[str], command: list[str]) -> str:
    lines = problems
    if len(problems) > 1:
        lines = [f"The table has {len(problems)} problems."]
        lines += [f"{k}. {problem}" for k, problem in enumerate(problems, 1)]
    if command:
        advice = "Correct the table, or run this command, if you agree with what it changes:"
        lines += [advice, shlex.join(["gpattr", *command])]
    return "\n".join(lines)
