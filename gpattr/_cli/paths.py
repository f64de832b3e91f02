"""Checks of a command's files, made before any work."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpattr._cli.files.folders import parquet_parts
from gpattr._support.atomic import replacing


class _CancelWrite(Exception):
    """Ends a trial write, so that its temporary file is removed and replaces nothing."""


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is an input by any name, or another output, or cannot be written."""
    targets = [path for path in outputs if path is not None]
    require_not_inputs(targets, inputs)
    for position, target in enumerate(targets):
        if _identity(target) in map(_identity, targets[:position]):
            raise ValueError(f"Two outputs are both {target}. Give each its own name.")
        with suppress(_CancelWrite), replacing(target):
            raise _CancelWrite


def require_distinct(inputs: Iterable[Path]) -> None:
    """Refuse rows that would be read twice, under two names or through their folder."""
    seen: dict[tuple[int, int] | Path, Path] = {}
    for source in inputs:
        own = {_identity(part): part for part in parquet_parts(source)}
        if twice := [key for key in own if key in seen]:
            raise ValueError(
                f"{seen[twice[0]]} and {own[twice[0]]} are the same file, whose rows would count "
                "twice. Name it once."
            )
        seen |= own


def require_not_inputs(targets: list[Path], inputs: Iterable[Path | None]) -> None:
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
