"""Kernels as JSON records. The names here are part of the file format: never change one."""

import numpy as np

from gpattr import kernels
from gpattr._storage.container import Record
from gpattr._support.errors import UnsupportedModelError
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import (
    Combination,
    Power,
    Product,
    Sigmoid,
    SineOfDistance,
    Sum,
)

_LEAF = ("lengthscale", "variance", "features")

#: For each stored name, the class and the arguments that are stored.
_KINDS: dict[str, tuple[type[Kernel], tuple[str, ...]]] = {
    "constant": (kernels.Constant, ("variance",)),
    "squared_exponential": (kernels.SquaredExponential, _LEAF),
    "matern": (kernels.Matern, (*_LEAF, "nu")),
    "rational_quadratic": (kernels.RationalQuadratic, (*_LEAF, "alpha")),
    "periodic": (kernels.Periodic, (*_LEAF, "period")),
    "sine_of_distance": (SineOfDistance, (*_LEAF, "smoothness")),
    "linear": (kernels.Linear, (*_LEAF, "offset")),
    "polynomial": (kernels.Polynomial, (*_LEAF, "offset", "degree")),
    "sigmoid": (Sigmoid, (*_LEAF, "offset")),
    "sum": (Sum, ("parts",)),
    "product": (Product, ("parts",)),
    "power": (Power, ("base", "exponent")),
}
# By exact class: a subclass may compute something else, which the file would not keep.
_NAMES = {kind: name for name, (kind, _) in _KINDS.items()}


def cannot_store(what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"The model cannot be saved: {what} is custom Python code, and a model file holds only "
        "data. Use a built-in one, or keep the model with pickle or joblib."
    )


def write_kernel(kernel: Kernel) -> Record:
    if type(kernel) not in _NAMES:
        raise cannot_store(f"its {type(kernel).__name__} kernel")
    record: Record = {"kind": _NAMES[type(kernel)]}
    if isinstance(kernel, Combination):
        return {**record, "parts": [write_kernel(part) for part in kernel.parts]}
    if isinstance(kernel, Power):
        return {**record, "base": write_kernel(kernel.base), "exponent": kernel.exponent}
    for name in _KINDS[record["kind"]][1]:
        value = getattr(kernel, name)
        record[name] = value.tolist() if isinstance(value, np.ndarray) else value
    return record


def read_kernel(record: Record) -> Kernel:
    """The constructors check the values."""
    kind, names = _KINDS[record["kind"]]
    arguments = {name: record[name] for name in names}
    if "base" in arguments:
        arguments["base"] = read_kernel(record["base"])
    if "parts" in arguments:
        arguments["parts"] = tuple(read_kernel(part) for part in record["parts"])
        if not arguments["parts"]:
            raise ValueError("a sum or product of kernels has no parts")
    return kind(**arguments)
