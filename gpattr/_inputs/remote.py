"""An array in memory that the host cannot read, such as a GPU's."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gpattr._support.memory import blocks, require_memory


class RemoteMatrix(ABC):
    """Enough of an array for a `Table` or for `out`. Indexing copies those values to the host."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self.ndim, self.size = len(shape), math.prod(shape)

    @abstractmethod
    def __getitem__(self, index: Any) -> np.ndarray: ...

    @abstractmethod
    def __setitem__(self, index: Any, values: Any) -> None: ...

    @abstractmethod
    def overlaps(self, other: Any) -> bool:
        """Whether it shares memory with another of its own kind."""

    @abstractmethod
    def reshape(self, *shape: int) -> "RemoteMatrix": ...

    @abstractmethod
    def copy(self) -> "RemoteMatrix": ...

    @abstractmethod
    def digest(self, rows: slice, reach: np.ndarray | None) -> np.ndarray | None:
        """A few bytes that change with these rows' values.

        It is None if one is not finite, or is beyond its column's `reach` (2, D).
        """

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        require_memory(self.size, "A copy on the host", "Select some rows first.")
        whole = np.empty(self.shape, dtype or self.dtype)
        for rows in blocks(len(self), self.size // max(1, len(self))):
            whole[rows] = self[rows]
        return whole

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)
