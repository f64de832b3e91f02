"""The simple parts of a posterior as JSON records. One table drives both writing and reading."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpattr import _posterior as parts
from gpattr._posterior.diagnostics import Diagnostics
from gpattr._storage.container import Record, Writer, numbered, require, typed
from gpattr._storage.kernels import read_kernel, write_kernel
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: Each class's fields, whose names are their keys in the file: never change one. A type in a list
#: is a tuple of that type. Text is an array, with a letter for the length of each axis.
_FIELDS: dict[type, dict[str, Any]] = {
    parts.AffineMap: {"matrix": "KE", "origin": "E", "shift": "K"},
    parts.Background: {"rows": "ME", "weights": "M", "stands_for": str, "n_rows": int},
    parts.Factor: {"matrix": "RN", "signs": "R", "triangular": bool},
    parts.FourierBasis: {"origin": "K", "frequencies": "MK"},
    parts.KernelBasis: {"kernel": Kernel, "centres": "NK"},
    parts.LinearBasis: {"origin": "K"},
    parts.Logarithm: {"floor": float, "base": float, "predicts_mean": bool},
    parts.Member: {"n_components": int, "predicts_mean": bool},
    parts.Noise: {
        "variance": float,
        "is_average": bool,
        "predictions": [float],
        "factors": [float],
    },
    parts.Sigmoid: {"weights": [float], "rates": [float], "is_normalised": bool},
    parts.Transformed: {"kind": str, "centre": float},
    Diagnostics: {
        "idle": [int],
        "collinear": [int],
        "has_draws": bool,
        "is_large": bool,
        "found_nothing": bool,
        "flat_outputs": [int],
    },
}
#: A file from an earlier release lacks these, and they keep their defaults.
_ADDED_LATER = "predictions", "factors", "found_nothing", "flat_outputs", "n_rows"

#: What a part must satisfy, beyond the types and shapes of its fields.
_IS_VALID: dict[type, Callable[[Any], Any]] = {
    parts.Background: lambda b: b.weights.all() and are_shares(b.weights),
    parts.Factor: lambda f: (
        np.all(abs(f.signs) == 1) and (not f.triangular or len(f.matrix) == len(f.matrix.T))
    ),
    parts.Logarithm: lambda link: link.base > 1,
    parts.Member: lambda member: member.n_components > 0,
    parts.Noise: lambda noise: (
        noise.variance >= 0
        and len(noise.predictions) == len(noise.factors)
        and min([*noise.factors, *np.diff(noise.predictions)], default=1) > 0
    ),
    parts.Sigmoid: lambda link: (
        len(link.weights) == len(link.rates) and min(link.rates, default=0) > 0
    ),
    parts.Transformed: lambda link: link.kind in ("log", "bilog"),
}


def write_part(part: Any, writer: Writer) -> Any:
    """A record, or None for None."""
    if part is None:
        return None
    record: Record = {}
    for key, kind in _FIELDS[type(part)].items():
        value = getattr(part, key)
        if isinstance(kind, str):
            is_triangular = key == "matrix" and bool(getattr(part, "triangular", False))
            record[key] = writer.array(value, is_triangular)
        elif isinstance(kind, list):
            record[key] = list(map(kind[0], value))
        else:
            record[key] = write_kernel(value) if kind is Kernel else kind(value)
    return record


def read_part(cls: type, record: Record, arrays: list[Array], **lengths: int) -> Any:
    """`lengths` are those of the axes, by letter, that the rest of the model has fixed."""
    values: Record = {}
    for key, kind in _FIELDS[cls].items():
        if key in _ADDED_LATER and key not in record:
            continue
        if isinstance(kind, str):
            values[key] = array = numbered(arrays, record[key])
            require(array.ndim == len(kind), key)
            for letter, length in zip(kind, array.shape, strict=True):
                require(lengths.setdefault(letter, length) == length, key)
        elif isinstance(kind, list):
            values[key] = tuple(typed({key: v}, key, kind[0]) for v in typed(record, key, list))
        else:
            values[key] = read_kernel(record[key]) if kind is Kernel else typed(record, key, kind)
    part = cls(**values)
    require(cls not in _IS_VALID or _IS_VALID[cls](part), cls.__name__.lower())
    return part


def are_shares(values: Array) -> bool:
    return bool(np.all(values >= 0) and abs(values.sum() - 1) < 1e-6)
