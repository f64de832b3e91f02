"""Faults of a table that flags can get past, so that one run can go on to find the others."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

#: Each flag with its values.
Flags: TypeAlias = Mapping[str, Sequence[str]]


class Fault(ValueError):
    """`flags` get past it, as does typing the second of `correction` for the first."""

    def __init__(
        self, message: str, flags: Flags | None = None, correction: tuple[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.flags, self.correction = flags or {}, correction


class Faults(ValueError):
    """Several that one pass over the table has found."""

    def __init__(self, each: Sequence[ValueError]) -> None:
        super().__init__("\n".join(map(str, each)))
        self.each = each


def skipping(source: object, *lines: int) -> Flags:
    return {"--skip-lines": [f"{source}:{line}" for line in lines]}
