"""Model files: one versioned file of plain data, in the format of docs/model-files.md."""

import os
import stat
from typing import Any

from gpattr._adapters import to_posterior
from gpattr._background import for_stored
from gpattr._models.base import FittedModel
from gpattr._storage import container
from gpattr._storage.models import read_model, write_model
from gpattr._storage.posterior import read_posterior, write_posterior
from gpattr._support.atomic import replacing
from gpattr._support.errors import TooLargeError, UnsupportedModelError

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, whole or not at all.

    Parameters
    ----------
    model : fitted model or list of them
        Any model that `Explainer` takes, or an explainer's compressed `model`.
    path : str or path
        Used as it is: no suffix is added.

    Raises
    ------
    UnsupportedModelError
        If the model holds a custom function, or cannot be explained.
    """
    if isinstance(model, (str, os.PathLike)):
        raise ValueError(f"model is the path {os.fspath(model)!r}. Call save(model, path).")
    if isinstance(getattr(model, "model", None), FittedModel):
        raise UnsupportedModelError(
            "model is an Explainer, whose baseline and options a model file does not hold. "
            "Save explainer.model, or keep the explainer with pickle."
        )
    writer = container.Writer()
    header = {
        "posterior": write_posterior(to_posterior(model), writer),
        "model": write_model(model, writer),
    }
    with replacing(path) as partial, partial.open("wb") as file:
        writer.write(file, header)


def load(path: str | os.PathLike[str]) -> FittedModel:
    """Read a model that `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path
        A file from `save` or `gpattr fit`, of this release or any earlier one.

    Returns
    -------
    FittedModel
        One of gpattr's models comes back as its own class. Any other comes back as a model that
        has `predict`, can be explained, and does not need the library that fitted it.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, too large, from a newer gpattr, or not a model file.
    """
    name = os.fspath(path)
    # Opening a pipe would wait for a writer, and its size cannot be checked.
    if not stat.S_ISREG(os.stat(name).st_mode):
        raise ValueError(f"{name} is not an ordinary file. Give the name of a gpattr model file.")
    try:
        with open(name, "rb") as file:
            header, arrays = container.read(file)
        posterior = for_stored(read_posterior(header["posterior"], arrays))
        return read_model(header["model"], arrays, posterior)
    except TooLargeError:
        raise
    except container.BadFileError as error:
        raise ValueError(f"{name} {error}") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(
            f"{name} is damaged: {cause.rstrip('.')}. Copy or save the model again."
        ) from error
