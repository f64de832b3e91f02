"""The bytes of a model file: a prefix, a JSON header, float64 arrays and a checksum.

docs/model-files.md specifies the format. Files once written must load for ever.
"""

import hashlib
import json
import math
import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np

from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array

Record: TypeAlias = dict[str, Any]

#: The newest version of the format. A file gets the lowest one that can hold its model.
VERSION = 4
MAX_HEADER_BYTES = 2**26
MAX_ARRAY_BYTES = 2**36

#: As in PNG, a transfer that treats the file as text changes the first or the last byte.
MAGIC = b"\x89GPATTR\n"
#: The magic, the version, and the sizes in bytes of the header and of the arrays.
_PREFIX = struct.Struct("<8sIIQ")
_CHECKSUM_BYTES = 32
_FLOAT = np.dtype("<f8")
_LIMITS = "a model file holds at most 64 MiB of header and 64 GiB of arrays"


class BadFileError(ValueError):
    """Why a file cannot be loaded: the rest of a sentence that starts with its name."""


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    #: Whether only the lower triangle of a square matrix is stored.
    triangular: bool

    @property
    def n_bytes(self) -> int:
        n = self.shape[0]
        return 8 * (n * (n + 1) // 2 if self.triangular else math.prod(self.shape))

    def pieces(self, array: Array) -> Iterator[Array]:
        """Views of what is stored, in order, and small enough for Ctrl-C to get through."""
        if self.triangular:
            return (row[: index + 1] for index, row in enumerate(array))
        flat = array.reshape(-1)
        return (flat[span] for span in blocks(len(flat), 1))


class Writer:
    """Collects arrays, which the header refers to by number, and then writes the file."""

    def __init__(self) -> None:
        self.version = 1
        self._arrays: list[tuple[Array, _Layout]] = []
        self._numbers: dict[tuple[int, bool], int] = {}

    def array(self, array: Array | None, triangular: bool = False) -> int | None:
        """The number of `array` in the file. One that is used twice is stored once."""
        if array is None:
            return None
        if not all(np.isfinite(array[rows]).all() for rows in blocks(len(array), array[:1].size)):
            raise UnsupportedModelError("The model holds NaN or infinity. Fit it again.")
        number = self._numbers.setdefault((id(array), triangular), len(self._arrays))
        if number == len(self._arrays):
            self._arrays.append((array, _Layout(array.shape, triangular)))
        return number

    def write(self, file: BinaryIO, header: Record) -> None:
        checksum = hashlib.sha256()
        for piece in self._pieces(header):
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())

    def _pieces(self, header: Record) -> Iterator[bytes]:
        header = {**header, "arrays": [layout._asdict() for _, layout in self._arrays]}
        text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
        array_bytes = sum(layout.n_bytes for _, layout in self._arrays)
        if len(text) > MAX_HEADER_BYTES or array_bytes > MAX_ARRAY_BYTES:
            raise UnsupportedModelError(
                f"The model is too large to save: {_LIMITS}. Compress it with Explainer's tol=."
            )
        yield _PREFIX.pack(MAGIC, self.version, len(text), array_bytes)
        yield text
        for array, layout in self._arrays:
            for piece in layout.pieces(array):
                yield np.asarray(piece, dtype=_FLOAT).tobytes()


def read(file: BinaryIO) -> tuple[Record, list[Array]]:
    """The header and the arrays. Every size is checked before memory is taken for it."""
    prefix = file.read(_PREFIX.size)
    header_bytes, array_bytes = _declared_sizes(prefix, os.fstat(file.fileno()).st_size)
    text = file.read(header_bytes)
    header = json.loads(text)
    layouts = [_layout(record) for record in header["arrays"]]
    if sum(layout.n_bytes for layout in layouts) != array_bytes:
        raise ValueError("its arrays' shapes disagree with its size")
    n_values = sum(math.prod(layout.shape) for layout in layouts)
    require_memory(n_values, "The model in this file", "Load it on a larger machine.")

    checksum = hashlib.sha256(prefix + text)
    arrays = [np.zeros(layout.shape) for layout in layouts]
    for array, layout in zip(arrays, layouts, strict=True):
        for piece in layout.pieces(array):
            stored = file.read(piece.nbytes)
            checksum.update(stored)
            piece[:] = np.frombuffer(stored, dtype=_FLOAT)
            if not np.isfinite(piece).all():
                raise ValueError("an array holds NaN or infinity")
    if file.read() != checksum.digest():
        raise ValueError("its checksum does not match")
    return header, arrays


def _declared_sizes(prefix: bytes, file_bytes: int) -> tuple[int, int]:
    if not prefix:
        raise BadFileError("is empty. Copy or save the model again.")
    if not MAGIC.startswith(prefix[: len(MAGIC)]):
        raise BadFileError(
            "is not a gpattr model file. Make one with gpattr.save or `gpattr fit`. "
            "If it is a pickle that you trust, load it in Python and pass the model to gpattr.save."
        )
    if len(prefix) < _PREFIX.size:
        raise BadFileError(f"is truncated, at {len(prefix)} bytes. Copy or save it again.")
    _, version, header_bytes, array_bytes = _PREFIX.unpack(prefix)
    if version > VERSION:
        raise BadFileError(
            f"has the newer format version {version}, and this gpattr reads up to version "
            f"{VERSION}. Upgrade gpattr."
        )
    if version < 1:
        raise ValueError("its format version is 0")
    if header_bytes > MAX_HEADER_BYTES or array_bytes > MAX_ARRAY_BYTES:
        raise BadFileError(
            f"declares {header_bytes:,} bytes of header and {array_bytes:,} of arrays, which is "
            f"past the limit: {_LIMITS}. It is probably damaged: copy or save it again."
        )
    expected = _PREFIX.size + header_bytes + array_bytes + _CHECKSUM_BYTES
    if file_bytes < expected:
        raise BadFileError(
            f"is truncated: it has {file_bytes:,} of its {expected:,} bytes. Copy or save it again."
        )
    if file_bytes > expected:
        raise ValueError(f"it has {file_bytes:,} bytes instead of {expected:,}")
    return header_bytes, array_bytes


def _layout(record: Record) -> _Layout:
    shape, triangular = tuple(record["shape"]), typed(record, "triangular", bool)
    if len(shape) not in (1, 2, 3) or not all(type(n) is int and n >= 0 for n in shape):
        raise ValueError("an array's shape is not one to three counts")
    if triangular and shape != (shape[0], shape[0]):
        raise ValueError("a triangular array is not square")
    if 8 * math.prod(max(n, 1) for n in shape) > 2 * MAX_ARRAY_BYTES:
        raise BadFileError(f"declares an array of shape {shape}, past the limit: {_LIMITS}.")
    return _Layout(shape, triangular)


def typed(record: Record, key: str, kind: type) -> Any:
    """`record[key]`, which must be of this kind. JSON does not tell 1 from 1.0."""
    value: Any = record[key]
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{key} is not a valid {kind.__name__}")
    return value


def numbered(items: list[Any], number: Any) -> Any:
    """The item that the header refers to by this number."""
    if type(number) is not int or not 0 <= number < len(items):
        raise ValueError("it refers to a part that it does not have")
    return items[number]


def require(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"its entry for {part} does not fit the rest of the model")
