"""The names of a model's outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from gpattr._posterior import Posterior


def with_output_names(posterior: Posterior, given: Any) -> Posterior:
    if given is None:
        return posterior
    several = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(map(str, given if several else [given]))
    count = len(posterior.outputs)
    if len(names) != count or len(set(names)) != count:
        raise ValueError(
            f"output_names must give the model's {count} output(s) a different name each; "
            f"got {list(names)}."
        )
    return replace(posterior, output_names=names)


def target_names(y: Any, features: list[str]) -> tuple[str, ...] | None:
    """The name of a Series, or those of a table's columns, as a posterior's `output_names`.

    A y that was computed from a feature inherits that feature's name, which would mislead.
    """
    columns = y.keys() if isinstance(y, Mapping) else [getattr(y, "name", None)]
    names = list(getattr(y, "column_names", getattr(y, "columns", columns)))
    are_names = all(isinstance(name, str) and name not in ("", *features) for name in names)
    return tuple(map(str, names)) if are_names else None
