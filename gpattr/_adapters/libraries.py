"""Recognising another library's classes and releases, without importing it."""

import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any


def class_name(part: Any) -> str:
    """The exact type, as "library.Class". A subclass may compute something else entirely."""
    return class_names(part)[0]


def class_names(part: Any) -> list[str]:
    """The type and its bases, each as "library.Class"."""
    return [f"{cls.__module__.partition('.')[0]}.{cls.__name__}" for cls in type(part).__mro__]


def without_libraries(names: Iterable[str]) -> str:
    """Class names as a list for a message."""
    return ", ".join(name.partition(".")[2] for name in names)


def is_before(library: ModuleType, *release: int) -> bool:
    return tuple(map(int, re.findall(r"\d+", library.__version__))) < release
