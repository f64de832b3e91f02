"""The arrays that a batch is written into: new ones, or the caller's."""

import itertools
import math
import mmap
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpattr._backends import Backend
from gpattr._backends.cuda.device import is_on_a_gpu
from gpattr._inputs.remote import RemoteMatrix
from gpattr._inputs.table import Table
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Uncertainty


def result_arrays(
    out: Any,
    backend: Backend,
    shape: tuple[int, ...],
    uncertainty: Uncertainty,
    inputs: list[Table],
    with_prediction: bool,
) -> dict[str, Array]:
    """Arrays by name for a mean of `shape`: (P, G) or (P, G, outputs).

    `inputs` are X and, if each point has its own, the baselines. Only then do base values differ.
    """
    P, G, *outputs = shape
    shapes = {"mean": shape}
    if uncertainty != "none":
        shapes[uncertainty] = shape if uncertainty == "variance" else (P, G, G, *outputs)
    given = {name: backend.adopt(array, "out") for name, array in _by_name(out, shapes).items()}
    if with_prediction:
        shapes["prediction"] = (P, *outputs)
    if len(inputs) > 1 or (with_prediction and "base_value" in given):
        shapes["base_value"] = (P, *outputs)
    if uncertainty == "covariance" and "variance" in given:
        shapes["variance"] = shape
    if given:
        _check_all(given, shapes, inputs)
    needed = {name: shape for name, shape in shapes.items() if name not in given}
    require_memory(
        sum(map(math.prod, needed.values())),
        f"The result for {P:,} points",
        "Explain fewer points at a time, or pass memory maps as out=.",
    )
    return given | {name: np.empty(shape) for name, shape in needed.items()}


def _by_name(out: Any, shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    if out is None or isinstance(out, Mapping):
        return dict(out or {})
    arrays = list(out) if isinstance(out, (tuple, list)) else [out]
    names = list(shapes)
    if "covariance" in shapes and len(arrays) == 3:
        names.insert(1, "variance")
    if len(arrays) > len(names):
        raise ValueError(f"out has {len(arrays)} arrays, but this explainer computes only {names}.")
    return {name: array for name, array in zip(names, arrays, strict=False) if array is not None}


def _check_all(
    given: dict[str, Any], shapes: dict[str, tuple[int, ...]], inputs: list[Table]
) -> None:
    for name, array in given.items():
        _check(name, array, shapes)
    for (name, array), (other_name, other) in itertools.combinations(given.items(), 2):
        if _overlap(array, other):
            raise ValueError(f"out's {name} and {other_name} overlap. Give separate arrays.")
    for table in inputs:
        for held in table.arrays() if table.remote is None else [table.remote]:
            for name, array in given.items():
                if _overlap(held, array):
                    raise ValueError(
                        f"out's {name} overlaps {table.name}, which it would overwrite."
                    )


def _check(name: str, array: Any, shapes: dict[str, tuple[int, ...]]) -> None:
    if name not in shapes:
        raise ValueError(f"out has {name!r}, but this explainer computes only {list(shapes)}.")
    if is_on_a_gpu(array):
        raise ValueError('out is on a GPU. Make the explainer with device="cuda".')
    if not isinstance(array, (np.ndarray, RemoteMatrix)) or array.dtype != np.float64:
        found = getattr(array, "dtype", type(array).__name__)
        raise ValueError(f"out's {name} must be a float64 array or memory map; got {found}.")
    if array.shape != shapes[name]:
        raise ValueError(f"out's {name} must have shape {shapes[name]}; got {array.shape}.")
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        raise ValueError(f"out's {name} is read-only. Open it for writing.")


def _overlap(first: Any, second: Any) -> bool:
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
        return type(first) is type(second) and first.overlaps(second)
    if np.shares_memory(first, second):
        return True
    # One file that was opened twice has two addresses.
    a, b = _memory_map_of(first), _memory_map_of(second)
    if a is None or b is None or a is b or a.filename != b.filename:
        return False
    (a_start, a_stop), (b_start, b_stop) = _bytes_in_file(first, a), _bytes_in_file(second, b)
    return max(a_start, b_start) < min(a_stop, b_stop)


def _memory_map_of(array: Any) -> np.memmap | None:
    while isinstance(array.base, np.ndarray):
        array = array.base
    is_mapped = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    return array if is_mapped and array.filename and array.size else None


def _bytes_in_file(array: np.ndarray, whole: np.memmap) -> tuple[int, int]:
    first = whole.offset + array.ctypes.data - whole.ctypes.data
    extent = (np.array(array.shape) - 1) * array.strides
    return first + extent[extent < 0].sum(), first + extent[extent > 0].sum() + array.itemsize
