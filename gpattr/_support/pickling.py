"""Objects whose pickles are for one version of gpattr."""

import copy
from typing import Any

from gpattr._support.version import VERSION


class ForOneVersion:
    """Refuses to be unpickled by another version of gpattr.

    A subclass may leave things out of its pickle, so copies do not go through `__getstate__`.
    """

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_version": VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("_version", None) != VERSION:
            raise ValueError(
                f"This {type(self).__name__} was pickled by another version of gpattr than "
                f"{VERSION}, and only models open in every version. Make it again from its model."
            )
        vars(self).update(state)

    def __copy__(self) -> Any:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        other = memo[id(self)] = object.__new__(type(self))
        vars(other).update(copy.deepcopy(vars(self), memo))
        return other
