"""Kernels as JSON records: a class's stored name, and the value of each of its fields."""

from dataclasses import fields

import numpy as np

from gpattr._storage.container import Record
from gpattr._support.errors import UnsupportedModelError
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import STORED_KERNELS


def cannot_store(what: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"The model cannot be saved: {what} is custom Python code, and a model file holds only "
        "data. Use a built-in one, or keep the model with pickle or joblib."
    )


def write_kernel(kernel: Kernel) -> Record:
    # By exact class: a subclass may compute something else, which the file would not keep.
    name = next((name for name, kind in STORED_KERNELS.items() if kind is type(kernel)), None)
    if name is None:
        raise cannot_store(f"its {type(kernel).__name__} kernel")
    record: Record = {"kind": name}
    for field in fields(kernel):
        value = getattr(kernel, field.name)
        record[field.name] = value.tolist() if isinstance(value, np.ndarray) else value
    if "base" in record:
        record["base"] = write_kernel(record["base"])
    if "parts" in record:
        record["parts"] = [write_kernel(part) for part in record["parts"]]
    return record


def read_kernel(record: Record) -> Kernel:
    """The constructors check the values."""
    kind = STORED_KERNELS[record["kind"]]
    arguments = {field.name: record[field.name] for field in fields(kind)}
    if "base" in arguments:
        arguments["base"] = read_kernel(record["base"])
    if "parts" in arguments:
        arguments["parts"] = tuple(read_kernel(part) for part in record["parts"])
        if not arguments["parts"]:
            raise ValueError("a sum or product of kernels has no parts")
    return kind(**arguments)
