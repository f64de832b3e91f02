"""Adjust what mkdocstrings reads from the source, where it would mislead a reader."""

import re
from typing import Any

import griffe

_PARAMETERS = re.compile(r"^Parameters\n-+\n.*?(?=^\w[\w ]*\n-+$|\Z)", re.MULTILINE | re.DOTALL)
#: Several names on one line, perhaps with a type, and the indented description under them.
_SHARED_ENTRY = re.compile(r"^(\w+(?:, \w+)+)((?: : .*)?(?:\n    .*)*)$", re.MULTILINE)


def _one_entry_each(entry: re.Match[str]) -> str:
    return "\n".join(name + entry[2] for name in entry[1].split(", "))


class SeparateParameters(griffe.Extension):
    """Split an entry such as ``output, level, ax``, or all would show the first default."""

    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        if obj.docstring:
            obj.docstring.value = _PARAMETERS.sub(
                lambda section: _SHARED_ENTRY.sub(_one_entry_each, section[0]), obj.docstring.value
            )


class HideResultConstructors(griffe.Extension):
    """Only gpattr makes results, so the arguments of their constructors are private."""

    def on_class(self, *, cls: griffe.Class, **kwargs: Any) -> None:
        is_result = cls.path.startswith(("gpattr._results.", "gpattr.dask."))
        if is_result or cls.name == "FittedModel":
            cls.members.pop("__init__", None)
