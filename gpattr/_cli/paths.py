"""Checks of a command's files, made before any work."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpattr._cli.files.folders import parquet_parts
from gpattr._support.atomic import replacing


class _Rehearsed(Exception):
    """Abandons a write that has shown that it can start."""


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is an input by any name, or another output, or cannot be written."""
    targets = [path for path in outputs if path is not None]
    require_apart(targets, inputs)
    for position, target in enumerate(targets):
        if _identity(target) in map(_identity, targets[:position]):
            raise ValueError(f"Two outputs are both {target}. Give each its own name.")
        with suppress(_Rehearsed), replacing(target):
            raise _Rehearsed


def require_distinct(inputs: Iterable[Path]) -> None:
    """Refuse rows that would be read twice, under two names or through their folder."""
    seen: dict[tuple[int, int], Path] = {}
    for source in inputs:
        own = {(s.st_dev, s.st_ino): part for part in parquet_parts(source) for s in [part.stat()]}
        if twice := [key for key in own if key in seen]:
            raise ValueError(
                f"{seen[twice[0]]} and {own[twice[0]]} are the same file, whose rows would count "
                "twice. Name it once."
            )
        seen |= own


def require_apart(targets: list[Path], inputs: Iterable[Path | None]) -> None:
    for source in filter(None, inputs):
        own = set(map(_identity, {source, *parquet_parts(source)}))
        for target in targets:
            is_inside = source.is_dir() and _real(source) in _real(target).parents
            if is_inside or _identity(target) in own:
                raise ValueError(
                    f"The output {target} is {'inside' if is_inside else 'the same file as'} the "
                    f"input {source}, and an output never overwrites an input. Choose another."
                )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _identity(path: Path) -> tuple[int, int] | Path:
    """The same for every name of one file, whether or not it exists yet."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else _real(path)
