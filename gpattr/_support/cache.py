"""Keeping what was derived from an immutable object, for as long as that object lives."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_Value = TypeVar("_Value")


class Cache:
    """Values that are freed with their owner, which they must therefore not refer to.

    A pickled or copied cache is empty.
    """

    def __init__(self) -> None:
        self._values: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()

    def get(self, owner: object, key: Hashable, make: Callable[[], _Value]) -> _Value:
        """The owner's value for this key, from `make()` the first time."""
        try:
            return self._values[owner][key]
        except KeyError:
            pass
        # Threads that start together would otherwise each make a copy of a large matrix.
        with self._lock:
            values = self._values.setdefault(owner, {})
            if key not in values:
                values[key] = make()
            return values[key]
