"""The package's exceptions and warnings."""

import importlib
import inspect
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType


class UnsupportedModelError(ValueError):
    """The model, or the part of it that the message names, cannot be explained."""


class NotFittedError(UnsupportedModelError, AttributeError):
    """The model has not been fitted."""


class UncertaintyUnavailableError(UnsupportedModelError, AttributeError):
    """A variance was asked for that the model lacks or that was not computed."""


class TooLargeError(MemoryError, ValueError):
    """A model or a result would not fit in memory. Nothing was allocated."""


class DeviceError(RuntimeError, ValueError):
    """The GPU that was asked for cannot be used: CuPy, the driver or that device is missing."""


class ConvergenceWarning(UserWarning):
    """A fit or a quadrature stopped short of its goal."""


class CalibrationWarning(UserWarning):
    """A model's error bars are far from the size of its errors."""


class TargetWarning(UserWarning):
    """The target looks like classes, or as if it had a bound, and was fitted as a plain number."""


class SlowPathWarning(UserWarning):
    """The work runs far slower than on the vectorised, threaded path."""


class BaselineWarning(UserWarning):
    """The baseline lies where the model has no data."""


class ExtrapolationWarning(UserWarning):
    """Some rows lie far outside everything that the model was trained on."""


class UnknownLevelWarning(UserWarning):
    """A category has a level that was not in the training data, and is treated as unknown."""


class RoundingWarning(UserWarning):
    """Rounding errors are as large as a number that was asked for."""


class Argument(str):
    """Part of a `Message` that names something in Python for which the command line has a flag."""


class Message(str):
    """Text joined from parts, so that the command line can swap each `Argument` for its flag.

    A part may be another message, or an error that holds one.
    """

    parts: list[str]

    def __new__(cls, *parts: object) -> "Message":
        flat: list[str] = []
        for part in parts:
            text = part.args[0] if isinstance(part, Exception) and part.args else part
            if isinstance(text, Message):
                flat += text.parts
            else:
                flat.append(part if isinstance(part, str) else str(part))
        message = super().__new__(cls, "".join(flat))
        message.parts = flat
        return message


def overflow_error(which: str = "a row") -> ValueError:
    return ValueError(
        f"The attributions of {which} of X overflow: it or its baseline is too far from the data "
        "for double precision. Look for a placeholder value such as 1e300."
    )


#: Where this is set, `warn` appends to it. A worker thread's stack has no line of the user's to
#: point at, so its warnings are held until the calling thread can give them.
held_warnings: ContextVar[list[tuple[str, type[Warning]]]] = ContextVar("held_warnings")


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first caller outside the package."""
    if (held := held_warnings.get(None)) is not None:
        held.append((message, category))
        return
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def silenced() -> Iterator[None]:
    """Drop what `warn` is given in this thread. The process's filters are left alone."""
    token = held_warnings.set([])
    try:
        yield
    finally:
        held_warnings.reset(token)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which could not be imported ({error}). "
            f'In the gpattr source folder, run: pip install ".[{extra}]"'
        ) from error
